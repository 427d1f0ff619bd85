/* Arithmetic in "q16", where Q16_ONE stands for 1. Small chips are too slow with floats. */
#pragma once
#include <stdint.h>

#define Q16_ONE 65536L
#define Q16(number) ((int32_t)((number) * Q16_ONE + 0.5))

static inline int32_t least_of(int32_t a, int32_t b) { return a < b ? a : b; }

static inline int32_t most_of(int32_t a, int32_t b) { return a > b ? a : b; }

static inline int32_t clip(int32_t value, int32_t bound) {
    return value > bound ? bound : value < -bound ? -bound : value;
}

/* `value` times a fraction in q16, rounded. */
int32_t times_fraction(int32_t value, uint16_t fraction);

/* The same for any factor. */
static inline __attribute__((always_inline)) int32_t times(int32_t value, uint32_t factor) {
    int32_t result = times_fraction(value, factor);
    return factor >> 16 ? result + value * (int32_t)(factor >> 16) : result;
}
