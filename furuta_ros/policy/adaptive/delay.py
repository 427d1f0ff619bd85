"""Working out the delay, from how the arm's speed follows the actions."""

from itertools import pairwise
from typing import Any

import numpy as np

from furuta_ros.contract import Array, Contract
from furuta_ros.model.dynamics import clip
from furuta_ros.policy.adaptive.inputs import EstimatorInput, anywhere, columns, rig_axis

DELAYS_S = np.arange(2, 60, 3) / 1000
_USUAL_DELAY_S, _DELAY_STD_S = 0.02, 0.012
_PRIOR_COST = ((DELAYS_S - _USUAL_DELAY_S) / _DELAY_STD_S) ** 2 / 2
_SPEED_NOISE_RAD_S, _LARGEST_ERROR_RAD_S = 0.4, 1.2
_TRUST_IN_READING = 0.4
# A tick is evidence only if its actions differ by this much speed, and no limit brakes the arm.
_TELLING_RAD_S, _FREE_ARM_RAD = 1.2, 1.95
# A stepper misses its predicted speed by no more than the noise, which is about 0.2 rad/s.
_USUAL_MISS_RAD_S, _WEAK_MISS_RAD_S, _MISS_MEMORY_S = 0.3, 0.8, 3.0
_LONGEST_ROUGH_S, _LEAST_MATCH = 0.3, 0.35
_FORGETTING = 0.02  # The share of the old evidence that each new piece displaces.


def rough_delay_s(actions: Array, arm_speeds: Array, period_s: float) -> float:
    """The whole ticks, of up to 0.3 s, after which the arm's speed best follows T recent actions.

    It is 0 unless the match is clear. Each action is that of the tick which ends with its speed.
    """
    changes, most = np.diff(arm_speeds), round(_LONGEST_ROUGH_S / period_s)
    if len(changes) < 3 * most:
        return 0.0
    changes, earlier = (
        changes[most:],
        np.lib.stride_tricks.sliding_window_view(actions, most + 1)[1:],
    )
    sizes = np.linalg.norm(earlier, axis=0) * np.linalg.norm(changes) + 1e-9
    matches = (changes @ earlier / sizes)[::-1]
    is_clear = matches.max() > max(
        _LEAST_MATCH, matches[: round(DELAYS_S[-1] / period_s)].max() + 0.1
    )
    return float(matches.argmax() * period_s * is_clear)


class DelayEstimator:
    """A set of possible delays, each weighted by how well it has predicted the arm's speed.

    The delay runs from a measured speed, which is itself a little old, to an action's effect.
    """

    def __init__(self, contract: Contract, count: int, like: Any = None) -> None:
        self._cap, self._accel = contract.max_velocity_rad_s, contract.max_accel_rad_s2
        self._period_s, self._rows = 1 / contract.control_freq_hz, rig_axis(count)
        # Under each delay, a tick is shared by two actions. These give their changes of speed.
        ages = np.arange(contract.obs_history_len)[::-1, None]
        ticks, rest_s = np.divmod(DELAYS_S, self._period_s)
        self._early = self._accel * rest_s * (ages == ticks + 1)
        self._late = self._accel * (self._period_s - rest_s) * (ages == ticks)
        self._costs = np.zeros((count, len(DELAYS_S)), like=like)
        self._full_change = self._accel * self._period_s
        self.estimates = np.zeros((count, 3), like=like)
        """Each rig's delay, its arm's speed with less noise than the reading has, and the recent
        mean of how far that speed was from what the actions should have given, (N, 3)."""
        self.forget(np.ones(count, dtype=bool))

    def forget(self, rows: Array) -> None:
        self._costs[rows], self.estimates[rows, 0] = _PRIOR_COST, _USUAL_DELAY_S
        self.estimates[rows, 2] = 0.0

    def place(self, rows: Array, reading: EstimatorInput) -> None:
        """Take the speed of the arms that the mask picks from their readings alone."""
        self.estimates[rows, 1] = np.array(reading.arm_speed, like=self._costs).reshape(-1)[rows]

    def update(self, reading: EstimatorInput) -> None:
        """Let a tick pass, and take in its readings."""
        delay_s, before, miss = columns(self.estimates[self._rows])
        spread = sum(abs(a - b) for a, b in pairwise(reading.actions)) * self._full_change
        is_telling = (spread > _TELLING_RAD_S) & (abs(reading.arm) < _FREE_ARM_RAD)
        if anywhere(is_telling):
            weighed_s = self._weigh(reading, np.array(is_telling, like=self._costs))
            delay_s = delay_s + is_telling * (weighed_s - delay_s)
        # The prediction smooths the reading. But a large error is a brake or a lost command.
        predicted = self._follow(before, reading, delay_s + self._period_s, delay_s)[0]
        error = predicted - reading.arm_speed
        speed = reading.arm_speed + (1 - _TRUST_IN_READING) * error / (1 + error**4)
        self.estimates[self._rows, 0], self.estimates[self._rows, 1] = delay_s, speed
        is_free = abs(reading.arm) < _FREE_ARM_RAD
        self.estimates[self._rows, 2] = miss + is_free * self._period_s / _MISS_MEMORY_S * (
            abs(error) - miss
        )

    @property
    def weakness(self) -> Any:
        """From 0 for an arm that does as it is told, to 1 for one that its pendulum overpowers."""
        miss = columns(self.estimates[self._rows])[2]
        return clip((miss - _USUAL_MISS_RAD_S) / (_WEAK_MISS_RAD_S - _USUAL_MISS_RAD_S), 0.0, 1.0)

    def ahead(self, reading: EstimatorInput) -> tuple[Any, Any, Any]:
        """The delay, the arm's mean speed during it, and its speed when the next action acts."""
        delay_s, speed, _ = columns(self.estimates[self._rows])
        speed, travel = self._follow(speed, reading, delay_s, 0.0)
        return delay_s, travel / delay_s, speed

    def _weigh(self, reading: EstimatorInput, is_telling: Array) -> Any:
        """Charge each delay for its error in this tick. Returns the weighted mean of the delays."""
        cap, costs = self._cap, self._costs[self._rows]
        actions = np.array(reading.actions, like=costs).T
        halfway = clip(self.estimates[self._rows, 1:2] + actions @ self._early, -cap, cap)
        errors = (clip(halfway + actions @ self._late, -cap, cap).T - reading.arm_speed).T
        misfit = np.minimum(errors**2, _LARGEST_ERROR_RAD_S**2) / (2 * _SPEED_NOISE_RAD_S**2)
        costs += is_telling[..., None] * (misfit - _FORGETTING * (costs - _PRIOR_COST))
        # Costs stay below 1 / _FORGETTING times the largest misfit, so no weight underflows.
        weights = np.exp(-costs)
        return weights @ DELAYS_S / weights.sum(axis=-1)

    def _follow(
        self, speed: Any, reading: EstimatorInput, from_s: Any, to_s: Any
    ) -> tuple[Any, Any]:
        """The arm's speed and travel under the actions sent between `from_s` and `to_s` ago."""
        travel, period_s = 0.0, self._period_s
        for age in reversed(range(len(reading.actions))):
            start_s, end_s = age * period_s, (age + 1) * period_s
            span_s = clip(from_s, start_s, end_s) - clip(to_s, start_s, end_s)
            change = self._accel * reading.actions[-1 - age] * span_s
            before, speed = speed, clip(speed + change, -self._cap, self._cap)
            travel += (before + speed) / 2 * span_s
        return speed, travel
