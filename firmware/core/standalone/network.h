/* The student's integer arithmetic. Mirrors `furuta_ros/policy/student.py`, bit for bit. */
#pragma once
#include <stdint.h>

enum { NETWORK_MAX_INPUTS = 24, NETWORK_MAX_WIDTH = 22, ACTION_ONE = 1024 };

/* Two hidden layers and one output. In the ROM, each unit is an int32 bias and int16 weights. */
struct network {
    uint16_t offset;
    uint8_t inputs, width;
};

uint16_t network_bytes(const struct network *network);

/* The output, before it is clipped to an action. The host has checked that no sum overflows. */
int16_t network_run(const struct network *network, const int16_t *inputs);
