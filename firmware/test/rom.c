/* The ROM on the host. The sanitizers report a read past its end, or a sum that overflows. */
#include <string.h>

#include "check.h"

uint8_t rom[ROM_BYTES];

void rom_read(void *to, uint16_t offset, uint8_t length) { memcpy(to, rom + offset, length); }

int32_t rom_weighted_sum(uint16_t offset, const int16_t *inputs, uint8_t count) {
    int32_t sum;
    int16_t weights[NETWORK_MAX_INPUTS];
    rom_read(&sum, offset, sizeof sum);
    rom_read(weights, offset + sizeof sum, count * sizeof *weights);
    while (count--) sum += weights[count] * inputs[count];
    return sum;
}

void rom_seal(uint16_t length) {
    struct seal seal = {0, length};
    for (uint16_t i = 0; i < length; i++)
        seal.checksum = frame_crc(seal.checksum, rom + sizeof seal + i, 1);
    memcpy(rom, &seal, sizeof seal);
}

static uint16_t append(uint16_t offset, const void *bytes, uint8_t length) {
    memcpy(rom + offset, bytes, length);
    return offset + length;
}

uint16_t rom_random_program(struct config config) {
    struct settings settings = {
        PLAIN_FORMAT, config, 20000, 600, random_between(1, MAX_HISTORY), 3, random_between(0, 2),
        random_between(1, MAX_SMOOTHING), random_between(1, 16), 50, 150, 5, 0.08f,
    };
    if (random_between(0, 1)) settings.observe |= OBSERVE_FILTERED;
    uint16_t offset = append(sizeof(struct seal), &settings, sizeof settings);
    struct network network = {offset, settings.history * MAX_FRAME_LENGTH, settings.width};
    int16_t row[NETWORK_MAX_INPUTS + 1];
    for (uint16_t end = offset + network_bytes(&network); offset < end;) {
        int16_t word = random_between(0, 4000) - 2000;
        offset = append(offset, &word, sizeof word);
    }
    for (int answer = 0; answer < KNOWN_ANSWERS; answer++) {
        for (int i = 0; i < network.inputs; i++) row[i] = random_between(0, 2000) - 1000;
        row[network.inputs] = network_run(&network, row);
        offset = append(offset, row, (network.inputs + 1) * sizeof *row);
    }
    rom_seal(offset - sizeof(struct seal));
    return offset;
}
