#include "observation.h"

#include <math.h>
#include <string.h>

#define ANGLE_ONE 4096
#define SPEED_ONE 128
#define MAX_ANGLE 9651 /* 135 degrees */
#define MAX_SPEED (200 * SPEED_ONE)
#define RAD_PER_COUNT ((float)(2 * M_PI / ENCODER_COUNTS))
#define WINDOWS_PER_S (500.0f / VELOCITY_SAMPLES)
#define FILTER_S ((float)(1 / (2 * M_PI * 20)))
#define QUARTER_TURN (ENCODER_COUNTS / 4)

static int16_t to_fixed(float value, int16_t bound) {
    int32_t whole = lroundf(value);
    return whole > bound ? bound : whole < -bound ? -bound : whole;
}

static uint16_t times_q15(uint16_t a, uint16_t b) { return ((uint32_t)a * b << 1) >> 16; }

/* The minimax x(a - x^2 (b - c x^2)) over a quarter turn, in a tenth of the time of sinf(). */
static int16_t sine(uint16_t counts) {
    uint16_t x = counts % (2 * QUARTER_TURN);
    if (x > QUARTER_TURN) x = 2 * QUARTER_TURN - x;
    x *= 32768 / QUARTER_TURN;
    uint16_t square = times_q15(x, x);
    uint16_t q15 = times_q15(x, 51456 - times_q15(square, 21041 - times_q15(square, 2355)));
    int16_t size = (q15 + 4) / (32768 / ANGLE_ONE);
    return counts & 2 * QUARTER_TURN ? -size : size;
}

static void measure_speeds(struct observation *observation, const struct program *program,
                           const struct sample *sample) {
    float *arm = &observation->arm_rad_s, *pendulum = &observation->pendulum_rad_s;
    if (program->settings.observe & OBSERVE_FILTERED) {
        const struct sample *last = &observation->last;
        float elapsed_s = (sample->time_us - last->time_us) * 1e-6f;
        float gain = 1 / (elapsed_s + FILTER_S);
        int32_t steps = (int32_t)sample->arm_steps - last->arm_steps;
        int32_t counts = (uint32_t)sample->pendulum_counts - (uint32_t)last->pendulum_counts;
        *arm = (*arm * FILTER_S + steps * program->rad_per_step) * gain;
        *pendulum = (*pendulum * FILTER_S + counts * RAD_PER_COUNT) * gain;
        observation->last = *sample;
    } else {
        *arm = sample->arm_change * program->rad_per_step * WINDOWS_PER_S;
        *pendulum = sample->pendulum_change * (RAD_PER_COUNT * WINDOWS_PER_S);
    }
}

int16_t *observation_newest(struct observation *observation, const struct program *program) {
    return observation->values + program->network.inputs - program->frame_length;
}

void observation_push(struct observation *observation, const struct program *program,
                      const struct sample *sample, int16_t action) {
    int16_t *oldest = observation->values, *value = observation_newest(observation, program);
    memmove(oldest, oldest + program->frame_length, (value - oldest) * sizeof *value);
    measure_speeds(observation, program, sample);
    uint16_t theta = (uint16_t)sample->pendulum_counts + ENCODER_COUNTS / 2;
    *value++ = to_fixed(sample->arm_steps * program->rad_per_step * ANGLE_ONE, MAX_ANGLE);
    *value++ = sine(theta);
    *value++ = sine(theta + QUARTER_TURN);
    if (program->settings.observe & OBSERVE_VELOCITIES) {
        *value++ = to_fixed(observation->arm_rad_s * SPEED_ONE, MAX_SPEED);
        *value++ = to_fixed(observation->pendulum_rad_s * SPEED_ONE, MAX_SPEED);
    }
    if (program->settings.observe & OBSERVE_PREV_ACTION) *value = action;
}

void observation_reset(struct observation *observation, const struct program *program,
                       const struct sample *sample) {
    *observation = (struct observation){.last = *sample};
    observation_push(observation, program, sample, 0);
    int16_t *newest = observation_newest(observation, program);
    for (int16_t *frame = observation->values; frame < newest; frame += program->frame_length)
        memcpy(frame, newest, program->frame_length * sizeof *frame);
}
