"""`furuta identify`."""

import shlex
from pathlib import Path
from typing import Any

import click

from furuta_ros import api
from furuta_ros.api.recordings import require_few, require_rig_outputs
from furuta_ros.cli.options import PATH, policy_option, recording_options
from furuta_ros.cli.terms import Explained
from furuta_ros.storage import free_name


@click.command("identify", cls=Explained)
@click.argument("recordings", metavar="RECORDING...", type=PATH, nargs=-1, required=True)
@click.option("--out", type=PATH, metavar="FILE", required=True, help="The new rig file.")
@click.option("--rig", type=PATH, metavar="FILE", help="A rig file to start from.")
@policy_option
@recording_options
def command(
    recordings: tuple[Path, ...],
    out: Path,
    rig: Path | None,
    policy: Path | None,
    **layout: Any,
) -> None:
    """Fit a rig file to recorded runs or free swings.

    A plot beside the rig file compares its predictions with samples left out of the fit.
    A fit that predicts badly, or determines nothing, is refused.

    \b
    Example:
      furuta identify bags/first --out my_rig.yaml
      furuta train --rig my_rig.yaml --out runs/mine
    """
    require_few(recordings)
    require_rig_outputs(out)
    runs = [api.load_recording(path, **layout) for path in recordings]
    found = api.identify(runs, rig=rig, policy=policy)
    found.save(out)
    click.echo(f"{found.start} for what the recordings do not show\n")
    click.echo("\n".join(map(str, found.fit.calibration.findings)))
    click.echo(f"\nOn samples left out of the fit: {found.fit.prediction.summary()}")
    click.echo(f"Wrote {out} and {out.with_suffix('.png')}")
    words = ["furuta", "train", "--rig", str(out), "--out", str(free_name("my_policy", ""))]
    click.echo(f"To train a policy for this rig: {shlex.join(words)}")
