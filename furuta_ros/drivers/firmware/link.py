"""Numbered requests to our firmware, and their replies."""

import struct

from furuta_ros.contract import RigFault
from furuta_ros.drivers.firmware import messages
from furuta_ros.drivers.firmware.framing import Decoder, encode
from furuta_ros.drivers.firmware.messages import BoardState
from furuta_ros.drivers.port import Port

# Longer than a round trip through an adapter whose latency timer is stuck at 16 ms.
RETRY_S = 0.025
ATTEMPTS = 10


class Link:
    """A link that repeats a damaged request, but never a motion command."""

    def __init__(self, port: Port) -> None:
        self.decoder = Decoder()
        self.retries = 0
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
        self.decoder.feed(self._port.read(0))
        headers = []
        # A board that is known to be silent must not hold up every tick.
        for _ in range(1 if self._silent else ATTEMPTS):
            headers.append(reply_kind + bytes([self.send(kind, payload)]))
            deadline = self._port.now() + RETRY_S
            while True:
                left_s = deadline - self._port.now()
                for reply in self.decoder.feed(self._port.read(left_s)):
                    if reply[:2] in headers and len(reply) == 2 + layout.size:
                        self._silent = False
                        return layout.unpack(reply[2:])
                if left_s <= 0:
                    break
            self.retries += 1
        self._silent = True
        raise RigFault(f"no answer: the board on {self._port.name} has gone silent")
