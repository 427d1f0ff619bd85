"""`furuta arduino`."""

from pathlib import Path

import click

from furuta_ros.cli.command import Command, option
from furuta_ros.drivers.firmware.library import library_zip
from furuta_ros.storage import free_name, require_vacant, write_atomically


class Arduino(Command):
    """Write the Arduino library as a zip file.

    It is for a rig with any board that Arduino supports, and any motor and encoders. Its examples
    show a DC motor, a stepper, a QUBE with the QFLEX 2 panel, and a SimpleFOC motor.

    \b
    Example:
      furuta arduino --out Furuta.zip
    """

    out: Path | None = option("FILE")
    """Default: Furuta.zip, or Furuta-2.zip if that exists."""

    def run(self) -> None:
        require_vacant(out := self.out or free_name("Furuta", ".zip"))
        write_atomically(out, library_zip())
        click.echo(
            f"Wrote {out}. In the Arduino IDE, choose Sketch > Include Library > Add .ZIP Library, "
            "and upload one of File > Examples > Furuta. Next: furuta doctor --move"
        )
