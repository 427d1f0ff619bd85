/* SPDX-License-Identifier: GPL-3.0-or-later */
/* furuta-board [IMAGE.hex ...]: an Arduino Nano or Uno, advanced in lock-step over a pipe.
 *
 * Standard input takes a `struct request` and its serial bytes. Standard output answers with one
 * `struct tick` a millisecond, a `struct report`, and the bytes that the board sent. The board
 * starts at the last image, which is therefore the place for a bootloader.
 */
#include <simavr/avr_extint.h>
#include <simavr/sim_io.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "parts.h"

enum event { EVENT_NONE, EVENT_RESET, EVENT_HANG, EVENT_HANG_WITHOUT_INTERRUPTS, EVENT_POWER_CUT };
enum { EXTERNAL_RESET = 0x02, WDIE = 0x40, WDIF = 0x80 };
enum { HANG_ADDRESS = 0x77FE, RAM_START = 0x100, PAINT = 0xC5 };
enum { HEX_DATA, HEX_END };
enum wiring { STEPPER_AND_AS5600, STEPPER_AND_QUADRATURE, DC_AND_QUADRATURE };

struct __attribute__((packed)) request {
    uint16_t milliseconds, length;
    int32_t pendulum, arm; /* counts */
    uint8_t event, bus, magnet_status, magnet_gain, wiring, is_arm_unplugged;
};

struct __attribute__((packed)) tick {
    int32_t steps;
    uint8_t enabled;
    float share, volts;
};

struct __attribute__((packed)) report {
    uint32_t pulses, bad_pulses, overruns, angle_reads, led_flashes;
    uint32_t bootloader_baud; /* 0 once the firmware runs */
    uint64_t idle_cycles;
    uint16_t stack_bytes, length;
};

static uint64_t idle_cycles;

static void count_idle(avr_t *avr, avr_cycle_count_t cycles) {
    (void)avr;
    idle_cycles += cycles;
}

static void log_errors(avr_t *avr, const int level, const char *format, va_list arguments) {
    (void)avr;
    if (level == LOG_ERROR) vfprintf(stderr, format, arguments);
}

/* The chip serves an interrupt that was flagged while masked; simavr forgets it. */
static void write_mask(avr_t *avr, avr_io_addr_t address, uint8_t mask, void *unused) {
    (void)unused;
    avr->data[address] = mask;
    for (int i = 0; i < avr->interrupts.vector_count; i++) {
        avr_int_vector_t *vector = avr->interrupts.vector[i];
        if (vector->enable.reg == address && avr_regbit_get(avr, vector->enable) &&
            avr_regbit_get(avr, vector->raised))
            avr_raise_interrupt(avr, vector);
    }
}

/* Returns the address of the image's first byte. */
static unsigned load(avr_t *avr, const char *path) {
    FILE *file = fopen(path, "r");
    unsigned length, address, type, first = avr->flashend;
    while (file && fscanf(file, " :%2x%4x%2x", &length, &address, &type) == 3) {
        if (type == HEX_END) return fclose(file), first;
        if (address + length > avr->flashend + 1) break;
        if (type == HEX_DATA && address < first) first = address;
        for (uint8_t byte; length-- && fscanf(file, "%2hhx", &byte) == 1;)
            if (type == HEX_DATA) avr->flash[address++] = byte;
        if (fscanf(file, "%*2x") == EOF) break;
    }
    fprintf(stderr, "%s is not an Intel HEX image that fits an ATmega328P\n", path);
    exit(2);
}

static void press_reset(avr_t *avr) {
    avr_reset(avr);
    avr->data[MCUSR] = EXTERNAL_RESET;
    sensor_board_was_reset();
    serial_board_was_reset();
}

/* RAM is lost, and the EEPROM is kept. A bootloader may hide the cause, so it is not shown. */
static void cut_power(avr_t *avr) {
    memset(avr->data + RAM_START, PAINT, avr->ramend + 1 - RAM_START);
    press_reset(avr);
}

/* Send the main loop to an instruction that jumps to itself. */
static void hang(avr_t *avr, bool interrupts) {
    for (int i = 0; i < CYCLES_PER_MS && avr->state != cpu_Sleeping; i++) avr_run(avr);
    avr->flash[HANG_ADDRESS] = 0xFF;
    avr->flash[HANG_ADDRESS + 1] = 0xCF;
    avr->pc = HANG_ADDRESS;
    avr->state = cpu_Running;
    avr->sreg[S_I] = interrupts;
}

/* RAM starts out painted. The stack has never been in the first long stretch that still is. */
static uint16_t deepest_stack(const avr_t *avr) {
    int address = RAM_START;
    for (int run = 0; address <= avr->ramend; address++) {
        if (avr->data[address] == PAINT) run++;
        else if (run >= 16) return avr->ramend + 1 - address;
        else run = 0;
    }
    return avr->ramend + 1 - RAM_START;
}

/* The chip resets if the watchdog's interrupt is not served; simavr would wait for ever. */
static void escalate_watchdog(avr_t *avr) {
    static bool was_waiting;
    bool waiting = avr->data[WDTCSR] & WDIF;
    if (waiting && was_waiting) avr->data[WDTCSR] &= ~WDIE;
    was_waiting = waiting;
}

static avr_cycle_count_t end_burst(avr_t *avr, avr_cycle_count_t when, void *unused) {
    (void)avr, (void)unused;
    return when + CYCLES_PER_MS;
}

static void run_until(avr_t *avr, avr_cycle_count_t cycle) {
    /* simavr is faster when it runs from one timer to the next without returning. */
    avr->run_cycle_limit = CYCLES_PER_MS;
    /* simavr would poll INT0 and INT1 at every cycle while their pins are low. */
    avr_extint_set_strict_lvl_trig(avr, 0, false);
    avr_extint_set_strict_lvl_trig(avr, 1, false);
    if (cycle > avr->cycle) avr_cycle_timer_register(avr, cycle - avr->cycle, end_burst, NULL);
    while (avr->cycle < cycle) {
        int state = avr_run(avr);
        if (state == cpu_Done || state == cpu_Crashed) {
            fprintf(stderr, "the firmware crashed at 0x%04x\n", avr->pc);
            exit(1);
        }
    }
    escalate_watchdog(avr);
}

static void serve(avr_t *avr) {
    static uint8_t bytes[SERIAL_BYTES];
    struct request request;
    avr_cycle_count_t cycle = avr->cycle;
    while (fread(&request, sizeof request, 1, stdin) == 1 &&
           fread(bytes, 1, request.length, stdin) == request.length) {
        sensor.bus = request.bus;
        sensor.status = request.magnet_status;
        sensor.gain = request.magnet_gain;
        sensor.angle = request.pendulum & 0xFFF;
        if (request.event == EVENT_RESET) press_reset(avr);
        else if (request.event == EVENT_POWER_CUT) cut_power(avr);
        else if (request.event != EVENT_NONE) hang(avr, request.event == EVENT_HANG);
        serial_send(avr, bytes, request.length);
        bool is_dc = request.wiring == DC_AND_QUADRATURE;
        if (request.wiring != STEPPER_AND_AS5600)
            quadrature_turn(avr, &pendulum_encoder, request.pendulum, request.bus == BUS_UNPLUGGED);
        if (is_dc) quadrature_turn(avr, &arm_encoder, request.arm, request.is_arm_unplugged);
        while (request.milliseconds--) {
            if (is_dc) bridge_begin_ms(avr);
            run_until(avr, cycle += CYCLES_PER_MS);
            struct tick tick = {driver.steps, is_dc ? bridge.is_on : driver_enabled(avr),
                                bridge.share, bridge.volts};
            fwrite(&tick, sizeof tick, 1, stdout);
        }
        bool in_bootloader = avr->reset_pc && avr->pc >= avr->reset_pc;
        struct report report = {
            driver.pulses, driver.bad_pulses, serial.overruns, sensor.angle_reads,
            driver.led_flashes, in_bootloader ? serial_baud(avr) : 0, idle_cycles,
            deepest_stack(avr), serial.output_length,
        };
        fwrite(&report, sizeof report, 1, stdout);
        fwrite(serial.output, 1, serial.output_length, stdout);
        serial.output_length = 0;
        fflush(stdout);
    }
}

int main(int argc, char **argv) {
    avr_global_logger_set(log_errors);
    avr_t *avr = avr_make_mcu_by_name("atmega328p");
    avr_init(avr);
    avr->frequency = CYCLES_PER_MS * 1000;
    avr->sleep = count_idle;
    for (int i = 1; i < argc; i++) avr->reset_pc = load(avr, argv[i]);
    avr->io[AVR_DATA_TO_IO(TIMSK1)].w.c = write_mask;
    avr->io[AVR_DATA_TO_IO(TIMSK2)].w.c = write_mask;
    sensor_attach(avr);
    driver_attach(avr);
    quadrature_attach(avr);
    bridge_attach(avr);
    serial_attach(avr);
    cut_power(avr);
    serve(avr);
    return 0;
}
