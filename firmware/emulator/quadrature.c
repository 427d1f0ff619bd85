/* SPDX-License-Identifier: GPL-3.0-or-later */
/* Two quadrature encoders. Each millisecond's edges are spread evenly over it. */
#include <simavr/avr_ioport.h>
#include <simavr/sim_io.h>
#include <stdlib.h>

#include "parts.h"

enum { SENSE_BIT = 0 }; /* of port B. Only the arm has that wire */

struct quadrature arm_encoder = {.a_bit = 2, .b_bit = 7}, pendulum_encoder = {.a_bit = 3, .b_bit = 4};
static avr_ioport_t *port_b, *port_d;

/* As an external level, since simavr would otherwise let the chip's own pull-up win. */
static void set_pin(avr_ioport_t *port, int bit, bool level) {
    port->external.pull_mask |= 1 << bit;
    port->external.pull_value = (port->external.pull_value & ~(1 << bit)) | level << bit;
    avr_raise_irq(port->io.irq + bit, level);
}

static void show(const struct quadrature *encoder) {
    int phase = encoder->count & 3;
    set_pin(port_d, encoder->a_bit, encoder->is_unplugged || phase == 1 || phase == 2);
    set_pin(port_d, encoder->b_bit, encoder->is_unplugged || phase >= 2);
}

static avr_cycle_count_t make_edge(avr_t *avr, avr_cycle_count_t when, void *parameter) {
    (void)avr;
    struct quadrature *encoder = parameter;
    encoder->count += encoder->goal > encoder->count ? 1 : -1;
    show(encoder);
    return encoder->count == encoder->goal ? 0 : when + encoder->cycles_per_edge;
}

void quadrature_turn(avr_t *avr, struct quadrature *encoder, int32_t goal, bool is_unplugged) {
    avr_cycle_timer_cancel(avr, make_edge, encoder);
    encoder->goal = goal;
    encoder->is_unplugged = is_unplugged;
    show(encoder);
    if (encoder == &arm_encoder) set_pin(port_b, SENSE_BIT, is_unplugged);
    if (goal == encoder->count) return;
    encoder->cycles_per_edge = CYCLES_PER_MS / abs(goal - encoder->count) + 1;
    avr_cycle_timer_register(avr, encoder->cycles_per_edge / 2 + 1, make_edge, encoder);
}

void quadrature_attach(avr_t *avr) {
    for (avr_io_t *io = avr->io_port; io; io = io->next) {
        if (io->irq_ioctl_get == AVR_IOCTL_IOPORT_GETIRQ('B')) port_b = (avr_ioport_t *)io;
        if (io->irq_ioctl_get == AVR_IOCTL_IOPORT_GETIRQ('D')) port_d = (avr_ioport_t *)io;
    }
}
