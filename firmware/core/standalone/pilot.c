#include "pilot.h"

#include <math.h>
#include <string.h>

#define SOFT_LIMIT_RAD ((float)(ARM_LIMIT_DEG * M_PI / 180))
#define VELOCITY_BLEND 0.1f
#define TRIM_SHIFT 16
#define TRIM_LIMIT ((int32_t)410 << TRIM_SHIFT)
#define TRIM_COS 3891

static float clip_float(float value, float bound) {
    return value > bound ? bound : value < -bound ? -bound : value;
}

/* The sum of the arm's angle since the pendulum came upright, which brings the arm to the centre.
 * Mirrors `furuta_ros/policy/student.py`. A frame begins with the arm's angle, sine and cosine. */
static int16_t trim(struct pilot *pilot, const struct program *program) {
    const int16_t *frame = observation_newest(&pilot->observation, program);
    int32_t sum = frame[2] > TRIM_COS ? pilot->trim_sum + (int32_t)frame[0] * program->trim_gain : 0;
    pilot->trim_sum = sum > TRIM_LIMIT ? TRIM_LIMIT : sum < -TRIM_LIMIT ? -TRIM_LIMIT : sum;
    return pilot->trim_sum >> TRIM_SHIFT;
}

static float smoothed_action(struct pilot *pilot, uint8_t window) {
    if (window == 1) return pilot->action * (1.0f / ACTION_ONE);
    pilot->recent_sum += pilot->action - pilot->recent[pilot->oldest];
    pilot->recent[pilot->oldest] = pilot->action;
    if (++pilot->oldest == window) pilot->oldest = 0;
    return pilot->recent_sum / (float)((uint16_t)window * ACTION_ONE);
}

/* In rad or rad/s^2. */
static float command(struct pilot *pilot, const struct settings *settings) {
    float action = smoothed_action(pilot, settings->smoothing);
    if (settings->action_mode == ACTION_ACCEL) return action * settings->max_accel_rad_s2;
    if (settings->action_mode == ACTION_POSITION_DELTA) {
        float target = pilot->target_rad + action * settings->position_step_rad;
        return pilot->target_rad = clip_float(target, SOFT_LIMIT_RAD);
    }
    float cap = settings->max_velocity_rad_s, speed = pilot->speed_rad_s;
    float accel = clip_float((action * cap - speed) * settings->rate_hz, settings->max_accel_rad_s2);
    speed = clip_float(speed + accel / settings->rate_hz, cap);
    pilot->speed_rad_s = speed + VELOCITY_BLEND * (pilot->observation.arm_rad_s - speed);
    return accel;
}

void pilot_step(struct pilot *pilot, const struct program *program, const struct sample *sample,
                bool first) {
    if (first) {
        memset(pilot, 0, sizeof *pilot);
        pilot->target_rad = sample->arm_steps * program->rad_per_step;
        observation_reset(&pilot->observation, program, sample);
    } else {
        observation_push(&pilot->observation, program, sample, pilot->action);
    }
    int32_t output = network_run(&program->network, pilot->observation.values);
    output += trim(pilot, program);
    pilot->action = output > ACTION_ONE ? ACTION_ONE : output < -ACTION_ONE ? -ACTION_ONE : output;
    pilot->command = lroundf(command(pilot, &program->settings) * program->steps_per_rad);
}
