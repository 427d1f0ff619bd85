/* SPDX-License-Identifier: GPL-3.0-or-later */
/* simavr's I2C controller gives wrong status codes, so this replaces it, bus timing included. */
#include <simavr/avr_ioport.h>
#include <simavr/sim_io.h>

#include "parts.h"

enum { TWINT = 0x80, TWEA = 0x40, TWSTA = 0x20, TWSTO = 0x10, TWEN = 0x04 };
enum { TWI_VECTOR = 24, ADDRESS = 0x36, SCL = 0x20, TWBR_AT_100_KHZ = 72 };
enum { STATUS = 0x0B, RAW_ANGLE_HIGH = 0x0C, RAW_ANGLE_LOW = 0x0D, AGC = 0x1A };

struct sensor sensor;
static avr_int_vector_t *vector;
static enum { FREE, ADDRESSING, WRITING, READING } phase;
static uint8_t pointer, next_status;
static uint16_t latched_angle;
static int clocks_owed; /* a read was cut short, and the sensor holds SDA until it is clocked out */

static uint8_t read_register(void) {
    switch (pointer++) {
    case STATUS:
        return sensor.status;
    case RAW_ANGLE_HIGH:
        latched_angle = sensor.angle;
        return latched_angle >> 8;
    case RAW_ANGLE_LOW:
        sensor.angle_reads++;
        return latched_angle & 0xFF;
    case AGC:
        return sensor.gain;
    default:
        return 0;
    }
}

static avr_cycle_count_t finish(avr_t *avr, avr_cycle_count_t when, void *unused) {
    (void)when, (void)unused;
    avr->data[TWSR] = next_status;
    avr_raise_interrupt(avr, vector);
    return 0;
}

/* Move one byte, and return the status code of the data sheet. */
static uint8_t transfer_byte(avr_t *avr, uint8_t control) {
    bool present = sensor.bus == BUS_CONNECTED ||
                   (sensor.bus == BUS_SLOW && avr->data[TWBR] >= TWBR_AT_100_KHZ);
    uint8_t data = avr->data[TWDR];
    if (phase == ADDRESSING) {
        bool acknowledged = present && data >> 1 == ADDRESS;
        phase = data & 1 ? READING : WRITING;
        return (phase == READING ? 0x40 : 0x18) + (acknowledged ? 0 : 8);
    }
    if (phase == WRITING) {
        pointer = data;
        return present ? 0x28 : 0x30;
    }
    avr->data[TWDR] = present ? read_register() : 0xFF;
    return control & TWEA ? 0x50 : 0x58;
}

static void abandon(void) {
    if (phase == READING) clocks_owed = 9;
    phase = FREE;
}

static void write_control(avr_t *avr, avr_io_addr_t address, uint8_t control, void *unused) {
    (void)unused;
    avr_clear_interrupt(avr, vector);
    avr->data[address] = control & ~(TWINT | TWSTO);
    if (!(control & TWEN)) {
        avr_cycle_timer_cancel(avr, finish, NULL);
        abandon();
    } else if (control & TWSTO) {
        phase = FREE;
    } else if (control & TWINT && sensor.bus != BUS_HELD_LOW && !clocks_owed) {
        int bits = control & TWSTA ? 1 : 9;
        if (control & TWSTA) {
            next_status = phase == FREE ? 0x08 : 0x10;
            phase = ADDRESSING;
        } else {
            next_status = transfer_byte(avr, control);
        }
        avr_cycle_timer_register(avr, bits * (16 + 2 * avr->data[TWBR]), finish, NULL);
    }
}

static void on_port_direction(avr_irq_t *irq, uint32_t outputs, void *unused) {
    (void)irq, (void)unused;
    if (outputs & SCL && clocks_owed) clocks_owed--;
}

void sensor_board_was_reset(void) { abandon(); }

void sensor_attach(avr_t *avr) {
    for (int i = 0; i < avr->interrupts.vector_count; i++)
        if (avr->interrupts.vector[i]->vector == TWI_VECTOR) vector = avr->interrupts.vector[i];
    avr->io[AVR_DATA_TO_IO(TWCR)].w.c = write_control;
    avr->io[AVR_DATA_TO_IO(TWDR)].w.c = NULL;
    avr->io[AVR_DATA_TO_IO(TWDR)].r.c = NULL;
    avr_irq_register_notify(
        avr_io_getirq(avr, AVR_IOCTL_IOPORT_GETIRQ('C'), IOPORT_IRQ_DIRECTION_ALL),
        on_port_direction, NULL);
}
