"""Waiting for a board to start, and telling which firmware it runs."""

from typing import NamedTuple, cast

from furuta_ros.contract import Contract, RigParams
from furuta_ros.contract.rig_file import require_board_rate, require_stock_parts
from furuta_ros.drivers.address import DriverConnection
from furuta_ros.drivers.board import Board
from furuta_ros.drivers.custom.process import DriverBoard
from furuta_ros.drivers.firmware import messages
from furuta_ros.drivers.firmware.board import FirmwareBoard
from furuta_ros.drivers.firmware.library_board import LibraryBoard
from furuta_ros.drivers.firmware.link import Decoder, encode
from furuta_ros.drivers.lowlevel import wire as lowlevel_wire
from furuta_ros.drivers.lowlevel.board import LowLevelBoard
from furuta_ros.drivers.parts import Parts
from furuta_ros.drivers.port import Connection, Port
from furuta_ros.errors import UserError

# Opening the port resets a Nano, whose bootloader then takes about 1.4 s.
START_TIMEOUT_S = 6.0
PROBE_S = 0.1
# No byte of this frame is a command to LowLevelServer.
HELLO_FRAME = encode(messages.HELLO + b"\x00")


class Identity(NamedTuple):
    """What our firmware says of itself."""

    version: int
    parts: Parts | None
    """None for the Nano's own firmware."""


def detect_board(connection: Connection, contract: Contract, rig: RigParams) -> Board:
    """The board behind `connection`, with its motor off. Each probe is harmless to every board."""
    require_board_rate(contract)
    if isinstance(connection, DriverConnection):
        return DriverBoard(connection.address, contract, rig)
    port = cast(Port, connection)
    deadline = port.now() + START_TIMEOUT_S
    while port.now() < deadline:
        if identity := ask_identity(port):
            if identity.parts:
                return LibraryBoard(port, identity.version, contract, rig, identity.parts)
            require_stock_parts(rig)
            return FirmwareBoard(port, identity.version, contract, rig)
        port.set_baud(lowlevel_wire.BAUD)
        if set(lowlevel_wire.exchange(port, lowlevel_wire.READY)) == set(lowlevel_wire.READY):
            require_stock_parts(rig)
            return LowLevelBoard(port, contract, rig)
    raise UserError(
        f"nothing answers on {port.name} after {START_TIMEOUT_S:g} s. Install the firmware with "
        "`furuta flash` or `furuta arduino`, or give a --driver; if the board runs "
        "LowLevelServer, it stays silent until it finds a magnet"
    )


def await_firmware(port: Port) -> int:
    """The version of the Nano's firmware, once it has started. Leaves a running motor alone."""
    deadline = port.now() + START_TIMEOUT_S
    while port.now() < deadline:
        if identity := ask_identity(port):
            if identity.parts:
                raise UserError(f"the sketch on {port.name} cannot hold a policy; only a Nano can")
            return identity.version
    raise UserError(
        f"the firmware does not answer on {port.name}; it needs `furuta flash`, and a 16 MHz Nano"
    )


def ask_identity(port: Port) -> Identity | None:
    """Ask once. None if our firmware does not answer; refuses another protocol version."""
    port.set_baud(messages.BAUD)
    port.write(HELLO_FRAME)
    port.sleep(PROBE_S)
    for reply in Decoder().feed(port.read(0)):
        if reply.startswith(messages.IDENTITY) and len(reply) >= 2 + messages.IDENTITY_LAYOUT.size:
            _, protocol, version = messages.IDENTITY_LAYOUT.unpack_from(reply, 2)
            if protocol != messages.PROTOCOL_VERSION:
                raise UserError(
                    f"the board on {port.name} speaks protocol {protocol}, but this release "
                    f"speaks {messages.PROTOCOL_VERSION}; run `furuta flash`"
                )
            return Identity(
                version, messages.unpack_parts(reply[2 + messages.IDENTITY_LAYOUT.size :])
            )
    return None
