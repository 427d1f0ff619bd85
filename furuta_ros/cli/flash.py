"""`furuta flash`."""

import contextlib
from pathlib import Path

import click

from furuta_ros.cli.command import option
from furuta_ros.cli.options import UsesPort
from furuta_ros.drivers.detect import await_firmware
from furuta_ros.drivers.firmware.build import firmware_image, image_with
from furuta_ros.drivers.firmware.flash import flash
from furuta_ros.drivers.firmware.program import pack_program
from furuta_ros.drivers.firmware.standalone import StandaloneBoard
from furuta_ros.drivers.port import SerialPort, choose_port
from furuta_ros.errors import UserError
from furuta_ros.policy import load
from furuta_ros.policy.rig_choice import choose_rig
from furuta_ros.policy.setup import resolve
from furuta_ros.policy.student import require_student
from furuta_ros.resources import as_typed


class Flash(UsesPort):
    """Write the firmware to the Nano, in place of all that it holds.

    Switch the motor's power off first: the driver's pins float while the bootloader runs. With
    --policy, the rig then starts by itself whenever it is powered up.

    \b
    Example:
      furuta flash --port /dev/ttyUSB0
      furuta flash --port /dev/ttyUSB0 --policy runs/student --rig my-rig.yaml
    """

    policy: Path | None = option("DIR")
    """A student of `furuta distill`, to run with no host."""

    def run(self) -> None:
        if self.rig and not self.policy:
            raise UserError(
                "--rig goes on the board only with --policy; otherwise a launch takes it"
            )
        chosen_rig = choose_rig(self.rig, self.policy, drives_motor=True)
        program = read_program(self.policy, self.rig) if self.policy else None
        device, image = choose_port(self.port), image_with(program) if program else firmware_image()
        if program:
            click.echo(chosen_rig, err=True)
        click.echo(f"Writing the firmware to {device}", err=True)
        bootloader = flash(device, image)
        click.echo(f"Written and verified through the {bootloader} bootloader.")
        with contextlib.closing(SerialPort(device)) as opened:
            if not program:
                version = await_firmware(opened)
                doctor = as_typed(["furuta", "doctor", "--port", device])
                click.echo(f"Firmware {version} answers. Next: {doctor}")
                return
            version = StandaloneBoard(opened, program).version
        click.echo(
            f"Firmware {version} answers, and the policy has passed its check. Centre the arm, "
            "switch the motor's power on and press the Nano's reset button: the rig will start by "
            "itself."
        )


def read_program(policy: Path, rig: Path | None) -> bytes:
    """What the board needs in order to run a saved student on `rig`, or on its own rig."""
    setup = resolve(load(policy), rig=rig)
    return pack_program(setup.contract, setup.rig, require_student(setup.policy.controller, policy))
