/* SPDX-License-Identifier: GPL-3.0-or-later */
/* What drives a DC motor: an H-bridge on three pins, or Quanser's QFLEX 2 panel on the SPI bus. */
#include <simavr/avr_ioport.h>
#include <simavr/sim_io.h>

#include "parts.h"

enum { PWM = 1 << 1, SELECT = 1 << 2, IN1 = 1 << 0, IN2 = 1 << 1, COM1A1 = 0x80 };
enum { SPI_VECTOR = 17, SPIF = 0x80, SPCR_FOR_PANEL = 0x59 }; /* master, mode 2, 1 MHz */
enum { BYTE_CYCLES = 8 * 16, FRAME_BYTES = 17, PANEL_ID = 777, WRITES_MOTOR = 0x03 };
enum { SAMPLES_PER_MS = 8 };

struct bridge bridge;
static avr_int_vector_t *vector;
static uint8_t sent[FRAME_BYTES], received[FRAME_BYTES], position;
static bool is_selected;
static uint16_t panel_word;
static int32_t latched_pendulum;

static avr_cycle_count_t sample(avr_t *avr, avr_cycle_count_t when, void *unused) {
    (void)unused;
    uint8_t inputs = avr->data[PORTC] & avr->data[DDRC];
    int direction = !!(inputs & IN1) - !!(inputs & IN2), duty = 0;
    /* simavr's timers do not shape the pin, so the duty is taken from their registers. */
    if (avr->data[DDRB] & PWM)
        duty = avr->data[TCCR1A] & COM1A1 ? avr->data[OCR1AL] : avr->data[PORTB] & PWM ? 255 : 0;
    bool is_panel_on = panel_word & 0x8000;
    bridge.is_on = direction || is_panel_on;
    bridge.share += direction * duty / 255.0f / SAMPLES_PER_MS;
    if (is_panel_on) bridge.volts -= (int16_t)(panel_word << 1) / 2 * (15 / 625.0f) / SAMPLES_PER_MS;
    return when + CYCLES_PER_MS / SAMPLES_PER_MS;
}

void bridge_begin_ms(avr_t *avr) {
    bridge.share = bridge.volts = 0;
    avr_cycle_timer_register(avr, CYCLES_PER_MS / SAMPLES_PER_MS / 2, sample, NULL);
}

static void put(int at, int bytes, uint32_t value) {
    while (bytes--) sent[at++] = value >> 8 * bytes;
}

/* The panel counts the arm the other way round. It keeps its last command for ever. */
static void on_port_b(avr_irq_t *irq, uint32_t port, void *board) {
    (void)irq;
    const avr_t *avr = board;
    bool was_selected = is_selected;
    is_selected = avr->data[DDRB] & SELECT && !(port & SELECT);
    if (is_selected && !was_selected) {
        if (!pendulum_encoder.is_unplugged) latched_pendulum = pendulum_encoder.count;
        position = 0;
        put(0, 2, PANEL_ID);
        put(2, 3, -arm_encoder.count);
        put(5, 3, latched_pendulum);
    } else if (was_selected && !is_selected && position == FRAME_BYTES) {
        if (received[0] == 1 && (received[2] & WRITES_MOTOR) == WRITES_MOTOR)
            panel_word = received[15] << 8 | received[16];
    }
}

static avr_cycle_count_t finish_byte(avr_t *avr, avr_cycle_count_t when, void *unused) {
    (void)when, (void)unused;
    avr_raise_interrupt(avr, vector);
    return 0;
}

/* simavr takes 100 us for a byte at any speed, so this replaces its SPI controller. */
static void write_byte(avr_t *avr, avr_io_addr_t address, uint8_t byte, void *unused) {
    (void)unused;
    avr->data[SPSR] &= ~SPIF;
    avr->data[address] = 0xFF;
    if (is_selected && position < FRAME_BYTES && avr->data[SPCR] == SPCR_FOR_PANEL) {
        avr->data[address] = sent[position];
        received[position++] = byte;
    }
    avr_cycle_timer_register(avr, BYTE_CYCLES, finish_byte, NULL);
}

void bridge_attach(avr_t *avr) {
    for (int i = 0; i < avr->interrupts.vector_count; i++)
        if (avr->interrupts.vector[i]->vector == SPI_VECTOR) vector = avr->interrupts.vector[i];
    avr->io[AVR_DATA_TO_IO(SPDR)].w.c = write_byte;
    avr->io[AVR_DATA_TO_IO(SPDR)].r.c = NULL;
    avr_irq_register_notify(avr_io_getirq(avr, AVR_IOCTL_IOPORT_GETIRQ('B'), IOPORT_IRQ_REG_PORT),
                            on_port_b, avr);
}
