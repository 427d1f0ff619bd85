"""`furuta flash`."""

import contextlib
import shlex
from pathlib import Path

import click

from furuta_ros.cli.options import PATH, rig_option
from furuta_ros.cli.terms import Explained
from furuta_ros.contract import warn_of_lower_caps
from furuta_ros.drivers.detect import await_firmware
from furuta_ros.drivers.firmware.build import firmware_image, image_with
from furuta_ros.drivers.firmware.flash import flash
from furuta_ros.drivers.firmware.program import pack_program
from furuta_ros.drivers.firmware.standalone import StandaloneBoard
from furuta_ros.drivers.port import SerialPort, choose_port
from furuta_ros.errors import UserError
from furuta_ros.policy import load
from furuta_ros.policy.choice import choose_rig
from furuta_ros.policy.student import require_student

port_option = click.option("--port", metavar="DEVICE", help="Default: the only USB serial port.")
student_option = click.option(
    "--policy", type=PATH, metavar="DIR", help="A student of `furuta distill`, to run with no host."
)


@click.command("flash", cls=Explained)
@port_option
@student_option
@rig_option
def command(port: str | None, policy: Path | None, rig: Path | None) -> None:
    """Write the firmware to the Nano, in place of all that it holds.

    Switch the motor's power off first: the driver's pins float while the bootloader runs. With
    --policy, the rig then starts by itself whenever it is powered up.

    \b
    Example:
      furuta flash --port /dev/ttyUSB0
      furuta flash --port /dev/ttyUSB0 --policy runs/student --rig my-rig.yaml
    """
    if rig and not policy:
        raise UserError("--rig goes on the board only with --policy; otherwise a launch takes it")
    chosen_rig = choose_rig(rig, policy, drives_motor=True)
    program = read_program(policy, rig) if policy else None
    device, image = choose_port(port), image_with(program) if program else firmware_image()
    if program:
        click.echo(chosen_rig, err=True)
    click.echo(f"Writing the firmware to {device}", err=True)
    bootloader = flash(device, image)
    click.echo(f"Written and verified through the {bootloader} bootloader.")
    with contextlib.closing(SerialPort(device)) as opened:
        if not program:
            version = await_firmware(opened)
            click.echo(
                f"Firmware {version} answers. Next: furuta doctor --port {shlex.quote(device)}"
            )
            return
        version = StandaloneBoard(opened, program).version
    click.echo(
        f"Firmware {version} answers, and the policy has passed its check. Centre the arm, switch "
        "the motor's power on and press the Nano's reset button: the rig will start by itself."
    )


def read_program(policy: Path, rig: Path | None) -> bytes:
    """What the board needs in order to run a saved student on `rig`, or on its own rig."""
    chosen, params = load(policy), choose_rig(rig, policy).params
    warn_of_lower_caps(chosen.contract, params)
    return pack_program(chosen.contract, params, require_student(chosen.controller, policy))
