"""Braking and position control for a board that only takes one acceleration a tick."""

import math

from furuta_ros.contract.frame import SOFT_LIMIT_RAD
from furuta_ros.contract.velocity import FIRMWARE_WINDOW_MS

# Plan with less than the motor has, so that a late command can still be made up for.
BRAKING_SHARE = 0.8
# From a sample to the board acting on its answer: the usual, and what the limits allow for.
USUAL_LATENCY_S, WORST_LATENCY_S = 0.003, 0.015
# The measured speed moves in jumps of 0.5 rad/s, so it only corrects the integrated commands.
MEASURED_SPEED_SHARE = 0.3


class HostMotion:
    """The host's model of the arm, which turns a goal into the coming tick's acceleration."""

    def __init__(
        self, period_s: float, speed_cap: float, accel_cap: float, board_speed_cap: float
    ) -> None:
        self.position_rad = self.speed_rad_s = self.accel_rad_s2 = 0.0
        self._period_s, self._accel_cap = period_s, accel_cap
        self._speed_cap, self._board_speed_cap = speed_cap, board_speed_cap

    def rest(self) -> None:
        """The motor is off."""
        self.speed_rad_s = self.accel_rad_s2 = 0.0

    def advance(self, seconds: float) -> None:
        """Time has passed under the present acceleration."""
        speed = _clip(self.speed_rad_s + self.accel_rad_s2 * seconds, self._board_speed_cap)
        self.position_rad += (self.speed_rad_s + speed) / 2 * seconds
        self.speed_rad_s = speed

    def correct(self, position_rad: float, speed_rad_s: float) -> None:
        """Take in a sample, whose speed is half the board's window old."""
        speed_rad_s += self.accel_rad_s2 * FIRMWARE_WINDOW_MS / 2000
        self.position_rad = position_rad
        self.speed_rad_s += MEASURED_SPEED_SHARE * (speed_rad_s - self.speed_rad_s)

    def plan(self, goal: float, is_position: bool) -> float:
        """Choose `accel_rad_s2` for a goal in rad, or else in rad/s²."""
        if is_position:
            wanted = self._speed_towards(_clip(goal, SOFT_LIMIT_RAD), USUAL_LATENCY_S)
        else:
            wanted = self.speed_rad_s + goal * self._period_s
        lowest = self._speed_towards(-SOFT_LIMIT_RAD, WORST_LATENCY_S)
        highest = self._speed_towards(SOFT_LIMIT_RAD, WORST_LATENCY_S)
        # At the board's own cap, leave the limiting to the board, as the twin does.
        cap = self._speed_cap if self._speed_cap < self._board_speed_cap else math.inf
        highest = cap if highest >= self._speed_cap else highest
        lowest = -cap if lowest <= -self._speed_cap else lowest
        speed = min(max(wanted, lowest), highest)
        self.accel_rad_s2 = _clip((speed - self.speed_rad_s) / self._period_s, self._accel_cap)
        return self.accel_rad_s2

    def _speed_towards(self, angle_rad: float, latency_s: float) -> float:
        """The speed to reach by the next tick, from which the arm can just stop at the angle."""
        period_s, braking = self._period_s, BRAKING_SHARE * self._accel_cap
        gap = angle_rad - self.position_rad - self.speed_rad_s * (latency_s + period_s / 2)
        lost_in_half_a_tick = braking * period_s / 2
        stoppable = math.sqrt(2 * braking * abs(gap) + lost_in_half_a_tick**2) - lost_in_half_a_tick
        return math.copysign(min(stoppable, abs(gap) / (period_s + latency_s)), gap)


def _clip(value: float, bound: float) -> float:
    return max(-bound, min(value, bound))
