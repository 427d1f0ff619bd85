"""`furuta eval`."""

import contextlib
import json
import sys
from pathlib import Path
from typing import Any

import click
from rich.console import Console
from rich.progress import track

from furuta_ros import api
from furuta_ros.cli import options
from furuta_ros.cli.score_table import print_scores
from furuta_ros.cli.terms import SCORES, Explained
from furuta_ros.contract import warn_of_lower_caps
from furuta_ros.contract.scores import window_caveat
from furuta_ros.errors import UserError
from furuta_ros.policy import Policy
from furuta_ros.policy.adaptive.controller import Adaptive
from furuta_ros.policy.choice import ChosenRig, choose_rig
from furuta_ros.sim.population import POPULATIONS
from furuta_ros.storage import free_name, require_vacant, write_atomically


@click.command("eval", cls=Explained, tables={"Scores": SCORES})
@click.argument("policy")
@click.option("--config", metavar="PRESET|FILE", help="Default: robust, or a saved policy's own.")
@click.option("--gain", "gains", multiple=True, metavar="NAME=VALUE", help="Set a declared gain.")
@options.rig_option
@click.option(
    "--episodes",
    type=click.IntRange(1, 10000),
    help="Default: 256, or 32 a point of a sweep, or 500 rigs of a population.",
)
@click.option(
    "--duration", metavar="S", help="Seconds an episode. Default: the policy's, usually 8."
)
@click.option("--no-randomize", is_flag=True, help="The rig as its file gives it, with no noise.")
@click.option("--seed", type=options.SEED, default=0, show_default=True)
@click.option("--sweep", is_flag=True, help="Plot success against delay, bias and pendulum length.")
@click.option(
    "--population",
    type=click.Choice(list(POPULATIONS), case_sensitive=False),
    help="Draw a new rig for each episode, of 12 s, and plot which rigs fail.",
)
@click.option(
    "--push",
    type=click.FloatRange(0, 100),
    default=0,
    show_default=True,
    metavar="RAD_S",
    help="Halfway through each episode, add this to the pendulum's speed.",
)
@click.option(
    "--arm-target",
    type=float,
    default=0,
    metavar="RAD",
    help="Move the arm to this angle. Default: 0.",
)
@click.option(
    "--out",
    type=options.PATH,
    metavar="FILE",
    help="The plot. Default: sweep.png, or population.png.",
)
@options.json_option
@options.contract_flags(hidden=True)
def command(
    policy: str,
    config: str | None,
    gains: tuple[str, ...],
    rig: Path | None,
    episodes: int | None,
    duration: str | None,
    no_randomize: bool,
    seed: int,
    sweep: bool,
    population: str | None,
    push: float,
    arm_target: float,
    out: Path | None,
    as_json: bool,
    **flags: Any,
) -> None:
    """Score a policy in the twin.

    POLICY is a saved policy's folder, the bundled `adaptive` or `robust`, FILE.onnx,
    `classical`, or your own FILE.py:Class or module:Class.

    \b
    Example:
      furuta eval runs/first --episodes 64 --json
      furuta eval examples/pid.py:Pid --gain kp=3
      furuta eval adaptive --population wide
      furuta eval runs/first --sweep --out margins.png
    """
    if out and not (sweep or population):
        raise UserError(
            "--out names the plot of --sweep or --population, and neither was asked for"
        )
    if sweep and (population or push or arm_target):
        raise UserError("--sweep goes with none of --population, --push and --arm-target")
    if out:
        require_vacant(out, advice="name another with --out")
    keys: dict[str, Any] = {"domain_randomization": not no_randomize} | options.given_keys(flags)
    keys |= options.given_keys({"episode_length_s": duration})
    keys |= {"config": config, "rig": rig, "gains": options.parse_pairs(gains, "=")}
    # A controller may print, and the JSON must be alone.
    if sweep:
        plot = out or Path("sweep.png")
        with contextlib.redirect_stdout(sys.stderr):
            chosen, chosen_rig = api.load_policy(policy, **keys), choose_rig(rig, policy)
            curves = _sweep(policy, chosen, chosen_rig, episodes or 32, seed, plot)
        click.echo(json.dumps(curves) if as_json else f"Wrote {plot}")
        return
    keys |= {"episodes": episodes, "seed": seed, "population": population}
    with contextlib.redirect_stdout(sys.stderr), Console(stderr=True).status("Scoring"):
        result = api.evaluate(policy, push_rad_s=push, arm_target_rad=arm_target, **keys)
    if not population:
        click.echo(result.rig, err=True)
    scores = result.scores
    if as_json:
        click.echo(json.dumps(result.to_dict()))
    else:
        print_scores({policy: scores})
    if caveat := window_caveat(max(each.duration_s for each in result.episodes)):
        click.echo(f" Note: {caveat}.", err=as_json)
    if population:
        plot = _plot_population(f"{policy} on the {population} population", result, out)
        click.echo(f"Wrote {plot}", err=as_json)
    elif isinstance(adaptive := result.policy.controller, Adaptive):
        click.echo(f" In one episode, the policy worked out: {adaptive.findings()}", err=as_json)
        if scores.held_rate < 0.5 and (obstacle := adaptive.obstacle()):
            click.echo(f" It says that {obstacle}.", err=as_json)


def _plot_population(title: str, result: api.Evaluation, out: Path | None) -> Path:
    """Write the plot to `out`, or else under the first name that is free."""
    from furuta_ros.analysis.plots.population import plot_population

    plot, held = out or free_name("population", ".png"), [each.held for each in result.episodes]
    write_atomically(plot, plot_population(result.rigs, held, title))
    return plot


def _sweep(
    name: str, policy: Policy, chosen: ChosenRig, episodes: int, seed: int, plot: Path
) -> dict[str, list[tuple[float, float]]]:
    """Write the plot. Returns, for each swept key, its values with their success rates."""
    from furuta_ros.analysis.plots.sweep import plot_sweep
    from furuta_ros.sim.evaluation import POINTS, sweep

    require_vacant(plot, advice="name another with --out")
    warn_of_lower_caps(policy.contract, rig := chosen.params)
    click.echo(chosen, err=True)
    curves: dict[str, list[tuple[float, float]]] = {}
    points = sweep(policy, policy.contract, rig, episodes, seed)
    for point in track(points, "sweeping", total=POINTS, console=Console(stderr=True)):
        curves.setdefault(point.key, []).append((point.value, point.success_rate))
    write_atomically(plot, plot_sweep(curves, rig, f"{name}: {episodes} episodes a point"))
    return curves
