"""What the twin's equations predict for a recording, a short way ahead.

An upright pendulum multiplies any error by ten in a fifth of a second, so no model can replay a
whole run. Each prediction starts afresh from the samples before it, and then sees only commands.
"""

from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from furuta_ros.analysis.identification import estimates
from furuta_ros.analysis.identification.commands import Run
from furuta_ros.analysis.identification.fitting import typical_error, versions
from furuta_ros.analysis.identification.motor_fit import motor_values, track_motor
from furuta_ros.analysis.identification.tracks import (
    Track,
    Values,
    arm_speeds,
    track_arm,
    track_pendulum,
)
from furuta_ros.analysis.identification.windows import MIN_SAMPLES, Timeline, Windows
from furuta_ros.contract import Array, RigParams, accel_cap, speed_cap
from furuta_ros.contract.rig_file import require_twin
from furuta_ros.errors import UserError

HORIZON_S = 0.15
MAX_PREDICTIONS = 400  # The first minute.
MAX_ERROR_RAD = np.radians(5)
_LEAD_IN_SAMPLES = 24


class Prediction(NamedTuple):
    """Predictions end to end, with NaN between them. Angles are α and φ, (2, T), in rad."""

    time_s: Array
    measured: Array
    predicted: Array
    """With no commands recorded, the arm's is NaN and the pendulum hangs on the measured arm."""

    def errors(self) -> dict[str, float | None]:
        """Root mean square errors, in rad."""
        squares = [each[np.isfinite(each)] for each in (self.predicted - self.measured) ** 2]
        return {
            f"{joint}_prediction_error_rad": float(each.mean() ** 0.5) if len(each) else None
            for joint, each in zip(("arm", "pendulum"), squares, strict=True)
        }

    def summary(self) -> str:
        """The errors in words."""
        errors = zip(("arm", "pendulum"), self.errors().values(), strict=True)
        parts = [f"{joint} {np.degrees(rad):.2f}°" for joint, rad in errors if rad is not None]
        return f"rms error {' and '.join(parts)}, predicting up to {HORIZON_S:g} s ahead"


def predict(
    runs: Sequence[Run], timeline: Timeline, rig: RigParams, rows: Array | None = None
) -> Prediction:
    """`rig`'s predictions of the timeline, or of some of its `rows`."""
    pieces = pieces_ahead(timeline, np.arange(len(timeline.source)) if rows is None else rows)
    blind, ahead = Windows.ahead(timeline, pieces)
    if any(run.has_voltages for run in runs):
        model, values = partial(track_motor, blind), motor_values(rig, len(runs))
        errors = np.hsplit(_best_tracked(model, values, np.tile(blind.seen, 2))[0].errors[:, 0], 2)
    else:
        errors = _errors_on_commands(runs, rig, blind, ahead)
    rows = np.concatenate([after for _, after in pieces])
    measured = np.array([timeline.samples.motor_pos[rows], timeline.samples.pendulum_pos[rows]])
    predicted = measured - [each.T[ahead[1:].T] for each in errors]
    ends = np.cumsum([len(after) for _, after in pieces])
    columns = (timeline.own_time_s[rows], measured, predicted)
    return Prediction(*(np.insert(each, ends, np.nan, axis=-1) for each in columns))


def compare_with_twin(run: Run, rig: RigParams) -> tuple[Prediction, str]:
    """`rig`'s prediction of a run, and why it is no good model of it. That is empty if it is one.

    A small error alone proves little, since a pendulum that stands still suits any model.
    """
    if run.has_voltages:
        if rig.motor != "dc":
            raise UserError(
                f"{run.recording.name} has voltages, but the rig's motor is {rig.motor}"
            )
        require_twin(rig)
    prediction = predict([run], Timeline([run]), rig)
    motion = run.recording.motion()
    for name, found, own, tolerance in (
        ("swing frequency (rad/s)", motion.swing_freq_rad_s, rig.swing_freq_rad_s, 0.06),
        ("coupling to the arm", motion.coupling, rig.coupling, 0.2),
    ):
        if abs(found / own - 1) > tolerance:
            flaw = f"the pendulum's {name} is {found:.3g} as recorded, and {own:.3g} in the twin"
            return prediction, flaw
    is_far_off = max(error or 0.0 for error in prediction.errors().values()) > MAX_ERROR_RAD
    return prediction, f"its error is over {np.degrees(MAX_ERROR_RAD):g}°" if is_far_off else ""


def _errors_on_commands(
    runs: Sequence[Run], rig: RigParams, blind: Windows, ahead: Array
) -> list[Array]:
    """The errors (T - 1, W) of an arm that follows its commands, and of the pendulum on it."""
    arm_errors = np.full(ahead[1:].shape, np.nan)
    if blind.timeline.has_commands:
        caps = [speed_cap(run.contract, rig) for run in runs]
        values = estimates.arm_values(rig, caps, max(accel_cap(run.contract, rig) for run in runs))
        track, process_noise = _best_tracked(partial(track_arm, blind), values, blind.seen)
        arm_errors, speeds = track.errors[:, 0], arm_speeds(blind, track.path[:, 0], process_noise)
    else:
        speeds = estimates.unexplained_arm(blind._replace(seen=blind.seen | ahead))[0]
    model = partial(track_pendulum, blind, speeds)
    track = _best_tracked(model, estimates.pendulum_values(rig, len(runs)), blind.seen)[0]
    return [arm_errors, track.errors[:, 0]]


def pieces_ahead(timeline: Timeline, rows: Array) -> list[tuple[Array, Array]]:
    """The rows that lead in to each prediction, and those that it predicts."""
    pieces = []
    for trajectory in timeline.trajectories():
        wanted = np.intersect1d(trajectory[MIN_SAMPLES:], rows)
        time_s = timeline.samples.time_s[wanted]
        breaks = np.flatnonzero(np.diff((time_s - time_s[:1]) // HORIZON_S)) + 1
        for ahead in np.split(wanted, breaks)[:MAX_PREDICTIONS] if len(wanted) else []:
            first = max(trajectory[0], ahead[0] - _LEAD_IN_SAMPLES)
            pieces.append((np.arange(first, ahead[0]), ahead))
    if not pieces:
        raise UserError("the recording is too short or too sparse to predict")
    return pieces[:MAX_PREDICTIONS]


def _best_tracked(
    model: Callable[[Values], Track], values: dict[str, float], seen: Array
) -> tuple[Track, float]:
    """The track whose filter suits the samples that it may see, and that filter's process noise."""
    tracks = model(versions(values, log_process_noise=estimates.LOG_PROCESS_NOISES))
    process_noise = estimates.LOG_PROCESS_NOISES[typical_error(tracks, seen).argmin()]
    return model(versions(values | {"log_process_noise": process_noise})), process_noise
