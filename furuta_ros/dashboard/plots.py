"""The page's plots."""

import math
from typing import Any

import numpy as np
import viser

from furuta_ros.contract import Array
from furuta_ros.recordings.recording import Trajectory

WINDOW_S = 10.0
_MAX_POINTS = 1000
_HEIGHT = 156
_BLUE, _ORANGE, _GREY = "#1f5fa8", "#e8710a", "#495057"


def add_plot(
    gui: viser.GuiApi, title: str, colour: str, x: Any, y: Any, x_label: str
) -> viser.GuiUplotHandle:
    """An empty plot of one line. `x` and `y` are the ranges of its axes, or None for any."""
    options: Any = {
        "series": ({}, {"stroke": colour, "width": 2, "points": {"show": x is None}}),
        "scales": {"x": {"time": False} | ({"range": x} if x else {}), "y": {"range": y}},
        "axes": ({"label": x_label, "labelSize": 16, "size": 30}, {"size": 44, "space": 20}),
        "legend": {"show": False},
        "cursor": {"show": False},
    }
    empty = (np.array(x or (0, 1), dtype=float), np.full(2, np.nan))
    return gui.add_uplot(empty, title=title, height=_HEIGHT, padding=(8, 12, 0, 0), **options)


class Traces:
    """The last 10 s of the pendulum, the arm and the action."""

    def __init__(self, gui: viser.GuiApi, has_actions: bool, arm_deg: float) -> None:
        plots = [
            ("Pendulum, from upright (°)", _ORANGE, (-200, 200)),
            ("Arm, from the centre (°)", _BLUE, (-arm_deg, arm_deg)),
            ("Action (share of full)", _GREY, (-1.05, 1.05)),
        ]
        self._plots = [
            add_plot(gui, title, colour, (-WINDOW_S, 0), span, "the last 10 s")
            for title, colour, span in plots[: 2 + has_actions]
        ]

    def show(self, window: Trajectory) -> None:
        shown = window.rows(slice(None, None, math.ceil(len(window.actions) / _MAX_POINTS)))
        time_s = shown.samples.time_s - window.samples.time_s[-1]
        angles = np.degrees([without_flicker(shown.samples.theta), shown.samples.motor_pos])
        for plot, values in zip(self._plots, (*angles, np.nan_to_num(shown.actions)), strict=False):
            plot.data = (time_s, values)


def without_flicker(theta: Array) -> Array:
    """θ, kept on one side while the pendulum hangs, where it would jump between ±180°."""
    is_clear = np.abs(theta) < math.radians(165)
    side = np.where(theta < 0, -1, 1)[np.maximum.accumulate(np.arange(len(theta)) * is_clear)]
    side[: is_clear.argmax() if is_clear.any() else None] = 1
    return np.where(is_clear | (theta * side > 0), theta, theta + side * math.tau)
