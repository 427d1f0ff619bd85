/* A rig of any parts: counts in, and a step count or a share of the motor's supply out.
 *
 * The Arduino library is a thin port of this. See docs/firmware.md.
 */
#pragma once
#include <stdbool.h>
#include <stdint.h>

#include "freeze.h"
#include "probe.h"
#include "protocol.h"
#include "servo.h"

#define RIG_NO_READING INT32_MIN

/* Turns an encoder's counts into an angle. They may run on over many turns, or wrap at each. */
struct counter {
    int32_t per_turn, last, within_turn;
    uint32_t per_count, turns; /* a whole turn is 2^32 */
    bool has_begun;
};

struct rig {
    struct controller controller;
    struct protocol protocol;
    struct parts own, parts; /* as the sketch has them, and as the host has set them up */
    struct counter arm, pendulum;
    struct servo servo;
    struct probe probe;
    struct freeze freeze;
    struct trace trace;
    uint8_t traced, missed_ms;
    uint16_t hung_counts; /* the pendulum's, as the probe began */
    int32_t angle; /* the arm's, in the units of servo.h */
    int32_t share; /* what a DC or brushless motor should get now, of `parts.limit` */
    bool is_set_up, is_probing, wants_model, is_sample_due;
};

void rig_init(struct rig *rig, const struct parts *parts);

/* Call every millisecond. For a stepper, `arm_count` is the count of the steps that were sent. */
void rig_tick(struct rig *rig, int32_t arm_count, int32_t pendulum_count);

/* Carry out the request of `length` bytes that the protocol's reader holds. Returns the length of
 * `reply`, or 0 if there is none. */
uint8_t rig_handle(struct rig *rig, uint8_t length, struct message *reply);

/* Call after each tick. Returns the length of a message that the host is owed, or 0. */
uint8_t rig_take_trace(struct rig *rig, struct message *message);
