"""A DC or brushless motor under the servo: from commands to the torque in each of its periods."""

import math
from collections.abc import Sequence

import numpy as np

from furuta_ros.contract import Array, RigParams
from furuta_ros.model.dynamics import clip
from furuta_ros.model.motor_probe import PROBE_S, MotorModel
from furuta_ros.model.servo import Command, Servo, ServoState
from furuta_ros.sim.model import TIMESTEP_S
from furuta_ros.sim.motor import Motor
from furuta_ros.sim.physics import Physics


class ServoMotor(Motor):
    """The motors of N rigs. Their servos see only encoder counts, and no constant of a rig file."""

    def __init__(self, rig: RigParams, count: int) -> None:
        super().__init__(rig, count)
        self.period_ms = 1000 // rig.servo_hz
        self.servo = Servo(count, self.period_ms * TIMESTEP_S)
        self._rigs, self._unmeasured = [rig] * count, set(range(count))
        self._supply_v, self._rad_per_count, self._dead_band = np.ones((3, count))
        self._back_emf_s, self._half_play_rad, self._play_rad = np.zeros((3, count))

    def coarsen(self) -> None:
        """Run the servos every 2 ms from now on."""
        self.period_ms, self.servo.period_s = 2, 2 * TIMESTEP_S

    def equip(self, rows: int | slice, rig: RigParams) -> None:
        super().equip(rows, rig)
        for row in np.atleast_1d(self._rows[rows]).tolist():
            if self._rigs[row] is not rig:
                self._rigs[row] = rig
                self._unmeasured.add(row)
        self._supply_v[rows], self._dead_band[rows] = rig.supply_v or 1, rig.dead_band_share
        self._rad_per_count[rows] = math.tau / rig.arm_counts_per_rev
        self._back_emf_s[rows], self._half_play_rad[rows] = (
            rig.back_emf_share_s,
            rig.backlash_rad / 2,
        )

    def set_timing(self, row: int, delay_s: float, lag_s: float) -> None:
        """The mechanics have a lag of their own, so any other counts as delay."""
        super().set_timing(row, delay_s + lag_s, 0.0)

    def reset(self, rows: Array, position: Array, speed: Array) -> None:
        super().reset(rows, position, speed)
        if new := sorted(self._unmeasured):
            known = np.array(self.servo.motor)
            known[:, new] = measure_motors([self._rigs[row] for row in new])
            self.servo.motor, self._unmeasured = MotorModel(*known), set()
        self.servo.place(rows, self._counted(position), speed)
        self.servo.state.heat[rows] = self.servo.state.overload[rows] = self._play_rad[rows] = 0.0

    def switch_on(self, speed_cap: float) -> None:
        self.servo.place(self.speed_cap == 0, self.servo.state.angle, self.servo.state.speed)
        super().switch_on(speed_cap)

    def apply_voltage(self, voltage_v: Array) -> None:
        """Command voltages (N,), to take effect after each rig's delay."""
        limit = np.full_like(voltage_v, self.limit_rad)
        self._schedule(0 * limit, -limit, limit, voltage_v / self._supply_v)

    def run(self, physics: Physics, steps: Array) -> Array:
        servo, last = self.servo, len(self._coming_ms) - 1
        servo.set_limits(self.accel_cap, self.speed_cap, self.limit_rad)
        traces, history = [], []
        for ms in range(0, int(steps.max()), self.period_ms):
            measured = self._counted(physics.state[:, 0])
            share = servo.step(measured, Command(*self._timeline[:, min(ms, last)]))
            traces.append(physics.drive(self.effective(share, physics.state[:, 2]), self.period_ms))
            history.append((*servo.state, self._play_rad))
        # Ticks differ in length, so each rig goes back to where its own has ended.
        *state, self._play_rad = np.array(history)[steps // self.period_ms - 1, :, self._rows].T
        trace, servo.state = np.concatenate(traces, axis=1), ServoState(*state)
        physics.state = trace[self._rows, steps - 1]
        self._let_pass(steps)
        return trace

    def _counted(self, angle: Array) -> Array:
        counted: Array = np.rint(angle / self._rad_per_count) * self._rad_per_count
        return counted

    def effective(self, share: Array, arm_speed: Array) -> Array:
        """What the dead band and the gears' play leave of each share of the supply (N,)."""
        result: Array = share - clip(share, -self._dead_band, self._dead_band)
        if self._half_play_rad.any():
            # Within the play the rotor runs free, at the speed where its back-EMF takes all.
            back_emf_s, period_s = np.maximum(self._back_emf_s, 1e-9), self.servo.period_s
            free_rad = self._play_rad + period_s * (result / back_emf_s - arm_speed)
            play_rad = clip(free_rad, -self._half_play_rad, self._half_play_rad)
            result = result - back_emf_s * (play_rad - self._play_rad) / period_s
            self._play_rad = play_rad
        return result


def measure_motors(rigs: Sequence[RigParams]) -> Array:
    """What the first move finds on each rig, as the rows (4, N) of a `MotorModel`."""
    distinct = list(dict.fromkeys(rigs))
    physics, motor = Physics(distinct[0], len(distinct)), ServoMotor(distinct[0], len(distinct))
    for row, rig in enumerate(distinct):
        physics.change_rig(row, rig)
        motor.equip(row, rig)
    motor.switch_on(1.0)
    motor.servo.measure_motors()
    motor.run(physics, np.full(len(distinct), round(PROBE_S / TIMESTEP_S)))
    places = {rig: row for row, rig in enumerate(distinct)}
    return np.array(motor.servo.motor)[:, [places[rig] for rig in rigs]]
