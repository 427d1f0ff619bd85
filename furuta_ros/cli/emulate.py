"""`furuta emulate`."""

import contextlib
import math
import signal
import sys
from pathlib import Path
from typing import Any

import click

from furuta_ros.cli.flash import read_program, student_option
from furuta_ros.cli.options import PATH, given_keys, key_flags, rig_option
from furuta_ros.cli.serving import web_port_option
from furuta_ros.cli.terms import Explained
from furuta_ros.drivers.firmware.build import firmware_image, image_with
from furuta_ros.emulator.flaws import Flaws
from furuta_ros.errors import UserError
from furuta_ros.graph.arguments import DEFAULT_PORT
from furuta_ros.policy.choice import choose_rig
from furuta_ros.storage import require_vacant


@click.command("emulate", cls=Explained)
@click.option("--link", type=PATH, required=True, help="Where to put the serial port.")
@rig_option
@student_option
@click.option("--duration", type=float, metavar="S", help="Default: run until Ctrl-C.")
@click.option("--log", type=PATH, metavar="FILE", help="Write the true state each ms, as CSV.")
@click.option("--web", is_flag=True, help="Show the rig's true state on a page in the browser.")
@web_port_option
@key_flags(Flaws)
def command(
    link: Path,
    rig: Path | None,
    policy: Path | None,
    duration: float | None,
    log: Path | None,
    web: bool,
    web_port: int,
    **flags: Any,
) -> None:
    """Offer an emulated rig on a serial port.

    The real firmware runs on an emulated Nano, whose pins drive the twin.

    Opening the port resets the board, which starts in the Nano's old bootloader.

    \b
    Example:
      furuta emulate --link /tmp/nano &
      furuta launch real port:=/tmp/nano duration:=10
      furuta emulate --link /tmp/cheap --encoder clone --glitches-per-s 2 --latency-timer-ms 16
      furuta emulate --link /tmp/alone --policy runs/student --duration 20 --log true.csv
    """
    from furuta_ros.dashboard.true_rig import TrueRigPage
    from furuta_ros.emulator.bench import Bench
    from furuta_ros.emulator.chip import Chip
    from furuta_ros.emulator.realtime import old_bootloader, serve
    from furuta_ros.emulator.terminal import Terminal

    if duration is not None and not duration > 0:
        raise UserError(f"--duration is {duration:g}, but it must be above 0")
    if web_port != DEFAULT_PORT and not web:
        raise UserError("--web-port is the page's port, so it needs --web")
    chosen_rig, flaws = choose_rig(rig, policy), Flaws.parse(given_keys(flags))
    if log:
        require_vacant(log)
    image = image_with(read_program(policy, rig)) if policy else firmware_image()
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, lambda *_: sys.exit(0))
    with contextlib.ExitStack() as stack:
        chip = Chip([image, old_bootloader()])
        stack.callback(chip.close)
        bench = Bench(chip, chosen_rig.params, flaws)
        page = TrueRigPage(chosen_rig.params, web_port) if web else None
        if page:
            stack.callback(page.close)
            click.echo(f"The page is at {page.address}")
        terminal = Terminal(link)
        stack.callback(terminal.close)
        file = stack.enter_context(log.open("x", buffering=1)) if log else None
        click.echo(f"The emulated rig is on {link}")
        click.echo(chosen_rig, err=True)
        serve(chip, bench, terminal, duration or math.inf, file, page.exchange if page else None)
