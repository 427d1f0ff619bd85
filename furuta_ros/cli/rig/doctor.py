"""`furuta doctor`."""

import contextlib
from pathlib import Path

import click

from furuta_ros.cli.options import rig_option
from furuta_ros.cli.rig.flash import port_option
from furuta_ros.contract import read_rig
from furuta_ros.errors import UserError
from furuta_ros.hardware.port import SerialPort, choose_port
from furuta_ros.hardware.tools.doctor import examine


@click.command("doctor")
@port_option
@rig_option
@click.option("--move", is_flag=True, help="Also turn the arm 11° and back, to check directions.")
def command(port: str | None, rig: Path | None, move: bool) -> None:
    """Check a rig: its port, firmware, round trip, magnet and noise at rest.

    The motor stays off unless --move is given.

    \b
    Example:
      furuta doctor --port /dev/ttyUSB0 --move
    """
    params, failed = read_rig(rig, drives_motor=True), []
    with contextlib.closing(SerialPort(choose_port(port))) as opened:
        for check in examine(opened, params, move):
            verdict = "FAIL" if check.advice else "warn" if check.warning else "ok"
            click.echo(f"{verdict:<5}{check.name}: {check.finding}")
            if check.advice or check.warning:
                click.echo(f"     {check.advice or check.warning}")
            if check.advice:
                failed.append(check.name)
    if failed:
        raise UserError(f"the rig is not ready: {', '.join(failed)}")
