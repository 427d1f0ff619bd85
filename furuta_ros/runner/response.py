"""Noticing a stalled or blocked arm. It has no sensor, but the pendulum shows it."""

import math
from collections import deque
from typing import NamedTuple

import numpy as np

from furuta_ros.contract import Array, Fault, RigFault, RigParams, Sample
from furuta_ros.model.regression import Regression, equation_rows, noise_of, robust_fit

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
    """What happened around one sample."""

    arm_rad_s: float
    length_s: float
    cos: float
    """Of the pendulum's angle. At 0 it is level, and does not feel the arm."""
    residual_rad_s: float
    """The change that nothing explains."""
    row: Array
    """The three causes of a change, which are the arm, gravity and friction, and the change."""


class ResponseGuard:
    """A check that each change of the arm's speed moves the pendulum as it should.

    It learns the pendulum as it goes, so of `rig` it needs only the step size. Make one each time
    that the motor comes on.
    """

    def __init__(self, rig: RigParams) -> None:
        self._rig = rig
        self._points: deque[tuple[float, float, float]] = deque(maxlen=3)
        self._steps: deque[_Step] = deque(maxlen=_KEPT_STEPS)
        self._long, self._short = Regression(3), Regression(3)
        self._moved_s = self._best_coupling = 0.0

    def check(self, sample: Sample) -> None:
        """Take in the next sample. Raises `RigFault`."""
        time_s, arm, angle, arm_speed, _ = (column.item() for column in sample)
        step_s = time_s - self._points[-1][0] if self._points else math.inf
        if step_s < _SHORTEST_STEP_S:
            return
        if step_s > _LONGEST_STEP_S:
            self._points.clear()
        self._points.append((time_s, arm - _MOTOR_LAG_S * arm_speed, angle))  # It trails its steps.
        if len(self._points) < 3:
            return
        push_rad_s = self._learn(step_s)
        if _was_blocked([*self._steps]):
            raise RigFault(Fault.ARM_BLOCKED)
        if self._moved_s >= _FIRST_VERDICT_S:
            self._judge(push_rad_s)

    def _learn(self, step_s: float) -> float:
        """Returns by how much the arm's speed has lately changed across the pendulum."""
        times_s, arms, angles = np.transpose(self._points)
        residuals = np.array([step.residual_rad_s for step in self._steps][-50:])
        row = equation_rows(times_s, arms, angles)[0, [0, 1, 2, 4]]  # The zero is known.
        motion = (arms[2] - arms[1]) / step_s, (times_s[2] - times_s[0]) / 2, math.cos(angles[1])
        self._steps.append(_Step(*motion, float(self._long.residuals(row)), row))
        steps = list(self._steps)[-_SUMMED_STEPS:]
        row = np.sum([step.row for step in steps], axis=0)
        step_rad = math.tau / self._rig.arm_counts
        if self._moved_s or abs(row[0]) >= max(_CLEAR_CHANGE_RAD_S, 2.2 * step_rad / step_s):
            self._moved_s += step_s
        # A push by hand is larger than any effect of the arm that fails to come. It is left out.
        residual = abs(sum(step.residual_rad_s for step in steps))
        explicable = abs(self._long.weights[0] * row[0])
        explicable += _SURE_SIGMAS * noise_of(residuals, _LEAST_NOISE_RAD_S)
        if self._moved_s < _FIRST_VERDICT_S or residual < 2 * explicable:
            self._long.add(row[None], kept=math.exp(-step_s / _LONG_MEMORY_S))
            self._short.add(row[None], kept=math.exp(-step_s / _SHORT_MEMORY_S))
        return abs(float(row[0]))

    def _judge(self, push_rad_s: float) -> None:
        least, most = _coupling_range(self._long)
        self._best_coupling = max(self._best_coupling, least)
        # Small corrections are lost in noise, so the short memory counts only at a hard push.
        if push_rad_s > _HARD_PUSH_RAD_S:
            most = min(most, _coupling_range(self._short)[1])
        if most < max(_LEAST_COUPLING, _LEAST_SHARE * self._best_coupling):
            raise RigFault(Fault.MOTOR_STALLED)


def _coupling_range(fit: Regression) -> tuple[float, float]:
    """The least and the most that the coupling's size can be."""
    size, margin = abs(fit.weights[0]), _SURE_SIGMAS * fit.std(_LEAST_NOISE_RAD_S)[0]
    return float(size - margin), float(size + margin)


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
    fit = robust_fit(rows, _LEAST_NOISE_RAD_S)
    coupling, residuals = abs(fit.weights[0]), fit.residuals(rows)
    least = _JOLT_SIGMAS * noise_of(residuals, _LEAST_NOISE_RAD_S)
    # Positive where the pendulum shows that the arm slowed by more than its steps did.
    jolts = residuals * np.sign(side * fit.weights[0] * cos)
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
