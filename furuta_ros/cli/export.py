"""`furuta export`."""

from pathlib import Path

import click

from furuta_ros import api
from furuta_ros.api.comparing import names_a_policy
from furuta_ros.api.recordings import FORMATS
from furuta_ros.cli.command import argument, one_of, option
from furuta_ros.cli.recording_options import ReadsRecordings
from furuta_ros.errors import UserError


class Export(ReadsRecordings):
    """Write a policy as ONNX, or a recording as CSV or a dataset.

    \b
    Example:
      furuta export runs/first --out policy.onnx
      furuta export runs/bag --out run.csv
      furuta export runs/bag --out datasets/swing-v0 --format minari
    """

    source: Path = argument()
    out: Path = option("PATH", ...)
    """The new file or folder."""
    format: str | None = option(type=one_of(("onnx", *FORMATS)))
    """Default: as --out ends."""
    policy: Path | None = option("DIR")
    """The policy that ran, if the bag lacks its contract."""
    config: str | None = option("PRESET|FILE")
    """The contract, in place of --policy's."""

    def run(self) -> None:
        out, contract = self.out, self.pick("policy", "config")
        kind = self.format or out.suffix.lower().removeprefix(".")
        if kind not in ("onnx", *FORMATS) or (kind != "minari" and out.is_dir()):
            raise UserError(f"--out is {out}: name a .onnx or .csv file, or give --format minari")
        if kind != "onnx":
            api.export_recording(self.read(self.source), out, format=kind, **contract)
        elif not names_a_policy(self.source) or any(contract.values()) or self.layout:
            raise UserError("ONNX is for a policy, which needs no option but --out")
        else:
            api.export_policy(self.source, out)
        click.echo(f"Wrote {out}")
