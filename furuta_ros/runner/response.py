"""Noticing an arm that does not follow its steps. It has no sensor, but the pendulum shows it."""

import math
import statistics
from collections import deque
from typing import NamedTuple

import numpy as np

from furuta_ros.contract import Array
from furuta_ros.drivers.board import Reading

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
_KEPT_STEPS = 100
_HINDSIGHT_STEPS = 12  # A move is judged this long after its end, with what was learned since.
_MOVING_RAD_S = 0.5
# A blocked arm's two jolts are so many times the noise, and it loses at least this much travel.
_JOLT_SIGMAS, _LEAST_SLIP_RAD = 6.0, 0.08
_IMPACT_SHARE = 0.25  # Of a dead stop's jolt, at the least.


class _Step(NamedTuple):
    """What happened around one reading."""

    arm_rad_s: float
    length_s: float
    cos: float
    """Of the pendulum's angle. At 0 it is level, and does not feel the arm."""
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
        self._steps: deque[_Step] = deque(maxlen=_KEPT_STEPS)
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
        sizes = [abs(step.surprise_rad_s) for step in self._steps][-50:] or [0.0]
        noise_rad_s = max(1.5 * statistics.median(sizes), _LEAST_NOISE_RAD_S)
        self._steps.append(_step(self._long.weights, *self._readings))
        push_rad_s = self._learn(list(self._steps)[-_SUMMED_STEPS:], noise_rad_s, step_s)
        if _was_blocked([*self._steps]):
            return BLOCKED
        if self._moved_s < _FIRST_VERDICT_S:
            return ""
        coupling, doubt = self._long.coupling()
        self._best_coupling = max(self._best_coupling, coupling - doubt)
        lowest = max(_LEAST_COUPLING, _LEAST_SHARE * self._best_coupling)
        # Small corrections are lost in noise, so the short memory counts only at a hard push.
        lately = sum(self._short.coupling()) if push_rad_s > _HARD_PUSH_RAD_S else math.inf
        return STALLED if min(coupling + doubt, lately) < lowest else ""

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
    return _Step(arm_speed, length_s, cos, effect - float(weights @ row[:3]), row)


def _speeds(before: Reading, after: Reading) -> tuple[float, float]:
    """The mean speeds of the arm, which trails its steps, and of the pendulum."""
    turn_rad = after.arm_rad - before.arm_rad - _MOTOR_LAG_S * (after.arm_rad_s - before.arm_rad_s)
    length_s = after.time_s - before.time_s
    return turn_rad / length_s, (after.pendulum_rad - before.pendulum_rad) / length_s


def _was_blocked(steps: list[_Step]) -> bool:
    """Whether the arm stood still during the last part of the move that ended a moment ago.

    The pendulum is then jolted as by a sudden stop, and does not feel the braking. A push by hand
    gives the first jolt alone, and a bad reading gives both but no lost travel.
    """
    end = len(steps) - _HINDSIGHT_STEPS
    if end < 3:
        return False
    side = math.copysign(1, steps[end - 1].arm_rad_s)
    if not side * steps[end].arm_rad_s < _MOVING_RAD_S <= side * steps[end - 1].arm_rad_s:
        return False
    speeds, lengths_s, cos, _, rows = map(np.array, zip(*steps, strict=True))
    start = int(np.flatnonzero(side * speeds[:end] < _MOVING_RAD_S).max(initial=-1)) + 1
    weights, noise_rad_s = _robust_fit(rows)
    coupling, least = abs(weights[0]), _JOLT_SIGMAS * noise_rad_s
    # Positive where the pendulum shows that the arm slowed by more than its steps did.
    jolts = (rows[:, :3] @ weights - rows[:, 3]) * np.sign(side * weights[0] * cos)
    for hit in range(start, end):
        dead_stop = coupling * abs(speeds[hit] * cos[hit])
        lacking = np.cumsum(jolts[hit : end + 2])
        mean = lacking[:-2].mean()
        slip_rad = lacking[:-2] @ lengths_s[hit:end] / max(coupling, _LEAST_COUPLING)
        if (
            lacking[:2].max() > max(_IMPACT_SHARE * dead_stop, least)
            and slip_rad > _LEAST_SLIP_RAD
            and (lacking[:-2] - lacking[2:]).max() > least
            and mean - lacking[-1] > max(mean / 2, least)
        ):
            return True
    return False


def _robust_fit(rows: Array) -> tuple[Array, float]:
    """The weights of the three causes, with little heed to jolts, and the noise that is left."""
    heed = np.ones((len(rows), 1))
    for _ in range(6):
        weights = np.linalg.lstsq(heed * rows[:, :3], heed[:, 0] * rows[:, 3])[0]
        errors = np.abs(rows[:, 3] - rows[:, :3] @ weights)
        noise_rad_s = max(1.5 * float(np.median(errors)), _LEAST_NOISE_RAD_S)
        heed = 1 / np.hypot(1, errors[:, None] / (2 * noise_rad_s))
    return weights, noise_rad_s
