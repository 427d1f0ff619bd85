"""Telling a pendulum that was knocked over from one that its controller dropped."""

import math

import numpy as np

from furuta_ros.contract import Sample
from furuta_ros.contract.frame import is_upright
from furuta_ros.contract.scores import FALLEN_RAD, STREAK_S
from furuta_ros.model.regression import Motion, equation_rows
from furuta_ros.recordings.recording import runs_of

_KNOCK_RAD_S = 2.0  # A smaller knock does not topple a pendulum that is well balanced.
_KNOCK_S, _BEFORE_S, _RECOVERY_S = 0.06, 0.4, 8.0
_USUAL = Motion(swing_freq_rad_s=10.0, coupling=0.8)


def pushes_over(samples: Sample, motion: Motion) -> list[float]:
    """For how long the pendulum was down after each push. It is infinite if that is not over yet.

    The list is empty unless a push began every fall, and each was soon made good.
    """
    time_s, theta = samples.time_s, samples.theta
    upright = is_upright(theta)
    stands = [r for r in runs_of(upright) if upright[r[0]] and np.ptp(time_s[r]) >= STREAK_S]
    downs_s, ends = [], [*(rows[0] for rows in stands[1:]), len(time_s)]
    for rows, end in zip(stands, ends, strict=False):
        left = rows[-1]
        if not (np.abs(theta[left:end]) > FALLEN_RAD).any():
            continue
        down_s = float(time_s[min(end, len(time_s) - 1)] - time_s[left])
        near = (time_s > time_s[left] - _BEFORE_S) & (time_s < time_s[left] + 2 * _KNOCK_S)
        if down_s > _RECOVERY_S or not _has_knock(Sample(*np.array(samples)[:, near]), motion):
            return []
        downs_s.append(down_s if end < len(time_s) else math.inf)
    return downs_s


def _has_knock(samples: Sample, motion: Motion) -> bool:
    """Whether the pendulum's speed jumped in a way that neither the arm nor gravity explains."""
    time_s, arm, pendulum, *_ = samples
    if len(time_s) < 6:
        return False
    frequency, coupling = np.where(np.isnan(motion[:2]), _USUAL[:2], motion[:2])
    rows = equation_rows(time_s, arm, np.unwrap(pendulum))
    unexplained = np.cumsum(rows[:, -1] - rows[:, :2] @ (coupling, frequency**2))
    # One bad reading gives a change that is undone at once, which a mean over some ticks hides.
    width = max(round(_KNOCK_S / np.median(np.diff(time_s))), 1)
    means = np.convolve(unexplained, np.ones(width) / width, "valid")
    return bool(np.abs(means[width:] - means[:-width]).max(initial=0) > _KNOCK_RAD_S)
