"""The page's plots."""

import itertools
import math
from typing import Any

import numpy as np
import viser

from furuta_ros.contract import Array
from furuta_ros.recordings.recording import Trajectory

WINDOW_S = 10.0
GAP_S = 0.25  # Samples that are further apart are not joined by a line.
_MAX_POINTS = 900
_HEIGHT = 108
_NEAR_DEG = 10
_BLUE, _ORANGE, _GREY, _GREEN = "#1f5fa8", "#e8710a", "#495057", "#1b6e34"
_WHOLE_STEPS = [size * 10**power for power in range(5) for size in (1, 2, 5)]


def add_plot(
    gui: viser.GuiApi, title: str, lines: list[Any], span: tuple[float, float], step: float
) -> viser.GuiUplotHandle:
    """An empty plot. `span` and `step` are the y axis's. The x axis spans the data."""
    ticks = {"ticks": {"size": 4}, "gap": 2}
    options: Any = {
        "series": ({}, *({"width": 2, "points": {"show": False}} | each for each in lines)),
        "scales": {"x": {"time": False}, "y": {"range": span}},
        "axes": (
            ticks | {"size": 24, "space": 40, "incrs": _WHOLE_STEPS},
            ticks | {"size": 42, "space": 10, "incrs": [step]},
        ),
        "legend": {"show": False},
        "cursor": {"show": False},
    }
    empty = (np.array([0.0, 1.0]), *np.full((len(lines), 2), np.nan))
    return gui.add_uplot(empty, title=title, height=_HEIGHT, padding=(6, 12, 0, 0), **options)


def add_learning_curve(gui: viser.GuiApi) -> viser.GuiUplotHandle:
    """It goes above the others."""
    curve = add_plot(
        gui,
        "Time upright (%), by episode",
        [{"stroke": _GREEN, "points": {"show": True}}],
        (0, 105),
        50,
    )
    curve.order = 0
    return curve


class Traces:
    """The last 10 s of the pendulum, the arm and the action."""

    def __init__(self, gui: viser.GuiApi, has_actions: bool, arm_deg: float) -> None:
        pendulum, target = [{"stroke": _ORANGE}], {"stroke": _GREEN, "dash": [6, 4]}
        plots: list[tuple[str, list[Any], float, float]] = [
            ("Pendulum from upright (°), last 10 s", pendulum, 200, 90),
            ("The same, close to upright", pendulum, _NEAR_DEG, _NEAR_DEG / 2),
            (
                "Arm (°), and its target dashed",
                [{"stroke": _BLUE}, target],
                arm_deg,
                45 * math.ceil(arm_deg / 135),
            ),
            ("Action (share of full)", [{"stroke": _GREY}], 1.05, 0.5),
        ]
        self._ends_s = itertools.cycle((0.0, 1e-6))
        self._plots = [
            add_plot(gui, title, lines, (-most, most), step)
            for title, lines, most, step in plots[: 3 + has_actions]
        ]

    def show(self, window: Trajectory, end_s: float) -> None:
        """A NaN ends a line, which then starts again with the next number."""
        shown = window.rows(slice(None, None, math.ceil(len(window.actions) / _MAX_POINTS) or 1))
        time_s, theta = shown.samples.time_s - end_s, without_flicker(shown.samples.theta)
        angles = np.degrees([theta, shown.samples.motor_pos, shown.arm_target_rad])
        table = np.vstack((angles, np.where(shown.motor_on == 0, 0.0, shown.actions)))
        table[0, 1:][np.abs(np.diff(theta)) > math.pi] = np.nan
        gaps = np.flatnonzero(np.diff(time_s) > GAP_S) + 1
        # A blank at each end makes the x axis span the whole window. viser lays a new plot out
        # before it has a width, and gives that axis ticks only once its range changes.
        blanks_s = [-WINDOW_S, *(time_s[gaps] - GAP_S), next(self._ends_s)]
        gaps = np.array([0, *gaps, len(time_s)])
        pendulum, arm, target, action = np.insert(table, gaps, np.nan, axis=1)
        time_s = np.insert(time_s, gaps, blanks_s)
        near = np.where(np.abs(pendulum) < 3 * _NEAR_DEG, pendulum, np.nan)
        lines = [pendulum], [near], [arm, target], [action]
        for plot, values in zip(self._plots, lines, strict=False):
            plot.data = (time_s, *values)


def without_flicker(theta: Array) -> Array:
    """θ, kept on one side while the pendulum hangs, where it would jump between ±180°."""
    is_clear = np.abs(theta) < math.radians(165)
    side = np.where(theta < 0, -1, 1)[np.maximum.accumulate(np.arange(len(theta)) * is_clear)]
    side[: is_clear.argmax() if is_clear.any() else None] = 1
    return np.where(is_clear | (theta * side > 0), theta, theta + side * math.tau)
