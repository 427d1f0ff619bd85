"""Numbered requests to our firmware, and their replies.

Each travels in a frame: START, the escaped message and its CRC-32, END. `firmware/core/frame.c` is
the board's side.
"""

import re
import struct
import zlib

from furuta_ros.contract import Fault, RigFault
from furuta_ros.drivers.firmware import messages
from furuta_ros.drivers.firmware.messages import BoardState
from furuta_ros.drivers.port import Port

START, END, ESCAPE = b"\xa5", b"\xa6", b"\xa7"
MAX_FRAME_BYTES = 74
_CRC_BYTES = 4
_ESCAPE_XOR = 0x20
_MARKER = re.compile(b"[\xa5-\xa7]")
_ESCAPED = re.compile(b"\xa7([\x85-\x87])")
# Longer than a round trip through an adapter whose latency timer is stuck at 16 ms.
RETRY_S = 0.025
ATTEMPTS = 10


def encode(message: bytes) -> bytes:
    """The frame that carries `message`."""
    body = message + zlib.crc32(message).to_bytes(_CRC_BYTES, "little")
    return START + _MARKER.sub(lambda at: ESCAPE + bytes([at[0][0] ^ _ESCAPE_XOR]), body) + END


class Decoder:
    """A reader of the sound frames in a stream that arrives in pieces of any size."""

    def __init__(self) -> None:
        self.damaged = 0
        """Frames that were begun and thrown away."""
        self._unfinished = b""

    def feed(self, data: bytes) -> list[bytes]:
        """The messages of the frames that `data` completes."""
        pieces = (self._unfinished + data).split(START)[1:]
        self._unfinished = b""
        if pieces and END not in pieces[-1] and len(pieces[-1]) < MAX_FRAME_BYTES:
            self._unfinished = START + pieces.pop()
        messages = []
        for piece in pieces:
            body, end, _ = piece.partition(END)
            body = _ESCAPED.sub(lambda at: bytes([at[1][0] ^ _ESCAPE_XOR]), body)
            message = body[:-_CRC_BYTES]
            # Encoding it again checks the CRC and the escapes at once.
            if message and end and (START + piece).startswith(encode(message)):
                messages.append(message)
            else:
                self.damaged += 1
        return messages


class Link:
    """A link that repeats a damaged request, but never a motion command."""

    def __init__(self, port: Port) -> None:
        self.decoder = Decoder()
        self.retries = 0
        self.traces: list[bytes] = []
        """The payloads of the TRACE messages, which come unasked."""
        self._port = port
        self._sequence = 0
        self._silent = False

    def send(self, kind: bytes, payload: bytes = b"") -> int:
        """Send a request without waiting, and return its sequence number."""
        self._sequence = (self._sequence + 1) % 256
        self._port.write(encode(kind + bytes([self._sequence]) + payload))
        return self._sequence

    def ask(self, kind: bytes, payload: bytes = b"") -> BoardState:
        """The state that answers this request."""
        return BoardState(*self.exchange(kind, payload, messages.STATE, messages.STATE_LAYOUT))

    def exchange(
        self, kind: bytes, payload: bytes, reply_kind: bytes, layout: struct.Struct
    ) -> tuple[int, ...]:
        """The fields of the reply to this request, and never to an earlier one."""
        self._receive(0)
        headers = []
        # A board that is known to be silent must not hold up every tick.
        for _ in range(1 if self._silent else ATTEMPTS):
            headers.append(reply_kind + bytes([self.send(kind, payload)]))
            deadline = self._port.now() + RETRY_S
            while True:
                left_s = deadline - self._port.now()
                for reply in self._receive(left_s):
                    if reply[:2] in headers and len(reply) == 2 + layout.size:
                        self._silent = False
                        return layout.unpack(reply[2:])
                if left_s <= 0:
                    break
            self.retries += 1
        self._silent = True
        raise RigFault(Fault.NO_ANSWER, f"the board on {self._port.name} has gone silent")

    def _receive(self, timeout_s: float) -> list[bytes]:
        received = self.decoder.feed(self._port.read(timeout_s))
        self.traces += [each[2:] for each in received if each.startswith(messages.TRACE)]
        return received
