"""Writing a bag so that a crash loses only its last moments."""

import shutil
import struct
import time
from collections import deque
from collections.abc import Mapping
from pathlib import Path
from typing import cast

from rosbags.rosbag2 import StoragePlugin, Writer
from rosbags.rosbag2.storage_mcap import McapWriter

from furuta_ros.contract import RigParams
from furuta_ros.recordings.bag import viewer_topics
from furuta_ros.recordings.bag.mcap_file import METADATA, RECORD_HEAD
from furuta_ros.recordings.bag.metadata import NOTES_KEY, NOTES_RECORD
from furuta_ros.recordings.bag.tables import typestore
from furuta_ros.recordings.notes import encode_notes
from furuta_ros.recordings.recording import Recording
from furuta_ros.storage import require_vacant

_FLUSH_S = 0.4  # With the recorder's wait for a batch, a kill loses about half a second.
_MOST_BEFORE_A_SAMPLE = 1000


class BagWriter:
    """A new rosbag2 in MCAP. It begins with the first sample, so that none is left empty.

    The `rosbags` library keeps up to 1 MiB of messages in memory, and stores a bag's notes only as
    it closes. This class also puts the notes at the file's front, and flushes as it goes.
    """

    def __init__(
        self, folder: Path, notes: Recording, types: Mapping[str, str], rig: RigParams
    ) -> None:
        """`notes` says what is run, `types` has the type of each topic, and `rig` is drawn."""
        require_vacant(folder, advice="record to another folder")
        self.folder, self.messages = folder, 0
        self._rig, self._joints = rig, next(n for n in types if n.endswith("/joint_states"))
        self._prefix = self._joints.removesuffix("joint_states")
        self._types = {**types, **{self._prefix + n: t for n, t in viewer_topics.TYPES.items()}}
        self.notes = notes
        """They may be replaced until the first sample."""
        self._waiting: deque[tuple[str, int, bytes]] = deque()
        self._writer: Writer | None = None
        self._flushed_s = 0.0
        typestore()  # It is slow to load, so that is done before the rig starts.

    def write(self, topic: str, time_ns: int, content: bytes) -> None:
        """Add a serialised message."""
        if len(self._waiting) == _MOST_BEFORE_A_SAMPLE:
            self._waiting.popleft()
        self._waiting.append((topic, time_ns, content))
        if topic == self._joints:
            if not self._writer:
                self._open()
                shape = viewer_topics.description(self._rig)
                self._waiting.appendleft(
                    (f"{self._prefix}robot_description", self._waiting[0][1], shape)
                )
            poses = viewer_topics.transforms(self._rig, content)
            self._waiting.append((f"{self._prefix}tf", time_ns, poses))
        while self._writer and self._waiting:
            topic, time_ns, content = self._waiting.popleft()
            self._writer.write(self._connections[topic], time_ns, content)
            self.messages += 1

    def flush(self) -> None:
        """Now and then, hand all messages to the system, which keeps them through a kill."""
        if self._writer and time.monotonic() > self._flushed_s + _FLUSH_S:
            self._flushed_s = time.monotonic()
            if self._storage.chunk.msgs:
                self._storage.close_chunk()
            self._storage.bio.flush()

    def close(self) -> None:
        """Write the index and `metadata.yaml`."""
        if self._writer:
            self._writer.close()

    def _open(self) -> None:
        """If this fails, it leaves no bag."""
        require_vacant(self.folder)
        if self.folder.exists():  # The library makes the folder itself.
            shutil.rmtree(self.folder)
        writer = Writer(self.folder, version=8, storage_plugin=StoragePlugin.MCAP)
        writer.set_custom_data(NOTES_KEY, notes := encode_notes(self.notes))
        try:
            writer.open()
            self._storage = cast(McapWriter, writer.storage)
            self._storage.bio.write(_metadata_record(NOTES_RECORD, {NOTES_KEY: notes}))
            self._connections = {
                name: writer.add_connection(
                    name,
                    type_name,
                    typestore=typestore(),
                    offered_qos_profiles=[viewer_topics.offered_quality(name)],
                )
                for name, type_name in self._types.items()
            }
            self._storage.bio.flush()
        except OSError:
            shutil.rmtree(self.folder, ignore_errors=True)
            raise
        self._writer, self._flushed_s = writer, time.monotonic()


def _metadata_record(name: str, values: Mapping[str, str]) -> bytes:
    def sized(content: bytes) -> bytes:
        return struct.pack("<I", len(content)) + content

    pairs = b"".join(sized(text.encode()) for pair in values.items() for text in pair)
    body = sized(name.encode()) + sized(pairs)
    return RECORD_HEAD.pack(METADATA, len(body)) + body
