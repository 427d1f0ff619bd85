#include "controller.h"

#include <stdlib.h>

#include "servo.h"

/* The clock starts 3 s before it wraps, so a host that mishandles that fails at once. */
#define BOOT_TIME_US ((uint32_t)-3000000L)

void controller_init(struct controller *controller, enum fault boot_fault) {
    *controller = (struct controller){
        .config.i2c_khz = 100, /* every module manages this */
        .fault = boot_fault,
        .limit_deg = ARM_LIMIT_DEG,
        .time_us = BOOT_TIME_US,
        .sample.time_us = BOOT_TIME_US,
    };
}

static bool within(uint32_t value, uint32_t low, uint32_t high) {
    return value >= low && value <= high;
}

static bool is_in_range(const struct config *config, uint16_t most_steps_s) {
    return within(config->steps_per_rev, 200, 12800) &&
           within(config->max_steps_s, 1, most_steps_s) &&
           within(config->stop_steps_s2, 100, 2000000) &&
           within(config->max_steps_s2, 100, config->stop_steps_s2) &&
           config->max_steps_s * 1000UL <= config->stop_steps_s2 * MAX_STOP_MS &&
           within(config->i2c_khz, 100, 400) &&
           config->reverse <= (REVERSE_MOTOR | REVERSE_ENCODER);
}

bool controller_accepts(const struct config *config) { return is_in_range(config, MAX_STEPS_S); }

bool controller_configure(struct controller *controller, const struct config *config) {
    bool suits_servo = config->steps_per_rev == SERVO_STEPS && is_in_range(config, MAX_SERVO_STEPS_S);
    bool is_sound = controller->has_servo ? suits_servo : controller_accepts(config);
    if (controller->mode != MODE_OFF || !is_sound) return false;
    /* Once the arm may have left the centre, either change would move the limits. */
    bool redefines_steps = config->steps_per_rev != controller->config.steps_per_rev ||
                           (config->reverse ^ controller->config.reverse) & REVERSE_MOTOR;
    if (controller->has_engaged && redefines_steps) return false;
    controller->config = *config;
    controller->limit_steps =
        least_of((uint32_t)config->steps_per_rev * controller->limit_deg / 360, MAX_LIMIT_STEPS);
    motion_set_limits(&controller->motion, controller->limit_steps, config->max_steps_s,
                      config->max_steps_s2, config->stop_steps_s2);
    controller->configured = true;
    return true;
}

bool controller_narrow(struct controller *controller, int32_t limit_steps) {
    const struct config *config = &controller->config;
    if (limit_steps < 1 || limit_steps > controller->limit_steps) return false;
    bool moves = controller->motion.velocity && !controller->has_servo; /* A servo brakes in time. */
    if (moves || labs(controller->motion.position) > limit_steps * Q16_ONE) return false;
    controller->limit_steps = limit_steps;
    motion_set_limits(&controller->motion, limit_steps, config->max_steps_s, config->max_steps_s2,
                      config->stop_steps_s2);
    return true;
}

bool controller_zero(struct controller *controller) {
    const struct encoder *encoder = &controller->encoder;
    if (controller->mode != MODE_OFF || !encoder->tracking || encoder->fault) return false;
    if (controller->fault == FAULT_ARM_LIMIT) return false;
    controller->zero_count = encoder->count;
    controller->sample.pendulum_counts = 0;
    controller->zeroed = true;
    controller->fault = FAULT_NONE;
    return true;
}

static void feed_watchdog(struct controller *controller) {
    controller->countdown_ms = COMMAND_TIMEOUT_MS;
}

bool controller_engage(struct controller *controller) {
    /* A repeat is harmless, since its reply may have been lost, but buys no time. */
    if (controller->mode != MODE_OFF) return controller->mode == MODE_RUNNING;
    if (!controller->configured || !controller->zeroed) return false;
    controller->fault = FAULT_NONE;
    controller->mode = MODE_RUNNING;
    controller->has_engaged = true;
    motion_stop(&controller->motion);
    feed_watchdog(controller);
    return true;
}

void controller_accelerate(struct controller *controller, int32_t steps_s2) {
    if (controller->mode != MODE_RUNNING) return;
    motion_accelerate(&controller->motion, steps_s2);
    feed_watchdog(controller);
}

void controller_move_to(struct controller *controller, int32_t steps) {
    if (controller->mode != MODE_RUNNING) return;
    motion_move_to(&controller->motion, steps);
    feed_watchdog(controller);
}

void controller_drive(struct controller *controller, int32_t share) {
    if (controller->mode != MODE_RUNNING || !controller->has_servo) return;
    motion_drive(&controller->motion, share);
    feed_watchdog(controller);
}

void controller_stop(struct controller *controller) {
    if (controller->mode != MODE_RUNNING) return;
    motion_stop(&controller->motion);
    controller->mode = MODE_STOPPING;
    controller->countdown_ms = MAX_STOP_MS + SETTLE_MS;
}

void controller_tick(struct controller *controller) {
    controller->time_us += 1000;
    if (controller->mode == MODE_OFF) return;
    if (controller->mode == MODE_RUNNING && --controller->countdown_ms == 0) {
        controller->fault = FAULT_COMMAND_TIMEOUT;
        controller_stop(controller);
    }
    if (!controller->has_servo) motion_tick(&controller->motion);
    if (controller->mode != MODE_STOPPING) return;
    /* The rotor lags the steps: it is held a little longer, so that it does not coast. */
    if (controller->motion.velocity == 0 && controller->countdown_ms > SETTLE_MS)
        controller->countdown_ms = SETTLE_MS;
    if (--controller->countdown_ms == 0) controller->mode = MODE_OFF;
}

void controller_lose_zero(struct controller *controller, enum fault fault) {
    controller->fault = fault;
    controller->zeroed = false;
    controller_stop(controller);
}

void controller_cut(struct controller *controller, enum fault fault) {
    controller_lose_zero(controller, fault);
    controller->mode = MODE_OFF;
    controller->motion.velocity = 0;
}

/* A stepper's profile never passes the limit, so if its steps do, it cannot be trusted with a ramp.
 * A servo's arm can be pushed there, and is given up only when it is 45 degrees further out. */
static bool is_astray(const struct controller *controller, int16_t arm_steps) {
    if (!controller->has_servo) return labs(arm_steps) > controller->limit_steps;
    return controller->mode != MODE_OFF && labs(arm_steps) > controller->limit_steps + SERVO_STEPS / 8;
}

void controller_sample(struct controller *controller, const struct encoder_reading *reading,
                       int16_t arm_steps) {
    struct encoder *encoder = &controller->encoder;
    controller->reading = *reading;
    encoder_update(encoder, reading);
    if (encoder->fault && controller->zeroed) controller_lose_zero(controller, encoder->fault);
    if (is_astray(controller, arm_steps)) controller_cut(controller, FAULT_ARM_LIMIT);

    uint8_t oldest = controller->oldest;
    uint32_t counts = encoder->count - controller->zero_count;
    uint16_t change = encoder->count - controller->history[oldest].pendulum;
    bool reverse = controller->config.reverse & REVERSE_ENCODER;
    controller->sample = (struct sample){
        .time_us = controller->time_us,
        .arm_steps = arm_steps,
        .pendulum_counts = reverse ? -counts : counts,
        .arm_change = arm_steps - controller->history[oldest].arm,
        .pendulum_change = reverse ? -change : change,
    };
    controller->history[oldest].arm = arm_steps;
    controller->history[oldest].pendulum = encoder->count;
    controller->oldest = (oldest + 1) % VELOCITY_SAMPLES;
}
