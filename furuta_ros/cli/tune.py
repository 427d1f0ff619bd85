"""`furuta tune`."""

import json
import sys
import time
from collections.abc import Iterator
from pathlib import Path

import click
from rich import progress as rich
from rich.console import Console

from furuta_ros.cli.command import option
from furuta_ros.cli.options import MovesMotor, PrintsJson, UsesSeed
from furuta_ros.contract import RigFault, read_rig
from furuta_ros.errors import UserError
from furuta_ros.policy import saved
from furuta_ros.policy.rig_choice import choose_rig, is_taken_whole
from furuta_ros.policy.student import Student
from furuta_ros.resources import as_typed, bundled_policy, has_ros
from furuta_ros.runner.arm_zero import confirm_centre
from furuta_ros.storage import holding

_QUESTION = (
    "The motor is about to move, gently at first and then fast. Is the arm at its centre, with "
    "nothing in its way?"
)


class AtTerminal:
    """The person who runs the tuning. All that it shows goes to standard error."""

    def __init__(self, has_agreed: bool) -> None:
        self._has_agreed = has_agreed

    def tell(self, words: str) -> None:
        click.echo(words, err=True)

    def follow(self, shares: Iterator[float]) -> None:
        console = Console(stderr=True)
        columns = rich.BarColumn(), rich.TimeElapsedColumn()
        with rich.Progress(*columns, console=console, disable=not console.is_terminal) as bar:
            task = bar.add_task("", total=1.001)  # At its total the clock would stop.
            for share in shares:
                bar.update(task, completed=share)

    def allow_the_motor(self) -> None:
        if not self._has_agreed:
            click.echo(f"{_QUESTION} [y/N] ", err=True, nl=False)
            self._has_agreed = sys.stdin.readline().strip().lower() in ("y", "yes")
        if not self._has_agreed:
            raise UserError("the motor was not moved. Answer y, or give --yes, once all is clear")


class Tune(PrintsJson, UsesSeed, MovesMotor):
    """Take a freshly wired rig to a policy of its own.

    It checks the rig, sways the arm gently, fits the twin to what it sees, trains there, and tries
    the result on the rig, again if need be. After Ctrl-C, the same command goes on where it was.

    \b
    Example:
      furuta tune --port /dev/ttyUSB0 --out runs/mine
      furuta launch real policy:=runs/mine
    """

    out: Path = option("DIR", ...)
    """A new folder, or one to go on with."""
    policy: Path | None = option("DIR")
    """The policy to start from. Default: the bundled one that suits the rig best."""
    yes: bool = False
    """Move the motor without asking first. It does not confirm that an unparked arm is centred."""

    def run(self) -> None:
        from furuta_ros.learning.tuning.folder import TuneFolder
        from furuta_ros.learning.tuning.guide import MAX_TRIALS, Guide

        out, policy, started_s = self.out, self.policy, time.monotonic()
        folder = TuneFolder(out)
        click.get_current_context().with_resource(holding(out))
        if policy and isinstance(saved.load(policy).controller, Student):
            raise UserError(f"{policy} is a student, which cannot learn; start from its teacher")
        bundled = [bundled_policy("robust"), bundled_policy("adaptive")]
        starts = [saved.find_policy(policy)] if policy else bundled
        chosen, address = choose_rig(self.rig, policy, drives_motor=True), self.address.settled()
        folder.require_same(starts[0] if policy else None, chosen.params if self.rig else None)
        guide = Guide(address, folder, starts, chosen.params, AtTerminal(self.yes), self.seed)
        guide.is_centred = not folder.progress.passed and confirm_centre(address, self.centred)
        click.echo(f"{chosen} as a first guess.", err=True)
        again = "The same command goes on from here"
        try:
            passed = guide.run()
        except RigFault as fault:
            raise click.ClickException(f"the motor is off: {fault}. {again}") from None
        except KeyboardInterrupt:
            click.echo(f"\nInterrupted, with the motor off and nothing lost. {again}.", err=True)
            raise click.Abort from None

        progress = folder.progress
        if self.as_json:
            figures = progress.model_dump(include={"rig_time_s", "trials", "passed"})
            figures["wall_time_s"] = round(time.monotonic() - started_s, 1)
            click.echo(json.dumps(figures))
        if not passed:
            raise click.ClickException(
                f"the pendulum balanced in none of {MAX_TRIALS} trials. {out / 'report.png'} shows "
                f"the last, and {out / 'rig.png'} how well the twin fits. {again}"
            )
        keys, rig = address._asdict() | {"policy": out}, out / saved.RIG_FILE
        keys["rig"] = "" if is_taken_whole(read_rig(rig)) else rig
        words = ["furuta", "launch", "real", *(f"{k}:={v}" for k, v in keys.items() if v)]
        if not has_ros():
            words = ["furuta", "run", str(keys.pop("policy"))]
            words += [f"--{key}={value}" for key, value in keys.items() if value]
        click.echo(
            f"Tuned with {progress.rig_time_s:.1f} s of rig time. {out} holds the policy, its "
            f"rig.yaml, the recordings and report.png. Run it with: {as_typed(words)}",
            err=self.as_json,
        )
