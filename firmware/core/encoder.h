/* Turns the AS5600's 500 Hz readings into a multi-turn count, and judges them. */
#pragma once
#include <stdbool.h>
#include <stdint.h>

#include "fault.h"

enum {
    ENCODER_COUNTS = 4096,
    /* MD, ML and MH, in the STATUS register. Many clones never set MD, and work well. */
    ENCODER_MAGNET_DETECTED = 0x20,
    ENCODER_MAGNET_WEAK = 0x10,
    ENCODER_MAGNET_STRONG = 0x08,
};

struct encoder_reading {
    bool answered; /* the I2C transfer was acknowledged and ended in time */
    uint8_t status, gain;
    uint16_t angle;
};

struct encoder {
    uint32_t count;   /* two's complement; its low 12 bits are the raw angle */
    uint32_t reading; /* the last one, counted likewise: `count` may have overruled it */
    int16_t moves[3]; /* from each reading to the next, newest first */
    bool tracking;
    uint8_t magnet_run; /* readings in a row that saw the magnet; it stays once it is full */
    uint8_t trouble;   /* rises with each bad reading, falls with each good one */
    enum fault fault;  /* what is wrong now; the controller latches it */
    uint16_t rejected; /* bad readings; wraps */
};

/* A bad reading is replaced by the angle that the readings before it predict. */
void encoder_update(struct encoder *encoder, const struct encoder_reading *reading);
