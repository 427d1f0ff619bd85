"""How well the arm has followed a target that moves."""

import math
import statistics
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from furuta_ros.contract.frame import is_upright
from furuta_ros.recordings.recording import Trajectory, runs_of

SETTLED_SHARE = 0.1  # A balancing arm always sways a little, so the usual 2% would never be met.
_LEAST_STEP_RAD, _SHORTEST_STEP_S = 0.05, 1.0


class Tracking(NamedTuple):
    """The first two are medians over the steps, and are None if the target has no steps."""

    overshoot: float | None
    """How far the arm went past its final angle, as a share of its whole move."""
    settling_time_s: float | None
    """Until it stayed within a tenth of that move from its final angle. None if it did not."""
    rms_error_rad: float
    """The root of the mean square of the arm's distance from the target, since that first moved."""

    def __str__(self) -> str:
        text = f"The arm was off its target by an RMS of {self.rms_error_rad:.3f} rad"
        if self.overshoot is None:
            return f"{text}."
        settling = self.settling_time_s
        end = "did not settle" if settling is None else f"settled in {settling:.2f} s"
        return f"{text}. It overshot by {self.overshoot:.0%}, and {end}."


def tracking(episodes: Sequence[Trajectory]) -> Tracking | None:
    """None unless the target has moved."""
    errors, steps = [], list[tuple[float, float]]()
    for episode in episodes:
        targets_rad = episode.moving_target_rad
        if len(changes := np.flatnonzero(np.diff(targets_rad))):
            errors.append((episode.samples.motor_pos - targets_rad)[changes[0] + 1 :])
            steps += _step_responses(episode)
    if not errors:
        return None
    medians = [statistics.median(each) for each in zip(*steps, strict=True)] or [math.inf] * 2
    overshoot, settling_s = (each if math.isfinite(each) else None for each in medians)
    return Tracking(overshoot, settling_s, float(np.sqrt(np.mean(np.concatenate(errors) ** 2))))


def _step_responses(episode: Trajectory) -> Iterator[tuple[float, float]]:
    """The overshoot and the settling time after each leap of the target."""
    (time_s, arm_rad, *_), targets_rad = episode.samples, episode.moving_target_rad
    for rows in runs_of(targets_rad)[1:]:
        leap_rad = targets_rad[rows[0]] - targets_rad[rows[0] - 1]
        is_step = abs(leap_rad) > _LEAST_STEP_RAD and np.ptp(time_s[rows]) > _SHORTEST_STEP_S
        if not (is_step and is_upright(episode.samples.theta[rows[0]])):
            continue
        moved_rad = (arm_rad[rows] - arm_rad[rows[0]]) / math.copysign(1, leap_rad)
        last_quarter = len(rows) * 3 // 4
        shares = moved_rad / max(moved_rad[last_quarter:].mean(), abs(leap_rad) / 4)
        last_off = np.flatnonzero(np.abs(shares - 1) > SETTLED_SHARE).max()
        settling_s = (
            time_s[rows[last_off + 1]] - time_s[rows[0]] if last_off < last_quarter else math.inf
        )
        yield max(float(shares.max()) - 1, 0.0), float(settling_s)
