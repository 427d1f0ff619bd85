/* The messages inside frames, little-endian. See docs/firmware.md. */
#pragma once
#include <stdint.h>

#include "controller.h"
#include "frame.h"
#include "standalone.h"

enum { PROTOCOL_VERSION = 1, FIRMWARE_VERSION = 3 };

enum message_type {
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
    REPLY_IDENTITY = 'i',
    REPLY_STATE = 's',
    REPLY_DESCRIPTION = 'd',
    REPLY_TRIAL = 't',
    STREAMED_TICK = 'k',
};

enum { STATE_CONFIGURED = 1, STATE_ZEROED = 2, STATE_REFUSED = 4, STATE_UNPARKED = 8 };

struct __attribute__((packed)) identity {
    char name[6];
    uint8_t protocol_version, firmware_version;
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

struct __attribute__((packed)) trial {
    int16_t frame[MAX_FRAME_LENGTH], action;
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
    };
};

enum { MESSAGE_HEADER_BYTES = 2 };
_Static_assert(sizeof(struct message) <= FRAME_MAX_MESSAGE, "a message must fit a frame");

struct protocol {
    struct frame_reader reader;
    uint8_t sequence;       /* of the last request */
    uint16_t missed_frames; /* gaps in the sequence; wraps */
    bool streaming;         /* from GO until the next HELLO */
};

/* Carry out the request of `length` bytes that the reader holds. Returns the length of `reply`,
 * or 0 if there is none. */
uint8_t protocol_handle(struct protocol *protocol, uint8_t length, struct controller *controller,
                        struct standalone *standalone, struct message *reply);

/* Fill in a reply of type REPLY_TRIAL. This is slow, and so kept apart from the controller. */
void protocol_try(const struct protocol *protocol, struct standalone *standalone,
                  struct message *reply);

/* The message about the tick that has just run. Returns its length. */
uint8_t protocol_tick(const struct controller *controller, const struct standalone *standalone,
                      struct message *message);
