/* What the host tests share: an assertion, a seeded generator, and a board without hardware. */
#pragma once
#include <stdio.h>
#include <stdlib.h>

#include "session.h"
#include "rom.h"

#define CHECK(condition)                                                    \
    do {                                                                    \
        if (!(condition)) {                                                 \
            fprintf(stderr, "%s:%d: %s\n", __FILE__, __LINE__, #condition); \
            exit(1);                                                        \
        }                                                                   \
    } while (0)

static inline uint32_t random_u32(void) {
    static uint64_t state = 1;
    state = state * 6364136223846793005ULL + 1442695040888963407ULL;
    return state >> 32;
}

static inline uint32_t random_between(uint32_t low, uint32_t high) {
    return low + random_u32() % (high - low + 1);
}

/* Of any magnitude, the two extremes included. */
static inline int32_t random_value(void) {
    uint32_t kind = random_between(0, 35);
    return kind < 32 ? (int32_t)random_u32() >> kind : kind % 2 ? INT32_MIN : INT32_MAX;
}

static inline struct config random_config(void) {
    struct config config = {
        .steps_per_rev = random_between(200, 12800),
        .max_steps_s = random_between(1, MAX_STEPS_S),
        .i2c_khz = random_between(100, 400),
        .reverse = random_between(0, 3),
    };
    config.stop_steps_s2 = random_between(config.max_steps_s * 17 + 100, 2000000);
    config.max_steps_s2 = 100 + ((config.stop_steps_s2 - 100) >> random_between(0, 8));
    return config;
}

static inline struct encoder_reading good_reading(uint32_t count) {
    return (struct encoder_reading){true, ENCODER_MAGNET_DETECTED, 128, count % ENCODER_COUNTS};
}

/* Two ticks and a sample, with a motor that follows the profile. */
static inline void run_2_ms(struct controller *controller, struct encoder_reading reading) {
    controller_tick(controller);
    controller_tick(controller);
    controller_sample(controller, &reading, (controller->motion.position + Q16_ONE / 2) >> 16);
}

/* The main loop's part in a stand-alone run. */
static inline void run_standalone(struct standalone *standalone, struct controller *controller) {
    if (!standalone_tick(standalone, controller) || standalone->phase != PHASE_RUNNING) return;
    standalone_think(standalone);
    standalone_act(standalone, controller);
}

extern uint8_t rom[ROM_BYTES];

/* Write the seal for the `length` bytes after it. */
void rom_seal(uint16_t length);

/* Fill the ROM with a sound program of any shape. Returns its length, with the seal. */
uint16_t rom_random_program(struct config config);
