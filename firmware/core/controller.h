/* Decides when the motor may run. Every command, whatever its source, goes through here. */
#pragma once
#include <stdbool.h>
#include <stdint.h>

#include "encoder.h"
#include "fault.h"
#include "motion.h"

enum {
    /* From the last motion command to a motor that is off takes at most the sum of these. */
    COMMAND_TIMEOUT_MS = 120,
    MAX_STOP_MS = 60,
    SETTLE_MS = 10,

    ARM_LIMIT_DEG = 125,
    MAX_LIMIT_STEPS = 14336, /* from one limit to beyond the other must fit q16 */
    MAX_STEPS_S = 12000,
    MAX_SERVO_STEPS_S = 27000,
    VELOCITY_SAMPLES = 4, /* 8 ms */
};

enum mode { MODE_OFF = 0, MODE_RUNNING = 1, MODE_STOPPING = 2 };
enum { REVERSE_MOTOR = 1, REVERSE_ENCODER = 2 };

struct __attribute__((packed)) config {
    uint16_t steps_per_rev, max_steps_s;
    uint32_t max_steps_s2, stop_steps_s2;
    uint16_t i2c_khz;
    uint8_t reverse;
};

struct __attribute__((packed)) sample {
    uint32_t time_us;
    int16_t arm_steps;
    int32_t pendulum_counts;
    int16_t arm_change, pendulum_change; /* over the last VELOCITY_SAMPLES */
};

struct controller {
    struct config config;
    struct motion motion;
    struct encoder encoder;
    struct encoder_reading reading;
    struct sample sample;
    enum mode mode;   /* the driver is enabled unless this is MODE_OFF */
    enum fault fault; /* latched */
    bool configured, zeroed, has_engaged;
    bool has_servo; /* the port moves `motion` on, by `servo_step` */
    uint16_t limit_deg;
    uint8_t countdown_ms; /* to the timeout while running, to MODE_OFF while stopping */
    uint32_t time_us, zero_count;
    int16_t limit_steps;
    struct {
        int16_t arm;
        uint16_t pendulum;
    } history[VELOCITY_SAMPLES];
    uint8_t oldest;
};

void controller_init(struct controller *controller, enum fault boot_fault);

/* Whether every field is in range, for a stepper. */
bool controller_accepts(const struct config *config);

/* Each of these returns whether it was allowed. If not, nothing has changed. */
bool controller_configure(struct controller *controller, const struct config *config);
bool controller_narrow(struct controller *controller, int32_t limit_steps); /* never widens */
bool controller_zero(struct controller *controller);
bool controller_engage(struct controller *controller);

/* The motion commands, which alone feed the command watchdog. Ignored unless running. */
void controller_accelerate(struct controller *controller, int32_t steps_s2);
void controller_move_to(struct controller *controller, int32_t steps);
void controller_drive(struct controller *controller, int32_t share); /* only with a servo */

/* Ramp to rest, then switch off. */
void controller_stop(struct controller *controller);

/* The same, and refuse to engage until the pendulum has been zeroed again. */
void controller_lose_zero(struct controller *controller, enum fault fault);

/* The same with no ramp. */
void controller_cut(struct controller *controller, enum fault fault);

/* Call every millisecond; afterwards motion.position is where the steps should go. */
void controller_tick(struct controller *controller);

/* Call every 2 ms, with the count of the steps really sent, or a servo's angle. */
void controller_sample(struct controller *controller, const struct encoder_reading *reading,
                       int16_t arm_steps);
