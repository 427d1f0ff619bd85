/* The messages inside frames, little-endian. See docs/firmware.md. */
#pragma once
#include <stdint.h>

#include "controller.h"
#include "frame.h"
#include "servo.h"

enum { PROTOCOL_VERSION = 1, FIRMWARE_VERSION = 3 };

enum message_type {
    REQUEST_MALFORMED = 0,
    REQUEST_HELLO = 'H',
    REQUEST_CONFIGURE = 'C',
    REQUEST_ZERO = 'Z',
    REQUEST_POLL = 'P',
    REQUEST_ENGAGE = 'E',
    REQUEST_STOP = 'S',
    REQUEST_ACCELERATE = 'A',
    REQUEST_MOVE_TO = 'M',
    REQUEST_LIMIT = 'L',
    REQUEST_DESCRIBE = 'D',
    REQUEST_GO = 'G',
    REQUEST_TRY = 'T',
    REQUEST_SET_UP = 'U',
    REQUEST_MEASURE = 'N',
    REQUEST_MODEL = 'O',
    REQUEST_DRIVE = 'V',
    REPLY_IDENTITY = 'i',
    REPLY_STATE = 's',
    REPLY_DESCRIPTION = 'd',
    REPLY_TRIAL = 't',
    STREAMED_TICK = 'k',
    STREAMED_TRACE = 'q',
};

enum { STATE_CONFIGURED = 1, STATE_ZEROED = 2, STATE_REFUSED = 4, STATE_UNPARKED = 8 };

enum motor { MOTOR_STEPPER = 0, MOTOR_DC = 1, MOTOR_BRUSHLESS = 2 };
#define MOST_COUNTS 1000000UL

/* What a rig is made of, if it is not the Nano's stepper and AS5600. */
struct __attribute__((packed)) parts {
    uint8_t motor;
    float limit; /* the largest voltage or torque */
    uint32_t arm_counts, pendulum_counts; /* in a turn. A stepper's counts are its steps */
};

struct __attribute__((packed)) setup {
    struct parts parts;
    uint16_t limit_deg;
};

/* Some milliseconds of the shake that measures a motor. */
enum { TRACE_ROWS = 5, TRACE_FULL_SHARE = 16384 };
struct __attribute__((packed)) trace {
    uint16_t first_ms;
    struct __attribute__((packed)) {
        int16_t steps, share;
    } rows[TRACE_ROWS];
};

struct __attribute__((packed)) identity {
    char name[6];
    uint8_t protocol_version, firmware_version;
    struct parts parts; /* the Nano's own firmware leaves this out */
};

struct __attribute__((packed)) state {
    struct sample sample;
    uint8_t mode, fault, flags;
    uint8_t encoder_fault, magnet_status, magnet_gain;
    uint16_t rejected_readings, damaged_frames, missed_frames;
};

struct __attribute__((packed)) description {
    uint8_t phase;
    uint32_t checksum;
    uint16_t longest_latency_us;
};

/* A made-up tick, and what the pilot makes of it. */
struct __attribute__((packed)) question {
    struct sample sample;
    uint8_t first;
};

enum { TRIAL_FRAME_LENGTH = 6 };
struct __attribute__((packed)) trial {
    int16_t frame[TRIAL_FRAME_LENGTH], action;
    int32_t command;
};

struct __attribute__((packed)) tick {
    struct sample sample;
    uint8_t phase, mode, fault, flags;
    uint32_t step;
    int16_t action;
    uint16_t latency_us;
};

struct __attribute__((packed)) message {
    uint8_t type, sequence;
    union {
        int32_t value;
        struct config config;
        struct identity identity;
        struct state state;
        struct description description;
        struct question question;
        struct trial trial;
        struct tick tick;
        struct setup setup;
        struct motor_model model;
        struct trace trace;
    };
};

enum { MESSAGE_HEADER_BYTES = 2 };

struct protocol {
    struct frame_reader reader;
    uint8_t sequence;       /* of the last request */
    uint16_t missed_frames; /* gaps in the sequence; wraps */
    bool streaming;         /* from GO until the next HELLO */
};

/* Take the request of `length` bytes that the reader holds, and give `reply` its sequence number.
 * False if it is to be ignored. */
bool protocol_take(struct protocol *protocol, uint8_t length, struct message *request,
                   struct message *reply);

/* Carry out a request that every board knows, and refuse any other. Returns the length of `reply`,
 * or 0 if there is none. */
uint8_t protocol_answer(const struct protocol *protocol, const struct message *request,
                        struct controller *controller, struct message *reply);

/* Fill in the reply that gives the board's state. Returns its length. */
uint8_t protocol_report(const struct protocol *protocol, const struct controller *controller,
                        bool accepted, struct message *reply);

/* STATE_CONFIGURED and STATE_ZEROED, as they apply. */
uint8_t protocol_flags(const struct controller *controller);
