"""The emulated rig as a serial port, paced to the wall clock."""

import contextlib
import logging
import math
import os
import select
import termios
import time
import tty
from collections.abc import Callable
from pathlib import Path
from typing import TextIO

from furuta_ros.contract import Array
from furuta_ros.emulator.bench import Bench
from furuta_ros.emulator.chip import Chip, Event
from furuta_ros.errors import UserError

# An adapter's buffer is small, and this is already more than the wire carries in 1 ms.
READ_BYTES = 64
BAUD_TOLERANCE = 0.04
_BAUDS = {getattr(termios, f"B{baud}"): baud for baud in (57_600, 115_200)}
OLD_BOOTLOADER = Path(
    "/usr/share/arduino/hardware/arduino/avr/bootloaders/atmega/ATmegaBOOT_168_atmega328.hex"
)
LOG_HEADER = "time_s,arm_rad,pendulum_rad,enabled\n"
# Time lost beyond this is given up. Racing through it would look to the board like a silent host.
MAX_CATCH_UP_S = 0.02
# The arm's limit is 125°, and its hard stop 135°.
OFF_CENTRE_DEG = 10


class Terminal:
    """The board's end of a serial port, whose other end is the symbolic link `link`."""

    def __init__(self, link: Path) -> None:
        self._link = link
        self._master, slave = os.openpty()
        tty.setraw(slave)
        self._device = Path(os.ttyname(slave))
        os.close(slave)
        os.set_blocking(self._master, False)
        self._poll = select.poll()
        self._poll.register(self._master, select.POLLIN)
        self._is_open = False
        try:
            link.symlink_to(self._device)
        except OSError as error:
            os.close(self._master)
            raise UserError(
                f"cannot make the link {link}: {error.strerror}; choose another path, or remove "
                "it if an emulator that was killed left it"
            ) from None

    def receive(self) -> tuple[bytes, bool]:
        """The host's next bytes, and whether it has just opened the port."""
        events = dict(self._poll.poll(0)).get(self._master, 0)
        was_open, self._is_open = self._is_open, not events & select.POLLHUP
        data = b""
        if events & select.POLLIN:
            with contextlib.suppress(OSError):  # The host may have flushed them meanwhile.
                data = os.read(self._master, READ_BYTES)
        return data, self._is_open and not was_open

    def send(self, data: bytes) -> None:
        """Bytes that nobody takes are lost, as on a wire."""
        if data and self._is_open:
            with contextlib.suppress(OSError):
                os.write(self._master, data)

    def is_at(self, baud: int) -> bool:
        """Whether the host has set the port to this one of the bootloaders' two rates."""
        hosts = _BAUDS.get(termios.tcgetattr(self._master)[tty.OSPEED], 0)
        return abs(hosts - baud) <= BAUD_TOLERANCE * baud

    def close(self) -> None:
        """Unplug the port, and remove the link if it is still ours."""
        if self._link.is_symlink() and self._link.readlink() == self._device:
            self._link.unlink()
        os.close(self._master)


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
