"""What all simulated motors share: commands that wait out a delay, and caps on the arm's motion."""

import numpy as np

from furuta_ros.contract import Array, RigParams
from furuta_ros.sim.model import TIMESTEP_S
from furuta_ros.sim.physics import Physics

# Braking in whole milliseconds can run on by accel * dt² / 8, which this margin absorbs.
_MARGIN_RAD = 2e-4


class Motor:
    """The motors of N rigs, with their electronics.

    A command is an acceleration and a range of angles in which the arm must be able to stop. An
    acceleration command has the soft limits as its range; a position command has a single angle.
    """

    period_ms = 1
    """A tick's length is a multiple of this."""

    def __init__(self, rig: RigParams, count: int) -> None:
        self.speed_cap = np.zeros(count)
        """In rad/s. At 0, the arm ramps to a stop."""
        self.accel_cap = np.ones(count)
        self.delay_ms = np.zeros(count, dtype=np.int64)
        self.lag_s = np.zeros(count)
        self.limit_rad = rig.soft_limit_rad - _MARGIN_RAD
        self._rows = np.arange(count)
        # For each coming ms, the four values of the `Command` that is then in effect.
        self._timeline, self._coming_ms = np.zeros((4, 1, count)), np.arange(1)[:, None]

    def equip(self, rows: int | slice, rig: RigParams) -> None:
        """Give some rigs the motor of this rig file."""
        longest_s = rig.delay_s + rig.delay_above_s + rig.motor_lag_s + rig.lag_above_s
        if (more := round(longest_s / TIMESTEP_S) + 2 - len(self._coming_ms)) > 0:
            self._timeline = np.pad(self._timeline, ((0, 0), (0, more), (0, 0)), "edge")
            self._coming_ms = np.arange(self._timeline.shape[1])[:, None]

    def set_timing(self, row: int, delay_s: float, lag_s: float) -> None:
        """Give one rig an episode's delay and lag."""
        self.delay_ms[row], self.lag_s[row] = round(delay_s / TIMESTEP_S), lag_s

    def reset(self, rows: Array, position: Array, speed: Array) -> None:
        """Place the rigs that the mask `rows` picks, and forget their commands."""
        resting = np.array([0.0, -self.limit_rad, self.limit_rad, np.nan])
        self._timeline[:, :, rows] = resting[:, None, None]

    def switch_on(self, speed_cap: float) -> None:
        """Let the arms move again, after their `speed_cap` was 0."""
        self.speed_cap[:] = speed_cap

    def accelerate(self, accel_rad_s2: Array) -> None:
        """Command accelerations (N,), to take effect after each rig's delay."""
        limit = np.full_like(accel_rad_s2, self.limit_rad)
        self._schedule(accel_rad_s2, -limit, limit, np.nan * limit)

    def move_to(self, position_rad: Array) -> None:
        """Command angles (N,), to take effect after each rig's delay."""
        goal = position_rad.clip(-self.limit_rad, self.limit_rad)
        self._schedule(np.zeros_like(goal), goal, goal, np.nan * goal)

    def run(self, physics: Physics, steps: Array) -> Array:
        """Turn arm i for `steps[i]` ms. Returns what its sensors meet after each ms, (N, T, 4)."""
        raise NotImplementedError

    def _schedule(self, *command: Array) -> None:
        due = self._coming_ms >= self.delay_ms
        np.copyto(self._timeline, np.array(command)[:, None, :], where=due)

    def _let_pass(self, steps: Array) -> None:
        later_ms = np.minimum(self._coming_ms + steps, len(self._coming_ms) - 1)
        places = later_ms * len(self._rows) + self._rows  # `take` is the quickest way to index.
        self._timeline = self._timeline.reshape(len(self._timeline), -1).take(places, axis=1)
