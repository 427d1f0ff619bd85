#include "servo.h"

#include <math.h>
#include <stdlib.h>

/* Each pair is for a calm arm and for a vigorous one. Rates are for each millisecond. */
#define SPEED_GAINS Q16(0.12), Q16(0.32)
#define OBSERVER_GAPS Q16(0.18127), Q16(0.27385) /* 1 minus the poles exp(-0.2) and exp(-0.32) */
#define FAST_RAD_S 5.0
#define CALMING_RATE Q16(1 / 300.0)
#define ANGLE_GAIN Q16(0.01)
#define LEASH ANGLE(0.1)
#define LEASH_SPEED SPEED(3.0)
#define COMPENSATED_SHARE 0.95f
#define CREEP SPEED(0.3)
#define BRAKING_SHARE 0.2f
#define MOST_BRAKING ACCEL(150.0)
#define BRAKING_RATE 0.12
#define LEAST_EFFORT Q16(0.25)
#define OVERLOAD_SHARE Q16(0.35)
#define DIRECT_OVERLOAD_SHARE Q16(0.25)
#define OVERLOAD_ANGLE ANGLE(0.3)
#define FORGETTING_RATE Q16(1 / 1000.0)
#define BLOCKED_MS 150
#define BLOCKED_ANGLE ANGLE(0.008)
#define BLOCKED_SHARE Q16(0.12)
#define PUSH_RATE Q16(1 / 30.0)
#define MOVING_ACCEL ACCEL(8.0)
#define NEAR_LIMIT ANGLE(0.3)
#define HEAT_LAG_MS 2000
#define HEAT_LIMIT Q16(0.16)
#define HOT_SHARE Q16(0.4)
#define SLOW_SPEED SPEED(1.5)

static bool within(float value, float low, float high) { return value >= low && value <= high; }

bool servo_set_motor(struct servo *servo, const struct motor_model *model, bool is_reversed) {
    if (!within(model->gain, 5, 20000) || !within(model->drag, 0, 500) ||
        !within(model->dead_band, 0, 0.9f) || !within(model->friction, 0, model->gain))
        return false;
    const float unit = ANGLE(1.0) / 1e6f;
    servo->gain = lroundf(model->gain * unit);
    servo->per_gain = lroundf((float)Q16_ONE * Q16_ONE / servo->gain);
    servo->drag = lroundf(model->drag * (Q16_ONE / 1e3f));
    servo->dead_band = lroundf(model->dead_band * Q16_ONE);
    servo->made_up_band = lroundf(COMPENSATED_SHARE * servo->dead_band);
    servo->friction_per_speed =
        lroundf(model->friction * (COMPENSATED_SHARE * unit * Q16_ONE / CREEP));
    servo->braking = least_of(lroundf(BRAKING_SHARE * servo->gain), MOST_BRAKING);
    servo->is_reversed = is_reversed;
    return true;
}

void servo_place(struct servo *servo, struct motion *motion, int32_t angle, int32_t speed) {
    motion->position = servo->angle = servo->stood_at = angle;
    motion->velocity = servo->speed = speed;
    servo->load = servo->drive = servo->vigour = servo->effort = 0;
    servo->push = servo->pushed_half_ms = 0;
    servo->resisted = times_fraction(speed, servo->drag);
}

bool servo_is_blocked(const struct servo *servo) { return servo->pushed_half_ms >= 2 * BLOCKED_MS; }

static int32_t by_vigour(const struct servo *servo, int32_t calm, int32_t vigorous) {
    return calm + times(vigorous - calm, servo->vigour);
}

/* Predict the arm from the last command, and correct that by the measured angle. */
static void observe(struct servo *servo, int32_t measured) {
    int32_t change = servo->drive - servo->resisted;
    int32_t angle = servo->angle + servo->speed + (change >> 1), error = measured - angle;
    int32_t gap = by_vigour(servo, OBSERVER_GAPS), square = times_fraction(gap, gap);
    int32_t cube = times_fraction(square, gap);
    servo->angle = angle + times_fraction(error, 3 * (gap - square) + cube);
    servo->speed += change + times_fraction(error, 3 * square - cube - (cube >> 1));
    servo->load += times_fraction(error, cube);
    servo->resisted = times_fraction(servo->speed, servo->drag) - servo->load;
}

/* Move the reference on. Returns the acceleration that takes the arm there. */
static int32_t follow(const struct servo *servo, struct motion *motion) {
    int32_t lead = motion->goal == MOTION_STOP ? 0 : clip(motion->position - servo->angle, LEASH);
    int32_t speed_lead = clip(motion->velocity - servo->speed, LEASH_SPEED);
    motion->position = servo->angle + lead;
    int32_t before = motion->velocity = servo->speed + speed_lead;
    motion_tick_smoothly(motion);
    int32_t error = times(lead, ANGLE_GAIN) + speed_lead;
    return motion->velocity - before + times_fraction(error, by_vigour(servo, SPEED_GAINS));
}

/* `accel`, or less if the arm could then not stop within `room`. */
static int32_t brake_in_time(int32_t accel, int32_t speed, int32_t room, int32_t braking) {
    /* Mostly the limit is far, which this shows without a square root. Its speed is in 1/256. */
    int32_t ahead = 9 * (most_of(accel, 0) + 3 * braking); /* 9 is over 1 / BRAKING_RATE */
    int32_t fastest = ((most_of(speed, 0) + ahead) >> 8) + 1;
    if (fastest < INT16_MAX && times_fraction(fastest << 15, fastest) < times_fraction(room, braking))
        return accel;

    float rounding = (float)(2 / BRAKING_RATE) * braking;
    float root = sqrtf((float)(2 * braking) * labs(room) + rounding * rounding);
    int32_t safe = room < 0 ? rounding - root : root - rounding;
    int32_t most = times(safe - speed, Q16(BRAKING_RATE)) - (int32_t)(braking / root * speed);
    return least_of(accel, most);
}

/* `accel`, or what keeps the arm below its speed cap and able to stop in time. */
static int32_t keep_limits(const struct servo *servo, const struct motion *motion, int32_t accel) {
    int32_t bearable = motion->goal == MOTION_DRIVE ? DIRECT_OVERLOAD_SHARE : OVERLOAD_SHARE;
    int32_t overload = most_of(servo->overload - bearable, 0), braking = servo->braking;
    int32_t limit = motion->limit;
    if (overload || servo->effort != Q16_ONE) {
        limit -= least_of(times(OVERLOAD_ANGLE, overload), limit >> 1);
        int32_t divisor = times(Q16_ONE + 2 * overload, most_of(servo->effort, LEAST_EFFORT));
        braking = ((uint32_t)braking << 16) / divisor;
    }
    int32_t fastest = LEASH_SPEED + (motion->goal == MOTION_STOP ? 0 : motion->max_velocity);
    int32_t speed = servo->speed;
    accel = least_of(-accel, times(fastest + speed, Q16(BRAKING_RATE)));
    accel = brake_in_time(accel, -speed, limit + servo->angle, braking);
    accel = least_of(-accel, times(fastest - speed, Q16(BRAKING_RATE)));
    return brake_in_time(accel, speed, limit - servo->angle, braking);
}

static void recall(struct servo *servo, int32_t load, int32_t effort) {
    int32_t pace = times(least_of(labs(servo->speed), SPEED(FAST_RAD_S)), Q16(1.0 * Q16_ONE / SPEED(FAST_RAD_S)));
    servo->vigour = most_of(times(pace, pace), servo->vigour - times(servo->vigour, CALMING_RATE));
    load = times(least_of(labs(load), 8 * servo->gain), servo->per_gain);
    int32_t rate = load > servo->overload ? PUSH_RATE : FORGETTING_RATE;
    servo->overload += times_fraction(load - servo->overload, rate);
    if (effort < servo->effort) effort = most_of(effort, servo->effort - times(servo->effort, FORGETTING_RATE));
    servo->effort = effort;
}

static void watch(struct servo *servo, int32_t measured, int32_t share, bool should_move) {
    servo->push += times((should_move ? share : 0) - servo->push, PUSH_RATE);
    if (labs(measured - servo->stood_at) >= BLOCKED_ANGLE) {
        servo->stood_at = measured;
        servo->pushed_half_ms = 0;
    } else if (labs(servo->push) > BLOCKED_SHARE) {
        servo->pushed_half_ms += 2;
    } else if (servo->pushed_half_ms) {
        servo->pushed_half_ms--;
    }
    servo->heat -= times(servo->heat, Q16(1.0 / HEAT_LAG_MS));
    if (labs(servo->speed) < SLOW_SPEED) servo->heat += times(labs(share), labs(share));
}

int32_t servo_step(struct servo *servo, struct motion *motion, int32_t measured) {
    if (!servo->gain || servo_is_blocked(servo)) {
        motion->velocity = 0;
        return 0;
    }
    int32_t load_before = servo->load;
    observe(servo, measured);
    bool is_direct = motion->goal == MOTION_DRIVE, should_move = is_direct;
    int32_t resisted = servo->resisted, wanted = 0;
    if (is_direct) {
        motion->position = servo->angle;
        motion->velocity = servo->speed;
    } else {
        wanted = follow(servo, motion);
        should_move = labs(wanted) > MOVING_ACCEL;
    }
    int32_t friction = times(clip(motion->velocity, CREEP), servo->friction_per_speed);
    if (is_direct)
        wanted = times(motion->setpoint - clip(motion->setpoint, servo->dead_band), servo->gain) - resisted;
    else wanted += friction;
    int32_t outward_angle = wanted + resisted < 0 ? -servo->angle : servo->angle;
    should_move &= outward_angle < motion->limit - NEAR_LIMIT;

    int32_t accel = keep_limits(servo, motion, wanted), share = motion->setpoint;
    if (!is_direct || accel != wanted) {
        share = times(clip(accel + resisted, 2 * servo->gain), servo->per_gain);
        share += clip(4 * share, servo->made_up_band);
    }
    bool is_hot = servo->heat > HEAT_LIMIT * HEAT_LAG_MS && labs(servo->speed) < SLOW_SPEED;
    bool has_stopped = motion->goal == MOTION_STOP && !motion->velocity;
    share = has_stopped ? 0 : clip(share, is_hot ? HOT_SHARE : Q16_ONE);

    int32_t effective = share - clip(times(share, Q16(0.8)), servo->made_up_band);
    servo->drive = times(effective, servo->gain) - friction;
    recall(servo, load_before, is_direct ? labs(motion->setpoint) : Q16_ONE);
    watch(servo, measured, effective, should_move);
    return servo->is_reversed ? -share : share;
}
