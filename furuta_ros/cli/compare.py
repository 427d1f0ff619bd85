"""`furuta compare`."""

import contextlib
import json
import sys
from pathlib import Path
from typing import Any

import click

from furuta_ros import api
from furuta_ros.analysis.intervals import as_dicts
from furuta_ros.api.policies import COMPARED_EPISODE_S, EPISODES, MAX_EPISODES, names_a_policy
from furuta_ros.cli.command import argument, option
from furuta_ros.cli.options import PrintsJson, PrintsScores, UsesSeed, new_plot
from furuta_ros.cli.recording_options import ReadsRecordings
from furuta_ros.cli.score_table import print_intervals
from furuta_ros.policy.choice import choose_rig
from furuta_ros.storage import write_atomically

_FOR_CSV = ("columns", "angle_unit", "time_unit")


class Compare(PrintsJson, PrintsScores, ReadsRecordings, UsesSeed):
    """Set policies or recordings side by side, in a table and a plot.

    Policies meet the same episodes in the twin. A recording is scored as it is.

    \b
    Example:
      furuta compare robust adaptive examples/lqr.py:Lqr
      furuta compare runs/before.csv runs/after.csv --out lab.png
    """

    names: tuple[str, ...] = argument("A B...", nargs=-1)
    rig: Path | None = option("FILE")
    """For all policies. Default: the first one's own."""
    episodes: int = option("N", EPISODES, type=click.IntRange(1, MAX_EPISODES))
    duration: str = option("S", str(COMPARED_EPISODE_S))
    """Seconds an episode."""
    config: str | None = option("PRESET|FILE")
    """For policies with no contract of their own."""
    out: Path | None = option("FILE")
    """The plot. Default: compare.png."""

    def run(self) -> None:
        from furuta_ros.analysis.plots.scores import plot_comparison
        from furuta_ros.recordings.reading import CSV_SUFFIXES

        plot, policies = new_plot(self.out, "compare"), list(filter(names_a_policy, self.names))
        tables = [name for name in self.names if name.lower().endswith(CSV_SUFFIXES)]
        entries: dict[str, Any] = {name: name for name in self.names}
        for name in entries.keys() - policies:
            entries[name] = self.read(name, *(_FOR_CSV if tables and name not in tables else ()))
        keys = self.pick("config", "rig", "episodes", "seed")
        with contextlib.redirect_stdout(sys.stderr):  # A controller may print.
            found = api.compare(entries, episode_length_s=self.duration, **keys)
        if policies:
            rig = choose_rig(self.rig, policies[0])
            click.echo(f"{rig}, for {self.episodes} episodes each", err=True)
        write_atomically(plot, plot_comparison(found))
        if self.as_json:
            click.echo(json.dumps({title: as_dicts(each) for title, each in found.items()}))
        else:
            print_intervals(found)
        click.echo(f"Wrote {plot}", err=self.as_json)
