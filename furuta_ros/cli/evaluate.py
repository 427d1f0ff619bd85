"""`furuta eval`."""

import contextlib
import json
import sys
from collections import defaultdict
from functools import partial
from pathlib import Path
from typing import Any

import click
from rich.console import Console
from rich.progress import track

from furuta_ros import api
from furuta_ros.api.policies import MAX_EPISODES
from furuta_ros.cli.command import argument, one_of, option, parse_pairs, without_none
from furuta_ros.cli.options import (
    HasTarget,
    PrintsJson,
    PrintsScores,
    TakesAnyPolicy,
    UsesSeed,
    new_plot,
)
from furuta_ros.cli.score_table import print_scores
from furuta_ros.contract import Contract
from furuta_ros.contract.scores import window_caveat
from furuta_ros.errors import UserError
from furuta_ros.policy.adaptive.controller import Adaptive
from furuta_ros.policy.setup import resolve
from furuta_ros.sim.population import POPULATIONS
from furuta_ros.storage import write_atomically


class Eval(PrintsJson, PrintsScores, UsesSeed, HasTarget, TakesAnyPolicy):
    """Score a policy in the twin.

    POLICY is a saved policy's folder, the bundled `adaptive` or `robust`, FILE.onnx,
    `classical`, the open-loop inputs `step` and `chirp`, or your own
    FILE.py:Class or module:Class.

    \b
    Example:
      furuta eval runs/first --episodes 64 --json
      furuta eval examples/pid.py:Pid --gain kp=3
      furuta eval adaptive --population wide
      furuta eval runs/first --sweep --out margins.png
    """

    keys = Contract
    policy: str = argument()
    episodes: int | None = option("N", type=click.IntRange(1, MAX_EPISODES))
    """Default: 256, or 32 a point of a sweep, or 500 rigs of a population."""
    duration: str | None = option("S")
    """Seconds an episode. Default: the policy's, usually 8."""
    no_randomize: bool = False
    """The rig as its file gives it, with no noise."""
    sweep: bool = False
    """Plot success against delay, bias and pendulum length."""
    population: str | None = option(type=one_of(POPULATIONS))
    """Draw a new rig for each episode, of 12 s, and plot which rigs fail."""
    push: float = option("RAD_S", 0, type=click.FloatRange(0, 100))
    """Halfway through each episode, add this to the pendulum's speed."""
    arm_target: float = option("RAD", 0.0)
    """Move the arm to this angle."""
    out: Path | None = option("FILE")
    """The plot. Default: sweep.png, or population.png."""

    def run(self) -> None:
        if self.out and not (self.sweep or self.population):
            raise UserError("--out names the plot of --sweep or --population, so give one of them")
        others = (self.population, self.push, self.arm_target, self.target, self.start != "hanging")
        if self.sweep and any(others):
            raise UserError("--sweep goes with none of --population, --push, --start and a target")
        keys = {"domain_randomization": not self.no_randomize} | self.given_keys
        keys |= without_none({"episode_length_s": self.duration})
        if self.sweep:
            self._sweep(new_plot(self.out, "sweep"), keys)
        else:
            self._score(new_plot(self.out, "population") if self.population else None, keys)

    def _score(self, plot: Path | None, keys: dict[str, Any]) -> None:
        keys |= self.pick("config", "rig", "episodes", "seed", "population", "start", "target")
        keys |= {"push_rad_s": self.push, "arm_target_rad": self.arm_target}
        # A controller may print, and the JSON must be alone.
        with contextlib.redirect_stdout(sys.stderr), Console(stderr=True).status("Scoring"):
            result = api.evaluate(self.policy, gains=parse_pairs(self.gain), **keys)
        if not self.population:
            click.echo(result.rig, err=True)
        if self.as_json:
            click.echo(json.dumps(result.to_dict()))
        else:
            print_scores({self.policy: result.scores})
        say = partial(click.echo, err=self.as_json)
        if followed := result.tracking:
            say(f" {followed}")
        if self.start == "hanging" and (
            caveat := window_caveat(max(each.duration_s for each in result.episodes))
        ):
            say(f" Note: {caveat}.")
        if plot:
            from furuta_ros.analysis.plots.scores import plot_population

            held = [each.held for each in result.episodes]
            title = f"{self.policy} on the {self.population} population"
            write_atomically(plot, plot_population(result.rigs, held, title))
            say(f"Wrote {plot}")
        elif isinstance(adaptive := result.policy.controller, Adaptive):
            say(f" In one episode, the policy worked out: {adaptive.findings()}")
            if result.scores.held_rate < 0.5 and (obstacle := adaptive.obstacle()):
                say(f" It says that {obstacle}.")

    def _sweep(self, plot: Path, keys: dict[str, Any]) -> None:
        from furuta_ros.analysis.plots.scores import plot_sweep
        from furuta_ros.sim.evaluation import POINTS, sweep

        curves: dict[str, list[tuple[float, float]]] = defaultdict(list)
        with contextlib.redirect_stdout(sys.stderr):
            setup = resolve(self.policy, self.config, self.rig, parse_pairs(self.gain), keys)
            click.echo(setup.chosen_rig)
            episodes = self.episodes or 32
            points = sweep(setup.policy, setup.contract, setup.rig, episodes, self.seed)
            for point in track(points, "sweeping", total=POINTS, console=Console(stderr=True)):
                curves[point.key].append((point.value, point.success_rate))
        title = f"{self.policy}: {episodes} episodes a point"
        write_atomically(plot, plot_sweep(curves, setup.rig, title))
        click.echo(json.dumps(curves) if self.as_json else f"Wrote {plot}")
