"""The host's side of a board that holds a policy. Mirrors `firmware/core/protocol.h`."""

import enum
import math
import struct
from typing import NamedTuple

from furuta_ros.contract import Fault, RigFault
from furuta_ros.drivers.detect import await_firmware
from furuta_ros.drivers.firmware import messages
from furuta_ros.drivers.firmware.link import Link
from furuta_ros.drivers.firmware.messages import BoardState, RawSample
from furuta_ros.drivers.firmware.program import checksum
from furuta_ros.drivers.port import Port
from furuta_ros.errors import UserError

FIRST_VERSION = 2
DESCRIBE, GO, TRY = b"D", b"G", b"T"
DESCRIPTION, TRIAL, TICK = b"d", b"t", b"k"
_DESCRIPTION = struct.Struct("<BIH")
_QUESTION = struct.Struct("<Ihihh?")
_TRIAL = struct.Struct("<7hi")
_TICK = struct.Struct("<IhihhBBBBIhH")
SILENCE_S = 0.5


class Phase(enum.IntEnum):
    NO_PROGRAM = 0
    CORRUPT = 1
    HELD = 2
    WAITING = 3
    SIGNALLING = 4
    RUNNING = 5
    FAULT = 6
    GAVE_UP = 7
    CHECKING = 8
    FAILED_CHECK = 9


class Description(NamedTuple):
    phase: int
    checksum: int
    longest_latency_us: int
    """From a sample to its command, since boot."""


class Trial(NamedTuple):
    """What the board makes of a sample, in its own integers."""

    frame: tuple[int, ...]
    """The newest frame, padded with zeros to six values."""
    action: int
    command: int
    """In steps or steps/s²."""


class BoardTick(NamedTuple):
    """One tick of the policy's rate. The last three fields hold while the phase is RUNNING."""

    sample: RawSample
    phase: int
    mode: int
    fault: int
    flags: int
    step: int
    action: int
    latency_us: int


class StandaloneBoard:
    """A board that is known to hold `program`. It does not start until `go`; a run goes on."""

    def __init__(self, port: Port, program: bytes) -> None:
        """Raises `UserError` if it holds anything else."""
        self.version, self.program = await_firmware(port), program
        self.port, self._link = port, Link(port)
        self._heard_s = math.inf
        held = self.describe() if self.version >= FIRST_VERSION else None
        problem = ""
        if held is None or held.phase == Phase.NO_PROGRAM:
            problem = "holds no policy"
        elif held.phase == Phase.CORRUPT:
            problem = "holds a policy that fails its check at boot"
        elif held.checksum != checksum(program):
            problem = "holds another policy, or this one for another rig file"
        if problem:
            raise UserError(
                f"the board on {port.name} {problem}; put the student on it with `furuta flash "
                f"--port {port.name} --policy DIR`, where DIR is the student's folder"
            )

    def poll(self) -> BoardState:
        """Its state now."""
        return self._link.ask(messages.POLL)

    def describe(self) -> Description:
        """Like any request but `go`, this holds a board that is about to start."""
        return Description(*self._link.exchange(DESCRIBE, b"", DESCRIPTION, _DESCRIPTION))

    def trial(self, sample: RawSample, first: bool) -> Trial:
        """Put a made-up sample through the policy of a held board. The motor stays off."""
        question = _QUESTION.pack(*sample, first)
        *frame, action, command = self._link.exchange(TRY, question, TRIAL, _TRIAL)
        return Trial(tuple(frame), action, command)

    def go(self) -> None:
        """Let the board start by itself, and have it send its ticks."""
        self._link.exchange(GO, b"", DESCRIPTION, _DESCRIPTION)
        self._heard_s = self.port.now()

    def ticks(self) -> list[BoardTick]:
        """Those that have arrived. Does not wait. Raises `RigFault` if they have ceased."""
        replies = self._link.decoder.feed(self.port.read(0))
        rows = [_TICK.unpack(r[2:]) for r in replies if r[:1] == TICK and len(r) == 2 + _TICK.size]
        if rows:
            self._heard_s = self.port.now()
        elif self.port.now() - self._heard_s > SILENCE_S:
            raise RigFault(Fault.NO_ANSWER, "the board is silent or has restarted")
        return [BoardTick(RawSample(*row[:5]), *row[5:]) for row in rows]

    def take_over(self, kind: bytes, value: float) -> None:
        """Send a motion command. From the first on, the board's policy no longer drives."""
        self._link.send(kind, messages.pack_value(value))

    def stop(self) -> None:
        """Stop the motor, and hold the board until `go`. No watchdog backs this up, so it is
        repeated until it is answered. Raises `RigFault` if it never is."""
        self._link.ask(messages.STOP)
        self._heard_s = self.port.now()
