"""The plot of `furuta eval --sweep`."""

from collections.abc import Mapping, Sequence

from matplotlib.figure import Figure

from furuta_ros.analysis.plots.run import to_png
from furuta_ros.contract import RigParams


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
