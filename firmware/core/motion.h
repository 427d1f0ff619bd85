/* The arm's profile, advanced once a millisecond.
 *
 * Lengths are in 1/65536 of a step ("q16") and time is in milliseconds, so a velocity is the
 * distance of one tick. Whatever is commanded, |position| never exceeds `limit`.
 */
#pragma once
#include <stdint.h>

#include "fixed.h"

enum motion_goal { MOTION_STOP, MOTION_ACCELERATE, MOTION_MOVE_TO, MOTION_DRIVE };

struct motion {
    int32_t limit, max_velocity, max_accel;
    int32_t stop_accel;  /* for MOTION_STOP, which has a deadline */
    int32_t braking_run; /* with this much room, full speed is safe */
    int32_t position, velocity;
    enum motion_goal goal;
    int32_t setpoint; /* the goal's acceleration, position, or share of a DC motor's supply */
    int32_t nudge;    /* an acceleration that replaces the goal's, unless it is 0 */
};

void motion_set_limits(struct motion *motion, int16_t limit_steps, uint16_t max_steps_s,
                       uint32_t max_steps_s2, uint32_t stop_steps_s2);

/* Any value is accepted, and clipped to the limits. A command holds until the next one. */
void motion_accelerate(struct motion *motion, int32_t steps_s2);
void motion_move_to(struct motion *motion, int32_t steps);
void motion_drive(struct motion *motion, int32_t share);
void motion_stop(struct motion *motion);

void motion_tick(struct motion *motion);

/* The same for a servo, whose arm can be pushed too near to its limit, or past it. This never
 * accelerates by more than the cap, and comes back instead. */
void motion_tick_smoothly(struct motion *motion);
