"""LowLevelServer's bytes: one-byte commands, with no framing, checksum or status."""

import struct
from typing import NamedTuple

from furuta_ros.drivers.port import Port
from furuta_ros.errors import UserError

BAUD = 2_000_000
READY, READ, ACCELERATE, ENGAGE, DISENGAGE, ZERO = (bytes([code]) for code in range(1, 7))
IDENTIFY = b"\x08"  # Also zeroes the arm, in the version that answers with one byte.
STATE_LAYOUT = struct.Struct("<Iffff")
STATE_BYTES_IN_2024 = 12
REPLY_WAIT_S = 0.1
_LAST_COMMAND = IDENTIFY[0]


class Version(NamedTuple):
    name: str
    negates: bool
    """All four reported values have the opposite sign to the commands."""
    steps_per_rev: int
    speed_cap_rad_s: float
    has_watchdog: bool


# By the length of the reply to IDENTIFY.
VERSIONS = {
    0: Version("LowLevelServer (May 2026)", True, 1600, 5.0, False),
    4: Version("LowLevelServer (July 2026 fork)", True, 1600, 7.14, True),
    1: Version("LowLevelServer (late 2026)", False, 6400, 5.0, False),
}


def pack_acceleration(accel_rad_s2: float) -> bytes:
    """The command, with the value nudged by under 4% so that none of its bytes is a command.

    If the first byte is lost, the board reads the other four as commands, and 04 engages.
    """
    payload = struct.pack("<f", accel_rad_s2 if abs(accel_rad_s2) > 1e-3 else 0.0)
    safe = (
        byte if byte > _LAST_COMMAND else 0 if byte < 5 else _LAST_COMMAND + 1 for byte in payload
    )
    return ACCELERATE + bytes(safe)


def exchange(port: Port, command: bytes) -> bytes:
    """All that a command brings back, for when the length is not known beforehand."""
    port.read(0)
    port.write(command)
    port.sleep(REPLY_WAIT_S)
    return port.read(0)


def identify(port: Port) -> Version:
    """Disengage a board that has answered READY, and tell which version it runs."""
    port.sleep(REPLY_WAIT_S)  # It may have queued several READYs while it started.
    length = len(exchange(port, READ))
    if length == STATE_BYTES_IN_2024:
        raise UserError(
            f"{port.name} runs a LowLevelServer of 2024, which would take an acceleration for a "
            "position; replace it with `furuta flash`"
        )
    if length == STATE_LAYOUT.size:
        # Asked twice, since one lost byte would give another version's signs.
        lengths = {len(exchange(port, DISENGAGE + IDENTIFY)) for _ in range(2)}
        if len(lengths) == 1 and lengths <= VERSIONS.keys():
            return VERSIONS[lengths.pop()]
    raise UserError(
        f"{port.name} answers like no known version of LowLevelServer; "
        "try again, or replace it with `furuta flash`"
    )
