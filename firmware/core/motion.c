#include "motion.h"

#include <math.h>

static int32_t accel_q16(float steps_s2) { return lroundf(steps_s2 * (Q16_ONE / 1e6f)); }

void motion_set_limits(struct motion *motion, int16_t limit_steps, uint16_t max_steps_s,
                       uint32_t max_steps_s2, uint32_t stop_steps_s2) {
    motion->limit = limit_steps * Q16_ONE;
    motion->max_velocity = max_steps_s * Q16_ONE / 1000;
    motion->max_accel = accel_q16(max_steps_s2);
    motion->stop_accel = accel_q16(stop_steps_s2);
    float speed = motion->max_velocity;
    float run = speed * (speed / (2.0f * motion->max_accel) + 1.0f);
    motion->braking_run = run < 2.0f * motion->limit ? (int32_t)run : INT32_MAX;
}

void motion_accelerate(struct motion *motion, int32_t steps_s2) {
    motion->goal = MOTION_ACCELERATE;
    motion->setpoint = clip(accel_q16(steps_s2), motion->max_accel);
}

void motion_move_to(struct motion *motion, int32_t steps) {
    motion->goal = MOTION_MOVE_TO;
    motion->setpoint = clip(steps, motion->limit / Q16_ONE) * Q16_ONE;
}

void motion_drive(struct motion *motion, int32_t share) {
    motion->goal = MOTION_DRIVE;
    motion->setpoint = clip(share, Q16_ONE);
}

void motion_stop(struct motion *motion) { motion->goal = MOTION_STOP; }

/* The highest speed that can be kept for this tick and still be lost within `room`.
 * Braking from v covers v + (v - a) + (v - 2a) + ..., which is at most (v + a/2)^2 / 2a. */
static int32_t safe_speed(const struct motion *motion, int32_t room) {
    int32_t accel = motion->max_accel, speed;
    if (room >= motion->braking_run) return motion->max_velocity;
    if (room <= accel) speed = room;
    else speed = (int32_t)sqrtf((float)(2 * accel) * room) - accel / 2;
    return speed < motion->max_velocity ? speed : motion->max_velocity;
}

/* The highest velocity with which to head for an angle, and stop there. */
static int32_t heading_for(const struct motion *motion, int32_t position) {
    int32_t gap = position - motion->position;
    return gap < 0 ? -safe_speed(motion, -gap) : safe_speed(motion, gap);
}

static int32_t wanted_accel(const struct motion *motion) {
    if (motion->goal == MOTION_STOP) return clip(-motion->velocity, motion->stop_accel);
    if (motion->nudge) return motion->nudge;
    if (motion->goal == MOTION_ACCELERATE) return motion->setpoint;
    return clip(heading_for(motion, motion->setpoint) - motion->velocity, motion->max_accel);
}

void motion_tick(struct motion *motion) {
    int32_t velocity = motion->velocity + wanted_accel(motion);
    int32_t room = motion->limit - (velocity < 0 ? -motion->position : motion->position);
    motion->velocity = clip(velocity, safe_speed(motion, room));
    motion->position += motion->velocity;
}

void motion_tick_smoothly(struct motion *motion) {
    int32_t before = motion->velocity, velocity = before + wanted_accel(motion);
    if (motion->goal != MOTION_STOP) {
        if (velocity < 0 || motion->position < -motion->limit)
            velocity = most_of(velocity, heading_for(motion, -motion->limit));
        if (velocity > 0 || motion->position > motion->limit)
            velocity = least_of(velocity, heading_for(motion, motion->limit));
        velocity = before + clip(velocity - before, motion->max_accel);
    }
    motion->velocity = velocity;
    motion->position += motion->velocity;
}
