"""`furuta train`."""

import shlex
import signal
import threading
import time
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click
from rich import progress as rich
from rich.console import Console

from furuta_ros.cli.options import PATH, SEED, contract_flags, given_keys, rig_option
from furuta_ros.cli.score_table import print_scores
from furuta_ros.contract import Contract, read_rig, warn_of_lower_caps
from furuta_ros.contract.settings import DEFAULT_PRESET, asks_for_adaptive, read_config
from furuta_ros.errors import UserError
from furuta_ros.learning.training.course import Course
from furuta_ros.learning.training.run import Checkpoint, inherit_rig
from furuta_ros.learning.training.schedule import GOOD_SUCCESS_RATE
from furuta_ros.policy import saved
from furuta_ros.policy.adaptive.controller import Adaptive
from furuta_ros.policy.choice import choose_rig
from furuta_ros.storage import require_vacant

if TYPE_CHECKING:
    from furuta_ros.learning.training.trainer import RoundReport


@click.command("train")
@click.option("--out", type=PATH, metavar="DIR", help="A new folder for the run.")
@click.option(
    "--config",
    metavar="PRESET|FILE",
    help="robust (default), adaptive, classic, positions_only, position_delta, or a settings file.",
)
@rig_option
@click.option("--seed", type=SEED, default=0, show_default=True)
@click.option(
    "--steps",
    type=click.IntRange(1, 10**9),
    metavar="N",
    help="Train for this many steps. Default: until the policy is reliable.",
)
@click.option("--resume", type=PATH, metavar="DIR", help="Go on with a run, in place or in --out.")
@click.option("--device", default="cpu", show_default=True, help="Where torch learns.")
@click.option(
    "--task",
    type=click.Choice(["furuta", "cartpole"], case_sensitive=False),
    default="furuta",
    help="cartpole checks the learner on a known answer.",
)
@contract_flags()
def command(
    out: Path | None,
    config: str | None,
    rig: Path | None,
    seed: int,
    steps: int | None,
    resume: Path | None,
    device: str,
    task: str,
    **flags: Any,
) -> None:
    """Train a policy in the twin with SAC.

    Flags override --config. Ctrl-C leaves a run that can be used and resumed.

    \b
    Example:
      furuta train --out runs/first
      furuta train --out runs/velocity --action-mode velocity --seed 1
    """
    from furuta_ros.learning.training.trainer import Trainer

    started_s = time.monotonic()
    out = out or resume
    if out is None:
        raise UserError("name a folder for the run with --out DIR")
    copies_run = resume is not None and resume.resolve() != out.resolve()
    if copies_run or not resume:
        require_vacant(out, "choose another --out, or go on with it by --resume")
    if task == "cartpole":
        if config or rig or steps or resume or given_keys(flags):
            raise UserError("--task cartpole takes only --out, --seed and --device")
        _train_cartpole(out, seed, device)
        return
    if resume:
        keys = (read_config(config) if config else {}) | given_keys(flags)
        policy = saved.load(resume)
        contract = policy.contract.inherit(keys, resume / saved.CONFIG_FILE)
        adaptive = isinstance(policy.controller, Adaptive)
        if config and asks_for_adaptive(config) and not adaptive:
            raise UserError(f"{resume} was trained for one rig, so it cannot go on as adaptive")
        checkpoint, params = Checkpoint.load(resume), inherit_rig(resume, rig)
    else:
        contract = Contract.parse(read_config(config or DEFAULT_PRESET) | given_keys(flags))
        checkpoint, params = None, read_rig(rig)
        if (adaptive := asks_for_adaptive(config or DEFAULT_PRESET)) and rig:
            raise UserError("the adaptive policy is trained for all rigs, so it takes no --rig")
    warn_of_lower_caps(contract, params)

    with closing(Trainer(out, contract, params, seed, device, checkpoint, adaptive)) as trainer:
        if not adaptive:
            click.echo(choose_rig(rig, resume), err=True)
        if resume and copies_run:
            saved.save(out, contract, saved.read_policy_tensors(resume))
        interrupted = threading.Event()
        signal.signal(signal.SIGINT, lambda *_: interrupted.set())
        progress = _show_training(trainer.run(steps), interrupted, trainer.course)
    _conclude(progress, out, time.monotonic() - started_s, interrupted.is_set(), trainer.course)


def _train_cartpole(out: Path, seed: int, device: str) -> None:
    from furuta_ros.envs.cartpole import GymCartPole
    from furuta_ros.learning.training.cartpole import CHECK_EPISODES, train_cartpole

    for steps, score in train_cartpole(GymCartPole(), out, seed, device):
        click.echo(f"{steps:6,} steps: mean return {score:.1f} over {CHECK_EPISODES} episodes")


def _show_training(
    rounds: Iterator["RoundReport"], interrupted: threading.Event, course: Course
) -> "RoundReport | None":

    columns = (rich.TextColumn("{task.description}"), rich.BarColumn(), rich.TimeElapsedColumn())
    progress = latest = None
    with rich.Progress(*columns, console=Console(stderr=True), refresh_per_second=4) as bar:
        task = bar.add_task("starting", total=None)
        for progress in rounds:
            at = progress.position
            success = f"{course.pass_rate(progress.latest):4.0%}" if progress.latest else "   -"
            text = f"pass {at.passes_done + 1}  {at.steps:7,} steps  success {success}"
            bar.update(task, description=text, completed=at.round, total=at.rounds)
            if progress.latest is not latest and not bar.console.is_terminal:
                bar.console.print(text)
            latest = progress.latest
            if interrupted.is_set():
                break
    return progress


def _conclude(
    progress: "RoundReport | None", out: Path, elapsed_s: float, interrupted: bool, course: Course
) -> None:

    name = shlex.quote(str(out))
    if progress and progress.best:
        print_scores({"best policy": progress.best})
    if interrupted:
        click.echo(
            f"Interrupted. {out} is usable as it is. Go on with: furuta train --resume {name}"
        )
        raise click.Abort
    if progress and progress.best and course.pass_rate(progress.best) < GOOD_SUCCESS_RATE:
        click.echo(f"Not every episode succeeds yet. To train on: furuta train --resume {name}")
    click.echo(f"Trained in {elapsed_s:.0f} s. Run it with: furuta launch sim policy:={name}")
