/* The contract's observation in fixed point. Mirrors `furuta_ros/contract/observation.py`. */
#pragma once
#include <stdint.h>

#include "program.h"

enum { MAX_FRAME_LENGTH = 6 };

struct observation {
    int16_t values[NETWORK_MAX_INPUTS]; /* frames, oldest first */
    float arm_rad_s, pendulum_rad_s;    /* by the contract's velocity source */
    struct sample last;
};

/* Fill the stack with copies of an episode's first frame. */
void observation_reset(struct observation *observation, const struct program *program,
                       const struct sample *sample);

/* Add the frame that `action` led to. */
void observation_push(struct observation *observation, const struct program *program,
                      const struct sample *sample, int16_t action);

int16_t *observation_newest(struct observation *observation, const struct program *program);
