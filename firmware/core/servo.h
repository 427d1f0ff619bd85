/* The servo, which makes a DC or brushless motor follow the profile that a stepper would.
 *
 * It is `furuta_ros/model/servo.py` in whole numbers. That file explains each part, under the same
 * names. The units are those of motion.h, with SERVO_STEPS steps in a turn whatever the encoder.
 * A share of the motor's supply is in q16.
 */
#pragma once
#include <stdbool.h>
#include <stdint.h>

#include "motion.h"

enum { SERVO_STEPS = 8192 };
#define ANGLE(rad) Q16((rad) * (SERVO_STEPS / 6.283185307))
#define SPEED(rad_s) ANGLE((rad_s) / 1e3)
#define ACCEL(rad_s2) ANGLE((rad_s2) / 1e6)

/* In rad/s^2 at full command, in 1/s, as a share, and in rad/s^2. */
struct __attribute__((packed)) motor_model {
    float gain, drag, dead_band, friction;
};

struct servo {
    /* The motor. While `gain` is 0 it is unknown, and gets no command. */
    int32_t gain, drag, dead_band;
    int32_t per_gain, friction_per_speed, braking, made_up_band;
    bool is_reversed;

    int32_t angle, speed, load, drive;
    int32_t resisted; /* the drag at that speed, less the load */
    int32_t vigour, overload, effort, push, stood_at;
    int32_t heat; /* times its lag in ms, or its small changes would be lost */
    int16_t pushed_half_ms;
};

/* False if the model is out of range, and then nothing has changed. */
bool servo_set_motor(struct servo *servo, const struct motor_model *model, bool is_reversed);

/* Start afresh, from an arm that has this angle and speed. Heat and overload outlast a stop. */
void servo_place(struct servo *servo, struct motion *motion, int32_t angle, int32_t speed);

/* Call every millisecond, in place of `motion_tick`. Returns the motor's share of its supply. */
int32_t servo_step(struct servo *servo, struct motion *motion, int32_t measured);

/* The arm did not move when it was pushed. The motor stays off until `servo_place`. */
bool servo_is_blocked(const struct servo *servo);
