/* The program's checks and the stand-alone sequence, on the host. */
#include <string.h>

#include "check.h"

static const struct config USUAL = {1600, 1273, 38197, 38197, 400, 0};
enum { SIGNALLED_MS = 600 + SIGNAL_MS, START_MS = SIGNALLED_MS + 770, SLACK_MS = 80 };

static struct controller controller;
static struct standalone standalone;
static float scale; /* of the pendulum's answer to the check */

static void boot(enum fault fault, bool centred) {
    controller_init(&controller, fault);
    standalone_init(&standalone, &controller, !centred, false);
    scale = 1;
}

static void run(int ms, struct encoder_reading reading) {
    for (; ms > 0; ms -= 2) {
        struct encoder_reading answered = reading;
        int counts = scale * controller.sample.arm_steps * ENCODER_COUNTS / USUAL.steps_per_rev;
        if (standalone.phase == PHASE_CHECKING)
            answered.angle = (reading.angle - counts) & (ENCODER_COUNTS - 1);
        run_2_ms(&controller, answered);
        run_standalone(&standalone, &controller);
    }
}

static void it_starts_after_rest_and_the_signal(void) {
    boot(FAULT_NONE, true);
    for (int swing = 0; swing < 50; swing++) run(200, good_reading(swing % 2 * (REST_COUNTS + 1)));
    CHECK(standalone.phase == PHASE_WAITING && !controller.zeroed);
    run(SIGNALLED_MS - SLACK_MS, good_reading(40));
    CHECK(standalone.phase == PHASE_SIGNALLING && controller.zero_count == 40);
    run(SIGNALLED_MS - SLACK_MS, good_reading(80)); /* touched just before the start */
    CHECK(!controller.has_engaged && controller.zero_count == 80);
    run(2 * SLACK_MS, good_reading(80));
    CHECK(standalone.phase == PHASE_CHECKING && standalone.unparked);
    run(START_MS - SIGNALLED_MS, good_reading(80));
    CHECK(standalone.phase == PHASE_RUNNING && controller.mode == MODE_RUNNING);
}

static void it_refuses_a_wrong_answer_to_its_check(void) {
    const float wrong[] = {-1, 0, 0.5f, 2, 8};
    for (unsigned i = 0; i < sizeof wrong / sizeof *wrong; i++) {
        boot(FAULT_NONE, true);
        scale = wrong[i];
        run(2 * START_MS, good_reading(0));
        CHECK(standalone.phase == PHASE_FAILED_CHECK && controller.mode == MODE_OFF);
        CHECK(controller.sample.arm_steps == 0 && !standalone.unparked);
    }
}

static void limits_only_ever_narrow(void) {
    boot(FAULT_NONE, true);
    CHECK(!controller_narrow(&controller, 100) && controller_configure(&controller, &USUAL));
    CHECK(controller_narrow(&controller, 100) && controller.motion.limit == 100 * Q16_ONE);
    CHECK(!controller_narrow(&controller, 101) && !controller_narrow(&controller, -1));
}

static void it_gives_up_if_the_pendulum_never_comes_up(void) {
    boot(FAULT_NONE, true);
    run(START_MS + GIVE_UP_MS - SLACK_MS, good_reading(0));
    CHECK(controller.mode == MODE_RUNNING);
    run(2 * SLACK_MS + MAX_STOP_MS + SETTLE_MS, good_reading(0));
    standalone_go(&standalone, &controller);
    CHECK(standalone.phase == PHASE_GAVE_UP && controller.mode == MODE_OFF);
}

static void it_does_not_start_when_in_doubt(void) {
    boot(FAULT_WATCHDOG_RESET, true);
    standalone_go(&standalone, &controller);
    run(2 * START_MS, good_reading(0));
    CHECK(standalone.phase == PHASE_FAULT && !controller.has_engaged);
    boot(FAULT_NONE, false);
    run(2 * START_MS, good_reading(0));
    CHECK(standalone.phase == PHASE_HELD && !controller.has_engaged);
    boot(FAULT_NONE, true);
    run(2 * START_MS, (struct encoder_reading){0});
    CHECK(standalone.phase == PHASE_WAITING && !controller.has_engaged);
}

static void a_second_run_needs_the_pendulum_where_it_hung(void) {
    boot(FAULT_NONE, true);
    run(START_MS + SLACK_MS, good_reading(0));
    standalone_hold(&standalone, true);
    controller_stop(&controller);
    standalone_go(&standalone, &controller);
    for (int count = 0; count <= 2048; count += 16) run(2, good_reading(count));
    run(2 * START_MS, good_reading(2048));
    CHECK(standalone.phase == PHASE_WAITING && controller.mode == MODE_OFF);
    for (int count = 2048; count <= 4096; count += 16) run(2, good_reading(count));
    run(START_MS + SLACK_MS, good_reading(0));
    CHECK(standalone.phase == PHASE_RUNNING);
}

static void no_flipped_bit_goes_unseen(uint16_t length) {
    for (int bit = 0; bit < 8 * length; bit++) {
        rom[bit / 8] ^= 1 << bit % 8;
        CHECK(program_load(&standalone.program) == PROGRAM_CORRUPT);
        rom[bit / 8] ^= 1 << bit % 8;
    }
    CHECK(program_load(&standalone.program) == PROGRAM_SOUND);
}

static void blank_flash_is_no_program(void) {
    memset(rom, 0xFF, sizeof rom);
    CHECK(program_load(&standalone.program) == PROGRAM_CORRUPT);
    rom_seal(0);
    CHECK(program_load(&standalone.program) == PROGRAM_ABSENT);
}

int main(void) {
    for (int trial = 0; trial < 6; trial++) {
        uint16_t length = rom_random_program(USUAL);
        it_starts_after_rest_and_the_signal();
        it_refuses_a_wrong_answer_to_its_check();
        limits_only_ever_narrow();
        it_gives_up_if_the_pendulum_never_comes_up();
        it_does_not_start_when_in_doubt();
        a_second_run_needs_the_pendulum_where_it_hung();
        if (!trial) no_flipped_bit_goes_unseen(length);
    }
    blank_flash_is_no_program();
    puts("test_standalone passed");
}
