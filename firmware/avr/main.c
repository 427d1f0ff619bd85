/* Start-up, the 1 kHz control interrupt, the hardware watchdog and the main loop.
 *
 * Sampling, braking and the command watchdog all run in the control interrupt, so the main loop
 * may take milliseconds over anything without affecting them.
 */
#include <avr/eeprom.h>
#include <avr/interrupt.h>
#include <avr/sleep.h>
#include <avr/wdt.h>

#include "as5600.h"
#include "session.h"
#include "stepper.h"
#include "uart.h"

#define LED_PIN _BV(PB5)
#define TICK_COUNTS 250 /* of Timer2, at 4 us */
#define CONTROL_INTERRUPTS (_BV(OCIE2A) | _BV(OCIE2B))
#define RESTART_FAULT GPIOR0 /* survives a jump to the reset vector; a real reset clears it */
#define WARNED 0x5761726EUL
#define PARKING_CELL ((uint8_t *)0) /* of the EEPROM, which reads PARKED when it is new */
enum { UNPARKED = 1, PARKED = 0xFF };

static struct controller controller;
static struct protocol protocol;
static struct standalone standalone;
static struct encoder_reading reading;
static volatile bool led_while_off;
/* WARNED while the LED asks for the arm to be centred. RAM outlasts a reset but not a loss of
 * power, so only a reset answers that. No bootloader uses this part of it. */
static volatile uint32_t warning __attribute__((section(".noinit")));
static volatile uint8_t ticks;
static uint16_t i2c_khz;

/* The main loop touches `controller` only between these, and for much less than a tick. */
static void pause_control(void) {
    TIMSK2 = _BV(OCIE2B);
    __asm__ volatile("" ::: "memory");
}

static void resume_control(void) {
    __asm__ volatile("" ::: "memory");
    TIMSK2 = CONTROL_INTERRUPTS;
}

/* Start each transfer so that it ends just before the tick that uses it. */
static void set_i2c_speed(uint16_t khz) {
    i2c_khz = khz;
    as5600_init(khz);
    uint16_t transfer_us = 60000U / khz + 160; /* 60 bits, and the interrupts between them */
    OCR2B = TICK_COUNTS - transfer_us / 4;
}

ISR(TIMER2_COMPB_vect) {
    if (ticks % 2 == 0) as5600_request_angle();
    else if (ticks % 32 == 1) as5600_request_gain();
}

ISR(TIMER2_COMPA_vect) {
    pause_control();
    sei(); /* steps and serial bytes cannot wait for this */
    int16_t arm_steps = stepper_count();
    as5600_collect(&reading);
    bool sample_due = ticks++ % 2 == 0;
    controller_tick(&controller);
    if (controller.mode == MODE_OFF) {
        stepper_disable();
        if (led_while_off) PORTB |= LED_PIN;
        else PORTB &= ~LED_PIN;
    } else {
        warning = 0;
        stepper_follow(controller.motion.position, controller.config.reverse & REVERSE_MOTOR);
        PORTB |= LED_PIN;
    }
    if (sample_due) controller_sample(&controller, &reading, arm_steps);
    if (controller.config.i2c_khz != i2c_khz) set_i2c_speed(controller.config.i2c_khz);
    cli();
    resume_control();
}

/* A watchdog reset would let ENABLE float, and traps the old bootloader in a loop. So the first
 * timeout restarts the firmware directly; only if this cannot run does the second one reset. */
ISR(WDT_vect, ISR_NAKED) {
    __asm__ volatile("clr __zero_reg__");
    stepper_disable();
    RESTART_FAULT = FAULT_WATCHDOG_RESET;
    __asm__ volatile("jmp 0");
}

static void start_watchdog(void) {
    wdt_reset();
    MCUSR = 0;
    wdt_enable(WDTO_30MS);
    WDTCSR |= _BV(WDIE);
}

static void start_control(void) {
    TCCR2A = _BV(WGM21);
    TCCR2B = _BV(CS22);
    OCR2A = TICK_COUNTS - 1;
    set_i2c_speed(controller.config.i2c_khz);
    resume_control();
}

static void send(const struct message *message, uint8_t length) {
    uint8_t frame[FRAME_MAX_ENCODED];
    uart_write(frame, frame_write((const uint8_t *)message, length, frame));
}

static void receive(uint8_t byte) {
    standalone_postpone(&standalone);
    uint8_t length = frame_read(&protocol.reader, byte);
    if (!length) return;
    struct message reply;
    pause_control();
    length = session_handle(&protocol, length, &controller, &standalone, &reply);
    resume_control();
    if (!length) return;
    if (reply.type == REPLY_TRIAL) session_try(&protocol, &standalone, &reply);
    send(&reply, length);
}

/* The low bits of the controller's clock, to 4 us. */
static uint16_t now_us(void) {
    uint16_t tick_us;
    uint8_t counts, before;
    do {
        before = ticks;
        tick_us = *(volatile uint32_t *)&controller.time_us;
        counts = TCNT2;
    } while (before != ticks);
    return tick_us + 4 * counts;
}

static void answer_sample(void) {
    standalone_think(&standalone);
    pause_control();
    standalone_act(&standalone, &controller);
    resume_control();
    standalone.latency_us = now_us() - (uint16_t)standalone.sample.time_us;
    if (standalone.latency_us > standalone.longest_latency_us)
        standalone.longest_latency_us = standalone.latency_us;
}

static void run_standalone(void) {
    pause_control();
    bool due = standalone_tick(&standalone, &controller);
    uint32_t time_us = controller.time_us;
    resume_control();
    if (due && standalone.phase == PHASE_RUNNING) answer_sample();
    /* It writes only a change, and does not wait for that to finish. */
    if (eeprom_is_ready()) eeprom_update_byte(PARKING_CELL, standalone.unparked ? UNPARKED : PARKED);
    led_while_off = standalone_led(&standalone, time_us);
    if (!due || !protocol.streaming) return;
    struct message message;
    pause_control();
    uint8_t length = session_tick(&controller, &standalone, &message);
    resume_control();
    send(&message, length);
}

static void sleep_unless_work_waits(uint8_t seen_ticks) {
    cli();
    if (uart_available() || ticks != seen_ticks) {
        sei();
    } else {
        sei(); /* takes effect after the next instruction, so no byte slips in between */
        sleep_cpu();
    }
}

int main(void) {
    stepper_init();
    bool warned = warning == WARNED && !(MCUSR & (_BV(PORF) | _BV(BORF)));
    controller_init(&controller, MCUSR & _BV(WDRF) ? FAULT_WATCHDOG_RESET : RESTART_FAULT);
    start_watchdog();
    standalone_init(&standalone, &controller, eeprom_read_byte(PARKING_CELL) != PARKED, warned);
    warning = standalone.unparked ? WARNED : 0;
    wdt_reset();
    DDRB |= LED_PIN;
    uart_init();
    start_control();
    sleep_enable();
    sei();
    for (uint8_t fed_at = 0;;) {
        /* Fed only while this loop and the control interrupt both run. */
        if (fed_at != ticks) {
            fed_at = ticks;
            wdt_reset();
            run_standalone();
        }
        if (uart_available()) receive(uart_read());
        else sleep_unless_work_waits(fed_at);
    }
}
