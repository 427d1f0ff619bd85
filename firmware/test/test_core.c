/* Motion, encoder and safety logic, on the host. */
#include "check.h"

/* 5 rad/s and 150 rad/s^2 at 1,600 steps a turn. */
static const struct config USUAL = {1600, 1273, 38197, 38197, 400, 0};

static struct controller engaged(struct config config) {
    struct controller controller;
    controller_init(&controller, FAULT_NONE);
    run_2_ms(&controller, good_reading(0));
    CHECK(controller_configure(&controller, &config));
    CHECK(controller_zero(&controller));
    CHECK(controller_engage(&controller));
    return controller;
}

static void crc_has_the_standard_check_value(void) {
    CHECK(frame_crc(0, (const uint8_t *)"123456789", 9) == 0xCBF43926);
}

static void no_command_breaks_a_limit(void) {
    for (int trial = 0; trial < 400; trial++) {
        struct motion motion = engaged(random_config()).motion;
        for (int tick = 0; tick < 5000; tick++) {
            uint32_t kind = random_between(0, 300);
            if (kind < 2) motion_accelerate(&motion, random_value());
            if (kind == 2) motion_move_to(&motion, random_value());
            int32_t before = motion.velocity;
            motion_tick(&motion);
            CHECK(abs(motion.position) <= motion.limit);
            CHECK(abs(motion.velocity) <= motion.max_velocity);
            CHECK(abs(motion.velocity - before) <= motion.max_accel * 11 / 10 + 2);
        }
    }
}

static void a_move_ends_on_its_target_without_overshoot(void) {
    struct motion motion = engaged(USUAL).motion;
    motion_move_to(&motion, -300);
    for (int tick = 0; tick < 280; tick++) { /* 300 / 1273 s, and 33 ms for the ramps */
        motion_tick(&motion);
        CHECK(motion.position >= -300 * Q16_ONE);
    }
    CHECK(motion.position == -300 * Q16_ONE && motion.velocity == 0);
}

static void silence_stops_any_configuration_within_190_ms(void) {
    for (int trial = 0; trial < 400; trial++) {
        struct config config = random_config();
        if (trial % 2) config.max_steps_s2 = config.stop_steps_s2 = config.max_steps_s * 17 + 100;
        struct controller controller = engaged(config);
        for (int command = random_between(1, 50); command--; controller_tick(&controller))
            controller_accelerate(&controller, INT32_MAX);
        for (int tick = 1; tick < 190; tick++) {
            if (controller.mode == MODE_RUNNING) CHECK(controller_engage(&controller));
            controller_tick(&controller);
        }
        CHECK(controller.mode == MODE_OFF && controller.motion.velocity == 0);
        CHECK(controller.fault == FAULT_COMMAND_TIMEOUT);
    }
}

static void turns_are_counted_through_spikes(void) {
    struct controller controller = engaged(USUAL);
    int32_t count = 0;
    for (int sample = 1; sample <= 3000; sample++) {
        count -= sample < 250 ? sample : 250; /* up to 190 rad/s */
        bool spike = sample % 50 == 0;
        controller_accelerate(&controller, 0);
        run_2_ms(&controller, good_reading(count + (spike ? 569 : 0)));
        CHECK(abs(controller.sample.pendulum_counts - count) <= spike);
    }
    CHECK(controller.sample.pendulum_change == -4 * 250);
    CHECK(controller.encoder.rejected == 60 && controller.mode == MODE_RUNNING);
}

static void no_single_bad_reading_gets_through(void) {
    for (int speed = 0; speed <= 40; speed += 20)
        for (int error = -ENCODER_COUNTS / 2; error < ENCODER_COUNTS / 2; error++) {
            struct controller controller = engaged(USUAL);
            int32_t count = 0;
            for (int sample = 0; sample < 70; sample++) {
                count += sample < speed ? sample : speed;
                controller_accelerate(&controller, 0);
                run_2_ms(&controller, good_reading(count + (sample == 50 ? error : 0)));
                int32_t allowed = sample == 50 && abs(error) <= 8 ? abs(error) : 0;
                CHECK(abs(controller.sample.pendulum_counts - count) <= allowed);
            }
            CHECK(controller.mode == MODE_RUNNING && !controller.encoder.trouble);
        }
}

static void a_knock_is_followed_within_two_readings(void) {
    for (int speed = -64; speed <= 64; speed++) {
        struct controller controller = engaged(USUAL);
        for (int sample = 1; sample < 20; sample++) {
            run_2_ms(&controller, good_reading(speed * sample));
            CHECK(sample <= 2 || controller.sample.pendulum_counts == speed * sample);
        }
        CHECK(controller.mode == MODE_RUNNING && !controller.encoder.trouble);
    }
}

static void lasting_noise_is_a_fault(void) {
    struct controller controller = engaged(USUAL);
    for (int sample = 0; sample < 500 && controller.mode == MODE_RUNNING; sample++) {
        controller_accelerate(&controller, 0);
        run_2_ms(&controller, good_reading(random_between(0, 120) - 60));
    }
    CHECK(controller.fault == FAULT_ENCODER_NOISY);
}

static void an_encoder_fault_holds_until_zeroed(struct encoder_reading bad, enum fault fault) {
    struct controller controller = engaged(USUAL);
    for (int sample = 0; sample < 10; sample++) run_2_ms(&controller, bad);
    CHECK(controller.mode == MODE_STOPPING && controller.fault == fault);
    for (int sample = 0; sample < 10; sample++) run_2_ms(&controller, bad);
    CHECK(controller.mode == MODE_OFF && !controller_zero(&controller));
    for (int sample = 0; sample < 100; sample++) run_2_ms(&controller, good_reading(1000));
    CHECK(controller.fault == fault && !controller_engage(&controller));
    CHECK(controller_zero(&controller) && controller_engage(&controller));
}

static void a_step_count_past_the_limit_cuts_the_motor(void) {
    struct controller controller = engaged(USUAL);
    struct encoder_reading reading = good_reading(0);
    controller_sample(&controller, &reading, -556);
    CHECK(controller.mode == MODE_OFF && controller.fault == FAULT_ARM_LIMIT);
    CHECK(!controller_zero(&controller) && !controller_engage(&controller));
}

static void steps_cannot_be_redefined_after_engaging(void) {
    struct controller controller = engaged(USUAL);
    CHECK(!controller_configure(&controller, &USUAL));
    controller_stop(&controller);
    for (int tick = 0; tick < SETTLE_MS; tick++) controller_tick(&controller);
    struct config finer = USUAL, reversed = USUAL, sluggish = USUAL;
    finer.steps_per_rev = 3200;
    reversed.reverse = REVERSE_MOTOR;
    sluggish.max_steps_s2 = sluggish.stop_steps_s2 = 20000;
    CHECK(!controller_configure(&controller, &finer));
    CHECK(!controller_configure(&controller, &reversed));
    CHECK(!controller_configure(&controller, &sluggish));
    CHECK(controller_configure(&controller, &USUAL));
}

int main(void) {
    crc_has_the_standard_check_value();
    no_command_breaks_a_limit();
    a_move_ends_on_its_target_without_overshoot();
    silence_stops_any_configuration_within_190_ms();
    turns_are_counted_through_spikes();
    no_single_bad_reading_gets_through();
    a_knock_is_followed_within_two_readings();
    lasting_noise_is_a_fault();
    an_encoder_fault_holds_until_zeroed((struct encoder_reading){0}, FAULT_ENCODER_LOST);
    an_encoder_fault_holds_until_zeroed((struct encoder_reading){.answered = true},
                                        FAULT_MAGNET_LOST);
    an_encoder_fault_holds_until_zeroed(good_reading(1000), FAULT_ENCODER_NOISY);
    a_step_count_past_the_limit_cuts_the_motor();
    steps_cannot_be_redefined_after_engaging();
    puts("test_core passed");
}
