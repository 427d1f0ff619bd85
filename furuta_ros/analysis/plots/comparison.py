"""The plot of `furuta compare`."""

from collections.abc import Mapping

from matplotlib.figure import Figure

from furuta_ros.analysis.intervals import Interval
from furuta_ros.analysis.plots.run import MEASURED, to_png

_PANELS = {
    "success_rate": "success rate",
    "upright_fraction": "share of the time upright",
    "mean_return": "mean return",
    "time_to_upright_s": "time to upright (s)",
    "mean_abs_action_change": "chatter: mean change of action",
    "arm_offset_rad": "arm off centre (rad)",
}


def plot_comparison(columns: Mapping[str, Mapping[str, Interval]]) -> bytes:
    """A PNG with a panel for each score, and in it a row for each policy or recording."""
    figure = Figure(figsize=(12, 2.4 + 0.7 * len(columns)), layout="constrained")
    for axes, (name, label) in zip(
        figure.subplots(2, 3, sharey=True).flat, _PANELS.items(), strict=True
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
