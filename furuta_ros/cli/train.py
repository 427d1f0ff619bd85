"""`furuta train`."""

import json
import sys
from contextlib import ExitStack, redirect_stdout
from functools import partial
from pathlib import Path
from typing import Any

import click
from rich import progress as rich
from rich.console import Console

from furuta_ros import api
from furuta_ros.cli.command import one_of, option, parse_pairs, with_default, without_none
from furuta_ros.cli.options import PrintsJson, UsesRig
from furuta_ros.cli.score_table import print_scores
from furuta_ros.cli.study import run_study
from furuta_ros.cli.terms import SCORES
from furuta_ros.contract import Contract
from furuta_ros.contract.settings import DEFAULT_PRESET, read_config, split_settings
from furuta_ros.contract.training_settings import TrainingSettings
from furuta_ros.errors import UserError
from furuta_ros.learning.training.run import RoundReport
from furuta_ros.learning.training.task import default_settings
from furuta_ros.resources import as_typed, has_ros
from furuta_ros.signals import handling, stop_signals
from furuta_ros.storage import creating
from furuta_ros.study.design import Design, parse_seeds


class Train(PrintsJson, UsesRig):
    """Train a policy in the twin with SAC.

    It trains in passes of a few seconds, and tests the policy after each pass. It stops
    when nearly every test episode succeeds with little chatter, which usually takes one pass.

    Each key of the contract is a flag too. Flags and --set override --config. --help-all lists
    both kinds, with the defaults of the preset robust. After Ctrl-C, a kill or a full disk, the
    best policy is kept and the same command goes on.

    \b
    Example:
      furuta train --out runs/first
      furuta train --out runs/velocity --action-mode velocity --seed 1
      furuta train --out runs/wide --set hidden=128,128 --set batch_size=256 --seeds 0-4
    """

    keys = Contract
    out: Path | None = option("DIR")
    """A new folder for the run."""
    config: str | None = option("PRESET|FILE")
    """robust (default), adaptive, classic, positions_only, position_delta, a settings file, or a
    run's folder to remake it."""
    set: tuple[str, ...] = option("KEY=VALUE", multiple=True)
    """Set a key of the recipe."""
    reward_term: tuple[str, ...] = option("FILE.py:NAME", multiple=True)
    """Add your own to the reward."""
    seed: int | None = option("N", type=click.IntRange(0, 2**32 - 1))
    """Random seed. Default: 0."""
    seeds: str | None = option("0-4")
    """Train with each of these, and give mean and interval."""
    steps: int | None = option("N", type=click.IntRange(1, 10**9))
    """Train for this many steps. Default: until the policy is reliable."""
    resume: Path | None = option("DIR")
    """Go on with a run, in place or in --out."""
    task: str = option(default="furuta", type=one_of(("furuta", "cartpole")))
    """cartpole checks the learner on a known answer."""

    @classmethod
    def help_tables(cls) -> dict[str, dict[str, str]]:
        values = default_settings().model_dump(exclude={"seed", "steps", "reward_terms"})
        fields = TrainingSettings.model_fields
        recipe = {key: with_default(fields[key].description, each) for key, each in values.items()}
        return {"Keys of --set": recipe, "Scores": SCORES}

    @classmethod
    def key_defaults(cls) -> dict[str, Any]:
        return read_config(DEFAULT_PRESET)

    def run(self) -> None:
        keys = {k.strip().lower().replace("-", "_"): v for k, v in parse_pairs(self.set).items()}
        split_settings(keys)  # It refuses a name that is no key.
        if "reward_terms" in keys:
            raise UserError("name each reward term with --reward-term")
        flags = self.given_keys | without_none(self.pick("seed", "steps"))
        if twice := sorted(keys.keys() & flags.keys()):
            raise UserError(f"{twice[0]} is given twice")
        if self.task == "cartpole":
            self._train_cartpole(has_keys=bool(keys or flags.keys() - {"seed"}))
            return
        flags |= keys | self.pick("config", "rig")
        if self.seeds:
            if self.resume or "seed" in flags or self.as_json or not self.out:
                raise UserError(
                    "--seeds needs --out, and goes with none of --seed, --resume, --json"
                )
            run_study(Design(parse_seeds(self.seeds), flags), self.out, self.reward_term)
            return
        plan = api.plan_training(
            self.out, resume=self.resume, reward_terms=self.reward_term, **flags
        )
        with redirect_stdout(sys.stderr):  # A reward term may print.
            result = _train(plan)
        _conclude(plan, result, self.as_json)

    def _train_cartpole(self, has_keys: bool) -> None:
        from furuta_ros.envs.cartpole import GymCartPole
        from furuta_ros.learning.training.cartpole import CHECK_EPISODES, train_cartpole

        others = self.pick("config", "rig", "resume", "reward_term", "seeds", "as_json")
        if has_keys or any(others.values()) or not self.out:
            raise UserError("--task cartpole takes only --out and --seed")
        seed, episodes = self.seed or 0, f"over {CHECK_EPISODES} episodes"
        with creating(self.out, f"train cartpole {seed}"):
            for steps, score in train_cartpole(GymCartPole(), self.out, seed):
                click.echo(f"{steps:6,} steps: mean return {score:.1f} {episodes}")


def _train(plan: api.TrainingPlan) -> api.Training:
    """Run the plan, and show its progress. Ctrl-C stops it after the round."""
    columns = (rich.TextColumn("{task.description}"), rich.BarColumn(), rich.TimeElapsedColumn())
    bar = rich.Progress(*columns, console=Console(stderr=True), refresh_per_second=4)
    task, latest = bar.add_task("starting", total=None), None
    signals: list[int] = []

    def show(report: RoundReport) -> bool:
        nonlocal latest
        if not bar.live.is_started:
            started.enter_context(handling(*stop_signals(), by=lambda n, _: signals.append(n)))
            if not plan.settings.adaptive:
                click.echo(plan.rig, err=True)
                usual = default_settings().model_dump(exclude={"seed", "steps", "reward_terms"})
                own = {key: getattr(plan.settings, key) for key in usual}
                if changed := [f"{k} {v}".lower() for k, v in own.items() if v != usual[k]]:
                    click.echo(f"The recipe differs from the usual: {', '.join(changed)}", err=True)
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


def _conclude(plan: api.TrainingPlan, result: api.Training, as_json: bool) -> None:
    name, say = str(result.folder), partial(click.echo, err=as_json)
    if as_json:
        figures = result._asdict() | (result.scores._asdict() if result.scores else {})
        del figures["scores"]
        click.echo(json.dumps(figures, default=str))
    elif result.scores:
        print_scores({"best policy": result.scores})
    if result.was_stopped:
        say(f"Interrupted. {plan.out} is usable as it is. Go on with: {plan.resume_command}")
        raise click.Abort
    if result.scores and not result.is_reliable:
        say(f"Not every episode succeeds yet. To train on: {plan.resume_command}")
    words = ["launch", "sim", f"policy:={name}"] if has_ros() else ["demo", name]
    say(f"Trained in {result.elapsed_s:.0f} s. Run it with: {as_typed(['furuta', *words])}")
