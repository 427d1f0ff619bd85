"""Noticing an arm that does not follow its steps. It has no sensor, but the pendulum shows it."""

import math
import statistics
from collections import deque
from itertools import pairwise, takewhile
from typing import NamedTuple

import numpy as np

from furuta_ros.contract import Array
from furuta_ros.hardware.board import Reading

STALLED = (
    "motor stalled: the pendulum does not answer the arm's commands; check the motor's power, its "
    "four wires and the driver's current limit, and that nothing blocks the arm or the pendulum"
)
BLOCKED = (
    "arm blocked: the pendulum shows that the arm stopped while its steps went on; it has hit a "
    "hard stop or something in its way, which too high a steps_per_rev also causes"
)
_SHORTEST_STEP_S, _LONGEST_STEP_S = 0.015, 0.07
_MOTOR_LAG_S = 0.003
_LONG_MEMORY_S, _SHORT_MEMORY_S = 3.0, 0.25
_FIRST_VERDICT_S = 0.3  # After the arm's first clear move.
_CLEAR_CHANGE_RAD_S = 1.0  # A smaller change of the arm's speed may be only its steps' rounding.
_HARD_PUSH_RAD_S = 2.0
_SUMMED_STEPS = 3  # Over a few steps the arm's effects add up, and the encoder's noise does not.
_LEAST_NOISE_RAD_S = 0.1
_SURE_SIGMAS = 3.0
# No rig that can swing up has a smaller coupling, and none falls to this share of its own.
_LEAST_COUPLING, _LEAST_SHARE = 0.1, 0.5
# A blocked arm's two jolts are at least these shares of a dead stop's, and so many times the noise.
_BLOCKED_RAD_S, _IMPACT_SHARE, _BRAKING_SHARE = 2.5, 0.25, 0.45
_IMPACT_SIGMAS, _BRAKING_SIGMAS = 4.5, 6.0


class _Step(NamedTuple):
    """What happened around one reading."""

    arm_rad_s: float
    lever: float
    """The change of the pendulum's speed that is expected when the arm's rises by 1 rad/s."""
    surprise_rad_s: float
    """The change that nothing explains."""
    row: Array
    """The three causes of a change, which are the arm, gravity and friction, and the change."""


class StallDetector:
    """A check that each change of the arm's speed moves the pendulum as it should.

    It learns the pendulum as it goes, so it needs no rig file. Make one each time that the motor
    comes on.
    """

    def __init__(self, steps_per_rev: int) -> None:
        self._step_rad = math.tau / steps_per_rev
        self._readings: deque[Reading] = deque(maxlen=3)
        self._steps: deque[_Step] = deque(maxlen=50)
        self._long, self._short = _CouplingFit(_LONG_MEMORY_S), _CouplingFit(_SHORT_MEMORY_S)
        self._moved_s = self._best_coupling = 0.0

    def fault(self, reading: Reading) -> str:
        """Take in the next reading. Returns `STALLED` or `BLOCKED`, or nothing if all is well."""
        step_s = reading.time_s - self._readings[-1].time_s if self._readings else math.inf
        if step_s < _SHORTEST_STEP_S:
            return ""
        if step_s > _LONGEST_STEP_S:
            self._readings.clear()
        self._readings.append(reading)
        if len(self._readings) < 3:
            return ""
        sizes = [abs(step.surprise_rad_s) for step in self._steps] or [0.0]
        noise_rad_s = max(1.5 * statistics.median(sizes), _LEAST_NOISE_RAD_S)
        self._steps.append(_step(self._long.weights, *self._readings))
        push_rad_s = self._learn(list(self._steps)[-_SUMMED_STEPS:], noise_rad_s, step_s)
        if self._moved_s < _FIRST_VERDICT_S:
            return ""
        coupling, doubt = self._long.coupling()
        self._best_coupling = max(self._best_coupling, coupling - doubt)
        lowest = max(_LEAST_COUPLING, _LEAST_SHARE * self._best_coupling)
        # Small corrections are lost in noise, so the short memory counts only at a hard push.
        lately = sum(self._short.coupling()) if push_rad_s > _HARD_PUSH_RAD_S else math.inf
        if min(coupling + doubt, lately) < lowest:
            return STALLED
        is_known = doubt < _LEAST_SHARE * coupling
        return BLOCKED if is_known and _was_blocked([*self._steps], coupling, noise_rad_s) else ""

    def _learn(self, steps: list[_Step], noise_rad_s: float, step_s: float) -> float:
        """Returns by how much the arm's speed changed across the pendulum in these steps."""
        row = np.sum([step.row for step in steps], axis=0)
        is_clear = abs(row[0]) >= max(_CLEAR_CHANGE_RAD_S, 2.2 * self._step_rad / step_s)
        self._moved_s += step_s * (is_clear or self._moved_s > 0)
        # A push by hand is larger than any effect of the arm that fails to come. It is left out.
        surprise = abs(sum(step.surprise_rad_s for step in steps))
        explicable = abs(self._long.weights[0] * row[0]) + _SURE_SIGMAS * noise_rad_s
        if self._moved_s < _FIRST_VERDICT_S or surprise < 2 * explicable:
            self._long.add(row, step_s)
            self._short.add(row, step_s)
        return abs(float(row[0]))


class _CouplingFit:
    """A running least-squares fit of the pendulum's changes of speed to their causes."""

    def __init__(self, memory_s: float) -> None:
        self.weights = np.zeros(3)
        self._sums = np.zeros((4, 4))  # Of the products of each row's entries.
        self._inverse, self._count, self._memory_s = np.eye(3), 0.0, memory_s

    def add(self, row: Array, step_s: float) -> None:
        kept = math.exp(-step_s / self._memory_s)
        self._sums, self._count = kept * self._sums + row[:, None] * row, kept * self._count + 1
        self._inverse = np.linalg.inv(self._sums[:3, :3] + 1e-4 * np.eye(3))
        self.weights = self._inverse @ self._sums[:3, 3]

    def coupling(self) -> tuple[float, float]:
        """Its size, since reversed wiring is another fault, and how far off that may be."""
        variance = (self._sums[3, 3] - self.weights @ self._sums[:3, 3]) / max(self._count - 3, 1)
        variance = max(variance, _LEAST_NOISE_RAD_S**2) * self._inverse[0, 0]
        return abs(float(self.weights[0])), _SURE_SIGMAS * math.sqrt(variance)


def _step(weights: Array, first: Reading, middle: Reading, last: Reading) -> _Step:
    (arm_before, before), (arm_speed, speed) = _speeds(first, middle), _speeds(middle, last)
    length_s, change = (last.time_s - first.time_s) / 2, arm_speed - arm_before
    sin, cos = math.sin(middle.pendulum_rad), math.cos(middle.pendulum_rad)
    effect = speed - before - arm_before * arm_speed * sin * cos * length_s
    row = np.array([change * cos, 100 * sin * length_s, (before + speed) / 2 * length_s, effect])
    return _Step(arm_speed, weights[0] * cos, effect - float(weights @ row[:3]), row)


def _speeds(before: Reading, after: Reading) -> tuple[float, float]:
    """The mean speeds of the arm, which trails its steps, and of the pendulum."""
    turn_rad = after.arm_rad - before.arm_rad - _MOTOR_LAG_S * (after.arm_rad_s - before.arm_rad_s)
    length_s = after.time_s - before.time_s
    return turn_rad / length_s, (after.pendulum_rad - before.pendulum_rad) / length_s


def _was_blocked(steps: list[_Step], coupling: float, noise_rad_s: float) -> bool:
    """Whether the pendulum was jolted as by a sudden stop, and has just not felt the braking.

    A push by hand gives the first alone.
    """
    if len(steps) < 5 or abs(speed := steps[-5].arm_rad_s) < _BLOCKED_RAD_S:
        return False
    move = list(takewhile(lambda step: step.arm_rad_s / speed > 0.5, reversed(steps[:-4])))[::-1]
    jolts = [-s.surprise_rad_s * math.copysign(1, speed * s.lever) for s in move + steps[-4:]]
    dead_stop, impact = coupling * abs(speed), max(map(sum, pairwise(jolts[:-2])))
    return (
        steps[-1].arm_rad_s / speed < 0.3
        and impact > max(_IMPACT_SHARE * dead_stop, _IMPACT_SIGMAS * noise_rad_s)
        and -sum(jolts[-3:]) > max(_BRAKING_SHARE * dead_stop, _BRAKING_SIGMAS * noise_rad_s)
    )
