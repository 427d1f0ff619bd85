"""`furuta study`."""

from collections.abc import Sequence
from contextlib import closing
from pathlib import Path

import click

from furuta_ros.cli.command import Command, argument, option
from furuta_ros.cli.score_table import print_table
from furuta_ros.storage import holding
from furuta_ros.study.design import Design, read_design
from furuta_ros.study.results import RESULTS_FILE, StudyFolder
from furuta_ros.study.runs import carry_out


class Study(Command):
    """Train every combination of some settings, for several seeds.

    It scores all on the same episodes, and writes results.csv, a table and learning curves.
    The same command goes on after a kill, and adds any new seeds or values. FILE is like this:

    \b
      seeds: 0-4
      fixed: {config: robust, steps: 120000}
      vary: {obs_history_len: [1, 4], domain_randomization: [true, false]}

    \b
    Example:
      furuta study examples/study.yaml --out runs/ablation
    """

    file: Path = argument("FILE")
    out: Path = option("DIR", ...)
    """The study's folder."""
    ray: str = option("ADDRESS", "")
    """Run on this Ray cluster, and not on this machine's cores."""
    reward_term: tuple[str, ...] = option("FILE.py:NAME", multiple=True)
    """Add your own to the reward."""

    def run(self) -> None:
        run_study(read_design(self.file), self.out, self.reward_term, self.ray)


def run_study(design: Design, out: Path, reward_terms: Sequence[str], ray: str = "") -> None:
    """Make the runs that `out` lacks, and show the results."""
    folder = StudyFolder(out, design.conditions(out, reward_terms), design.seeds)
    total, failures = len(folder.runs), 0
    done = total - len(folder.lacking)
    with holding(out), closing(carry_out(folder.lacking, out, ray)) as results:
        folder.begin()
        click.echo(f"Training {total - done} runs, with {done} done before.", err=True)
        try:
            for run, figures in results:
                folder.add(run, figures)
                done, failures = done + 1, failures + bool(figures.error)
                outcome = figures.error or f"success_rate {figures['success_rate']}"
                name = ", ".join(filter(None, (run.condition.title, f"seed {run.seed}")))
                click.echo(f"[{done}/{total}] {name}: {outcome}", err=True)
        except KeyboardInterrupt:
            click.echo(f"Interrupted. {out} keeps each finished run. The same command goes on.")
            raise
        print_table(*folder.finish())
    click.echo(" Each figure is the mean over the seeds, with its 95% confidence interval.")
    click.echo(f"Wrote {out / RESULTS_FILE}, and beside it the tables, the curves and each run")
    if failures:
        click.echo(f"{failures} of the runs failed. The same command tries them again.")
    if failures == total:
        raise SystemExit(1)
