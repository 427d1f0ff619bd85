#include "rig.h"

#include <stdlib.h>

enum { MOST_MISSED_MS = 4, MOST_JUMP_STEPS = SERVO_STEPS / 16 };
enum { SWUNG_COUNTS = 130 }; /* 0.2 rad */
enum { STEP_SHIFT = 3 }; /* a turn of the servo's is 2^29 */

void rig_init(struct rig *rig, const struct parts *parts) {
    *rig = (struct rig){.own = *parts};
    controller_init(&rig->controller, FAULT_NONE);
}

static struct counter new_counter(uint32_t per_turn) {
    return (struct counter){.per_turn = per_turn, .per_count = UINT32_MAX / per_turn + 1};
}

/* Take in a count. Returns the angle within the turn. */
static uint32_t count_on(struct counter *counter, int32_t count) {
    int32_t turn = counter->per_turn;
    int32_t moved = counter->has_begun ? (int32_t)((uint32_t)count - (uint32_t)counter->last) : 0;
    counter->last = count;
    counter->has_begun = true;
    if (moved > turn >> 1 || moved < -(turn >> 1)) moved = (moved % turn + turn + turn / 2) % turn - turn / 2;
    counter->within_turn += moved;
    int8_t turned = (counter->within_turn >= turn) - (counter->within_turn < 0);
    if (turned) {
        counter->within_turn -= turned * turn;
        counter->turns += turned;
    }
    return counter->within_turn * (counter->per_count - 1);
}

/* False if the encoder gives nothing, or an angle that a driven arm cannot have reached. */
static bool read_arm(struct rig *rig, int32_t count) {
    if (count == RIG_NO_READING) return false;
    uint32_t angle = count_on(&rig->arm, count) >> STEP_SHIFT;
    angle += rig->arm.turns << (32 - STEP_SHIFT);
    if (rig->controller.config.reverse & REVERSE_MOTOR) angle = -angle;
    int16_t jump_steps = (angle - (uint32_t)rig->angle) >> 16;
    if (rig->controller.mode != MODE_OFF && abs(jump_steps) > MOST_JUMP_STEPS) return false;
    rig->angle = angle;
    return true;
}

static void step_probe(struct rig *rig) {
    struct probe *probe = &rig->probe;
    if (!rig->traced) rig->trace.first_ms = probe->elapsed_ms;
    rig->share = probe_step(probe, rig->angle);
    rig->trace.rows[rig->traced].steps = (probe->travel + Q16_ONE / 2) >> 16;
    rig->trace.rows[rig->traced].share = rig->share / (Q16_ONE / TRACE_FULL_SHARE);
    rig->traced = (rig->traced + 1) % TRACE_ROWS;
    /* The arm must be moving if the pendulum swings, and with no count it would reach its stop. */
    int16_t swung = (uint16_t)rig->controller.sample.pendulum_counts - rig->hung_counts;
    if (!probe->polarity && labs(swung) > SWUNG_COUNTS)
        controller_cut(&rig->controller, FAULT_ARM_ENCODER_LOST);
    if (probe_is_stalled(probe)) controller_cut(&rig->controller, FAULT_MOTOR_STALLED);
    if (probe->elapsed_ms < PROBE_MS) return;
    rig->is_probing = false;
    rig->wants_model = probe->polarity;
    servo_place(&rig->servo, &rig->controller.motion, rig->angle, 0);
}

static void drive_motor(struct rig *rig, int32_t arm_count) {
    struct controller *controller = &rig->controller;
    /* A servo that cannot see its arm must not even brake it. */
    if (read_arm(rig, arm_count)) rig->missed_ms = 0;
    else if (rig->missed_ms < MOST_MISSED_MS) rig->missed_ms++;
    else controller_cut(controller, FAULT_ARM_ENCODER_LOST);

    if (controller->mode != MODE_RUNNING) rig->is_probing = false;
    if (controller->mode == MODE_OFF) {
        int32_t speed = clip(controller->sample.arm_change, MOST_JUMP_STEPS) * (Q16_ONE / 8);
        servo_place(&rig->servo, &controller->motion, rig->angle, speed);
    } else if (rig->is_probing) {
        step_probe(rig);
    } else if (!rig->missed_ms) {
        rig->share = servo_step(&rig->servo, &controller->motion, rig->angle);
        if (servo_is_blocked(&rig->servo)) controller_cut(controller, FAULT_ARM_BLOCKED);
    }
}

static void take_sample(struct rig *rig, int16_t arm_steps, int32_t pendulum_count) {
    struct encoder_reading reading = {pendulum_count != RIG_NO_READING, ENCODER_MAGNET_DETECTED, 0, 0};
    if (reading.answered) { /* It is turned into the counts of an AS5600, and judged as those are. */
        uint16_t angle = count_on(&rig->pendulum, pendulum_count) >> 16;
        reading.angle = (uint16_t)(angle + 8) / (0x10000 / ENCODER_COUNTS);
    }
    controller_sample(&rig->controller, &reading, arm_steps);
}

void rig_tick(struct rig *rig, int32_t arm_count, int32_t pendulum_count) {
    struct controller *controller = &rig->controller;
    controller_tick(controller);
    if (!controller->configured) return;
    if (controller->has_servo) drive_motor(rig, arm_count);
    int16_t arm_steps = controller->has_servo ? ((uint32_t)rig->angle + Q16_ONE / 2) >> 16 : (uint32_t)arm_count;
    rig->is_sample_due = !rig->is_sample_due;
    if (rig->is_sample_due) take_sample(rig, arm_steps, pendulum_count);
    if (freeze_is_found(&rig->freeze, controller, pendulum_count))
        controller_lose_zero(controller, FAULT_ENCODER_FROZEN);
    if (controller->mode == MODE_OFF) rig->share = 0;
}

static bool is_countable(uint32_t per_turn) { return per_turn >= 100 && per_turn <= MOST_COUNTS; }

/* Start afresh, as after a reset: not every board has one when its port is opened. */
static bool set_up(struct rig *rig, const struct setup *setup) {
    const struct parts *parts = &setup->parts;
    bool is_sound = parts->motor == rig->own.motor && parts->limit >= 0 &&
                    is_countable(parts->arm_counts) && is_countable(parts->pendulum_counts);
    if (rig->controller.mode != MODE_OFF || !is_sound || !setup->limit_deg) return false;
    uint32_t time_us = rig->controller.time_us;
    controller_init(&rig->controller, FAULT_NONE);
    rig->controller.time_us = rig->controller.sample.time_us = time_us;
    rig->controller.has_servo = parts->motor != MOTOR_STEPPER;
    rig->controller.limit_deg = setup->limit_deg;
    rig->parts = *parts;
    if (parts->limit > rig->own.limit) rig->parts.limit = rig->own.limit;
    rig->arm = new_counter(parts->arm_counts);
    rig->pendulum = new_counter(parts->pendulum_counts);
    rig->servo = (struct servo){0};
    rig->angle = rig->missed_ms = rig->wants_model = 0;
    return rig->is_set_up = true;
}

/* The shake keeps to no limit, so it needs an arm that stands well within them. */
static bool measure(struct rig *rig) {
    const struct controller *controller = &rig->controller;
    if (rig->is_probing) return true; /* The reply to the first request was lost. */
    if (!controller->has_servo || controller->mode != MODE_RUNNING) return false;
    if (labs(rig->angle) > controller->motion.limit / 2 || labs(rig->servo.speed) > SPEED(2.0)) return false;
    probe_start(&rig->probe, rig->angle);
    rig->traced = rig->wants_model = 0;
    rig->hung_counts = controller->sample.pendulum_counts;
    return rig->is_probing = true;
}

/* The direction is the one that the board has seen for itself, whatever the host says. */
static bool take_model(struct rig *rig, const struct motor_model *model) {
    if (!rig->wants_model) return rig->servo.gain; /* It is taken once, so this is a repeat. */
    if (!servo_set_motor(&rig->servo, model, rig->probe.polarity < 0)) return false;
    servo_place(&rig->servo, &rig->controller.motion, rig->angle, 0);
    rig->wants_model = false;
    return true;
}

uint8_t rig_handle(struct rig *rig, uint8_t length, struct message *reply) {
    struct controller *controller = &rig->controller;
    struct message request;
    bool accepted;
    if (!protocol_take(&rig->protocol, length, &request, reply)) return 0;
    switch (request.type) {
    case REQUEST_HELLO:
        length = protocol_answer(&rig->protocol, &request, controller, reply);
        reply->identity.parts = rig->own;
        return length + sizeof(struct parts);
    case REQUEST_SET_UP:
        accepted = set_up(rig, &request.setup);
        break;
    case REQUEST_CONFIGURE:
        accepted = rig->is_set_up && controller_configure(controller, &request.config);
        break;
    case REQUEST_MEASURE:
        accepted = measure(rig);
        break;
    case REQUEST_MODEL:
        accepted = take_model(rig, &request.model);
        break;
    default:
        return protocol_answer(&rig->protocol, &request, controller, reply);
    }
    return protocol_report(&rig->protocol, controller, accepted, reply);
}

uint8_t rig_take_trace(struct rig *rig, struct message *message) {
    if (rig->probe.elapsed_ms != rig->trace.first_ms + TRACE_ROWS) return 0;
    message->type = STREAMED_TRACE;
    message->sequence = 0;
    message->trace = rig->trace;
    rig->trace.first_ms = PROBE_MS;
    return MESSAGE_HEADER_BYTES + sizeof(struct trace);
}
