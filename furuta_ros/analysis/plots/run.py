"""Pictures of a recorded run: its angles, action and timing, and the twin's prediction of it."""

import io
import math
import textwrap
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from furuta_ros.analysis.identification.prediction import HORIZON_S, MAX_ERROR_RAD, Prediction
from furuta_ros.contract import Array
from furuta_ros.contract.frame import UPRIGHT_RAD, is_upright, theta_of
from furuta_ros.recordings.recording import Recording

MEASURED, OTHER = "#1f5fa8", "#e8710a"
_PLOTTED_S, _MOST_MARKS = 4.0, 30
_UPRIGHT_COLOUR = "#cfe9d2"


def plot_run(recording: Recording, prediction: Prediction | None, verdict: str) -> bytes:
    """A PNG of the run, with any prediction drawn over it."""
    figure = Figure(figsize=(11, 9.5), layout="constrained")
    whole, close, arm, action, timing = figure.subplots(5, sharex=True)
    scores = recording.scores()
    figure.suptitle(
        f"{recording.name}: upright {scores.upright_fraction:.1%} and balanced "
        f"{scores.balanced_fraction:.1%} of the time\n{textwrap.fill(verdict, 115)}".strip(),
        parse_math=False,
    )
    axis = _TimeAxis(recording)
    # A row of NaN between episodes lifts the pen.
    tables = ([*e.samples, e.samples.theta, e.actions, e.latency_s] for e in recording.episodes)
    rows = [np.pad(table, ((0, 0), (0, 1)), constant_values=np.nan) for table in tables]
    true_s, motor_pos, _, _, _, theta, actions, latency_s = np.hstack(rows)
    time_s = axis.place(true_s)

    for axes in (whole, close):
        axes.axhspan(*np.degrees([-UPRIGHT_RAD, UPRIGHT_RAD]), color=_UPRIGHT_COLOUR)
    _plot_angle(whole, time_s, theta, color=MEASURED)
    whole.set(ylabel="θ from upright (°)", ylim=(-185, 185), yticks=range(-180, 181, 90))
    _plot_angle(close, time_s, np.where(is_upright(theta), theta, np.nan), color=MEASURED)
    close.set(ylabel="θ while upright (°)", ylim=(-16, 16))
    _plot_angle(arm, time_s, motor_pos, color=MEASURED)
    arm.set(ylabel="arm (°)")
    if stop_deg := recording.rig.arm_limit_deg:
        for side in (-1, 1):
            arm.axhline(side * stop_deg, color="firebrick", linewidth=0.8, linestyle="--")
        arm.set(ylabel="arm, and its stops (°)", ylim=(-1.11 * stop_deg, 1.11 * stop_deg))
        arm.set(yticks=np.linspace(-stop_deg, stop_deg, 7))
    if prediction:
        ahead_s, (arm_rad, pendulum_rad) = axis.place(prediction.time_s), prediction.predicted
        _plot_angle(whole, ahead_s, theta_of(pendulum_rad), OTHER, "the twin's prediction")
        _plot_angle(close, ahead_s, theta_of(pendulum_rad), OTHER)
        _plot_angle(arm, ahead_s, arm_rad, OTHER)
        whole.legend(loc="lower right", bbox_to_anchor=(1, 1), frameon=False)
    action.plot(time_s, actions, drawstyle="steps-post", color=MEASURED, linewidth=0.6)
    action.set(ylabel="action", ylim=(-1.08, 1.08))
    volts = np.concatenate([np.append(each.voltage_v, np.nan) for each in recording.episodes])
    if np.isnan(actions).all() and np.isfinite(volts).any():
        action.plot(time_s, volts, drawstyle="steps-post", color=MEASURED, linewidth=0.6)
        action.set(
            ylabel="voltage (V)", ylim=1.08 * max(np.nanmax(abs(volts)), 1) * np.array([-1, 1])
        )
    elif np.isnan(actions).all():
        action.text(0.5, 0.5, "not recorded", transform=action.transAxes, ha="center")
    timing.plot(time_s[1:], 1000 * np.diff(true_s), ".", ms=2, color=MEASURED, label="tick")
    if np.isfinite(latency_s).any():
        timing.plot(time_s, 1000 * latency_s, ".", ms=2, color=OTHER, label="latency")
    timing.set(xlabel=axis.label, ylabel="timing (ms)", ylim=(0, 1350 * recording.ticks_s().max()))
    timing.legend(loc="upper right", ncols=2, markerscale=4)
    timing.margins(x=0.005)
    _mark_episodes(figure.axes, recording, axis)
    return to_png(figure)


class _TimeAxis:
    """Time, with the waits between episodes shortened if they would fill the plot."""

    def __init__(self, recording: Recording) -> None:
        self._true_s = np.concatenate([e.samples.time_s[[0, -1]] for e in recording.episodes])
        spans_s = np.diff(self._true_s)
        running_s, waits_s = spans_s[::2].sum(), spans_s[1::2]
        self.label = "time (s)"
        if waits_s.sum() > running_s / 2:
            self.label += ", with the waits between episodes shortened"
            waits_s[:] = np.minimum(waits_s, 0.1 * running_s / len(waits_s))
        self._shown_s = np.cumsum([self._true_s[0], *spans_s])

    def place(self, time_s: Array | float) -> Array:
        return np.asarray(np.interp(time_s, self._true_s, self._shown_s))


def _mark_episodes(plots: list[Axes], recording: Recording, axis: _TimeAxis) -> None:
    """A grey line where each episode starts, and a red one at each early ending."""
    episodes = recording.episodes[:_MOST_MARKS] if len(recording.episodes) > 1 else []
    marks = [(e.samples.time_s[0], f" {n}", "grey", "left") for n, e in enumerate(episodes, 1)]
    endings = recording.endings[:_MOST_MARKS]
    marks += [(each.time_s, f"{each.kind} ", "firebrick", "right") for each in endings]
    for time_s, text, color, side in marks:
        place = float(axis.place(time_s))
        for axes in plots:
            axes.axvline(place, color=color, linewidth=1)
        style: Any = {"color": color, "ha": side, "parse_math": False}
        plots[1].text(place, 0.87, text, transform=plots[1].get_xaxis_transform(), **style)


def plot_prediction(prediction: Prediction, title: str) -> bytes:
    """A PNG of the first few seconds of a prediction, with its error under each angle."""
    shown = slice(np.flatnonzero(prediction.time_s < prediction.time_s[0] + _PLOTTED_S)[-1] + 1)
    time_s, measured, predicted = (each[..., shown] for each in prediction)
    figure = Figure(figsize=(11, 8.5), layout="constrained")
    figure.suptitle(title, parse_math=False)
    plots = figure.subplots(4, sharex=True, height_ratios=[2, 1, 2, 1])
    # The pendulum's angle wraps on the side where it spends less time.
    is_up = np.nanmean(np.cos(measured[1])) < 0
    label = f"pendulum from {'upright' if is_up else 'hanging'} (°)"
    for joint, error_rad in enumerate(prediction.errors().values()):
        axes, error = plots[2 * joint : 2 * joint + 2]
        real, model = (
            theta_of(each[1] + math.pi * (not is_up)) if joint else each[0]
            for each in (measured, predicted)
        )
        axes.plot(time_s, np.degrees(real), ".", color=MEASURED, markersize=4, label="measured")
        if error_rad is not None:
            name = f"predicted up to {HORIZON_S:g} s ahead (rms error {np.degrees(error_rad):.1f}°)"
            _plot_angle(axes, time_s, model, OTHER, name)
        axes.set_ylabel(label if joint else "arm (°)")
        axes.legend(loc="lower right", bbox_to_anchor=(1, 1), ncols=2, frameon=False)
        misses = np.degrees(predicted[joint] - measured[joint])
        error.fill_between(time_s, misses, color="firebrick", linewidth=0.8)
        reach = 1.1 * np.nanmax(np.abs(misses), initial=np.degrees(MAX_ERROR_RAD))
        error.set(ylabel="error (°)", ylim=(-reach, reach))
    plots[-1].set_xlabel("time (s)")
    return to_png(figure)


def _plot_angle(axes: Axes, time_s: Array, angle_rad: Array, color: str, label: str = "") -> None:
    """A line in degrees, which is broken where the angle wraps."""
    wraps = np.flatnonzero(np.abs(np.diff(angle_rad)) > math.pi) + 1
    degrees = np.insert(np.degrees(angle_rad), wraps, np.nan)
    time_s, layer = np.insert(time_s, wraps, np.nan), 3 if color == MEASURED else 2
    axes.plot(time_s, degrees, color=color, linewidth=0.9, label=label, zorder=layer)
    axes.margins(x=0.005)


def to_png(figure: Figure) -> bytes:
    """The figure, with a light grid on each plot."""
    for axes in figure.axes:
        axes.grid(alpha=0.3)
    figure.align_ylabels()
    content = io.BytesIO()
    figure.savefig(content, format="png", dpi=110)
    return content.getvalue()
