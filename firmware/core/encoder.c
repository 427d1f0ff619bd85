#include "encoder.h"

#include <stdlib.h>

enum {
    /* 5.6 degrees off the prediction: a change of 49 rad/s within 2 ms, which no knock gives. */
    SPIKE_COUNTS = 64,
    /* A smaller jump may be a knock. If it is over this, 0.7 degrees, it counts only once the
     * next reading bears it out, so that no single reading can move the angle further. */
    DOUBTED_COUNTS = 8,
    /* An overruled reading this far off adds to the trouble, so that lasting noise is a fault. */
    NOISY_COUNTS = 32,
    /* Ten bad readings in a row (20 ms) are a fault, and so is more than one in five for long. */
    TROUBLE_PER_BAD_READING = 4,
    TROUBLE_LIMIT = 40,
};

static int16_t shortest_turn(uint16_t from, uint16_t to) {
    uint16_t shifted = (uint16_t)(to - from + ENCODER_COUNTS / 2) % ENCODER_COUNTS;
    return (int16_t)shifted - ENCODER_COUNTS / 2;
}

static int16_t median(int16_t a, int16_t b, int16_t c) {
    int16_t low = a < b ? a : b, high = a < b ? b : a;
    return c < low ? low : c > high ? high : c;
}

/* Counts a sample. One bad reading spoils two moves in opposite ways, and so not their median. */
static int16_t speed_of(const struct encoder *encoder) {
    return median(encoder->moves[0], encoder->moves[1], encoder->moves[2]);
}

static void take(struct encoder *encoder, int16_t moved) {
    int16_t *moves = encoder->moves, speed = speed_of(encoder);
    /* Where this reading, the last and the one before it each put the pendulum now. */
    int16_t likeliest = median(moved, speed, 2 * speed - moves[0]);
    bool is_doubted = abs(moved - likeliest) > DOUBTED_COUNTS;
    encoder->count = encoder->reading + (is_doubted ? likeliest : moved);
    encoder->reading += moved;
    moves[2] = moves[1];
    moves[1] = moves[0];
    moves[0] = moved;
}

static void come_to_rest(struct encoder *encoder) {
    encoder->moves[0] = encoder->moves[1] = encoder->moves[2] = 0;
}

static void note_trouble(struct encoder *encoder, enum fault reason) {
    encoder->trouble += TROUBLE_PER_BAD_READING;
    if (encoder->trouble >= TROUBLE_LIMIT) {
        encoder->trouble = TROUBLE_LIMIT;
        encoder->fault = reason;
        encoder->tracking = false;
        come_to_rest(encoder);
    }
}

static void reject(struct encoder *encoder, enum fault reason) {
    encoder->rejected++;
    note_trouble(encoder, reason);
    /* The newest move follows an acceleration best, unless it came from a bad reading itself. */
    int16_t speed = speed_of(encoder), newest = encoder->moves[0];
    take(encoder, abs(newest - speed) <= DOUBTED_COUNTS / 2 ? newest : speed);
}

/* A clone that never sees its magnet is judged by its readings alone. */
static bool has_lost_magnet(struct encoder *encoder, uint8_t status) {
    uint8_t seen = status & (ENCODER_MAGNET_DETECTED | ENCODER_MAGNET_WEAK | ENCODER_MAGNET_STRONG);
    bool is_detected = seen & ENCODER_MAGNET_DETECTED;
    bool was_steady = encoder->magnet_run == UINT8_MAX;
    if (!was_steady) encoder->magnet_run = is_detected ? encoder->magnet_run + 1 : 0;
    return !seen || (was_steady && !is_detected);
}

static bool is_spike(const struct encoder *encoder, uint16_t angle) {
    int16_t speed = speed_of(encoder);
    return abs(shortest_turn(encoder->reading, angle) - speed) > SPIKE_COUNTS &&
           abs(shortest_turn(encoder->count, angle) - speed) > SPIKE_COUNTS;
}

void encoder_update(struct encoder *encoder, const struct encoder_reading *reading) {
    int16_t moved = shortest_turn(encoder->reading, reading->angle);
    if (!reading->answered) {
        reject(encoder, FAULT_ENCODER_LOST);
    } else if (has_lost_magnet(encoder, reading->status)) {
        reject(encoder, FAULT_MAGNET_LOST);
    } else if (encoder->tracking && is_spike(encoder, reading->angle)) {
        bool sees_magnet = reading->status & ENCODER_MAGNET_DETECTED;
        reject(encoder, sees_magnet ? FAULT_ENCODER_NOISY : FAULT_MAGNET_LOST);
    } else {
        if (encoder->tracking) take(encoder, moved);
        else encoder->count = encoder->reading += moved;
        encoder->tracking = true;
        if (abs(shortest_turn(encoder->count, reading->angle)) > NOISY_COUNTS)
            note_trouble(encoder, FAULT_ENCODER_NOISY);
        else if (encoder->trouble && --encoder->trouble == 0) encoder->fault = FAULT_NONE;
    }
}
