/* Feeds the parser noise, damaged frames, and sound frames of any content. Random bytes alone
 * would never pass the CRC, and so never reach the code behind it. */
#include <string.h>

#include "check.h"

enum { ROUNDS = 1000000, ROUNDS_PER_BOOT = 2000 };

static struct controller controller;
static struct protocol protocol;
static struct standalone standalone;

/* Returns the number of frames that were accepted. */
static int feed(const uint8_t *bytes, int count) {
    int accepted = 0;
    while (count--) {
        uint8_t length = frame_read(&protocol.reader, *bytes++), frame[FRAME_MAX_ENCODED];
        if (!length) continue;
        accepted++;
        struct message reply;
        length = session_handle(&protocol, length, &controller, &standalone, &reply);
        if (length && reply.type == REPLY_TRIAL) session_try(&protocol, &standalone, &reply);
        if (length) CHECK(frame_write((uint8_t *)&reply, length, frame) <= FRAME_MAX_ENCODED);
    }
    return accepted;
}

static uint8_t random_frame(uint8_t *frame) {
    uint8_t bytes[FRAME_MAX_MESSAGE], length = MESSAGE_HEADER_BYTES;
    for (unsigned i = 0; i < sizeof bytes; i++) bytes[i] = random_u32();
    struct message *message = (struct message *)bytes;
    if (random_between(0, 9)) message->type = "HCZPEESAAAAAAMMMDGT"[random_between(0, 18)];
    if (message->type == REQUEST_CONFIGURE) {
        if (random_between(0, 1)) message->config = random_config();
        length += sizeof message->config;
    } else if (message->type == REQUEST_ACCELERATE || message->type == REQUEST_MOVE_TO) {
        message->value = random_value();
        length += sizeof message->value;
    } else if (message->type == REQUEST_TRY) {
        length += sizeof message->question;
    }
    if (!random_between(0, 9)) length = random_between(1, FRAME_MAX_MESSAGE);
    return frame_write(bytes, length, frame);
}

static void feed_noise(void) {
    uint8_t noise[100];
    for (unsigned i = 0; i < sizeof noise; i++)
        noise[i] = random_between(0, 19) ? random_u32() : random_between(FRAME_START, FRAME_ESCAPE);
    feed(noise, random_between(1, sizeof noise));
}

static void boot(void) {
    rom_random_program(random_config());
    if (!random_between(0, 3)) rom_seal(0);
    controller_init(&controller, FAULT_NONE);
    standalone_init(&standalone, &controller, false, false);
    /* Half of the boots are left alone for long enough to start by themselves. */
    for (int left = random_between(0, 1) * 2000; left; left--) {
        run_2_ms(&controller, good_reading(0));
        run_standalone(&standalone, &controller);
    }
}

int main(void) {
    long moving = 0;
    for (long round = 0; round < ROUNDS; round++) {
        if (round % ROUNDS_PER_BOOT == 0) boot();
        uint8_t frame[FRAME_MAX_ENCODED], length = random_frame(frame);
        if (round % 8 == 0) feed_noise();
        CHECK(feed(frame, length) == 1);
        frame[random_between(0, length - 1)] ^= random_between(1, 255);
        CHECK(feed(frame, length) == 0);

        run_2_ms(&controller, good_reading(round % ROUNDS_PER_BOOT));
        run_standalone(&standalone, &controller);
        CHECK(abs(controller.motion.position) <= controller.motion.limit);
        CHECK(controller.mode != MODE_OFF || controller.motion.velocity == 0);
        moving += controller.motion.velocity != 0;
    }
    CHECK(moving > ROUNDS / 10);
    printf("fuzz_protocol passed: %d rounds, %ld with the motor moving\n", ROUNDS, moving);
}
