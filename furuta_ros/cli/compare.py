"""`furuta compare`."""

import contextlib
import json
import sys
from pathlib import Path
from typing import Any

import click

from furuta_ros import api
from furuta_ros.api.scoring import COMPARED_EPISODE_S, EPISODES, MAX_EPISODES, names_a_policy
from furuta_ros.cli import options
from furuta_ros.cli.score_table import print_intervals
from furuta_ros.cli.terms import SCORES, Explained
from furuta_ros.policy.choice import choose_rig
from furuta_ros.storage import free_name, require_vacant, write_atomically


@click.command("compare", cls=Explained, tables={"Scores": SCORES})
@click.argument("names", metavar="A B...", nargs=-1, required=True)
@click.option(
    "--rig",
    type=options.PATH,
    metavar="FILE",
    help="For all policies. Default: the first one's own.",
)
@click.option(
    "--episodes", type=click.IntRange(1, MAX_EPISODES), default=EPISODES, show_default=True
)
@click.option(
    "--duration",
    default=str(COMPARED_EPISODE_S),
    metavar="S",
    show_default=True,
    help="Seconds an episode.",
)
@click.option("--config", metavar="PRESET|FILE", help="For policies with no contract of their own.")
@click.option("--seed", type=options.SEED, default=0, show_default=True)
@click.option("--out", type=options.PATH, metavar="FILE", help="The plot. Default: compare.png.")
@options.recording_options
@options.json_option
def command(
    names: tuple[str, ...],
    rig: Path | None,
    episodes: int,
    duration: str,
    config: str | None,
    seed: int,
    out: Path | None,
    as_json: bool,
    **layout: Any,
) -> None:
    """Set policies or recordings side by side, in a table and a plot.

    Policies meet the same episodes in the twin. A recording is scored as it is.

    \b
    Example:
      furuta compare robust adaptive examples/lqr.py:Lqr
      furuta compare runs/before.csv runs/after.csv --out lab.png
    """
    from furuta_ros.analysis.plots.comparison import plot_comparison
    from furuta_ros.recordings.reading import CSV_SUFFIXES

    plot, policies = out or free_name("compare", ".png"), list(filter(names_a_policy, names))
    require_vacant(plot, advice="name another with --out")
    options.require_png(plot)
    tables = [name for name in names if name.lower().endswith(CSV_SUFFIXES)]
    for_others = {key: layout[key] for key in ("namespace", "joints")} if tables else layout
    entries: dict[str, Any] = {name: name for name in names}
    for name in entries.keys() - policies:
        entries[name] = api.load_recording(name, **(layout if name in tables else for_others))
    with contextlib.redirect_stdout(sys.stderr):  # A controller may print, and JSON must be alone.
        found = api.compare(
            entries, config=config, rig=rig, episodes=episodes, seed=seed, episode_length_s=duration
        )
    if policies:
        click.echo(f"{choose_rig(rig, policies[0])}, for {episodes} episodes each", err=True)
    write_atomically(plot, plot_comparison(found))
    if as_json:
        figures = {
            title: {k: v._asdict() for k, v in each.items()} for title, each in found.items()
        }
        click.echo(json.dumps(figures))
    else:
        print_intervals(found)
    click.echo(f"Wrote {plot}", err=as_json)
