/* The flash that holds the program. `avr/rom.c` reads the chip's, and the host tests an array. */
#pragma once
#include <stdint.h>

enum { ROM_BYTES = 2048 };

void rom_read(void *to, uint16_t offset, uint8_t length);

/* The int32 at `offset`, plus the `count` int16 after it times `inputs`. `count` is above 0. */
int32_t rom_weighted_sum(uint16_t offset, const int16_t *inputs, uint8_t count);
