"""`furuta emulate`."""

import contextlib
import math
import sys
from contextlib import closing
from functools import partial
from pathlib import Path

import click

from furuta_ros.cli.command import option
from furuta_ros.cli.flash import read_program
from furuta_ros.cli.options import MayHavePage, UsesRig
from furuta_ros.contract import Array, Sample
from furuta_ros.dashboard.link import PageLink
from furuta_ros.drivers.firmware.build import firmware_image, image_with
from furuta_ros.drivers.firmware.library import sketch_image
from furuta_ros.emulator.flaws import Flaws
from furuta_ros.errors import UserError
from furuta_ros.policy.rig_choice import choose_rig
from furuta_ros.recordings.tick import Tick
from furuta_ros.signals import handling, stop_signals
from furuta_ros.storage import require_vacant

_PAGE_MS = 20
_SKETCH_RIGS = dict.fromkeys(("dc_motor", "qube_qflex"), "qube-servo-2")


class Emulate(MayHavePage, UsesRig):
    """Offer an emulated rig on a serial port.

    The real firmware runs on an emulated Nano, whose pins drive the twin. With --sketch, a sketch
    for the Arduino library runs on an emulated Uno instead.

    Opening the port resets the board, which starts in the Nano's old bootloader.

    \b
    Example:
      furuta emulate --link /tmp/nano &
      furuta launch real port:=/tmp/nano duration:=10
      furuta emulate --link /tmp/uno --sketch dc_motor --rig qube-servo-3
      furuta emulate --link /tmp/cheap --encoder clone --glitches-per-s 2 --latency-timer-ms 16
      furuta emulate --link /tmp/alone --policy runs/student --duration 20 --log true.csv
    """

    keys = Flaws
    link: Path = option("PATH", ...)
    """Where to put the serial port."""
    policy: Path | None = option("DIR")
    """A student of `furuta distill`, to run with no host."""
    sketch: str | None = option("NAME|FILE")
    """dc_motor, stepper, qube_qflex, or your own .ino file with the pins of one of those."""
    duration: float | None = option("S", type=float)
    """Default: run until Ctrl-C."""
    log: Path | None = option("FILE")
    """Write the true state each ms, as CSV."""

    def run(self) -> None:
        from furuta_ros.emulator.bench import Bench, sketch_wiring
        from furuta_ros.emulator.chip import Chip, Wiring
        from furuta_ros.emulator.realtime import Terminal, old_bootloader, serve

        if self.duration is not None and not self.duration > 0:
            raise UserError(f"--duration is {self.duration:g}, but it must be above 0")
        policy, log, wants_page, watch = self.policy, self.log, self.wants_page(), None
        rig = self.rig or _SKETCH_RIGS.get((self.sketch or "").lower())
        chosen_rig, flaws = choose_rig(rig, policy), Flaws.parse(self.given_keys)
        if log:
            require_vacant(log)
        if not self.sketch:
            image = image_with(read_program(policy, self.rig)) if policy else firmware_image()
            images, wiring = [image, old_bootloader()], Wiring.STEPPER_AND_AS5600
        elif policy or flaws.encoder != "good" or flaws.glitches_per_s:
            raise UserError("--policy, --encoder and --glitches-per-s are not for a --sketch")
        else:
            images = [sketch_image(self.sketch)]
            wiring = sketch_wiring(chosen_rig.params)
        with handling(*stop_signals(), by=lambda *_: sys.exit(0)), contextlib.ExitStack() as stack:
            chip = stack.enter_context(closing(Chip(images, wiring)))
            bench = Bench(chip, chosen_rig.params, flaws)
            if wants_page:
                page = PageLink("TrueRigPage", self.web_port, chosen_rig.params, _PAGE_MS / 1000)
                stack.callback(page.close, "Not live: the emulator has ended.")
                click.echo(f"The page is at {page.address}")
                watch = partial(_show, page)
            terminal = stack.enter_context(closing(Terminal(self.link)))
            file = stack.enter_context(log.open("x", buffering=1)) if log else None
            click.echo(f"The emulated rig is on {self.link}")
            click.echo(chosen_rig, err=True)
            serve(chip, bench, terminal, self.duration or math.inf, file, watch)


def _show(page: PageLink, time_ms: int, state: Array, is_on: bool) -> bool:
    """True if the page's reset button has been pressed."""
    if time_ms % _PAGE_MS:
        return False
    return bool(page.exchange(Tick(Sample.single(0, *state), time_ms / 1000, engaged=is_on)))
