"""`furuta identify`."""

from pathlib import Path

import click

from furuta_ros import api
from furuta_ros.api.recordings import require_few, require_rig_outputs
from furuta_ros.cli.command import argument, option
from furuta_ros.cli.recording_options import ReadsRecordings
from furuta_ros.resources import as_typed
from furuta_ros.storage import free_name


class Identify(ReadsRecordings):
    """Fit a rig file to recorded runs or free swings.

    A plot beside the rig file compares its predictions with samples left out of the fit.
    A fit that predicts badly, or determines nothing, is refused.

    \b
    Example:
      furuta identify bags/first --out my_rig.yaml
      furuta train --rig my_rig.yaml --out runs/mine
    """

    recordings: tuple[Path, ...] = argument("RECORDING...", nargs=-1)
    out: Path = option("FILE", ...)
    """The new rig file."""
    rig: Path | None = option("FILE")
    """A rig file to start from."""
    policy: Path | None = option("DIR")
    """The policy that ran, if the bag lacks its contract."""

    def run(self) -> None:
        require_few(self.recordings)
        require_rig_outputs(self.out)
        runs = list(map(self.read, self.recordings))
        found = api.identify(runs, rig=self.rig, policy=self.policy)
        found.save(self.out)
        click.echo(f"{found.start} for what the recordings do not show\n")
        click.echo("\n".join(map(str, found.fit.calibration.findings)))
        click.echo(f"\nOn samples left out of the fit: {found.fit.prediction.summary()}")
        click.echo(f"Wrote {self.out} and {self.out.with_suffix('.png')}")
        if missing := found.rig.missing_constants:
            click.echo(
                f"Only a log of voltages shows the motor. To train, add {', '.join(missing)}"
            )
            return
        words = [
            "furuta",
            "train",
            "--rig",
            str(self.out),
            "--out",
            str(free_name("my_policy", "")),
        ]
        click.echo(f"To train a policy for this rig: {as_typed(words)}")
