#include "freeze.h"

/* The nudge moves the arm by 3 mrad in its first 25 ms, and by 84 mrad in all. */
#define GROWTH_RAD_S2 1.2
enum { PATIENCE_MS = 80, NUDGE_MS = 75, SWUNG_MS = 600, SWUNG_COUNTS = 200 };

bool freeze_is_found(struct freeze *freeze, struct controller *controller, int32_t count) {
    struct motion *motion = &controller->motion;
    uint16_t shifted = (uint16_t)(controller->sample.pendulum_counts + SWUNG_COUNTS) % ENCODER_COUNTS;
    if (shifted > 2 * SWUNG_COUNTS) freeze->swung_ms = SWUNG_MS;
    else if (freeze->swung_ms) freeze->swung_ms--;

    bool may_nudge = controller->mode == MODE_RUNNING && motion->goal != MOTION_DRIVE;
    if (count != freeze->count || !freeze->swung_ms || !may_nudge) {
        freeze->count = count;
        freeze->still_ms = motion->nudge = 0;
    } else if (++freeze->still_ms == PATIENCE_MS) {
        /* Against a fast arm, which may be at its speed cap, and otherwise towards the centre. */
        int32_t heading = motion->position / 1024 + motion->velocity;
        int32_t size = times(controller->config.steps_per_rev, Q16(GROWTH_RAD_S2 / 6.283 * Q16_ONE / 1e6));
        freeze->growth = heading > 0 ? -size : size;
    } else if (freeze->still_ms > PATIENCE_MS) {
        motion->nudge = clip(motion->nudge + freeze->growth, motion->stop_accel);
    }
    return freeze->still_ms >= PATIENCE_MS + NUDGE_MS;
}
