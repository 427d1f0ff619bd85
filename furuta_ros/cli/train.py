"""`furuta train`."""

import shlex
from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click
from rich import progress as rich
from rich.console import Console

from furuta_ros import api
from furuta_ros.cli.options import (
    PATH,
    SEED,
    contract_flags,
    given_keys,
    parse_pairs,
    rig_option,
    with_default,
)
from furuta_ros.cli.score_table import print_scores
from furuta_ros.cli.seeds import parse_seeds, train_seeds
from furuta_ros.cli.terms import SCORES, Explained
from furuta_ros.contract.settings import DEFAULT_PRESET, split_settings
from furuta_ros.contract.training_settings import TrainingSettings
from furuta_ros.errors import UserError
from furuta_ros.learning.training.task import default_settings
from furuta_ros.signals import handling, stop_signals
from furuta_ros.storage import creating

if TYPE_CHECKING:
    from furuta_ros.learning.training.trainer import RoundReport


def _recipe_help() -> dict[str, str]:
    values = default_settings().model_dump(exclude={"seed", "steps", "reward_terms"})
    fields = TrainingSettings.model_fields
    return {key: with_default(fields[key].description, value) for key, value in values.items()}


@click.command("train", cls=Explained, tables={"Keys of --set": _recipe_help(), "Scores": SCORES})
@click.option("--out", type=PATH, metavar="DIR", help="A new folder for the run.")
@click.option(
    "--config",
    metavar="PRESET|FILE",
    help="robust (default), adaptive, classic, positions_only, position_delta, a settings file, "
    "or a run's folder to remake it.",
)
@rig_option
@click.option("--set", "pairs", multiple=True, metavar="KEY=VALUE", help="Set a key of the recipe.")
@click.option(
    "--reward-term",
    "terms",
    multiple=True,
    metavar="FILE.py:NAME",
    help="Add your own to the reward.",
)
@click.option("--seed", type=SEED, help="Default: 0.")
@click.option(
    "--seeds", metavar="0-4", help="Train with each of these, and give mean and interval."
)
@click.option(
    "--steps",
    type=click.IntRange(1, 10**9),
    metavar="N",
    help="Train for this many steps. Default: until the policy is reliable.",
)
@click.option("--resume", type=PATH, metavar="DIR", help="Go on with a run, in place or in --out.")
@click.option("--device", default="cpu", show_default=True, help="cpu, or cuda for a GPU.")
@click.option(
    "--task",
    type=click.Choice(["furuta", "cartpole"], case_sensitive=False),
    default="furuta",
    show_default=True,
    help="cartpole checks the learner on a known answer.",
)
@contract_flags(preset=DEFAULT_PRESET)
def command(
    out: Path | None,
    config: str | None,
    rig: Path | None,
    seed: int | None,
    steps: int | None,
    resume: Path | None,
    device: str,
    task: str,
    pairs: tuple[str, ...],
    terms: tuple[str, ...],
    seeds: str | None,
    **flags: Any,
) -> None:
    """Train a policy in the twin with SAC.

    It trains in passes of a few seconds, and tests the policy after each pass. It stops
    when nearly every test episode succeeds with little chatter, which usually takes one pass.

    Flags and --set override --config, and the defaults shown are those of the preset robust.
    After Ctrl-C, a kill or a full disk, the best policy is kept and the same command goes on.

    \b
    Example:
      furuta train --out runs/first
      furuta train --out runs/velocity --action-mode velocity --seed 1
      furuta train --out runs/wide --set hidden=128,128 --set batch_size=256 --seeds 0-4
    """
    keys: dict[str, Any] = {
        k.strip().lower().replace("-", "_"): v for k, v in parse_pairs(pairs, "=").items()
    }
    split_settings(keys)  # Refuses a name that is no key, but an argument of the function below.
    if "reward_terms" in keys:
        raise UserError("name each reward term with --reward-term")
    flags = given_keys(flags | {"seed": seed, "steps": steps})
    if twice := sorted(keys.keys() & flags.keys()):
        raise UserError(f"{twice[0]} is given twice")
    if task == "cartpole":
        if config or rig or resume or keys or terms or seeds or flags.keys() - {"seed"} or not out:
            raise UserError("--task cartpole takes only --out, --seed and --device")
        with creating(out, f"train cartpole {seed or 0}"):
            _train_cartpole(out, seed or 0, device)
        return
    if seeds and (resume or "seed" in keys | flags):
        raise UserError("--seeds goes with neither --seed nor --resume")
    numbers = parse_seeds(seeds) if seeds else []
    keys |= flags | {"config": config, "rig": rig, "resume": resume, "device": device}
    plan = api.plan_training(out, reward_terms=terms, **keys)
    if numbers:
        train_seeds(plan, numbers)
    else:
        _conclude(plan, _train(plan))


def _train_cartpole(out: Path, seed: int, device: str) -> None:
    from furuta_ros.envs.cartpole import GymCartPole
    from furuta_ros.learning.training.cartpole import CHECK_EPISODES, train_cartpole

    for steps, score in train_cartpole(GymCartPole(), out, seed, device):
        click.echo(f"{steps:6,} steps: mean return {score:.1f} over {CHECK_EPISODES} episodes")


def _train(plan: api.TrainingPlan) -> api.Training:
    """Run the plan, and show its progress. Ctrl-C stops it after the round."""
    columns = (rich.TextColumn("{task.description}"), rich.BarColumn(), rich.TimeElapsedColumn())
    bar = rich.Progress(*columns, console=Console(stderr=True), refresh_per_second=4)
    task, latest = bar.add_task("starting", total=None), None
    signals: list[int] = []

    def show(report: "RoundReport") -> bool:
        nonlocal latest
        if not bar.live.is_started:
            started.enter_context(handling(*stop_signals(), by=lambda n, _: signals.append(n)))
            if not plan.settings.adaptive:
                click.echo(plan.rig, err=True)
            started.enter_context(bar)
        at = report.position
        success = "   -" if report.pass_rate is None else f"{report.pass_rate:4.0%}"
        text = f"pass {at.passes_done + 1}  {at.steps:7,} steps  success {success}"
        if report.shortfall and at.passes_done:
            text += f"  still needs {report.shortfall}"
        elif (report.pass_rate or 0) > 0.9 and at.round < at.rounds:
            text += "  refining until the pass ends"
        bar.update(task, description=text, completed=at.round, total=at.rounds)
        if report.latest is not latest and not bar.console.is_terminal:
            bar.console.print(text)
        latest = report.latest
        return bool(signals)

    with ExitStack() as started:
        return plan.run(show)


def _conclude(plan: api.TrainingPlan, result: api.Training) -> None:
    name = shlex.quote(str(result.folder))
    if result.scores:
        print_scores({"best policy": result.scores})
    if result.was_stopped:
        click.echo(f"Interrupted. {plan.out} is usable as it is. Go on with: {plan.resume_command}")
        raise click.Abort
    if result.scores and not result.is_reliable:
        click.echo(f"Not every episode succeeds yet. To train on: {plan.resume_command}")
    click.echo(
        f"Trained in {result.elapsed_s:.0f} s. Run it with: furuta launch sim policy:={name}"
    )
