"""What a recording's motion shows of its rig, by least squares, in a few milliseconds.

With the arm's angle α measured, the pendulum's equation is linear in what is unknown:

    φ'' - α'² sin φ cos φ = -ω² sin(φ - zero) - coupling · α'' cos φ - friction · φ'

Smoothing every term alike removes the noise of the derivatives and keeps the equation true. This is
good to a few percent, which is enough to say what went wrong. `furuta identify` is more exact.
"""

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from furuta_ros.contract import Array
from furuta_ros.recordings.recording import Trajectory

STEP_S = 0.004
_WINDOW = np.hanning(31) / np.hanning(31).sum()
_STRIDE = 10  # Smoothed rows that are this far apart are nearly independent.
_MOST_S, _LEAST_ROWS = 120.0, 12
_LEAST_EXPLAINED, _LEAST_SIGNAL = 0.7, 8.0
_LEAST_PUSH_RAD_S2 = 8.0  # Gentler ones drown in the arm's whole steps.


class Motion(NamedTuple):
    """The fitted equation. A value that the recording does not show clearly is NaN."""

    swing_freq_rad_s: float = math.nan
    """ω, the frequency of small swings."""
    coupling: float = math.nan
    """Pendulum acceleration per unit of arm acceleration. Reversed wiring makes it negative."""
    zero_rad: float = math.nan
    """What the pendulum's angle reads when it hangs."""


def fit_motion(trajectories: Sequence[Trajectory]) -> Motion:
    """The equation that best explains the first two minutes."""
    tables = [_terms(*on_grid(trajectory, time_s)) for trajectory, time_s in grids(trajectories)]
    if sum(map(len, tables)) < _LEAST_ROWS:
        return Motion()
    table = np.vstack(tables)
    wanted, terms, weights = table[:, 0], table[:, 1:], np.ones(len(table))
    for _ in range(4):  # Pushes and hard stops obey no equation, so large misses count for less.
        covariance = np.linalg.pinv((weights * terms.T) @ terms)
        values = covariance @ ((weights * terms.T) @ wanted)
        misses = wanted - terms @ values
        weights = 1 / (1 + (misses / (4 * np.median(np.abs(misses)) + 0.5)) ** 2)
    miss = np.average(misses**2, weights=weights)
    if miss >= (1 - _LEAST_EXPLAINED) * np.average(wanted**2, weights=weights):
        return Motion()
    along, across, coupling, _ = values
    doubts = _LEAST_SIGNAL * np.sqrt(miss * np.diag(covariance))
    gravity = math.hypot(along, across)
    swings = gravity > math.hypot(*doubts[:2]) and np.ptp(terms[:, 0]) > 0.02
    is_pushed = np.percentile(np.abs(terms[:, 2]), 98) > _LEAST_PUSH_RAD_S2
    return Motion(
        math.sqrt(gravity) if swings else math.nan,
        float(coupling) if is_pushed and abs(coupling) > max(doubts[2], 0.05) else math.nan,
        math.atan2(-across, along) if swings else math.nan,
    )


def grids(trajectories: Sequence[Trajectory]) -> Iterator[tuple[Trajectory, Array]]:
    """Each trajectory that is long enough to smooth, with evenly spaced times across it."""
    left_s = _MOST_S
    for trajectory in trajectories:
        start_s, end_s = trajectory.samples.time_s[[0, -1]]
        time_s = np.arange(start_s, min(end_s, start_s + left_s), STEP_S)
        if len(time_s) > 2 * len(_WINDOW):
            left_s -= STEP_S * len(time_s)
            yield trajectory, time_s


def on_grid(trajectory: Trajectory, time_s: Array) -> tuple[Array, Array]:
    """α and φ at other times than the samples'."""
    sampled_s, arm, pendulum, *_ = trajectory.samples
    return np.interp(time_s, sampled_s, arm), np.interp(time_s, sampled_s, np.unwrap(pendulum))


def rate(values: Array) -> Array:
    """The derivative of values that are `STEP_S` apart."""
    return np.asarray(np.gradient(values, STEP_S))


def smoothed(values: Array) -> Array:
    """A running mean, without the ends that it does not cover."""
    return np.convolve(values, _WINDOW, "valid")


def _terms(arm: Array, pendulum: Array) -> Array:
    """For each row, the equation's left side and the factor of each unknown."""
    arm_speed, speed, sin, cos = rate(arm), rate(pendulum), np.sin(pendulum), np.cos(pendulum)
    terms = (rate(speed) - arm_speed**2 * sin * cos, -sin, -cos, -rate(arm_speed) * cos, -speed)
    return np.transpose([smoothed(term)[2:-2:_STRIDE] for term in terms])
