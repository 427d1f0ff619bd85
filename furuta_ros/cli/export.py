"""`furuta export`."""

from pathlib import Path
from typing import Any

import click

from furuta_ros import api
from furuta_ros.api.recordings import FORMATS
from furuta_ros.api.scoring import names_a_policy
from furuta_ros.cli.options import PATH, policy_option, recording_options
from furuta_ros.cli.terms import Explained
from furuta_ros.errors import UserError


@click.command("export", cls=Explained)
@click.argument("source", type=PATH)
@click.option("--out", type=PATH, required=True, metavar="PATH", help="The new file or folder.")
@click.option(
    "--format",
    "kind",
    type=click.Choice(("onnx", *FORMATS), case_sensitive=False),
    help="Default: as --out ends.",
)
@policy_option
@click.option("--config", metavar="PRESET|FILE", help="The contract, in place of --policy's.")
@recording_options
def command(
    source: Path,
    out: Path,
    kind: str | None,
    policy: Path | None,
    config: str | None,
    **layout: Any,
) -> None:
    """Write a policy as ONNX, or a recording as CSV or a dataset.

    \b
    Example:
      furuta export runs/first --out policy.onnx
      furuta export runs/bag --out run.csv
      furuta export runs/bag --out datasets/swing-v0 --format minari
    """
    kind = kind or out.suffix.lower().removeprefix(".")
    if kind not in ("onnx", *FORMATS) or (kind != "minari" and out.is_dir()):
        raise UserError(f"--out is {out}: name a .onnx or .csv file, or give --format minari")
    if kind == "onnx":
        if not names_a_policy(source) or policy or config or any(layout.values()):
            raise UserError("ONNX is for a policy, which needs no option but --out")
        api.export_policy(source, out)
    else:
        recording = api.load_recording(source, **layout)
        api.export_recording(recording, out, format=kind, policy=policy, config=config)
    click.echo(f"Wrote {out}")
