"""`recorder`: writes the graph's topics to a rosbag2 bag."""

import json
import time
from dataclasses import replace
from functools import partial
from pathlib import Path

from std_msgs.msg import String

from furuta_ros.errors import UserError
from furuta_ros.nodes import topics
from furuta_ros.nodes.runtime.base import GraphNode
from furuta_ros.nodes.runtime.process import give_way
from furuta_ros.recordings.bag.writer import BagWriter
from furuta_ros.recordings.recording import Recording

_BATCH_S = 0.1
_LONGEST_WAIT_NS = 2 * 10**9


class Recorder(GraphNode):
    """The node that stores each message as it came, with notes on what is run."""

    def __init__(self, name: str) -> None:
        super().__init__(name)
        if not (folder := self.setup.arguments.record):
            raise UserError("set the parameter `record` to a new folder")
        types = {}
        for topic in topics.ALL:
            full_name, package = self.resolve_topic_name(topic.name), topic.type.__module__
            types[full_name] = f"{package.split('.')[0]}/msg/{topic.type.__name__}"
            self.subscribe(topics.for_recording(topic), partial(self._write, full_name), raw=True)
        self._bag = BagWriter(
            Path(folder).expanduser(), Recording.of_setup(self.setup), types, self.setup.rig
        )
        self.subscribe(topics.WIRING, self._on_wiring)
        if not self.setup.arguments.lockstep:
            give_way(only_when_idle=False)

    def work(self) -> bool:
        self._bag.flush()
        self.counts["messages"] = self._bag.messages
        if not self.has_heard:  # Taking messages in batches costs less than waking for each.
            time.sleep(_BATCH_S)
        return True

    def _on_wiring(self, message: String) -> None:
        self._bag.notes = replace(self._bag.notes, wiring=json.loads(message.data))

    def _write(self, topic: str, data: bytes, info: dict[str, int]) -> None:
        # Arrivals are stamped by the system's clock, which may have jumped since, or not at all.
        waited_ns = time.time_ns() - info["received_timestamp"]
        is_sound = 0 <= waited_ns <= _LONGEST_WAIT_NS
        self._bag.write(topic, self.steady_time_ns() - (waited_ns if is_sound else 0), data)

    def close(self) -> None:
        self._bag.close()
        kept = f"Recorded {self._bag.messages} messages in {self._bag.folder}"
        none = "The rig sent no sample, so no bag is kept"
        self.get_logger().info(kept if self._bag.messages else none)
