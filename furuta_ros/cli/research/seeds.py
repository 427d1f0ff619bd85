"""`furuta train --seeds`: one run for each seed, side by side, and their mean."""

import json
import multiprocessing
import re
import signal
import threading
from concurrent.futures import ProcessPoolExecutor
from functools import partial

import click

from furuta_ros import api
from furuta_ros.analysis.intervals import Interval, of_mean
from furuta_ros.cli.score_table import print_intervals
from furuta_ros.errors import UserError
from furuta_ros.resources import available_cores
from furuta_ros.signals import handling
from furuta_ros.storage import write_atomically

SEEDS_VERSION = 1
MAX_SEEDS = 100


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
    """Train and score each seed, and print and save the mean."""
    at_once, results = min(available_cores(), len(seeds)), {}
    spawn = multiprocessing.get_context("spawn")
    with (
        handling(signal.SIGINT, by=signal.SIG_IGN),  # The other processes inherit that.
        spawn.Manager() as manager,
        ProcessPoolExecutor(at_once, spawn) as pool,
    ):
        stop = manager.Event()
        runs = pool.map(partial(_run, stop), map(plan.for_seed, seeds))
        signal.signal(signal.SIGINT, lambda *_: stop.set())
        click.echo(f"{plan.rig}. Training {len(seeds)} seeds, {at_once} at a time.", err=True)
        for seed, found in zip(seeds, runs, strict=True):
            if found:
                results[seed] = {name: each.value for name, each in found.items()}
                click.echo(f"Seed {seed}: success_rate {found['success_rate']}", err=True)
    if len(results) < len(seeds):
        click.echo(f"Interrupted. Each run in {plan.out} is usable, and goes on with --resume.")
        raise click.Abort
    mean = {name: of_mean([each[name] for each in results.values()]) for name in results[seeds[0]]}
    print_intervals({f"mean of {len(seeds)} seeds": mean})
    summary = {"format_version": SEEDS_VERSION, "mean": {k: v._asdict() for k, v in mean.items()}}
    path, text = plan.out / "seeds.json", json.dumps(summary | {"seeds": results}, indent=2)
    write_atomically(path, f"{text}\n".encode())
    click.echo(f"Wrote {path}, and a folder for each seed beside it")


def _run(stop: threading.Event, plan: api.TrainingPlan) -> dict[str, Interval] | None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    if stop.is_set() or plan.run(lambda _: stop.is_set()).was_stopped:
        return None
    return api.evaluate(plan.out).intervals
