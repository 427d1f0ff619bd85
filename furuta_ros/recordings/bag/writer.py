"""Writing a bag so that a crash loses only its last moments."""

import shutil
import struct
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import cast

from rosbags.rosbag2 import StoragePlugin, Writer
from rosbags.rosbag2.storage_mcap import McapWriter

from furuta_ros.recordings.bag.mcap_file import METADATA, RECORD_HEAD
from furuta_ros.recordings.bag.metadata import NOTES_RECORD
from furuta_ros.recordings.bag.tables import typestore
from furuta_ros.storage import require_vacant


class BagWriter:
    """A new rosbag2 in MCAP.

    The `rosbags` library keeps up to 1 MiB of messages in memory, and stores a bag's notes only as
    it closes. This class also puts the notes at the file's front, and can flush at any time.
    """

    def __init__(
        self, folder: Path, notes: Mapping[str, str], topics: Iterable[tuple[str, str]]
    ) -> None:
        """`topics` are pairs of a name and a type. If this fails, it leaves no bag."""
        require_vacant(folder)
        if folder.exists():  # The library makes the folder itself.
            shutil.rmtree(folder)
        self._writer = Writer(folder, version=8, storage_plugin=StoragePlugin.MCAP)
        for key, value in notes.items():
            self._writer.set_custom_data(key, value)
        try:
            self._writer.open()
            self._storage = cast(McapWriter, self._writer.storage)
            self._storage.bio.write(_metadata_record(NOTES_RECORD, notes))
            self._connections = {
                name: self._writer.add_connection(name, type_name, typestore=typestore())
                for name, type_name in topics
            }
            self._storage.bio.flush()
        except OSError:
            shutil.rmtree(folder, ignore_errors=True)
            raise

    def write(self, topic: str, time_ns: int, content: bytes) -> None:
        """Add a serialised message."""
        self._writer.write(self._connections[topic], time_ns, content)

    def flush(self) -> None:
        """Hand all messages so far to the system, which keeps them if this process is killed."""
        if self._storage.chunk.msgs:
            self._storage.close_chunk()
        self._storage.bio.flush()

    def close(self) -> None:
        """Write the index and `metadata.yaml`."""
        self._writer.close()


def _metadata_record(name: str, values: Mapping[str, str]) -> bytes:
    def sized(content: bytes) -> bytes:
        return struct.pack("<I", len(content)) + content

    pairs = b"".join(sized(text.encode()) for pair in values.items() for text in pair)
    body = sized(name.encode()) + sized(pairs)
    return RECORD_HEAD.pack(METADATA, len(body)) + body
