"""Frames: START, the escaped message and its CRC-32, END. Mirrors `firmware/core/frame.c`."""

import re
import zlib

START, END, ESCAPE = b"\xa5", b"\xa6", b"\xa7"
MAX_FRAME_BYTES = 74
_CRC_BYTES = 4
_ESCAPE_XOR = 0x20
_MARKER = re.compile(b"[\xa5-\xa7]")
_ESCAPED = re.compile(b"\xa7([\x85-\x87])")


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
