"""Programming a Nano through its bootloader, with avrdude."""

import re
import textwrap
from pathlib import Path
from subprocess import CompletedProcess

from furuta_ros.drivers.firmware.build import run_tool
from furuta_ros.drivers.port import SerialPort
from furuta_ros.errors import UserError

# Nothing tells which of the two a Nano has, other than trying.
BOOTLOADER_BAUDS = {"new (Optiboot)": 115_200, "old (ATmegaBOOT)": 57_600}
# Many clones carry the ATmega328PB, which runs the same image but has a signature of its own.
_PB_SIGNATURE = re.compile(r"1e ?95 ?16", re.IGNORECASE)


def flash(device: str, image: Path) -> str:
    """Write and verify an Intel HEX image. Returns the name of the bootloader that took it."""
    SerialPort(device).close()  # avrdude would not notice that a driver is using the port.
    failures = ""
    for bootloader, baud in BOOTLOADER_BAUDS.items():
        done = _avrdude("atmega328p", device, baud, image)
        if done.returncode and _PB_SIGNATURE.search(done.stdout):
            done = _avrdude("atmega328pb", device, baud, image)
        if done.returncode == 0:
            return bootloader
        said = textwrap.indent(done.stdout.strip()[-600:], "  ")
        failures += f"\nThrough the {bootloader} bootloader, avrdude said:\n{said}"
    raise UserError(
        f"neither bootloader on {device} took the firmware. Check that the board is a Nano with an "
        f"ATmega328P or 328PB, and that D0 and D1 are free.{failures}"
    )


def _avrdude(chip: str, device: str, baud: int, image: Path) -> CompletedProcess[str]:
    command = ["avrdude", "-q", "-p", chip, "-c", "arduino", "-x", "attempts=1", "-D"]
    command += ["-P", device, "-b", str(baud), "-U", f"flash:w:{image}:i"]
    return run_tool(command, "avrdude")
