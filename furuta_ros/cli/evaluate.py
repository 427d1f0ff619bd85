"""`furuta eval`."""

import contextlib
import json
import sys
from pathlib import Path
from typing import Any

import click
from rich.console import Console
from rich.progress import track

from furuta_ros.cli import options
from furuta_ros.cli.score_table import print_scores
from furuta_ros.contract import RigParams, read_rig, warn_of_lower_caps
from furuta_ros.errors import UserError
from furuta_ros.policy import Policy
from furuta_ros.policy.choice import Kind, choose_policy, config_keys, kind_of
from furuta_ros.storage import require_vacant, write_atomically


@click.command("eval")
@click.argument("policy")
@click.option("--config", metavar="PRESET|FILE", help="Default: robust, or a saved policy's own.")
@click.option("--gain", "gains", multiple=True, metavar="NAME=VALUE", help="Set a declared gain.")
@options.rig_option
@click.option(
    "--episodes", type=click.IntRange(1, 10000), help="Default: 256, or 32 a point of a sweep."
)
@click.option("--duration", metavar="S", help="Seconds an episode. Default: as in the contract.")
@click.option("--no-randomize", is_flag=True, help="The rig as its file gives it, with no noise.")
@click.option("--seed", type=options.SEED, default=0, show_default=True)
@click.option("--sweep", is_flag=True, help="Plot success against delay, bias and pendulum length.")
@click.option(
    "--out", type=options.PATH, metavar="FILE", help="The sweep's PNG. Default: sweep.png."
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
    out: Path | None,
    as_json: bool,
    **flags: Any,
) -> None:
    """Score a policy in the twin.

    POLICY is a saved policy's folder, `classical`, or your own FILE.py:Class or module:Class.

    \b
    Example:
      furuta eval runs/first --episodes 64 --json
      furuta eval examples/pid.py:Pid --gain kp=3
      furuta eval runs/first --sweep --out margins.png
    """
    from furuta_ros.sim.evaluation import evaluate

    if out and not sweep:
        raise UserError("--out names the plot of --sweep, which was not asked for")
    if kind_of(policy) in (Kind.EXTERNAL, Kind.NONE):
        raise UserError(f"the policy `{policy}` exists only in a graph; use `furuta launch sim`")
    keys = config_keys(policy, config)
    keys |= {"domain_randomization": not no_randomize} | options.given_keys(flags)
    if duration is not None:
        keys["episode_length_s"] = duration
    params = read_rig(rig)
    with contextlib.redirect_stdout(sys.stderr):  # A controller may print, and JSON must be alone.
        chosen = choose_policy(policy, params, keys, options.parse_pairs(gains, "="))
        warn_of_lower_caps(chosen.contract, params)
        if sweep:
            plot = out or Path("sweep.png")
            curves = _sweep(policy, chosen, params, episodes or 32, seed, plot)
        else:
            scores = evaluate(chosen, chosen.contract, params, episodes or 256, seed)
    if as_json:
        click.echo(json.dumps(curves if sweep else scores._asdict()))
    elif sweep:
        click.echo(f"Wrote {plot}")
    else:
        print_scores({policy: scores})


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
