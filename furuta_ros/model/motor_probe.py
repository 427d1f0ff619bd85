"""Measuring a DC or brushless motor of which nothing is known, by shaking its arm a little.

With u the command, from -1 to 1, a small and quick shake follows

    α'' = gain · (u - dead_band · sign u) - drag · α' - friction · sign α' - spring · α

The spring stands for the hanging pendulum, which has no time to swing.
"""

from typing import NamedTuple

import numpy as np

from furuta_ros.contract import Array
from furuta_ros.model.regression import Regression

PROBE_S = 0.5
_RISE_PER_S, _FIRST_TRAVEL_RAD = 4.0, 0.04
_SPEED_RAD_S, _CENTRING_PER_S, _LONGEST_PUSH_S, _SPEED_LAG_S = 2.2, 12.0, 0.045, 0.004
_PUSH_FACTORS = np.array([1.0, 1.0, 1.7, 1.7, 0.7, 0.7])  # Unlike pushes show the dead band.
_SMOOTHING_S = 0.03


class MotorModel(NamedTuple):
    """What the servo knows of N motors. Each value is (N,)."""

    gain: Array
    """The arm's acceleration at full command, in rad/s². It is negative if the wires are swapped,
    and 0 if the arm has not moved."""
    drag: Array
    """Back-EMF and viscous friction, in rad/s² for each rad/s."""
    dead_band: Array
    """As a share of the full command."""
    friction: Array
    """Dry friction, in rad/s²."""


class MotorProbe:
    """The command rises until the arm moves. It then reverses whenever the arm has some speed.

    So it is gentle with a motor of any strength, and with either polarity.
    """

    def __init__(self, count: int, period_s: float) -> None:
        self._period_s = period_s
        self._angles: list[Array] = []
        self._commands: list[Array] = []
        self._level, self._polarity, self._speed, self._pushed_s = np.zeros((4, count))
        self._reversals = np.zeros(count, dtype=int)

    @property
    def is_done(self) -> bool:
        return len(self._angles) >= round(PROBE_S / self._period_s)

    @property
    def is_stalled(self) -> Array:
        """The arms that have not moved, even at full command."""
        return self._level > 1.1

    def step(self, angle: Array) -> Array:
        """The commands (N,) that answer this period's measured angles."""
        period_s, before = self._period_s, self._angles[-1] if self._angles else angle
        self._angles.append(angle)
        travel = angle - self._angles[0]
        self._speed += (angle - before - self._speed * period_s) / (_SPEED_LAG_S + period_s)
        is_rising = (self._polarity == 0) & ~self.is_stalled
        self._level += is_rising * _RISE_PER_S * period_s
        has_moved = is_rising & (np.abs(travel) > _FIRST_TRAVEL_RAD)
        self._polarity += has_moved * np.sign(travel)

        self._pushed_s += (self._polarity != 0) * period_s
        onward = self._side() * self._polarity * (self._speed + _CENTRING_PER_S * travel)
        reverses = has_moved | (onward > _SPEED_RAD_S) | (self._pushed_s > _LONGEST_PUSH_S)
        self._reversals += reverses
        self._pushed_s[reverses] = 0.0
        size = self._level * _PUSH_FACTORS.take(self._reversals, mode="wrap")
        self._commands.append(self._side() * np.minimum(size, 1.0) * ~self.is_stalled)
        return self._commands[-1]

    def fit(self) -> MotorModel:
        """The motors that best explain the shake."""
        runs = zip(
            np.transpose(self._angles), np.transpose(self._commands), self._polarity, strict=True
        )
        return MotorModel(*np.transpose([self._fit_one(*each) for each in runs]))

    def _side(self) -> Array:
        return np.where(self._reversals % 2, -1.0, 1.0)

    def _fit_one(self, angle: Array, command: Array, polarity: float) -> tuple[float, ...]:
        if not polarity:
            return 0.0, 0.0, 0.0, 0.0
        period_s, angle = self._period_s, polarity * (angle - angle[0])
        window = np.hanning(round(_SMOOTHING_S / period_s) | 1)
        speed = np.gradient(angle, period_s)
        direction = np.sign(np.convolve(speed, window[::3], "same"))
        # The last term allows for a command that acts a little early or late.
        terms = (
            command,
            -speed,
            -np.sign(command),
            -direction,
            angle,
            1 + 0 * angle,
            np.gradient(command),
        )
        accel = np.gradient(speed, period_s)
        start = max(int(np.argmax(angle > _FIRST_TRAVEL_RAD / 8)) - len(window) // 2, 0)
        rows = np.transpose([np.convolve(t[start:], window, "valid") for t in (*terms, accel)])
        weights = Regression(len(terms)).add(rows).weights
        while (negative := weights[1:4] < 0).any():  # No motor has those, so they are left out.
            rows[:, 1 + np.argmax(negative)] = 0.0
            weights = Regression(len(terms)).add(rows).weights
        gain, drag, dead_band, friction = weights[:4].tolist()
        return polarity * gain, drag, dead_band / gain, friction
