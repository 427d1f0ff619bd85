"""A stepper as the firmware drives it: from commands to the arm's angle in each millisecond."""

import math

import numpy as np

from furuta_ros.contract import Array, RigParams
from furuta_ros.model.ramp import Ramp
from furuta_ros.sim.model import TIMESTEP_S
from furuta_ros.sim.motor import Motor
from furuta_ros.sim.physics import Physics

_STANDING_RAD = 1e-4  # A driver goes off once its ramp moves the arm by less than this in a tick.


class Stepper(Motor):
    """The steppers of N rigs."""

    def __init__(self, rig: RigParams, count: int) -> None:
        super().__init__(rig, count)
        self.skip_rad = np.zeros(count)
        """A generator that ramps in whole steps cannot go slowly: at acceleration a, it jumps over
        the speeds within ±√(2·a·skip_rad). Each reversal is then a kick."""
        self._position, self._speed, self._lagged = np.zeros((3, count))
        self._can_slip = False

    def equip(self, rows: int | slice, rig: RigParams) -> None:
        super().equip(rows, rig)
        self.skip_rad[rows] = rig.ramp_skip_steps * 2 * math.pi / rig.steps_per_rev
        self._can_slip |= rig.can_slip

    def reset(self, rows: Array, position: Array, speed: Array) -> None:
        super().reset(rows, position, speed)
        self._position[rows] = self._lagged[rows] = position[rows]
        self._speed[rows] = speed[rows]

    def run(self, physics: Physics, steps: Array) -> Array:
        profile = self.advance(steps)
        if not self._can_slip:
            return physics.follow(profile, steps)
        is_on = (self.speed_cap > 0) | (np.ptp(profile, axis=1) > _STANDING_RAD)
        trace = physics.follow_loosely(profile, steps, is_on)
        trace[:, :, 0] = profile[:, 1:]  # The step count is all that can be read.
        return trace

    def advance(self, steps: Array) -> Array:
        """Run rig i for `steps[i]` ms. Returns the angle now and after each ms, (N, T + 1)."""
        length, last = int(steps.max()), len(self._coming_ms) - 1
        ramp = Ramp(self.accel_cap * TIMESTEP_S**2, self.speed_cap * TIMESTEP_S, self.skip_rad)
        lag_gain = TIMESTEP_S / (self.lag_s + TIMESTEP_S)
        gains, ranges = self._timeline[0] * TIMESTEP_S**2, self._timeline[1:3].swapaxes(0, 1)
        position, speed, lagged = self._position, self._speed * TIMESTEP_S, self._lagged
        history = [(position, speed, lagged)]
        for ms in range(length):
            speed = ramp.next_speed(speed, gains[min(ms, last)], ranges[min(ms, last)] - position)
            position = position + speed
            lagged = lagged + lag_gain * (position - lagged)
            history.append((position, speed, lagged))

        trace = np.array(history)
        self._position, speed, self._lagged = trace[steps, :, self._rows].T
        self._speed = speed / TIMESTEP_S
        self._let_pass(steps)
        return trace[:, 2].T
