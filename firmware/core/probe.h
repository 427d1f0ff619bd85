/* The shake that measures a motor, as in `furuta_ros/model/motor_probe.py`.
 *
 * A small chip has no room to keep it, so the host is sent each step and fits the motor's model.
 */
#pragma once
#include <stdbool.h>
#include <stdint.h>

enum { PROBE_MS = 500 };

struct probe {
    int32_t start, travel, speed, level;
    uint16_t elapsed_ms;
    uint8_t pushed_ms, reversals;
    int8_t polarity; /* 0 until the arm has moved, and -1 if it went against the command */
};

void probe_start(struct probe *probe, int32_t angle);

/* Call every millisecond, with the angle in the units of servo.h. Returns the motor's share. */
int32_t probe_step(struct probe *probe, int32_t angle);

/* The arm has not moved, even at full command. */
bool probe_is_stalled(const struct probe *probe);
