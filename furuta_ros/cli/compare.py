"""`furuta compare`."""

import json
from pathlib import Path
from typing import Any

import click
from rich.console import Console

from furuta_ros import api
from furuta_ros.analysis.comparison import as_csv
from furuta_ros.analysis.intervals import as_dicts
from furuta_ros.api.comparing import COMPARED_EPISODE_S, expanded, names_a_policy, shared_rig
from furuta_ros.api.policies import EPISODES, MAX_EPISODES
from furuta_ros.cli.command import argument, option, path
from furuta_ros.cli.options import HasStart, PrintsJson, PrintsScores, UsesSeed, new_plot
from furuta_ros.cli.recording_options import ReadsRecordings
from furuta_ros.cli.score_table import print_comparison
from furuta_ros.storage import require_vacant, write_together

_FOR_CSV = ("columns", "angle_unit", "time_unit")


class Compare(PrintsJson, PrintsScores, ReadsRecordings, HasStart, UsesSeed):
    """Set policies, recordings or studies side by side.

    Policies meet the same episodes in the twin. A recording or a study is taken as it is.
    Each FILE.py:Class runs in a process of its own, and one that fails gets a row that says why.

    \b
    Example:
      furuta compare robust adaptive examples/lqr.py:Lqr
      furuta compare runs/before.csv runs/after.csv --out lab.png
      furuta compare 'class/*.py:Controller' --csv marks.csv
    """

    names: tuple[str, ...] = argument("A B...", nargs=-1)
    rig: Path | None = option("FILE")
    """For all policies. Default: their own, if they agree."""
    episodes: int = option("N", EPISODES, type=click.IntRange(1, MAX_EPISODES))
    duration: str = option("S", str(COMPARED_EPISODE_S))
    """Seconds an episode."""
    config: str | None = option("PRESET|FILE")
    """For policies with no contract of their own."""
    out: Path | None = option("FILE")
    """The plot. Default: compare.png."""
    csv: Path | None = option("FILE")
    """Also write a table with a row for each."""

    def run(self) -> None:
        from furuta_ros.analysis.plots.scores import plot_comparison
        from furuta_ros.recordings.reading import CSV_SUFFIXES, is_recording

        plot, names = new_plot(self.out, "compare"), expanded(self.names)
        if self.csv:
            require_vacant(self.csv)
        tables = [name for name in names if name.lower().endswith(CSV_SUFFIXES)]
        entries: dict[str, Any] = {name: name for name in names}
        for name in (name for name in names if is_recording(path(name))):
            entries[name] = self.read(name, *(_FOR_CSV if tables and name not in tables else ()))
        keys = self.pick("config", "rig", "episodes", "seed", "start")
        with Console(stderr=True).status(f"Scoring {len(entries)} entries"):
            found = api.compare(entries, episode_length_s=self.duration, **keys)
        if any(map(names_a_policy, names)):
            click.echo(
                f"{shared_rig(self.rig, names)}, for {self.episodes} episodes each", err=True
            )
        files = {plot: plot_comparison(found)}
        if self.csv:
            rows = [{"name": t, **each.plain(), "error": each.error} for t, each in found.items()]
            files[self.csv] = as_csv(rows)
        write_together(files)
        if self.as_json:
            errors = {title: {"error": each.error} for title, each in found.items() if each.error}
            click.echo(json.dumps({t: as_dicts(e) | errors.get(t, {}) for t, e in found.items()}))
        else:
            print_comparison(found)
        click.echo(f"Wrote {' and '.join(map(str, files))}", err=self.as_json)
