"""`recorder`: writes the graph's topics to a rosbag2 bag."""

import functools
import time
from collections import deque
from pathlib import Path

from furuta_ros.errors import UserError
from furuta_ros.nodes import topics
from furuta_ros.nodes.runtime.base import GraphNode
from furuta_ros.nodes.runtime.priority import give_way
from furuta_ros.recordings.bag.metadata import encode_notes
from furuta_ros.recordings.bag.tables import typestore
from furuta_ros.recordings.bag.writer import BagWriter
from furuta_ros.storage import require_vacant

_BATCH_S = 0.1
_FLUSH_S = 0.4  # With a batch's wait, a recorder that is killed loses about half a second.
_LONGEST_WAIT_NS = 2 * 10**9
_MOST_BEFORE_A_SAMPLE = 1000


class Recorder(GraphNode):
    """The node that stores each message as it came, with the contract and the rig's wiring.

    The bag begins with the rig's first sample, since an empty one would block the next launch.
    """

    def __init__(self, name: str) -> None:
        super().__init__(name)
        setup = self.setup
        if not setup.arguments.record:
            raise UserError("set the parameter `record` to a new folder")
        self._folder = Path(setup.arguments.record).expanduser()
        require_vacant(self._folder)
        self._notes = encode_notes(setup.contract, setup.rig.wiring, setup.made_for)
        self._bag: BagWriter | None = None
        self._waiting: deque[tuple[str, int, bytes]] = deque(maxlen=_MOST_BEFORE_A_SAMPLE)
        self._flushed_s = 0.0
        self._types: dict[str, str] = {}
        typestore()  # It is slow to load, so that is done before the rig starts.
        for topic in topics.ALL:
            full_name, package = self.resolve_topic_name(topic.name), topic.type.__module__
            self._types[full_name] = f"{package.split('.')[0]}/msg/{topic.type.__name__}"
            write = functools.partial(self._write, full_name, topic is topics.JOINT_STATES)
            self.subscribe(topics.for_recording(topic), write, raw=True)
        if not setup.arguments.lockstep:
            give_way(only_when_idle=False)

    def work(self) -> bool:
        if self._bag and time.monotonic() > self._flushed_s + _FLUSH_S:
            self._flushed_s = time.monotonic()
            self._bag.flush()
        if not self.has_heard:  # Taking messages in batches costs less than waking for each.
            time.sleep(_BATCH_S)
        return True

    def _write(self, topic: str, is_sample: bool, data: bytes, info: dict[str, int]) -> None:
        # Arrivals are stamped by the system's clock, which may have jumped since, or not at all.
        waited_ns = time.time_ns() - info["received_timestamp"]
        waited_ns *= 0 <= waited_ns <= _LONGEST_WAIT_NS
        self._waiting.append((topic, self.steady_time_ns() - waited_ns, data))
        if is_sample and not self._bag:
            self._bag = BagWriter(self._folder, self._notes, self._types.items())
            self._flushed_s = time.monotonic()
        while self._bag and self._waiting:
            self._bag.write(*self._waiting.popleft())
            self.counts["messages"] += 1

    def close(self) -> None:
        if not self._bag:
            self.get_logger().info("The rig sent no sample, so no bag is kept")
            return
        self._bag.close()
        self.get_logger().info(f"Recorded {self.counts['messages']} messages in {self._folder}")
