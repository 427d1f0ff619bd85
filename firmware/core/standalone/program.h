/* What `furuta flash --policy` leaves in the ROM: a seal, the settings, in TRIMMED_FORMAT one byte
 * for the trim's gain, the network, and KNOWN_ANSWERS times its inputs and their output. A note of
 * the rig follows, under a seal of its own. Mirrors `furuta_ros/drivers/firmware/program.py`. */
#pragma once
#include <stdint.h>

#include "controller.h"
#include "network.h"

enum { PLAIN_FORMAT = 1, TRIMMED_FORMAT = 2 };
enum { KNOWN_ANSWERS = 3, MAX_HISTORY = 4, MAX_SMOOTHING = 32 };
enum { OBSERVE_VELOCITIES = 1, OBSERVE_PREV_ACTION = 2, OBSERVE_FILTERED = 4 };
enum { ACTION_ACCEL, ACTION_POSITION_DELTA, ACTION_VELOCITY };

struct __attribute__((packed)) seal {
    uint32_t checksum; /* CRC-32 of the `length` bytes that follow */
    uint16_t length;
};

struct __attribute__((packed)) settings {
    uint8_t format;
    struct config config;
    uint16_t period_us, rest_ms;
    uint8_t history, observe, action_mode, smoothing, width;
    float rate_hz, max_accel_rad_s2, max_velocity_rad_s, position_step_rad;
};

enum { RIG_NOTE_FORMAT = 1 };
struct __attribute__((packed)) rig_note {
    uint8_t format;
    float coupling; /* how far the hanging pendulum swings for each radian of a quick step */
};

struct program {
    struct seal seal;
    struct settings settings;
    struct network network;
    uint8_t frame_length, trim_gain;
    float rad_per_step, steps_per_rad, coupling;
};

enum verdict { PROGRAM_ABSENT, PROGRAM_CORRUPT, PROGRAM_SOUND };

/* Read the ROM, and check its checksum, its settings and its known answers. */
enum verdict program_load(struct program *program);
