"""`furuta doctor`."""

import contextlib
import sys
from pathlib import Path
from typing import Any

import click

from furuta_ros.analysis.doctor.check import Bystander
from furuta_ros.analysis.doctor.examination import examine
from furuta_ros.cli.command import option
from furuta_ros.cli.options import MovesMotor
from furuta_ros.contract import RigParams
from furuta_ros.errors import UserError
from furuta_ros.policy.rig_choice import choose_rig
from furuta_ros.resources import as_typed
from furuta_ros.runner.arm_zero import confirm_centre
from furuta_ros.storage import free_name, require_vacant, write_atomically


class _AtTerminal(Bystander):
    """The user. A script, whose input is no terminal, is asked nothing."""

    def tell(self, words: str) -> None:
        click.echo(f"     {words}")

    def saw_counter_clockwise(self) -> bool | None:
        question = "Did the arm first turn counter-clockwise, seen from above?"
        return click.confirm(question, default=None) if sys.stdin.isatty() else None

    def measures_arm_m(self) -> float | None:
        if not sys.stdin.isatty():
            return None
        question = "How many mm is it from the motor's axis to the pendulum?"
        return float(click.prompt(question, type=click.FloatRange(10, 1000))) / 1000

    def does_by_hand(self, task: str) -> bool:
        if not sys.stdin.isatty():
            return False
        return not click.prompt(
            f"{task}. Then press Enter, or type s to skip", "", show_default=False
        )


class Doctor(MovesMotor):
    """Check a rig: its link, its encoders and its motor.

    The motor stays off unless --move is given. A new rig file is written if there is a key that
    cures a failure, or one that describes the rig's parts.

    \b
    Example:
      furuta doctor --port /dev/ttyUSB0 --move
    """

    move: bool = False
    """Also turn the arm a little and back, to check the motor, its stopping, and all signs."""
    out: Path | None = option("FILE")
    """Where to write the rig file. Default: rig.yaml, or rig-2.yaml if that exists."""

    def run(self) -> None:
        chosen_rig = choose_rig(self.rig, drives_motor=True)
        params, failed = chosen_rig.params, []
        mends: dict[str, Any] = {}
        if self.out:
            require_vacant(self.out)
        address = self.address.settled()
        is_centred = self.move and confirm_centre(address, self.centred)
        with contextlib.closing(address.open()) as opened:
            click.echo(chosen_rig, err=True)
            for check in examine(opened, params, self.move, _AtTerminal(), is_centred):
                click.echo(check)
                if check.advice:
                    failed.append(check.name)
                mends |= dict(check.mend)
        if mends:
            _write(
                params.replace(**mends),
                self.out,
                [*address.flags, *(["--move"] if self.move else [])],
            )
        if failed:
            raise UserError(f"the rig is not ready: {', '.join(failed)}")


def _write(rig: RigParams, out: Path | None, flags: list[str]) -> None:
    out = out or free_name("rig", ".yaml")
    write_atomically(out, rig.to_yaml().encode())
    again = as_typed(["furuta", "doctor", *flags, "--rig", str(out)])
    click.echo(f"Wrote {out}, which a launch takes as rig:={out}. Check again with: {again}")
