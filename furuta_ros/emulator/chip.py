"""The emulated Nano or Uno: the program of `firmware/emulator/`, run in lock-step over a pipe."""

import enum
import struct
import subprocess
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from furuta_ros.drivers.firmware.build import build
from furuta_ros.drivers.firmware.messages import MAGNET_DETECTED

CYCLES_PER_MS = 16_000
_REQUEST = struct.Struct("<HHiiBBBBBB")
_TICK = struct.Struct("<i?ff")
_REPORT = struct.Struct("<IIIIIIQHH")


class Event(enum.IntEnum):
    NONE = 0
    RESET = 1
    HANG = 2
    HANG_WITHOUT_INTERRUPTS = 3
    POWER_CUT = 4


class Bus(enum.IntEnum):
    """The cable of the pendulum's encoder. The last two are for an AS5600's I²C bus."""

    CONNECTED = 0
    UNPLUGGED = 1
    HELD_LOW = 2
    SLOW = 3
    """The encoder answers only at 100 kHz."""


class Wiring(enum.IntEnum):
    """What is on the pins. A DC motor has both an H-bridge and a QFLEX 2 panel."""

    STEPPER_AND_AS5600 = 0
    STEPPER_AND_QUADRATURE = 1
    DC_AND_QUADRATURE = 2


class Counters(NamedTuple):
    """What the emulator has seen since it started."""

    pulses: int = 0
    bad_pulses: int = 0
    """Sent while disabled, too short, or too soon after DIR changed."""
    overruns: int = 0
    """Serial bytes that the firmware was too late to take."""
    angle_reads: int = 0
    led_flashes: int = 0
    bootloader_baud: int = 0
    """0 unless a bootloader is running now."""
    idle_cycles: int = 0
    stack_bytes: int = 0


class Output(NamedTuple):
    ticks: list[tuple[int, bool]]
    """After each ms: the signed count of the pulses on STEP, and whether the driver is enabled."""
    data: bytes
    drive: tuple[float, float] = 0.0, 0.0
    """In the last ms: the H-bridge's share of its supply, and the QFLEX 2 panel's volts."""


class Chip:
    """A chip that runs Intel HEX images, from the last. Set its attributes to cause faults."""

    def __init__(self, images: Sequence[Path], wiring: Wiring = Wiring.STEPPER_AND_AS5600) -> None:
        self.wiring, self.arm_counts, self.is_arm_unplugged = wiring, 0, False
        self.bus = Bus.CONNECTED
        self.magnet_status, self.magnet_gain = MAGNET_DETECTED, 128
        self.event = Event.NONE
        """Happens once, as the next `run` begins."""
        self.counters = Counters()
        program = build("furuta-board", "make gcc libsimavr-dev")
        # In a session of its own, so that Ctrl-C reaches only us. It ends when its input closes.
        self._process = subprocess.Popen(
            [program, *images],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            start_new_session=True,
        )
        assert self._process.stdin and self._process.stdout
        self._input, self._output = self._process.stdin, self._process.stdout

    def run(self, milliseconds: int, data: bytes, angle_counts: int) -> Output:
        """Send `data` down the serial line and run, with the pendulum's encoder at this count."""
        counts, sensor = (angle_counts, self.arm_counts), (self.magnet_status, self.magnet_gain)
        parts = self.event, self.bus, *sensor, self.wiring, self.is_arm_unplugged
        self._input.write(_REQUEST.pack(milliseconds, len(data), *counts, *parts))
        self._input.write(data)
        self._input.flush()
        self.event = Event.NONE
        ticks = list(_TICK.iter_unpack(self._read(milliseconds * _TICK.size)))
        *counters, length = _REPORT.unpack(self._read(_REPORT.size))
        self.counters = Counters(*counters)
        return Output([each[:2] for each in ticks], self._read(length), ticks[-1][2:])

    def close(self) -> None:
        """End the program."""
        self._process.kill()
        self._process.communicate()

    def _read(self, length: int) -> bytes:
        data = self._output.read(length)
        if len(data) < length:
            raise ChildProcessError(f"the emulated board ended with status {self._process.wait()}")
        return data
