"""The emulated rig as a serial port, paced to the wall clock."""

import logging
import math
import time
from collections.abc import Callable
from pathlib import Path
from typing import TextIO

from furuta_ros.contract import Array
from furuta_ros.emulator.bench import Bench
from furuta_ros.emulator.chip import Chip, Event
from furuta_ros.emulator.terminal import Terminal
from furuta_ros.errors import UserError

OLD_BOOTLOADER = Path(
    "/usr/share/arduino/hardware/arduino/avr/bootloaders/atmega/ATmegaBOOT_168_atmega328.hex"
)
LOG_HEADER = "time_s,arm_rad,pendulum_rad,enabled\n"
# Time lost beyond this is given up. Racing through it would look to the board like a silent host.
MAX_CATCH_UP_S = 0.02
# The arm's limit is 125°, and its hard stop 135°.
OFF_CENTRE_DEG = 10


def old_bootloader() -> Path:
    """The bootloader of most Nano clones, from Debian's package."""
    if not OLD_BOOTLOADER.exists():
        raise UserError("the Nano's bootloader is missing: sudo apt install arduino-core-avr")
    return OLD_BOOTLOADER


def serve(
    chip: Chip,
    bench: Bench,
    terminal: Terminal,
    duration_s: float,
    log: TextIO | None,
    watch: Callable[[int, Array, bool], bool] | None,
) -> None:
    """Run for `duration_s` emulated seconds, writing the true state to `log` each ms.

    `watch` is told the time, the true state and the driver's, and presses reset by returning True.
    """
    if log:
        log.write(LOG_HEADER)
    due_s = time.monotonic()
    while bench.time_ms < duration_s * 1000:
        data, just_opened = terminal.receive()
        if (watch and watch(bench.time_ms, bench.state, bench.enabled)) or just_opened:
            chip.event = Event.RESET
            _notice_off_centre(math.degrees(bench.state[0]))
        baud = chip.counters.bootloader_baud
        if data and baud and not terminal.is_at(baud):
            data = b""
        terminal.send(bench.step(data))
        if log:
            arm, pendulum = bench.state[:2]
            log.write(f"{bench.time_ms / 1000:.3f},{arm:.5f},{pendulum:.5f},{bench.enabled:d}\n")
        now_s = time.monotonic()
        due_s = max(due_s + 0.001, now_s - MAX_CATCH_UP_S)
        if due_s > now_s:
            time.sleep(due_s - now_s)


def _notice_off_centre(arm_deg: float) -> None:
    if abs(arm_deg) > OFF_CENTRE_DEG:
        logging.getLogger(__name__).warning(
            "the board was reset with the arm %.0f degrees off centre, which it now takes for "
            "the centre; start the emulator again to centre the arm",
            arm_deg,
        )
