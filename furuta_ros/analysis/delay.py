"""How late the arm follows its commands, from one correlation."""

import math

import numpy as np

from furuta_ros.analysis.identification.commands import commands_of, known_contract
from furuta_ros.contract import Contract
from furuta_ros.model.regression import STEP_S, grids, on_grid, rate, smoothed
from furuta_ros.recordings.recording import Recording

_LAGS = 40  # Up to 160 ms.
_MOST_ROWS = 3000
_LEAST_CORRELATION = 0.5


def delay_of(recording: Recording) -> float:
    """The shift in s that best matches commanded and measured acceleration. NaN if none does."""
    contract = known_contract(recording, None)
    sums, commanded_power, measured_power = np.zeros(_LAGS), np.zeros(_LAGS), 0.0
    for trajectory, time_s in grids([each.rows(slice(_MOST_ROWS)) for each in recording.episodes]):
        if not contract and np.isnan(trajectory.accel_rad_s2).all():
            continue
        accel = commands_of(trajectory, contract or Contract.parse({}))[0]
        sampled_s = trajectory.samples.time_s
        speed = np.append(0, np.cumsum(accel[:-1] * np.diff(sampled_s)))
        arm_speed = rate(on_grid(trajectory, time_s)[0])
        # At its speed cap the arm ignores commands, and those rows would only blur the peak.
        is_free = smoothed(np.abs(arm_speed) > 0.9 * np.percentile(np.abs(arm_speed), 99.5)) < 0.02
        measured = smoothed(rate(arm_speed))[is_free]
        measured_power += measured @ measured
        for lag in range(_LAGS):
            commanded = smoothed(rate(np.interp(time_s - lag * STEP_S, sampled_s, speed)))[is_free]
            sums[lag] += commanded @ measured
            commanded_power[lag] += commanded @ commanded
    correlations = sums / np.sqrt(commanded_power * measured_power + 1e-12)
    if correlations[best := int(correlations.argmax())] < _LEAST_CORRELATION:
        return math.nan
    if not 0 < best < _LAGS - 1:
        return best * STEP_S
    before, peak, after = correlations[best - 1 : best + 2]
    return float(best + (before - after) / (2 * (before - 2 * peak + after))) * STEP_S
