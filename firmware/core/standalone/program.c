#include "program.h"

#include <math.h>

#include "frame.h"
#include "rom.h"

#define STOCK_COUPLING 1.04f

static bool checksum_holds(const struct seal *seal, uint16_t offset) {
    if (seal->length > ROM_BYTES - offset - sizeof *seal) return false;
    uint32_t crc = 0;
    uint8_t bytes[32];
    for (uint16_t done = 0; done < seal->length; done += sizeof bytes) {
        uint16_t left = seal->length - done;
        uint8_t length = left < sizeof bytes ? left : sizeof bytes;
        rom_read(bytes, offset + sizeof *seal + done, length);
        crc = frame_crc(crc, bytes, length);
    }
    return crc == seal->checksum;
}

static bool counts_up_to(uint8_t count, uint8_t most) { return count >= 1 && count <= most; }

static bool can_run(const struct settings *settings) {
    return counts_up_to(settings->format, TRIMMED_FORMAT) &&
           controller_accepts(&settings->config) &&
           counts_up_to(settings->history, MAX_HISTORY) &&
           counts_up_to(settings->smoothing, MAX_SMOOTHING) &&
           counts_up_to(settings->width, NETWORK_MAX_WIDTH) &&
           settings->action_mode <= ACTION_VELOCITY;
}

static bool answers_hold(const struct network *network, uint16_t end) {
    int16_t row[NETWORK_MAX_INPUTS + 1];
    uint8_t row_bytes = (network->inputs + 1) * sizeof *row;
    uint16_t offset = network->offset + network_bytes(network);
    if (offset + KNOWN_ANSWERS * row_bytes != end) return false;
    for (; offset < end; offset += row_bytes) {
        rom_read(row, offset, row_bytes);
        if (network_run(network, row) != row[network->inputs]) return false;
    }
    return true;
}

/* A program from before there were notes is taken to be for the stock rig. */
static float read_coupling(uint16_t offset) {
    struct seal seal;
    struct rig_note note;
    if (offset > ROM_BYTES - sizeof seal - sizeof note) return STOCK_COUPLING;
    rom_read(&seal, offset, sizeof seal);
    rom_read(&note, offset + sizeof seal, sizeof note);
    bool sound = seal.length == sizeof note && checksum_holds(&seal, offset);
    return sound && note.format == RIG_NOTE_FORMAT ? note.coupling : STOCK_COUPLING;
}

enum verdict program_load(struct program *program) {
    struct seal *seal = &program->seal;
    struct settings *settings = &program->settings;
    rom_read(seal, 0, sizeof *seal);
    rom_read(settings, sizeof *seal, sizeof *settings);
    if (!checksum_holds(seal, 0)) return PROGRAM_CORRUPT;
    if (!seal->length) return PROGRAM_ABSENT;
    if (!can_run(settings)) return PROGRAM_CORRUPT;
    program->frame_length = 3 + (settings->observe & OBSERVE_VELOCITIES ? 2 : 0) +
                            (settings->observe & OBSERVE_PREV_ACTION ? 1 : 0);
    uint16_t offset = sizeof *seal + sizeof *settings;
    program->trim_gain = 0;
    if (settings->format == TRIMMED_FORMAT) rom_read(&program->trim_gain, offset++, 1);
    program->network = (struct network){
        .offset = offset,
        .inputs = settings->history * program->frame_length,
        .width = settings->width,
    };
    program->rad_per_step = (float)(2 * M_PI) / settings->config.steps_per_rev;
    program->steps_per_rad = 1 / program->rad_per_step;
    program->coupling = read_coupling(sizeof *seal + seal->length);
    bool sound = answers_hold(&program->network, sizeof *seal + seal->length);
    return sound ? PROGRAM_SOUND : PROGRAM_CORRUPT;
}
