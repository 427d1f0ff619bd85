"""`furuta eval`."""

import contextlib
import itertools
import json
import math
import sys
from pathlib import Path
from typing import Any

import click
from rich.console import Console
from rich.progress import track

from furuta_ros.cli import options
from furuta_ros.cli.score_table import print_scores
from furuta_ros.contract import RigParams, warn_of_lower_caps
from furuta_ros.contract.scores import Tally, summarize
from furuta_ros.errors import UserError
from furuta_ros.policy import Policy
from furuta_ros.policy.adaptive.controller import Adaptive
from furuta_ros.policy.choice import Kind, choose_policy, choose_rig, config_keys, kind_of
from furuta_ros.sim.population import EPISODE_S, POPULATIONS
from furuta_ros.storage import require_vacant, write_atomically


@click.command("eval")
@click.argument("policy")
@click.option("--config", metavar="PRESET|FILE", help="Default: robust, or a saved policy's own.")
@click.option("--gain", "gains", multiple=True, metavar="NAME=VALUE", help="Set a declared gain.")
@options.rig_option
@click.option(
    "--episodes",
    type=click.IntRange(1, 10000),
    help="Default: 256, or 32 a point of a sweep, or 500 rigs of a population.",
)
@click.option("--duration", metavar="S", help="Seconds an episode. Default: as in the contract.")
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
    metavar="RAD_S",
    help="Halfway through each episode, add this to the pendulum's speed.",
)
@click.option("--out", type=options.PATH, metavar="FILE", help="The PNG of a sweep or population.")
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
    out: Path | None,
    as_json: bool,
    **flags: Any,
) -> None:
    """Score a policy in the twin.

    POLICY is a saved policy's folder, the bundled `adaptive` or `robust`, `classical`, or your own
    FILE.py:Class or module:Class.

    \b
    Example:
      furuta eval runs/first --episodes 64 --json
      furuta eval examples/pid.py:Pid --gain kp=3
      furuta eval adaptive --population wide
      furuta eval runs/first --sweep --out margins.png
    """
    from furuta_ros.sim.evaluation import run_episodes

    if out and not (sweep or population):
        raise UserError(
            "--out names the plot of --sweep or --population, and neither was asked for"
        )
    if sweep and (population or push):
        raise UserError("--sweep goes with neither --population nor --push")
    if math.isnan(push):
        raise UserError("--push must be a number from 0 to 100")
    if population and rig and kind_of(policy) is Kind.SAVED:
        raise UserError("--population draws its own rigs, and a saved policy reads no --rig")
    if out:
        require_vacant(out, "name another with --out")
    if kind_of(policy) in (Kind.EXTERNAL, Kind.NONE):
        raise UserError(f"the policy `{policy}` exists only in a graph; use `furuta launch sim`")
    keys = config_keys(policy, config)
    keys |= {"episode_length_s": EPISODE_S} if population else {}
    keys |= {"domain_randomization": not no_randomize} | options.given_keys(flags)
    if duration is not None:
        keys["episode_length_s"] = duration
    chosen_rig = choose_rig(rig, policy)
    params = chosen_rig.params
    with contextlib.redirect_stdout(sys.stderr):  # A controller may print, and JSON must be alone.
        chosen = choose_policy(policy, params, keys, options.parse_pairs(gains, "="))
        warn_of_lower_caps(chosen.contract, params)
        if not population:
            click.echo(chosen_rig, err=True)
        if sweep:
            plot = out or Path("sweep.png")
            curves = _sweep(policy, chosen, params, episodes or 32, seed, plot)
        else:
            rigs = [params] * (episodes or 256)
            if population:
                rigs = POPULATIONS[population].draw_many(episodes or 500, seed)
                click.echo(f"Scoring on {len(rigs)} rigs; 500 take up to a minute", err=True)
            tallies = run_episodes(chosen, chosen.contract, rigs, seed, push)
    if sweep:
        click.echo(json.dumps(curves) if as_json else f"Wrote {plot}")
        return
    scores = summarize(tallies)
    if as_json:
        click.echo(json.dumps(scores._asdict()))
    else:
        print_scores({policy: scores})
    if population:
        plot = _plot_population(f"{policy} on the {population} population", rigs, tallies, out)
        click.echo(f"Wrote {plot}", err=as_json)
    elif isinstance(adaptive := chosen.controller, Adaptive):
        click.echo(f" In one episode, the policy worked out: {adaptive.findings()}", err=as_json)
        if scores.held_rate < 0.5 and (obstacle := adaptive.obstacle()):
            click.echo(f" It says that {obstacle}.", err=as_json)


def _plot_population(
    title: str, rigs: list[RigParams], tallies: list[Tally], out: Path | None
) -> Path:
    """Write the plot to `out`, or else under the first name that is free."""
    from furuta_ros.analysis.plots.population import plot_population

    names = (Path(f"population{f'-{n}' if n > 1 else ''}.png") for n in itertools.count(1))
    plot = out or next(name for name in names if not name.exists())
    write_atomically(plot, plot_population(rigs, [tally.held for tally in tallies], title))
    return plot


def _sweep(
    name: str, policy: Policy, rig: RigParams, episodes: int, seed: int, plot: Path
) -> dict[str, list[tuple[float, float]]]:
    """Write the plot. Returns, for each swept key, its values with their success rates."""
    from furuta_ros.analysis.plots.sweep import plot_sweep
    from furuta_ros.sim.evaluation import POINTS, sweep

    require_vacant(plot, "name another with --out")
    curves: dict[str, list[tuple[float, float]]] = {}
    points = sweep(policy, policy.contract, rig, episodes, seed)
    for point in track(points, "sweeping", total=POINTS, console=Console(stderr=True)):
        curves.setdefault(point.key, []).append((point.value, point.success_rate))
    write_atomically(plot, plot_sweep(curves, rig, f"{name}: {episodes} episodes a point"))
    return curves
