"""Plots of scores: side by side, over a population of rigs, and against one rig key."""

import math
from collections.abc import Callable, Mapping, Sequence
from itertools import islice

import numpy as np
from matplotlib.figure import Figure

from furuta_ros.analysis.intervals import Interval
from furuta_ros.analysis.plots.run import MEASURED, OTHER, to_png
from furuta_ros.contract import Array, RigParams

_MOST_CURVES = 20
_SCORE_PANELS = {
    "success_rate": "success rate",
    "upright_fraction": "share of the time upright",
    "mean_return": "mean return",
    "time_to_upright_s": "time to upright (s)",
    "mean_abs_action_change": "chatter: mean change of action",
    "arm_offset_rad": "arm off centre (rad)",
}
_RIG_PANELS: dict[str, Callable[[RigParams], float]] = {
    "arm length (mm)": lambda rig: 1e3 * rig.arm_length_m,
    "delay (ms)": lambda rig: 1e3 * rig.delay_s,
    "tilt of the base (°)": lambda rig: math.degrees(
        math.hypot(rig.tilt_forward_rad, rig.tilt_left_rad)
    ),
}


def plot_comparison(columns: Mapping[str, Mapping[str, Interval]]) -> bytes:
    """A PNG with a panel for each score, and in it a row for each policy or recording."""
    figure = Figure(
        figsize=(12, 2.4 + min(0.7, 4 / len(columns) + 0.3) * len(columns)), layout="constrained"
    )
    for axes, (name, label) in zip(
        figure.subplots(2, 3, sharey=True).flat, _SCORE_PANELS.items(), strict=True
    ):
        for row, figures in enumerate(columns.values()):
            value, low, high = figures[name]
            if value is None:
                place = axes.get_yaxis_transform()
                axes.text(0.5, row, "none", color="0.5", ha="center", va="center", transform=place)
                continue
            axes.plot(value, row, "o", color=MEASURED)
            if low is not None and high is not None:
                axes.plot([low, high], [row, row], "|-", color=MEASURED)
        axes.set(xlabel=label, ylim=(len(columns) - 0.5, -0.5))
        axes.grid(color="0.92")
        names = [title if len(title) <= 32 else f"…{title[-31:]}" for title in columns]
        axes.set_yticks(range(len(columns)), names, parse_math=False)
    figure.suptitle("Scores, with their 95% confidence intervals")
    return to_png(figure)


def plot_curves(conditions: Mapping[str, Sequence[Array]]) -> bytes:
    """A PNG of each condition's learning curves: their mean over the seeds, and their range.

    Each curve has the columns steps, seconds, the return in training, and the success rate.
    """
    shown = dict(islice(conditions.items(), _MOST_CURVES))
    has_success = any(np.isfinite(c[:, 3]).sum() > 2 for each in shown.values() for c in each)
    figure = Figure(figsize=(12, 4 + 3 * has_success + 0.1 * len(shown)), layout="constrained")
    grid = figure.subplots(1 + has_success, 2, sharey="row", squeeze=False)
    for (row, x), axes in np.ndenumerate(grid):
        for number, (title, curves) in enumerate(shown.items()):
            known = [c[np.isfinite(c[:, 2 + row])][:, [x, 2 + row]].T for c in curves]
            if known := [each for each in known if each.size]:
                places = min((each[0] for each in known), key=max)
                values = np.array([np.interp(places, *each) for each in known])
                colour, style = f"C{number}", "-" if number < 10 else "--"
                axes.plot(places, values.mean(0), style, color=colour, label=title or "mean")
                axes.fill_between(places, values.min(0), values.max(0), color=colour, alpha=0.15)
        axes.set(xlabel=("steps", "seconds")[x])
        axes.set(ylabel=("return of a training episode", "success rate")[row])
        axes.grid(color="0.92")
    lines, titles = grid[0, 0].get_legend_handles_labels()
    for text in figure.legend(lines, titles, loc="outside lower center", ncols=2).get_texts():
        text.set_parse_math(False)
    more = f", for the first {len(shown)} conditions" if len(shown) < len(conditions) else ""
    figure.suptitle(f"The mean and the range over the seeds{more}")
    return to_png(figure)


def plot_population(rigs: Sequence[RigParams], held: Sequence[bool], title: str) -> bytes:
    """A PNG with a mark for each rig, which shows where in the population the policy fails."""
    figure, is_held = Figure(figsize=(12, 4.4), layout="constrained"), np.array(held)
    length_mm = np.array([1e3 * rig.pendulum_com_m for rig in rigs])
    for axes, (label, measure) in zip(figure.subplots(1, 3), _RIG_PANELS.items(), strict=True):
        values = np.array([measure(rig) for rig in rigs])
        axes.plot(length_mm[is_held], values[is_held], "o", color=MEASURED, markersize=3.5)
        axes.plot(length_mm[~is_held], values[~is_held], "x", color=OTHER, markersize=5)
        axes.set(xlabel="pendulum: pivot to centre of mass (mm)", ylabel=label)
    labels = f"held ({is_held.sum()})", f"not held ({(~is_held).sum()})"
    figure.legend(labels, loc="outside lower center", ncols=2, frameon=False)
    figure.suptitle(title, parse_math=False)
    return to_png(figure)


def plot_sweep(
    curves: Mapping[str, Sequence[tuple[float, float]]], rig: RigParams, title: str
) -> bytes:
    """A PNG of success against each swept rig key, with the rig file's own range shaded."""
    com_spread_m = rig.com_spread * rig.pendulum_com_m
    panels = {
        "delay_s": ("delay (ms)", 1e3, rig.delay_below_s, rig.delay_above_s),
        "sensor_bias_rad": ("sensor bias (rad)", 1, rig.bias_spread_rad, rig.bias_spread_rad),
        "pendulum_com_m": ("pivot to centre of mass (mm)", 1e3, com_spread_m, com_spread_m),
    }
    figure = Figure(figsize=(12, 3.8), layout="constrained")
    for axes, (key, points) in zip(figure.subplots(1, 3, sharey=True), curves.items(), strict=True):
        label, scale, below, above = panels[key]
        own = getattr(rig, key)
        low, high = max(own - below, points[0][0]), own + above
        axes.axvspan(scale * low, scale * high, color="0.9", label="rig file's range")
        axes.axvline(scale * own, color="0.4", linestyle=":", label="rig file's value")
        axes.plot([scale * value for value, _ in points], [rate for _, rate in points], "o-")
        axes.set(xlabel=label, ylim=(-0.03, 1.03))
    figure.axes[0].set_ylabel("success rate")
    figure.axes[0].legend(loc="lower left")
    figure.suptitle(title, parse_math=False)
    return to_png(figure)
