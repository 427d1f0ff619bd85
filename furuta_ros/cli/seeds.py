"""`furuta train --seeds`: one run for each seed, side by side, and their mean."""

import multiprocessing
import re
from concurrent.futures import BrokenExecutor, ProcessPoolExecutor
from ctypes import c_bool

import click

from furuta_ros import api
from furuta_ros.analysis.intervals import Interval, as_dicts, of_mean
from furuta_ros.cli.score_table import print_intervals
from furuta_ros.contract.keys import write_json
from furuta_ros.errors import UserError
from furuta_ros.learning.training.folder import is_run
from furuta_ros.processes import SPAWN, become_helper, starting_helpers
from furuta_ros.resources import available_cores
from furuta_ros.signals import handling, stop_signals
from furuta_ros.storage import creating, unfinished_job

SEEDS_VERSION = 1
MAX_SEEDS = 100
_must_stop = c_bool(False)
"""In a process that trains, this is replaced by a flag that it shares with the command."""


def parse_seeds(text: str) -> list[int]:
    """The seeds in a text such as `0-4` or `1,5,9`."""
    seeds: list[int] = []
    for part in text.split(","):
        ends = re.fullmatch(r"\s*(\d{1,9})\s*(?:[-–]\s*(\d{1,9})\s*)?", part)
        span = range(int(ends[1]), int(ends[2] or ends[1]) + 1) if ends else range(0)
        if not 0 < len(span) <= MAX_SEEDS - len(seeds) or set(span) & set(seeds):
            raise UserError(
                f"--seeds is {text[:80]!r}, but it must name up to {MAX_SEEDS} different seeds, "
                "as in 0-4 or 1,5,9"
            )
        seeds += span
    return seeds


def train_seeds(plan: api.TrainingPlan, seeds: list[int]) -> None:
    """Train and score each seed, and print and save the mean. Finished seeds are only scored."""
    with creating(plan.out, f"{plan.job} seeds"):
        results = _run_all(plan, seeds)
        if len(results) < len(seeds):
            click.echo(f"Interrupted. Each run in {plan.out} is usable. The same command goes on.")
            raise click.Abort
        runs = list(results.values())
        mean = {name: of_mean(name, [run[name] for run in runs]) for name in runs[0]}
        values = {seed: {k: v.value for k, v in run.items()} for seed, run in results.items()}
        summary = {"mean": as_dicts(mean), "seeds": values}
        write_json(plan.out / "seeds.json", SEEDS_VERSION, summary)
    print_intervals({f"mean of {len(seeds)} seeds": mean})
    click.echo(f"Wrote {plan.out / 'seeds.json'}, and a folder for each seed beside it")


def _run_all(plan: api.TrainingPlan, seeds: list[int]) -> dict[int, dict[str, Interval]]:
    """The scores of each seed that was finished before any Ctrl-C."""
    at_once, results = min(available_cores(), len(seeds)), {}
    must_stop = SPAWN.RawValue(c_bool, False)
    with (
        handling(*stop_signals(), by=lambda *_: setattr(must_stop, "value", True)),
        ProcessPoolExecutor(at_once, SPAWN, _start_process, (must_stop,)) as pool,
    ):
        try:
            with starting_helpers():
                runs = pool.map(_run, map(plan.for_seed, seeds))
            click.echo(f"{plan.rig}. Training {len(seeds)} seeds, {at_once} at a time.", err=True)
            for seed, found in zip(seeds, runs, strict=True):
                if found:
                    results[seed] = found
                    click.echo(f"Seed {seed}: success_rate {found['success_rate']}", err=True)
        except BrokenExecutor:
            for process in multiprocessing.active_children():  # They ignore gentler signals.
                process.kill()
            if not must_stop.value:
                raise ChildProcessError("a seed's process has died") from None
        finally:
            must_stop.value = True  # If one seed has failed, the others end too.
    return results


def _start_process(must_stop: c_bool) -> None:
    global _must_stop
    _must_stop = must_stop
    become_helper()


def _run(plan: api.TrainingPlan) -> dict[str, Interval] | None:
    is_finished = is_run(plan.out) and not unfinished_job(plan.out)
    if _must_stop.value or (not is_finished and plan.run(lambda _: _must_stop.value).was_stopped):
        return None
    return api.evaluate(plan.out).intervals
