/* Running with no host: wait for rest, zero, signal, check the wiring with a small move, and then
 * let the pilot drive the controller.
 *
 * Whatever takes the controller must not be interrupted by its tick. See docs/standalone.md.
 */
#pragma once
#include <stdbool.h>
#include <stdint.h>

#include "pilot.h"

enum {
    REST_COUNTS = 10,
    HANGING_COUNTS = 98, /* 0.15 rad */
    UPRIGHT_COUNTS = 170, /* 15 degrees */
    DRAGGING_COUNTS = 260, /* 0.4 rad: a wider swing can drag an arm whose motor is off */
    SLOWEST_HALF_SWING_MS = 600,
    SIGNAL_MS = 3000,
    STANDING_MS = 500,
    GIVE_UP_MS = 10000,
};

/* Part of the protocol: add to the end, and never renumber. */
enum phase {
    PHASE_NO_PROGRAM = 0,
    PHASE_CORRUPT = 1,
    PHASE_HELD = 2, /* by a host, or because the arm was not parked */
    PHASE_WAITING = 3,
    PHASE_SIGNALLING = 4,
    PHASE_RUNNING = 5,
    PHASE_FAULT = 6,
    PHASE_GAVE_UP = 7,
    PHASE_CHECKING = 8,
    PHASE_FAILED_CHECK = 9,
};

struct standalone {
    struct program program;
    struct pilot pilot;
    enum phase phase;
    struct sample sample; /* of the last tick */
    uint32_t due_us;      /* of the next */
    uint32_t step;        /* ticks since the motor was engaged */
    uint32_t since_us;    /* the pendulum has been still, an eighth began, or it last stood */
    uint32_t down_us;     /* it was last not upright */
    uint32_t swung_us;    /* it was last far from hanging */
    uint16_t rest_count;  /* the encoder's count at that time, and how far it has strayed */
    int16_t lowest, highest;
    uint8_t eighths;       /* of a swing, since the check began */
    int16_t angles[3];     /* the pendulum's, an eighth before its step, at it, and after it */
    int16_t home_steps, made_steps; /* where that step began, and how far it had got by then */
    bool checked, has_swung, dragged;
    bool unparked; /* the arm may be off centre. The chip keeps this through a loss of power */
    uint16_t latency_us, longest_latency_us; /* from a sample to its command */
};

/* Check the program. `unparked` is as it was before this boot. Such a board starts only if it was
 * `warned`: it has shown that on its LED, and its reset button has been pressed since. */
void standalone_init(struct standalone *standalone, const struct controller *controller,
                     bool unparked, bool warned);

/* Bytes have arrived, so a host may be connecting: begin the wait again. If the arm was not parked,
 * hold instead: the reset came from the opening of the port, and from no person. */
void standalone_postpone(struct standalone *standalone);

/* Do not start until `standalone_go`. A run goes on, unless the host is `taking_over`. */
void standalone_hold(struct standalone *standalone, bool taking_over);

/* Let a held board start, unless a host is driving it. */
void standalone_go(struct standalone *standalone, const struct controller *controller);

/* Call every millisecond or so. True if a tick of the policy's rate is due, with its `sample`. */
bool standalone_tick(struct standalone *standalone, struct controller *controller);

/* While running, a tick goes on with these two. The first is slow, and may be interrupted. */
void standalone_think(struct standalone *standalone);
void standalone_act(const struct standalone *standalone, struct controller *controller);

/* What the LED shows while the motor is off. */
bool standalone_led(const struct standalone *standalone, uint32_t time_us);
