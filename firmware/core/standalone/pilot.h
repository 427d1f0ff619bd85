/* One tick of the policy: from a sample to an action, and to the motor command that it means.
 * The command mirrors `furuta_ros/contract/action.py`. */
#pragma once
#include <stdint.h>

#include "observation.h"

struct pilot {
    struct observation observation;
    int16_t action;  /* the last one, clipped to ACTION_ONE */
    int32_t command; /* steps in ACTION_POSITION_DELTA, else steps/s^2 */
    int16_t recent[MAX_SMOOTHING];
    int32_t recent_sum, trim_sum;
    uint8_t oldest;
    float target_rad, speed_rad_s;
};

/* Answer `sample`, which begins an episode if `first`. Takes about 2 ms. */
void pilot_step(struct pilot *pilot, const struct program *program, const struct sample *sample,
                bool first);
