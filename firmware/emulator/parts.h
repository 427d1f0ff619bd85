/* SPDX-License-Identifier: GPL-3.0-or-later */
/* What surrounds the emulated ATmega328P. */
#pragma once
#include <simavr/sim_avr.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Data addresses of registers. */
enum {
    DDRB = 0x24, PORTB = 0x25, DDRC = 0x27, PORTC = 0x28, DDRD = 0x2A, PORTD = 0x2B, MCUSR = 0x54,
    SPCR = 0x4C, SPSR = 0x4D, SPDR = 0x4E, TCCR1A = 0x80, OCR1AL = 0x88,
    WDTCSR = 0x60, TIMSK1 = 0x6F, TIMSK2 = 0x70, TWBR = 0xB8, TWSR = 0xB9, TWDR = 0xBB, TWCR = 0xBC,
    UCSR0A = 0xC0, UBRR0L = 0xC4,
};
enum { CYCLES_PER_MS = 16000 };

/* An AS5600, and the I2C controller that talks to it. */
enum bus { BUS_CONNECTED, BUS_UNPLUGGED, BUS_HELD_LOW, BUS_SLOW };
struct sensor {
    enum bus bus;
    uint8_t status, gain;
    uint16_t angle;
    uint32_t angle_reads;
};
extern struct sensor sensor;
void sensor_attach(avr_t *avr);
void sensor_board_was_reset(void);

/* A step and direction driver with the timing of a DRV8825. */
struct driver {
    int32_t steps;
    uint32_t pulses, bad_pulses; /* bad: while disabled, too short, or too soon after DIR */
    uint32_t led_flashes;        /* D13 is on the same port as STEP */
};
extern struct driver driver;
void driver_attach(avr_t *avr);
bool driver_enabled(const avr_t *avr);

/* Quadrature encoders, on the pins of the library's examples. */
struct quadrature {
    int a_bit, b_bit; /* of port D */
    int32_t count, goal;
    uint32_t cycles_per_edge;
    bool is_unplugged;
};
extern struct quadrature arm_encoder, pendulum_encoder;
void quadrature_attach(avr_t *avr);
void quadrature_turn(avr_t *avr, struct quadrature *encoder, int32_t goal, bool is_unplugged);

/* What a DC motor has had on average in this millisecond. */
struct bridge {
    float share, volts; /* of the supply from the H-bridge, and from the panel */
    bool is_on;
};
extern struct bridge bridge;
void bridge_attach(avr_t *avr);
void bridge_begin_ms(avr_t *avr);

/* The wire to the USB adapter. */
enum { SERIAL_BYTES = 0xFFFF };
struct serial {
    uint8_t output[SERIAL_BYTES];
    uint16_t output_length;
    uint32_t overruns;
};
extern struct serial serial;
void serial_attach(avr_t *avr);
void serial_send(avr_t *avr, const uint8_t *bytes, uint16_t length);
void serial_board_was_reset(void);
uint32_t serial_baud(const avr_t *avr);
