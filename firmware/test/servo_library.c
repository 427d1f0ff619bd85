/* The servo and the probe in SI units, so that a test can hold them against the Python ones. */
#include <math.h>

#include "probe.h"
#include "servo.h"

#define RAD (SERVO_STEPS * 65536.0 / (2 * M_PI))
#define RAD_S (RAD / 1e3)
#define RAD_S2 (RAD / 1e6)

/* Each array holds the fields of its namesake in servo.py. `caps` are those of `set_limits`. */
double step_servo(const double *motor, const double *caps, const double *command, double measured,
                  double *state) {
    struct servo servo = {0};
    struct motion motion = {0};
    struct motor_model model = {fabs(motor[0]), motor[1], motor[2], motor[3]};
    if (!servo_set_motor(&servo, &model, motor[0] < 0)) return NAN;
    const double steps = RAD / Q16_ONE;
    motion_set_limits(&motion, lround(caps[2] * steps), lround(caps[1] * steps),
                      lround(caps[0] * steps), lround(caps[0] * steps));
    if (!caps[1]) motion_stop(&motion);
    else if (!isnan(command[3])) motion_drive(&motion, lround(command[3] * Q16_ONE));
    else if (command[1] == command[2]) motion_move_to(&motion, lround(command[1] * steps));
    else motion_accelerate(&motion, lround(command[0] * steps));

    int32_t pushed = 0;
    int32_t *fields[] = {&motion.position, &motion.velocity, &servo.angle, &servo.speed,
                         &servo.load, &servo.drive, &servo.vigour, &servo.overload,
                         &servo.effort, &servo.push, &servo.stood_at, &pushed, &servo.heat};
    const double units[] = {RAD, RAD_S, RAD, RAD_S, RAD_S2, RAD_S2, Q16_ONE, Q16_ONE,
                            Q16_ONE, Q16_ONE, RAD, 2000, 2000.0 * Q16_ONE};
    for (int i = 0; i < 13; i++) *fields[i] = lround(state[i] * units[i]);
    servo.pushed_half_ms = pushed;
    servo.resisted = times(servo.speed, servo.drag) - servo.load;
    int32_t share = servo_step(&servo, &motion, lround(measured * RAD));
    pushed = servo.pushed_half_ms;
    for (int i = 0; i < 13; i++) state[i] = *fields[i] / units[i];
    return (double)share / Q16_ONE;
}

/* Replace each angle by the probe's answer to it. */
void run_probe(double *angles, int count) {
    struct probe probe;
    probe_start(&probe, lround(angles[0] * RAD));
    for (int i = 0; i < count; i++)
        angles[i] = (double)probe_step(&probe, lround(angles[i] * RAD)) / Q16_ONE;
}
