"""Following a pendulum that changes while it runs, as when a coin is stuck on it.

The Kalman filter grows sure of its pendulum, and learns little while that balances. But gravity's
pull and the arm's push are both inversely proportional to the pendulum's length. So a new pendulum
on the same arm accelerates more, or less, than the believed one would, whatever it is doing.
"""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from furuta_ros.contract import Array, Contract
from furuta_ros.model.dynamics import clip, maths
from furuta_ros.policy.adaptive.inputs import EstimatorInput, anywhere, columns, rig_axis
from furuta_ros.policy.adaptive.kalman import BALANCING_COS, Belief, PendulumFilter

# Accelerations are compared around the swing frequency. Above it is noise, and below it a tilt.
_CUTOFF_SHARE, _SLOWEST_S, _STAGES = 1.2, 0.1, 4
_NOISE_RAD_S2 = 0.3
_PUSH_RAD_S, _PUSH_MISS = 3.0, 0.25  # A push adds this much unexplained speed in one tick.
_MEMORY_S, _MOST_EXCESS, _MISS_SHARE = 1.8, 0.07, 0.7
_DOUBT_S, _RATE_PER_S = 3.0, 6.0
_NOTED_S, _LEAST_STOOD = 2.0, 0.3
_LOG_COUPLINGS = math.log(0.1), math.log(10)


class ChangeFollower:
    """For N rigs: doubts the belief when it keeps predicting wrongly, and then corrects it."""

    def __init__(self, contract: Contract, count: int, like: Any = None) -> None:
        self._period_s, self._rows = 1 / contract.control_freq_hz, rig_axis(count)
        self._motion = np.zeros((count, 3 + 2 * _STAGES), like=like)
        self._evidence = np.zeros((count, 10), like=like)

    def forget(self, rows: Array) -> None:
        self._motion[rows] = self._evidence[rows] = 0.0

    def update(self, reading: EstimatorInput, pendulum: PendulumFilter) -> None:
        """Take in a tick, after the filter has."""
        belief, period_s, xp = pendulum.belief, self._period_s, maths(reading.angle)
        mean_excess, mean_miss, doubt_s, gain, stood, *noted = columns(self._evidence[self._rows])
        is_balancing = xp.cos(reading.angle) < BALANCING_COS
        believed, seen, is_pushed = self._accelerations(reading, belief)
        believed = believed * xp.exp(gain * is_balancing)
        # Another length gives an excess of one square over the other. So does noise, but it gives
        # as large a miss.
        size = seen**2 + believed**2 + _NOISE_RAD_S2**2
        excess, miss = (seen**2 - believed**2) / size, (seen - believed) ** 2 / size
        share = (stood > _LEAST_STOOD) * period_s / _MEMORY_S
        mean_excess = mean_excess + share * (excess - mean_excess)
        mean_miss = mean_miss + share * (miss - mean_miss)
        # The fall after a push looks like a shorter pendulum's, so a push counts as a long miss.
        mean_miss = clip(mean_miss, _PUSH_MISS * is_pushed, np.inf)
        is_wrong = abs(mean_excess) > _MOST_EXCESS + _MISS_SHARE * mean_miss
        doubt_s = clip(doubt_s - period_s, _DOUBT_S * is_wrong, _DOUBT_S)

        # The first seconds of balancing show the `gain` by which a real rig always differs from the
        # model. A new pendulum changes neither the tilt, nor the magnet, nor ω² / coupling, which
        # depends on the arm alone. So their means are noted.
        share = is_balancing * (doubt_s < period_s) * period_s / _NOTED_S
        gain = gain + share * excess * (1 - stood) / (stood + 0.1)
        log_coupling = xp.log(clip(belief.coupling, 0.01, np.inf))
        lasting = (2 * belief.log_frequency - log_coupling, *belief[5:])
        noted = [old + share * (new - old) for old, new in zip(noted, lasting, strict=True)]
        stood, kept = stood + share * (1 - stood), 1 - is_wrong
        evidence = (mean_excess * kept, mean_miss * kept, doubt_s, gain, stood, *noted)
        self._evidence[self._rows] = np.array(evidence, like=self._evidence).T

        if anywhere(doubt_s):  # The steps shrink as the doubt fades, so that noise averages out.
            step = _RATE_PER_S * period_s * excess * clip(1 - miss, 0.0, 1.0) * doubt_s / _DOUBT_S
            log_coupling = clip(log_coupling + step, *_LOG_COUPLINGS)
            shape, *rest = (each / clip(stood, _LEAST_STOOD, 1.0) for each in noted)
            new = ((log_coupling + shape) / 2, xp.exp(log_coupling), belief.damping, *rest)
            pendulum.revise(doubt_s > 0, new)

    def _accelerations(self, reading: EstimatorInput, belief: Belief) -> tuple[Any, Any, Any]:
        """The pendulum's acceleration as believed and as seen, both smoothed alike.

        The third value says whether it was upright, and has just been pushed.
        """
        period_s, xp = self._period_s, maths(reading.angle)
        angle, old_speed, old_arm_speed, *stages = columns(self._motion[self._rows])
        speed = ((reading.angle - angle + np.pi) % (2 * np.pi) - np.pi) / period_s
        arm_speed = (reading.arm - reading.arm_before) / period_s
        sin, cos = xp.sin(angle), xp.cos(angle)
        believed = -belief.coupling * cos * (arm_speed - old_arm_speed) / period_s
        believed = believed - belief.frequency**2 * (sin - belief.slope(reading.arm_before) * cos)
        seen = (speed - old_speed) / period_s - arm_speed * old_arm_speed * sin * cos
        seen = seen + belief.damping * (speed + old_speed) / 2
        is_pushed = (cos < BALANCING_COS) * (abs(seen - believed) * period_s > _PUSH_RAD_S)

        share = 1 - xp.exp(-_CUTOFF_SHARE * belief.frequency * period_s)
        shares = [share] * (_STAGES - 1) + [period_s / _SLOWEST_S]
        first = _smoothed(believed, stages[:_STAGES], shares)
        second = _smoothed(seen, stages[_STAGES:], shares)
        motion = (reading.angle, speed, arm_speed, *first, *second)
        self._motion[self._rows] = np.array(motion, like=self._motion).T
        return first[-2] - first[-1], second[-2] - second[-1], is_pushed


def _smoothed(value: Any, stages: Sequence[Any], shares: Sequence[Any]) -> list[Any]:
    """A chain of low-pass filters a tick later. Each moves by its share towards the one before."""
    result = []
    for stage, share in zip(stages, shares, strict=True):
        result.append(value := stage + share * (value - stage))
    return result
