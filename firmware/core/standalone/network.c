#include "network.h"

#include "rom.h"

#define SHIFT 12
#define SATURATING_SUM ((int32_t)INT16_MAX << SHIFT)

static uint8_t unit_bytes(uint8_t inputs) { return sizeof(int32_t) + inputs * sizeof(int16_t); }

uint16_t network_bytes(const struct network *network) {
    return network->width * unit_bytes(network->inputs) +
           (network->width + 1) * unit_bytes(network->width);
}

/* sum >> SHIFT, saturated. The chip shifts a bit at a time, but takes whole bytes for free. */
static int16_t scale_down(int32_t sum) {
    if (sum >= SATURATING_SUM) return INT16_MAX;
    if (sum <= -SATURATING_SUM) return -INT16_MAX;
    return (uint32_t)sum << (16 - SHIFT) >> 16;
}

/* Returns the offset of the next layer. */
static uint16_t run_layer(uint16_t offset, const int16_t *inputs, uint8_t count, int16_t *units,
                          uint8_t width) {
    while (width--) {
        int32_t sum = rom_weighted_sum(offset, inputs, count);
        *units++ = sum < 0 ? 0 : scale_down(sum);
        offset += unit_bytes(count);
    }
    return offset;
}

int16_t network_run(const struct network *network, const int16_t *inputs) {
    int16_t first[NETWORK_MAX_WIDTH], second[NETWORK_MAX_WIDTH];
    uint8_t width = network->width;
    uint16_t offset = run_layer(network->offset, inputs, network->inputs, first, width);
    offset = run_layer(offset, first, width, second, width);
    return scale_down(rom_weighted_sum(offset, second, width));
}
