"""`recorder`: writes the graph's topics to a rosbag2 bag."""

import contextlib
import functools
import json
import shutil
import time
from pathlib import Path

from rosbags.interfaces import Connection
from rosbags.rosbag2 import StoragePlugin, Writer

from furuta_ros.analysis.envelope import ENVELOPE_VERSION
from furuta_ros.analysis.recordings.bag.tables import typestore
from furuta_ros.analysis.recordings.recording import WIRING_VERSION
from furuta_ros.errors import UserError
from furuta_ros.nodes import topics
from furuta_ros.nodes.runtime.base import GraphNode
from furuta_ros.nodes.runtime.priority import give_way
from furuta_ros.storage import LOCK_FILE, require_vacant

_BATCH_S = 0.1
_LONGEST_WAIT_NS = 2 * 10**9


class Recorder(GraphNode):
    """The node that stores each message as it came, with the contract and the rig's wiring."""

    def __init__(self, name: str) -> None:
        super().__init__(name)
        if not self.setup.arguments.record:
            raise UserError("set the parameter `record` to a new folder")
        self._folder = Path(self.setup.arguments.record).expanduser()
        require_vacant(self._folder)
        self._new_parents = [each for each in self._folder.absolute().parents if not each.exists()]
        if self._folder.exists():
            (self._folder / LOCK_FILE).unlink(missing_ok=True)
            self._folder.rmdir()
        self._writer = Writer(self._folder, version=8, storage_plugin=StoragePlugin.MCAP)
        self._writer.set_custom_data(
            "furuta_contract", json.dumps(self.setup.contract.model_dump())
        )
        wiring = {"format_version": WIRING_VERSION} | self.setup.rig.wiring
        self._writer.set_custom_data("furuta_wiring", json.dumps(wiring))
        made_for = {"format_version": ENVELOPE_VERSION} | self.setup.made_for._asdict()
        self._writer.set_custom_data("furuta_made_for", json.dumps(made_for))
        self._writer.open()
        self._has_samples = False
        for topic in topics.ALL:
            type_name = f"{topic.type.__module__.split('.')[0]}/msg/{topic.type.__name__}"
            full_name = self.resolve_topic_name(topic.name)
            connection = self._writer.add_connection(full_name, type_name, typestore=typestore())
            write = functools.partial(self._write, connection, topic is topics.JOINT_STATES)
            self.subscribe(topics.for_recording(topic), write, raw=True)
        if not self.setup.arguments.lockstep:
            give_way(only_when_idle=False)

    def work(self) -> bool:
        if not self.has_heard:  # Taking messages in batches costs less than waking for each.
            time.sleep(_BATCH_S)
        return True

    def _write(
        self, connection: Connection, is_sample: bool, data: bytes, info: dict[str, int]
    ) -> None:
        # Arrivals are stamped by the system's clock, which may have jumped since, or not at all.
        waited_ns = time.time_ns() - info["received_timestamp"]
        waited_ns *= 0 <= waited_ns <= _LONGEST_WAIT_NS
        self._writer.write(connection, self.steady_time_ns() - waited_ns, data)
        self.counts["messages"] += 1
        self._has_samples |= is_sample

    def close(self) -> None:
        self._writer.close()
        if not self._has_samples:  # The rig never started, and an empty bag would block the retry.
            self.get_logger().info("The rig sent no sample, so no bag is kept")
            shutil.rmtree(self._folder)
            for folder in self._new_parents:
                with contextlib.suppress(OSError):
                    folder.rmdir()
            return
        self.get_logger().info(f"Recorded {self.counts['messages']} messages in {self._folder}")
