"""The plot of `furuta eval --population`."""

import math
from collections.abc import Callable, Sequence

import numpy as np
from matplotlib.figure import Figure

from furuta_ros.analysis.plots.run import MEASURED, OTHER, to_png
from furuta_ros.contract import RigParams

_PANELS: dict[str, Callable[[RigParams], float]] = {
    "arm length (mm)": lambda rig: 1e3 * rig.arm_length_m,
    "delay (ms)": lambda rig: 1e3 * rig.delay_s,
    "tilt of the base (°)": lambda rig: math.degrees(
        math.hypot(rig.tilt_forward_rad, rig.tilt_left_rad)
    ),
}


def plot_population(rigs: Sequence[RigParams], held: Sequence[bool], title: str) -> bytes:
    """A PNG with a mark for each rig, which shows where in the population the policy fails."""
    figure, is_held = Figure(figsize=(12, 4.4), layout="constrained"), np.array(held)
    length_mm = np.array([1e3 * rig.pendulum_com_m for rig in rigs])
    for axes, (label, measure) in zip(figure.subplots(1, 3), _PANELS.items(), strict=True):
        values = np.array([measure(rig) for rig in rigs])
        axes.plot(length_mm[is_held], values[is_held], "o", color=MEASURED, markersize=3.5)
        axes.plot(length_mm[~is_held], values[~is_held], "x", color=OTHER, markersize=5)
        axes.set(xlabel="pendulum: pivot to centre of mass (mm)", ylabel=label)
    labels = f"held ({is_held.sum()})", f"not held ({(~is_held).sum()})"
    figure.legend(labels, loc="outside lower center", ncols=2, frameon=False)
    figure.suptitle(title, parse_math=False)
    return to_png(figure)
