/* Notices an encoder whose count has frozen, as a quadrature encoder's does when it is unplugged.
 *
 * A well-balanced pendulum can stay within one count for half a second, so waiting proves nothing.
 * Instead, once the count has stood for a while, the arm is nudged, gently at first. A live encoder
 * answers within a count or two, which ends the nudge.
 */
#pragma once
#include <stdbool.h>
#include <stdint.h>

#include "controller.h"

struct freeze {
    int32_t count;
    uint16_t swung_ms; /* counts down while the pendulum is near hanging, where it may stand still */
    uint8_t still_ms;
    int32_t growth; /* of the nudge, in each millisecond */
};

/* Call every millisecond with the pendulum's count. It sets the motion's `nudge`. */
bool freeze_is_found(struct freeze *freeze, struct controller *controller, int32_t count);
