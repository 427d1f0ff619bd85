#include "standalone.h"

#include <math.h>
#include <stdlib.h>

/* The check's step is safe at 32 times the scale. The pendulum must answer it with a swing that is
 * within these shares of what the rig file says, which a driver's next setting is not. */
#define CHECK_RAD 0.05f
#define LEAST_ANSWER 0.52f
#define MOST_ANSWER 1.25f /* A sound rig gives 0.85, since gravity has begun to pull it back. */

enum { HALF_SAMPLE_US = 1000 };
enum { STEP_EIGHTH = 2, RETURN_EIGHTH = 10, LAST_EIGHTH = 12 };

static bool is_starting(const struct standalone *standalone) {
    return standalone->phase == PHASE_WAITING || standalone->phase == PHASE_SIGNALLING;
}

static void begin_waiting(struct standalone *standalone) {
    standalone->phase = PHASE_WAITING;
    standalone->lowest = standalone->highest = 0;
    standalone->since_us = standalone->sample.time_us;
}

void standalone_init(struct standalone *standalone, const struct controller *controller,
                     bool unparked, bool warned) {
    uint32_t now_us = controller->time_us;
    *standalone = (struct standalone){.sample.time_us = now_us, .due_us = now_us};
    enum verdict verdict = program_load(&standalone->program);
    standalone->unparked = unparked && verdict != PROGRAM_ABSENT;
    if (verdict == PROGRAM_ABSENT) standalone->phase = PHASE_NO_PROGRAM;
    else if (verdict == PROGRAM_CORRUPT) standalone->phase = PHASE_CORRUPT;
    else if (controller->fault) standalone->phase = PHASE_FAULT;
    else if (unparked && !warned) standalone->phase = PHASE_HELD;
    else begin_waiting(standalone);
}

void standalone_postpone(struct standalone *standalone) {
    if (!is_starting(standalone)) return;
    if (standalone->unparked) standalone->phase = PHASE_HELD;
    else begin_waiting(standalone);
}

void standalone_hold(struct standalone *standalone, bool taking_over) {
    bool drives = standalone->phase == PHASE_CHECKING || standalone->phase == PHASE_RUNNING;
    if (is_starting(standalone) || (taking_over && drives)) standalone->phase = PHASE_HELD;
}

void standalone_go(struct standalone *standalone, const struct controller *controller) {
    if (standalone->phase == PHASE_HELD && controller->mode != MODE_RUNNING)
        begin_waiting(standalone);
}

static bool is_near(const struct sample *sample, uint16_t counts, uint16_t reach) {
    return (uint16_t)(sample->pendulum_counts - counts + reach) % ENCODER_COUNTS <= 2 * reach;
}

static uint32_t waited_us(const struct standalone *standalone) {
    return standalone->sample.time_us - standalone->since_us;
}

/* Once there is a zero, a pendulum that is still elsewhere is being held, or stands on end. */
static bool stays_still(struct standalone *standalone, const struct controller *controller) {
    const struct encoder *encoder = &controller->encoder;
    int16_t offset = (uint16_t)encoder->count - standalone->rest_count;
    if (offset < standalone->lowest) standalone->lowest = offset;
    if (offset > standalone->highest) standalone->highest = offset;
    return (int32_t)standalone->highest - standalone->lowest <= REST_COUNTS &&
           encoder->tracking && !encoder->fault && controller->mode == MODE_OFF &&
           (!controller->has_engaged || is_near(&standalone->sample, 0, HANGING_COUNTS));
}

static void start(struct standalone *standalone, struct controller *controller) {
    const struct settings *settings = &standalone->program.settings;
    uint32_t rest_us = settings->rest_ms * 1000UL;
    if (controller->fault > FAULT_COMMAND_TIMEOUT) {
        standalone->phase = PHASE_FAULT;
    } else if (!stays_still(standalone, controller)) {
        begin_waiting(standalone);
        standalone->rest_count = controller->encoder.count;
    } else if (standalone->phase == PHASE_WAITING && waited_us(standalone) >= rest_us) {
        bool ready =
            controller_configure(controller, &settings->config) && controller_zero(controller);
        standalone->phase = ready ? PHASE_SIGNALLING : PHASE_FAULT;
        standalone->sample = controller->sample;
        standalone->since_us = standalone->sample.time_us;
    } else if (standalone->phase == PHASE_SIGNALLING &&
               waited_us(standalone) >= SIGNAL_MS * 1000UL) {
        standalone->phase = controller_engage(controller) ? PHASE_CHECKING : PHASE_FAULT;
        standalone->since_us = standalone->sample.time_us;
        standalone->home_steps = controller->sample.arm_steps;
        standalone->eighths = standalone->checked ? LAST_EIGHTH : 0;
    }
}

static int16_t check_steps(const struct program *program) {
    int16_t steps = program->settings.config.steps_per_rev / (uint16_t)(2 * M_PI / CHECK_RAD);
    return steps ? steps : 1;
}

/* The pendulum stays behind as the arm steps. It may be swinging already, from the jolt with which
 * the motor came on, but three angles of a free swing add up to nothing in this way. */
static bool has_answered_rightly(const struct standalone *standalone) {
    const struct program *program = &standalone->program;
    const int16_t *angles = standalone->angles;
    float answer = (float)M_SQRT2 * angles[1] - angles[0] - angles[2];
    float expected = program->coupling * standalone->made_steps * ENCODER_COUNTS /
                     program->settings.config.steps_per_rev;
    return answer > LEAST_ANSWER * expected && answer < MOST_ANSWER * expected;
}

/* Step out, and back after one whole swing, which cancels that swing. Call it every millisecond. */
static void move_for_check(struct standalone *standalone, struct controller *controller) {
    const struct sample *sample = &controller->sample;
    uint32_t eighth_us = standalone->program.settings.rest_ms * 104UL; /* rest takes 1.2 swings */
    if (sample->time_us - standalone->since_us >= eighth_us && standalone->eighths < LAST_EIGHTH) {
        standalone->since_us = sample->time_us;
        if (standalone->eighths < 3) {
            standalone->angles[standalone->eighths] = sample->pendulum_counts;
            standalone->made_steps = sample->arm_steps - standalone->home_steps;
        }
        standalone->eighths++;
    }
    bool is_out = standalone->eighths >= STEP_EIGHTH && standalone->eighths < RETURN_EIGHTH;
    int16_t steps = is_out ? check_steps(&standalone->program) : 0;
    controller_move_to(controller, standalone->home_steps + steps);
}

static void end_check(struct standalone *standalone, struct controller *controller) {
    if (controller->mode != MODE_RUNNING) {
        standalone->phase = PHASE_FAULT;
    } else if (standalone->checked || has_answered_rightly(standalone)) {
        standalone->checked = true;
        standalone->phase = PHASE_RUNNING;
        standalone->since_us = standalone->down_us = standalone->sample.time_us;
        standalone->step = 0;
    } else {
        controller_stop(controller);
        standalone->phase = PHASE_FAILED_CHECK;
    }
}

/* Whoever drives, the arm is parked once it is off at its centre, under a calm pendulum. */
static void follow_parking(struct standalone *standalone, const struct controller *controller) {
    const struct sample *sample = &controller->sample;
    if (!is_near(sample, 0, DRAGGING_COUNTS)) {
        standalone->has_swung = true;
        standalone->swung_us = sample->time_us;
    } else if (sample->time_us - standalone->swung_us > SLOWEST_HALF_SWING_MS * 1000UL) {
        standalone->has_swung = false;
    }
    bool is_off = controller->mode == MODE_OFF;
    if ((is_off && standalone->has_swung) || !controller->zeroed) standalone->dragged = true;
    int16_t centred_steps = controller->config.steps_per_rev / 256;
    standalone->unparked = !is_off || standalone->dragged || abs(sample->arm_steps) > centred_steps;
}

/* A pendulum that never stands means a motor with no power, lost steps, or wrong wiring. */
static void supervise(struct standalone *standalone, struct controller *controller) {
    standalone->step++;
    uint32_t now_us = standalone->sample.time_us;
    if (!is_near(&standalone->sample, ENCODER_COUNTS / 2, UPRIGHT_COUNTS))
        standalone->down_us = now_us;
    if (controller->mode != MODE_RUNNING) {
        standalone->phase = PHASE_FAULT;
    } else if (now_us - standalone->down_us >= STANDING_MS * 1000UL) {
        standalone->since_us = now_us;
        standalone->down_us = now_us - STANDING_MS * 1000UL; /* so that the difference never wraps */
    } else if (waited_us(standalone) >= GIVE_UP_MS * 1000UL) {
        controller_stop(controller);
        standalone->phase = PHASE_GAVE_UP;
    }
}

bool standalone_tick(struct standalone *standalone, struct controller *controller) {
    if (standalone->phase <= PHASE_CORRUPT) return false;
    if (controller->has_engaged) follow_parking(standalone, controller);
    if (standalone->phase == PHASE_CHECKING) move_for_check(standalone, controller);
    /* The sample nearest to each due time, so that any rate averages exactly. */
    int32_t late_us = controller->sample.time_us - standalone->due_us;
    if (late_us < -HALF_SAMPLE_US) return false;
    standalone->sample = controller->sample;
    if (late_us > HALF_SAMPLE_US) standalone->due_us = standalone->sample.time_us;
    standalone->due_us += standalone->program.settings.period_us;
    if (standalone->phase == PHASE_RUNNING) supervise(standalone, controller);
    else if (is_starting(standalone)) start(standalone, controller);
    if (standalone->phase == PHASE_CHECKING && standalone->eighths == LAST_EIGHTH)
        end_check(standalone, controller);
    return true;
}

void standalone_think(struct standalone *standalone) {
    pilot_step(&standalone->pilot, &standalone->program, &standalone->sample, !standalone->step);
}

void standalone_act(const struct standalone *standalone, struct controller *controller) {
    if (standalone->program.settings.action_mode == ACTION_POSITION_DELTA)
        controller_move_to(controller, standalone->pilot.command);
    else controller_accelerate(controller, standalone->pilot.command);
}

bool standalone_led(const struct standalone *standalone, uint32_t time_us) {
    uint8_t slot = time_us >> 16; /* of 66 ms */
    switch (standalone->phase) {
    case PHASE_WAITING:
        return slot % 16 == 0;
    case PHASE_SIGNALLING:
        return slot % 2 == 0;
    case PHASE_FAULT:
    case PHASE_GAVE_UP:
        return slot % 4 == 0 && slot % 32 < 2 * 4;
    case PHASE_FAILED_CHECK:
        return slot % 4 == 0 && slot % 32 < 4 * 4;
    case PHASE_HELD:
        return standalone->unparked && slot % 32 < 16;
    case PHASE_CORRUPT:
        return slot % 4 == 0 && slot % 32 < 3 * 4;
    default:
        return false;
    }
}
