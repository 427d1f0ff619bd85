"""Programming a Nano through its bootloader, with avrdude."""

from pathlib import Path

from furuta_ros.errors import UserError
from furuta_ros.hardware.port import SerialPort
from furuta_ros.hardware.tools.build import run_tool

# Nothing tells which of the two a Nano has, other than trying.
BOOTLOADER_BAUDS = {"new (Optiboot)": 115_200, "old (ATmegaBOOT)": 57_600}


def flash(device: str, image: Path) -> str:
    """Write and verify an Intel HEX image. Returns the name of the bootloader that took it."""
    SerialPort(device).close()  # avrdude would not notice that a driver is using the port.
    for bootloader, baud in BOOTLOADER_BAUDS.items():
        command = ["avrdude", "-q", "-p", "atmega328p", "-c", "arduino", "-x", "attempts=1", "-D"]
        command += ["-P", device, "-b", str(baud), "-U", f"flash:w:{image}:i"]
        done = run_tool(command, "avrdude")
        if done.returncode == 0:
            return bootloader
    raise UserError(
        f"neither bootloader on {device} took the firmware. Check that the board is a Nano with an "
        f"ATmega328P and that D0 and D1 are free. avrdude said:\n{done.stdout.strip()[-600:]}"
    )
