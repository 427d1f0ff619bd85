/* A rig of any parts, on the host: counting, the servo on a simple motor, and random requests. */
#include <math.h>
#include <string.h>

#include "check.h"
#include "rig.h"

#define TURN 6.283185307
enum { ROUNDS = 200000 };

static const struct parts DC = {MOTOR_DC, 12, 2000, 2400};
static const struct motor_model MODEL = {300, 5, 0, 0};
/* 5 rad/s and 150 rad/s^2. */
static const struct config USUAL = {SERVO_STEPS, 6519, 195570, 195570, 400, 0};

static struct rig rig;
static struct { double angle, speed, gain; } arm;
static int32_t pendulum_count;

static bool ask(struct message request, uint8_t payload_bytes) {
    static uint8_t sequence;
    struct message reply;
    request.sequence = ++sequence;
    memcpy(rig.protocol.reader.message, &request, sizeof request);
    uint8_t length = rig_handle(&rig, MESSAGE_HEADER_BYTES + payload_bytes, &reply);
    return length && reply.type == REPLY_STATE && !(reply.state.flags & STATE_REFUSED);
}

static bool tell(uint8_t type) { return ask((struct message){.type = type}, 0); }

static void command(uint8_t type, int32_t value) {
    ask((struct message){.type = type, .value = value}, sizeof value);
}

static void run(int milliseconds) {
    while (milliseconds--) {
        rig_tick(&rig, floor(arm.angle * DC.arm_counts / TURN) + 12345, pendulum_count);
        arm.speed += (arm.gain * rig.share / Q16_ONE - MODEL.drag * arm.speed) / 1000;
        arm.angle += arm.speed / 1000;
    }
}

static void keep(uint8_t type, int32_t value, int milliseconds) {
    for (; milliseconds > 0; milliseconds -= 20) {
        command(type, value);
        run(20);
    }
}

static void set_up(double gain) {
    arm.angle = arm.speed = pendulum_count = 0;
    arm.gain = gain;
    rig_init(&rig, &DC);
    struct message configure = {.type = REQUEST_CONFIGURE, .config = USUAL};
    CHECK(!ask(configure, sizeof USUAL)); /* An older host would take it for a stepper. */
    CHECK(ask((struct message){.type = REQUEST_SET_UP, .setup = {DC, 125}}, sizeof(struct setup)));
    CHECK(ask(configure, sizeof USUAL));
    run(10);
    CHECK(tell(REQUEST_ZERO) && tell(REQUEST_ENGAGE));
}

static void measure(double gain) {
    set_up(gain);
    CHECK(tell(REQUEST_MEASURE));
    keep(REQUEST_MOVE_TO, 0, PROBE_MS);
    CHECK(fabs(arm.angle) < 0.2);
    CHECK(ask((struct message){.type = REQUEST_MODEL, .model = MODEL}, sizeof MODEL));
}

static void products_are_exact(void) {
    for (int trial = 0; trial < 10000; trial++) {
        int32_t value = random_value() / 16;
        uint32_t factor = random_between(0, 8 * Q16_ONE);
        CHECK(times(value, factor) == floor((double)value * factor / Q16_ONE + 0.5));
    }
}

static void counts_may_run_on_or_wrap(void) {
    for (int wraps = 0; wraps < 2; wraps++) {
        set_up(0);
        tell(REQUEST_STOP);
        int32_t count = 0;
        for (int tick = 0; tick < 4000; tick++) {
            count -= tick < 1000 ? tick / 50 : tick < 2000 ? (2000 - tick) / 50 : 0;
            pendulum_count = wraps ? (count % 2400 + 2400) % 2400 : count;
            run(1);
        }
        CHECK(rig.controller.sample.pendulum_counts == lround(count * 4096.0 / 2400));
    }
}

static void a_motor_is_driven_either_way_round(void) {
    for (int sign = -1; sign <= 1; sign += 2) {
        measure(sign * MODEL.gain);
        keep(REQUEST_MOVE_TO, SERVO_STEPS / 8, 800);
        CHECK(fabs(arm.angle - TURN / 8) < 0.01);
        keep(REQUEST_DRIVE, INT32_MIN, 1500);
        CHECK(fabs(arm.angle * 360 / TURN + 122) < 4 && rig.controller.mode == MODE_RUNNING);
    }
}

static void an_unmeasured_motor_gets_nothing(void) {
    set_up(MODEL.gain);
    CHECK(!ask((struct message){.type = REQUEST_MODEL, .model = MODEL}, sizeof MODEL));
    keep(REQUEST_DRIVE, INT32_MAX, 100);
    CHECK(arm.angle == 0);
}

static void a_dead_motor_and_a_blocked_arm_are_switched_off(void) {
    set_up(0);
    tell(REQUEST_MEASURE);
    keep(REQUEST_MOVE_TO, 0, 300);
    CHECK(rig.controller.fault == FAULT_MOTOR_STALLED && !rig.share);
    measure(MODEL.gain);
    arm.gain = arm.speed = 0;
    keep(REQUEST_ACCELERATE, INT32_MAX, 200);
    CHECK(rig.controller.fault == FAULT_ARM_BLOCKED && !rig.share && !tell(REQUEST_ENGAGE));
}

static void silence_stops_even_a_motor_that_cannot_brake(void) {
    measure(MODEL.gain);
    keep(REQUEST_ACCELERATE, INT32_MAX, 60);
    for (int tick = 20; tick < 190; tick++) {
        arm.speed = 5;
        run(1);
    }
    CHECK(rig.controller.mode == MODE_OFF && rig.controller.fault == FAULT_COMMAND_TIMEOUT);
}

/* The sanitizers watch the arithmetic, with encoders that may give anything. */
static void no_request_or_reading_overflows(void) {
    long driven = 0;
    for (long round = 0; round < ROUNDS; round++) {
        if (round % 1000 == 0) measure(MODEL.gain);
        struct message request = {.type = "AAAAMMVVVEEZPSLNOU"[random_between(0, 17)]};
        uint8_t length = strchr("AMVL", request.type) ? sizeof request.value : 0;
        request.value = random_value();
        if (request.type == REQUEST_MODEL) {
            request.model = (struct motor_model){random_between(0, 30000) >> random_between(0, 12),
                                                 random_between(0, 600), random_between(0, 99) / 100.0f,
                                                 random_between(0, 50)};
            length = sizeof request.model;
        } else if (request.type == REQUEST_SET_UP && !random_between(0, 20)) {
            request.setup = (struct setup){DC, random_u32()};
            request.setup.parts.arm_counts = random_between(0, 2 * MOST_COUNTS) >> random_between(0, 14);
            ask(request, sizeof request.setup);
            request = (struct message){.type = REQUEST_CONFIGURE, .config = USUAL};
            length = sizeof USUAL;
        }
        if (request.type != REQUEST_STOP || !random_between(0, 5)) ask(request, length);
        if (!random_between(0, 300)) rig_tick(&rig, random_value(), random_value());
        run(random_between(1, 4));
        CHECK(labs(rig.share) <= Q16_ONE && (rig.controller.mode != MODE_OFF || !rig.share));
        driven += rig.share != 0;
    }
    CHECK(driven > ROUNDS / 10);
}

int main(void) {
    products_are_exact();
    counts_may_run_on_or_wrap();
    a_motor_is_driven_either_way_round();
    an_unmeasured_motor_gets_nothing();
    a_dead_motor_and_a_blocked_arm_are_switched_off();
    silence_stops_even_a_motor_that_cannot_brake();
    no_request_or_reading_overflows();
    puts("test_rig passed");
}
