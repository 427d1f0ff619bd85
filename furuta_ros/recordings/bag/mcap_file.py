"""Messages from an MCAP file, read from its front.

The index is at the file's end, and a crash loses it. This reader needs none, so it gives all that
reached the disk, where the `mcap` library drops the whole of a chunk that is cut short.
"""

import contextlib
import io
import struct
import sys
import zlib
from collections.abc import Callable, Iterator
from typing import NamedTuple

import lz4.frame

from furuta_ros.errors import UserError

if sys.version_info >= (3, 14):
    from compression import zstd as zstd
else:
    from backports import zstd as zstd

MAX_RECORD_BYTES = 128 << 20
_MAGIC = b"\x89MCAP"
_FOOTER, _SCHEMA, _CHANNEL, _MESSAGE, _CHUNK, METADATA, _DATA_END = 2, 3, 4, 5, 6, 12, 15
RECORD_HEAD = struct.Struct("<BQ")
_MESSAGE_HEAD_BYTES = 22
_CHUNK_HEAD_BYTES = 28
_UNPACKERS: dict[str, Callable[[io.BufferedIOBase], io.BufferedIOBase]] = {
    "": lambda packed: packed,
    "zstd": zstd.ZstdFile,
    "lz4": lz4.frame.open,
}


class Message(NamedTuple):
    """One message of a bag, still serialised."""

    topic: str
    type_name: str
    content: bytes
    definition: str
    """The text that defines its type, if the bag stores that."""


def mcap_messages(file: io.BufferedIOBase, type_names: frozenset[str]) -> Iterator[Message]:
    """The messages of some types. Raises `EOFError` after the last, if the file is cut short."""
    magic = file.read(8)
    if len(magic) < 8:
        raise EOFError
    if not magic.startswith(_MAGIC):
        raise UserError("it is not an MCAP file")
    if magic[5:6] != b"0":
        raise UserError(f"it has MCAP version {chr(magic[5])!r}, but this release reads '0'")
    schemas: dict[bytes, tuple[str, str]] = {}
    channels: dict[bytes, tuple[str, str, str]] = {}
    for opcode, body in _records(file, opens_chunks=True):
        key = body[:2]
        if opcode == _SCHEMA:
            name, encoding = _text(body, 2), _text(body, _after(body, 2))
            text = _text(body, _after(body, _after(body, 2))) if encoding else ""
            schemas |= {key: (name, text)} if name in type_names else {}
        elif opcode == _CHANNEL and body[2:4] in schemas:
            channels[key] = _text(body, 4), *schemas[body[2:4]]
        elif opcode == _MESSAGE and key in channels:
            topic, name, text = channels[key]
            yield Message(topic, name, body[_MESSAGE_HEAD_BYTES:], text)


def mcap_metadata(file: io.BufferedIOBase) -> dict[str, dict[str, str]]:
    """The keys and values of each metadata record before any damage, by the record's name."""
    found = {}
    file.read(8)
    with contextlib.suppress(EOFError):
        for opcode, body in _records(file, opens_chunks=False):
            if opcode == METADATA:
                offset, texts = _after(body, 0) + 4, []
                while offset < len(body):
                    texts.append(_text(body, offset))
                    offset = _after(body, offset)
                found[_text(body, 0)] = dict(zip(texts[::2], texts[1::2], strict=False))
    return found


def _records(file: io.BufferedIOBase, opens_chunks: bool) -> Iterator[tuple[int, bytes]]:
    """Each record's opcode and body. With `opens_chunks`, the file must have its proper end."""
    while head := file.read(RECORD_HEAD.size):
        if len(head) < RECORD_HEAD.size or not head[0]:  # A power cut can leave zeros.
            raise EOFError
        opcode, size = RECORD_HEAD.unpack(head)
        if opcode in (_DATA_END, _FOOTER):
            return
        if size > MAX_RECORD_BYTES:
            raise UserError(f"it has a record over the limit of {MAX_RECORD_BYTES >> 20} MiB")
        body = file.read(size)
        if opcode == _CHUNK and opens_chunks:
            if len(body) == size:
                _check_crc(body)
            yield from _records(_unpacked(body), opens_chunks=False)
        if len(body) < size:
            raise EOFError
        yield opcode, body
    if opens_chunks:
        raise EOFError


def _check_crc(chunk: bytes) -> None:
    """Raise `EOFError` if a chunk is damaged. A writer that takes no checksum stores 0."""
    if stored := int.from_bytes(chunk[_CHUNK_HEAD_BYTES - 4 : _CHUNK_HEAD_BYTES], "little"):
        records, crc = _unpacked(chunk), 0
        while block := records.read(1 << 20):
            crc = zlib.crc32(block, crc)
        if crc != stored:
            raise EOFError


def _unpacked(chunk: bytes) -> io.BufferedIOBase:
    compression = _text(chunk, _CHUNK_HEAD_BYTES)
    if compression not in _UNPACKERS:
        raise UserError(f"its compression is {compression[:20]!r}; zstd and lz4 can be read")
    packed = io.BytesIO(chunk)
    packed.seek(_CHUNK_HEAD_BYTES + 4 + len(compression) + 8)
    return _UNPACKERS[compression](packed)


def _after(body: bytes, offset: int) -> int:
    """Where the text at `offset` ends."""
    return offset + 4 + int.from_bytes(body[offset : offset + 4], "little")


def _text(body: bytes, offset: int) -> str:
    if (end := _after(body, offset)) > len(body):
        raise EOFError
    return body[offset + 4 : end].decode(errors="replace")
