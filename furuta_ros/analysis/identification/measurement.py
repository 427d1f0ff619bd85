"""Measuring a rig from ordinary runs."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from furuta_ros.analysis.identification.commands import Run
from furuta_ros.analysis.identification.estimates import fit_arm, fit_pendulum
from furuta_ros.analysis.identification.fitting import Estimate
from furuta_ros.analysis.identification.motor_fit import fit_motor
from furuta_ros.analysis.identification.prediction import pieces_ahead
from furuta_ros.analysis.identification.windows import MAX_GAP_S, MIN_SAMPLES, Timeline, Windows
from furuta_ros.contract import Array, RigParams
from furuta_ros.errors import UserError

MAX_RUNS = 12
MIN_FITTED_SAMPLES = 30
WINDOW_SAMPLES = 80
MAX_WINDOWS = 96  # Of a longer recording, the liveliest are used.
MAX_FREE_WINDOWS, MAX_PIECES = 32, 150
HELD_OUT_SHARE, MAX_HELD_OUT_S = 0.15, 4.0
_STEP_COUNTS = (200, 400, 800, 1600, 3200, 6400, 12800)


class Measurement(NamedTuple):
    """What some runs show of a rig."""

    estimates: dict[str, Estimate]
    """By the names that the arm's and the pendulum's models use, and a few more."""
    timeline: Timeline
    held_out: Array
    """The timeline's rows that the fit did not see."""


def measure(
    runs: Sequence[Run], start: RigParams, doubts_scale: bool = False, windows: int = MAX_WINDOWS
) -> Measurement:
    """Fit the twin's equations to so many `windows` of `runs`, starting from the rig `start`."""
    timeline = Timeline(runs)
    trajectories, held_out = _hold_out(timeline)
    driven = _liveliest(timeline, trajectories, WINDOW_SAMPLES)[:windows]
    if any(run.has_voltages for run in runs):
        pieces = pieces_ahead(timeline, np.sort(np.concatenate(trajectories)))
        pieces = [each for each in pieces if not np.isin(each[0], held_out).any()]
        ahead = Windows.ahead(timeline, pieces[:: math.ceil(len(pieces) / MAX_PIECES)])
        estimates = fit_motor(Windows.of(timeline, driven), ahead, runs, start)
        return Measurement(
            estimates | {"jitter_s": _jitter(runs)} | _counts(timeline), timeline, held_out
        )
    free = _liveliest(timeline, timeline.trajectories(free=True), max(map(len, driven)))
    free = free[:: math.ceil(len(free) / MAX_FREE_WINDOWS) or 1]  # Friction needs all sizes.
    accel_limit = timeline.largest_accel_rad_s2 or max(r.contract.max_accel_rad_s2 for r in runs)
    arm, speeds = fit_arm(Windows.of(timeline, driven), accel_limit)
    speeds = np.pad(speeds, ((0, 0), (0, len(free))))
    pendulum = fit_pendulum(Windows.of(timeline, driven + free), speeds, start, doubts_scale)
    estimates = arm | pendulum | {"jitter_s": _jitter(runs)}
    if any(run.contract.velocity_source != "firmware" for run in runs):
        del estimates["vibration"]
    if start.has_stepper and (steps := _steps_per_rev(timeline.samples.motor_pos)):
        estimates["steps_per_rev"] = Estimate(steps, 0.0)
    return Measurement(estimates, timeline, held_out)


def _liveliest(timeline: Timeline, trajectories: list[Array], length: int) -> list[Array]:
    """The trajectories cut into pieces of up to `length` rows, those with the most motion first."""
    cut = (np.array_split(rows, math.ceil(len(rows) / length)) for rows in trajectories)
    pieces = [piece for each in cut for piece in each]
    return sorted(pieces, key=lambda rows: -np.std(timeline.samples.pendulum_vel[rows]))


def _hold_out(timeline: Timeline) -> tuple[list[Array], Array]:
    """The trajectories to fit, and rows from the middle of the longest to check the fit on."""
    trajectories = sorted(timeline.trajectories(), key=len)
    longest = trajectories.pop() if trajectories else np.zeros(0, int)
    start = len(longest) // 2
    time_s = timeline.samples.time_s[longest[start:]]
    count = max(round(HELD_OUT_SHARE * len(longest)), MIN_SAMPLES)
    count = min(count, int((time_s - time_s[:1] <= MAX_HELD_OUT_S).sum()))
    before, held_out, after = np.split(longest, [start, start + count])
    trajectories += [rows for rows in (before, after) if len(rows) >= MIN_SAMPLES]
    if len(before) < MIN_SAMPLES or sum(map(len, trajectories)) < MIN_FITTED_SAMPLES:
        raise UserError(
            "there is too little to fit: record at least a few seconds without a break, "
            f"at {1 / MAX_GAP_S:g} samples a second or more"
        )
    return trajectories, held_out


def _jitter(runs: Sequence[Run]) -> Estimate:
    """The spread of the ticks about each run's mean. Gaps and lost samples are no jitter."""
    deviations = []
    for run in runs:
        ticks_s = run.recording.ticks_s()
        ticks_s = ticks_s[ticks_s <= min(MAX_GAP_S, 1.01 * np.percentile(ticks_s, 99))]
        deviations.append(ticks_s - ticks_s.sum() / max(len(ticks_s), 1))
    spread_s = float(np.concatenate(deviations).std())
    return Estimate(spread_s, spread_s / math.sqrt(2 * sum(map(len, deviations))))


def _counts(timeline: Timeline) -> dict[str, Estimate]:
    """The counts in a turn of each encoder whose readings are all multiples of one count."""
    found = {}
    for joint, angles in zip(("arm", "pendulum"), timeline.samples[1:3], strict=True):
        steps = np.diff(np.unique(angles.round(5)))
        steps = steps[steps > 1e-4]
        if len(steps) >= 20:
            wholes = np.rint(steps / steps[steps < 1.5 * steps.min()].mean())
            counts = round(math.tau * wholes.sum() / steps.sum())
            if np.abs(steps * counts / math.tau - wholes).max() < 0.1 and counts >= 100:
                found[f"{joint}_counts_per_rev"] = Estimate(counts, 0.0)
    return found


def _steps_per_rev(arm_rad: Array) -> int | None:
    """The coarsest step of which every reading is a multiple, if there is one."""
    if len(np.unique(arm_rad)) < 20:
        return None
    steps = (arm_rad * count / (2 * math.pi) for count in _STEP_COUNTS)
    whole = (np.abs(each - np.rint(each)).max() < 0.02 for each in steps)
    return next((count for count, fits in zip(_STEP_COUNTS, whole, strict=True) if fits), None)
