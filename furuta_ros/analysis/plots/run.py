"""Pictures of a recorded run: its angles, action and timing, and the twin's prediction of it."""

import io
import math
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from furuta_ros.analysis.identification.prediction import HORIZON_S, Prediction
from furuta_ros.analysis.recordings.recording import Recording
from furuta_ros.contract import Array
from furuta_ros.contract.frame import HARD_STOP_RAD, UPRIGHT_RAD, is_upright, theta_of

MEASURED, OTHER = "#1f5fa8", "#e8710a"
_PLOTTED_S = 4.0
_UPRIGHT_COLOUR = "#cfe9d2"


def plot_run(recording: Recording, predicted: tuple[Array, Array] | None = None) -> bytes:
    """A PNG. `predicted` holds times (T,) and angles α and φ (2, T) to draw over the run."""
    figure = Figure(figsize=(11, 9.5), layout="constrained")
    whole, close, arm, action, timing = figure.subplots(5, sharex=True)
    scores = recording.scores()
    figure.suptitle(
        f"{recording.name}: upright {scores.upright_fraction:.1%} and balanced "
        f"{scores.balanced_fraction:.1%} of the time",
        parse_math=False,
    )
    # A row of NaN between episodes lifts the pen.
    rows = [
        np.pad(
            [*each.samples, each.samples.theta, each.actions, each.latency_s],
            ((0, 0), (0, 1)),
            constant_values=np.nan,
        )
        for each in recording.episodes
    ]
    time_s, motor_pos, _, _, _, theta, actions, latency_s = np.hstack(rows)

    for axes in (whole, close):
        axes.axhspan(*np.degrees([-UPRIGHT_RAD, UPRIGHT_RAD]), color=_UPRIGHT_COLOUR)
    _plot_angle(whole, time_s, theta, color=MEASURED)
    whole.set(ylabel="θ from upright (°)", ylim=(-185, 185), yticks=range(-180, 181, 90))
    _plot_angle(close, time_s, np.where(is_upright(theta), theta, np.nan), color=MEASURED)
    close.set(ylabel="θ while upright (°)", ylim=(-16, 16))
    _plot_angle(arm, time_s, motor_pos, color=MEASURED)
    for stop_rad in (-HARD_STOP_RAD, HARD_STOP_RAD):
        arm.axhline(math.degrees(stop_rad), color="firebrick", linewidth=0.8, linestyle="--")
    arm.set(ylabel="arm, and its stops (°)", ylim=(-150, 150), yticks=[-135, -60, 0, 60, 135])
    if predicted:
        ahead_s, (arm_rad, pendulum_rad) = predicted
        _plot_angle(whole, ahead_s, theta_of(pendulum_rad), OTHER, "the twin's prediction")
        _plot_angle(close, ahead_s, theta_of(pendulum_rad), OTHER)
        _plot_angle(arm, ahead_s, arm_rad, OTHER)
        whole.legend(loc="lower right", bbox_to_anchor=(1, 1), frameon=False)
    action.plot(time_s, actions, drawstyle="steps-post", color=MEASURED, linewidth=0.6)
    action.set(ylabel="action", ylim=(-1.08, 1.08))
    if np.isnan(actions).all():
        action.text(0.5, 0.5, "not recorded", transform=action.transAxes, ha="center")
    timing.plot(time_s[1:], 1000 * np.diff(time_s), ".", ms=2, color=MEASURED, label="tick")
    if np.isfinite(latency_s).any():
        timing.plot(time_s, 1000 * latency_s, ".", ms=2, color=OTHER, label="latency")
    timing.set(xlabel="time (s)", ylabel="timing (ms)", ylim=(0, 1350 * recording.ticks_s().max()))
    timing.legend(loc="upper right", ncols=2, markerscale=4)
    timing.margins(x=0.005)
    return to_png(figure)


def plot_prediction(prediction: Prediction, title: str) -> bytes:
    """A PNG of the first few seconds of a prediction."""
    shown = slice(np.flatnonzero(prediction.time_s < prediction.time_s[0] + _PLOTTED_S)[-1] + 1)
    time_s, measured, predicted = (each[..., shown] for each in prediction)
    turns = np.rint((np.nanmedian(measured[1]) - np.pi) / (2 * np.pi))
    offsets = [[0], [2 * np.pi * turns]] if abs(turns) > 1 else [[0], [0]]
    figure = Figure(figsize=(11, 7), layout="constrained")
    figure.suptitle(title, parse_math=False)
    labels = ("arm α (°)", "pendulum φ (°; hanging is 0)")
    rows = zip(labels, np.degrees(measured - offsets), np.degrees(predicted - offsets), strict=True)
    for axes, (label, real, model), error_rad in zip(
        figure.subplots(2, sharex=True), rows, prediction.errors().values(), strict=True
    ):
        axes.plot(time_s, real, ".", color=MEASURED, markersize=4, label="measured")
        if error_rad is not None:
            name = f"predicted up to {HORIZON_S:g} s ahead (rms error {np.degrees(error_rad):.1f}°)"
            axes.plot(time_s, model, color=OTHER, linewidth=1.4, label=name)
        axes.set_ylabel(label)
        axes.legend(loc="lower right", bbox_to_anchor=(1, 1), ncols=2, frameon=False)
    figure.axes[1].set_xlabel("time (s)")
    return to_png(figure)


def _plot_angle(axes: Axes, time_s: Array, angle_rad: Array, color: str, label: str = "") -> None:
    """A line in degrees, which is broken where the angle wraps."""
    wraps = np.flatnonzero(np.abs(np.diff(angle_rad)) > math.pi) + 1
    degrees = np.insert(np.degrees(angle_rad), wraps, np.nan)
    style: Any = {
        "color": color,
        "linewidth": 0.9,
        "label": label,
        "zorder": 2 + (color == MEASURED),
    }
    axes.plot(np.insert(time_s, wraps, np.nan), degrees, **style)
    axes.margins(x=0.005)


def to_png(figure: Figure) -> bytes:
    """The figure, with a light grid on each plot."""
    for axes in figure.axes:
        axes.grid(alpha=0.3)
    figure.align_ylabels()
    content = io.BytesIO()
    figure.savefig(content, format="png", dpi=110)
    return content.getvalue()
