"""Braking and position control for a board that only takes one acceleration a tick."""

import math
from collections.abc import Callable

import numpy as np

from furuta_ros.contract.frame import SOFT_LIMIT_RAD
from furuta_ros.contract.velocity import FIRMWARE_WINDOW_MS
from furuta_ros.drivers.firmware.link import RETRY_S
from furuta_ros.model.dynamics import clip

# Plan with less than the motor has, so that a late command can still be made up for.
BRAKING_SHARE = 0.8
# From a sample to the arm obeying its answer: the usual, and what the limits allow for. That is a
# reply held up by 16 ms, and the steps that the sketch has planned ahead, up to 40 ms of them.
USUAL_LATENCY_S, WORST_LATENCY_S = 0.024, 0.052
# The speed that the positions show moves in jumps, so it only corrects the integrated commands.
MEASURED_SPEED_SHARE = 0.3
_SHORTEST_MEASURE_S = 0.015
LOST_EXCHANGE_RAD = math.radians(2)  # How far past the limit one lost exchange may take the arm.
_LAST_RESORT_SHARE = 131 / 125  # Of the limit: how far the guard lets an unattended arm go.
RAMP_SKIP_RAD = 0.0021  # Its ramps leave out about half a step at their slow end.
_APPROACH_S = 0.1  # Near a limit, the speed is at most the distance to it over this.
_GENTLE_RAD_S2 = 40.0
# Below this speed it changes speed over this time. A harder change would jump through zero.
_CREEP_RAD_S, _CREEP_S = 0.6, 0.05
_ARRIVAL_S = 0.04  # Near a target, the speed is the distance to it over a tick and this.
_BISECTIONS = 12
_KEPT = 24  # Entries of the history, which are two a tick.


class HostMotion:
    """The host's model of the arm, which turns a goal into the coming tick's acceleration."""

    def __init__(
        self, period_s: float, speed_cap: float, accel_cap: float, board_speed_cap: float
    ) -> None:
        self.position_rad = self.speed_rad_s = self.accel_rad_s2 = 0.0
        """The speed is as commanded so far. The arm has it only after the latency."""
        self.limit_rad = SOFT_LIMIT_RAD
        self._period_s, self._accel_cap = period_s, accel_cap
        self._speed_cap, self._board_speed_cap = speed_cap, board_speed_cap
        self._time_s = self._tick_s = self._age_s = 0.0
        self._sampled_s, self._is_standing = math.inf, True
        self._doubt_rad_s = 0.0  # The measured speed's excess over the model's.
        self._history = [(0.0, 0.0)]  # Of times and commanded speeds.

    def rest(self) -> None:
        """The motor is off."""
        self.speed_rad_s = self.accel_rad_s2 = self._doubt_rad_s = 0.0
        self._sampled_s, self._is_standing = math.inf, True
        self._history = [(self._time_s, 0.0)]

    def advance(self, seconds: float) -> None:
        """Time has passed under the present acceleration."""
        speed = speed_after(self.speed_rad_s, self.accel_rad_s2, seconds)
        self.speed_rad_s = clip(speed, -self._board_speed_cap, self._board_speed_cap)
        self._time_s += seconds
        self._history = [*self._history[-_KEPT:], (self._time_s, self.speed_rad_s)]
        self.position_rad += self._speed_before(USUAL_LATENCY_S + seconds / 2) * seconds

    def doubt_command(self) -> None:
        """A reply is missing, so the last command may have been lost: assume the worse case."""
        if self.accel_rad_s2 * self.position_rad < 0:
            self.accel_rad_s2 = 0.0

    def correct(self, position_rad: float, speed_rad_s: float, age_s: float) -> None:
        """Take in a sample that is `age_s` old. Its speed is older by half the board's window."""
        expected = self._speed_before(age_s + USUAL_LATENCY_S + FIRMWARE_WINDOW_MS / 2000)
        drift_rad = position_rad - self.position_rad + expected * (age_s - self._age_s)
        since_s, self._age_s = self._time_s - self._sampled_s, age_s
        error = MEASURED_SPEED_SHARE * drift_rad / max(since_s, _SHORTEST_MEASURE_S) * (since_s > 0)
        self._doubt_rad_s = speed_rad_s - expected - error
        self._tick_s = max(since_s, self._period_s + age_s)
        self._sampled_s = self._time_s
        self.position_rad, self.speed_rad_s = position_rad, self.speed_rad_s + error
        self._history = [(time_s, speed + error) for time_s, speed in self._history]

    def plan(self, goal: float, is_position: bool) -> float:
        """Choose `accel_rad_s2` for a goal in rad, or else in rad/s²."""
        accel = clip(goal, -self._accel_cap, self._accel_cap)
        if is_position:
            wanted = self._speed_towards(clip(goal, -self.limit_rad, self.limit_rad))
            accel = self._accel_to(clip(wanted, -self._speed_cap, self._speed_cap))
            if max(abs(wanted), abs(self.speed_rad_s)) < _CREEP_RAD_S:
                accel = (wanted - self.speed_rad_s) / (self._period_s + _CREEP_S)
        elif self._speed_cap < self._board_speed_cap:  # At its own cap, the board does this.
            accel = clip(accel, self._accel_to(-self._speed_cap), self._accel_to(self._speed_cap))
        side = math.copysign(1, self.position_rad)  # The nearer limit has the last word.
        for each in (-side, side):
            accel = each * self._safe_towards(each, each * accel)
        self.accel_rad_s2 = self._start(accel) if self._is_standing and accel else accel
        return self.accel_rad_s2

    def patience_s(self, longest_s: float) -> float:
        """How long the present acceleration may go on, for braking to end before the hard stop."""

        def is_safe(held_s: float) -> bool:
            for side in (-1, 1):
                speed = side * self.speed_rad_s
                room = self.limit_rad * _LAST_RESORT_SHARE - side * self.position_rad
                run = self._distance_to_stop(speed, side * self.accel_rad_s2, held_s, 0.0)
                if run + max(speed, 0.0) * WORST_LATENCY_S > room:
                    return False
            return True

        return _highest(is_safe, min(2 * self._period_s + RETRY_S, longest_s), longest_s)

    def _start(self, accel: float) -> float:
        """With no steps planned the sketch obeys at once, as if it had been told a latency ago."""
        most = self._speed_cap / (self._period_s + USUAL_LATENCY_S)
        accel, self._is_standing = float(clip(accel, -most, most)), False
        self.speed_rad_s = speed_after(0.0, accel, USUAL_LATENCY_S)
        self._history = [(self._time_s - USUAL_LATENCY_S, 0.0), (self._time_s, self.speed_rad_s)]
        return accel

    def _accel_to(self, wanted: float) -> float:
        """The acceleration that comes closest to this speed in a tick, without passing it."""
        side = math.copysign(1, wanted - self.speed_rad_s)
        speed, wanted = side * self.speed_rad_s, side * wanted
        return side * _highest(
            lambda accel: speed_after(speed, accel, self._period_s) <= wanted, 0.0, self._accel_cap
        )

    def _speed_before(self, age_s: float) -> float:
        times_s, speeds = np.transpose(self._history)
        return float(np.interp(self._time_s - age_s, times_s, speeds))

    def _speed_towards(self, angle_rad: float) -> float:
        """The speed to reach by the next tick, from which the arm can just stop at the angle."""
        period_s, braking = self._period_s, BRAKING_SHARE * self._accel_cap
        under_way = self._speed_before(USUAL_LATENCY_S / 2) * USUAL_LATENCY_S
        gap = angle_rad - self.position_rad - under_way - self.speed_rad_s * period_s / 2
        lost_in_half_a_tick = braking * period_s / 2
        stoppable = math.sqrt(2 * braking * abs(gap) + lost_in_half_a_tick**2) - lost_in_half_a_tick
        return math.copysign(min(stoppable, abs(gap) / (period_s + _ARRIVAL_S)), gap)

    def _safe_towards(self, side: float, accel: float) -> float:
        """`accel` towards one limit, or the highest that is safe even if the next one is lost."""
        tick_s, doubt = max(self._period_s, self._tick_s), max(side * self._doubt_rad_s, 0.0)
        speed = side * self.speed_rad_s + doubt
        fastest = max(speed, side * self._speed_before(WORST_LATENCY_S / 2) + doubt, 0.0)
        gap = self.limit_rad - side * self.position_rad
        room = gap - fastest * WORST_LATENCY_S

        def is_safe(accel: float) -> bool:
            usual = self._distance_to_stop(speed, accel, tick_s, 0.0)
            worst = self._distance_to_stop(speed, accel, 2 * tick_s, RETRY_S)
            is_gentle = max(speed, 0.0) + accel * tick_s <= max(gap / _APPROACH_S, 0.0)
            return is_gentle and usual <= room and worst <= room + LOST_EXCHANGE_RAD

        # At the least: stop within a tick, and creep back from beyond the limit.
        back = clip(gap / _APPROACH_S, -1.0, 0.0)
        lowest = min((back - speed) / tick_s, 0.0, accel)
        return max(_highest(is_safe, lowest, accel), -self._accel_cap)

    def _distance_to_stop(self, speed: float, accel: float, held_s: float, blind_s: float) -> float:
        """With `accel` in force for `held_s`, then no braking for `blind_s`, and then braking."""
        # It does not count on a retreat, since the command for that may have been lost.
        speed = max(speed, _slowest(max(accel, 0.0)))
        held_s, blind_s = (held_s + blind_s, 0.0) if accel > 0 else (held_s, blind_s)
        end = clip(speed + accel * held_s, 0.0, max(speed, self._board_speed_cap))
        changing_s = (end - speed) / accel if accel else held_s
        distance = (speed + end) / 2 * changing_s + end * (held_s - changing_s + blind_s)
        return float(distance + end**2 / (2 * BRAKING_SHARE * self._accel_cap))


def stopping_ramp(speed_rad_s: float, accel_rad_s2: float) -> list[tuple[float, float]]:
    """Accelerations and their times. The last is gentle, or it would jump through zero."""
    side, speed = -math.copysign(1, speed_rad_s), abs(speed_rad_s)
    gentle = min(accel_rad_s2, _GENTLE_RAD_S2)
    knee = min(speed, 1.3 * _slowest(accel_rad_s2))
    stages = (accel_rad_s2, speed - knee), (gentle, knee - _slowest(gentle))
    return [(side * accel, change / accel) for accel, change in stages if change > 0]


def _slowest(accel_rad_s2: float) -> float:
    """The sketch jumps over the speeds below this one, in either direction."""
    return math.sqrt(2 * accel_rad_s2 * RAMP_SKIP_RAD)


def speed_after(speed: float, accel: float, seconds: float) -> float:
    """The speed after an acceleration, as the sketch makes it."""
    side, slowest = math.copysign(1, accel), _slowest(abs(accel))
    start, end = side * speed, side * (speed + accel * seconds)
    if seconds and start < slowest and end > -slowest:
        end += slowest - max(start, -slowest)
    return side * end


def _highest(is_allowed: Callable[[float], bool], low: float, high: float) -> float:
    """The highest allowed value up to `high`, by bisection, or `low` if there is none."""
    if is_allowed(high):
        return high
    for _ in range(_BISECTIONS):
        middle = (low + high) / 2
        low, high = (middle, high) if is_allowed(middle) else (low, middle)
    return low
