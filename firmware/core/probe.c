#include "probe.h"

#include <stdlib.h>

#include "servo.h"

#define RISE Q16(0.004)
#define FIRST_TRAVEL ANGLE(0.04)
#define FAST SPEED(2.2)
#define CENTRING_RATE Q16(0.012)
#define SPEED_RATE Q16(0.2)
enum { LONGEST_PUSH_MS = 45, PUSHES = 6 };

static const int32_t PUSH_FACTORS[PUSHES / 2] = {Q16_ONE, Q16(1.7), Q16(0.7)};

void probe_start(struct probe *probe, int32_t angle) { *probe = (struct probe){.start = angle}; }

bool probe_is_stalled(const struct probe *probe) { return probe->level > Q16(1.1); }

int32_t probe_step(struct probe *probe, int32_t angle) {
    int32_t travel = angle - probe->start;
    probe->speed += times(travel - probe->travel - probe->speed, SPEED_RATE);
    probe->travel = travel;
    probe->elapsed_ms++;
    bool reverses;
    if (probe->polarity) {
        int32_t onward = probe->polarity * (probe->speed + times(travel, CENTRING_RATE));
        reverses = (probe->reversals % 2 ? -onward : onward) > FAST;
        reverses |= ++probe->pushed_ms >= LONGEST_PUSH_MS;
    } else {
        probe->level += RISE;
        reverses = labs(travel) > FIRST_TRAVEL;
        if (reverses) probe->polarity = travel < 0 ? -1 : 1;
    }
    if (reverses) {
        probe->reversals = (probe->reversals + 1) % PUSHES;
        probe->pushed_ms = 0;
    }
    int32_t size = least_of(times(probe->level, PUSH_FACTORS[probe->reversals / 2]), Q16_ONE);
    return probe->reversals % 2 ? -size : size;
}
