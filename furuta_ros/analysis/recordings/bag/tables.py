"""A bag's topics as tables of numbers. This needs no ROS."""

from array import array
from collections import defaultdict
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
from rosbags.serde import SerdeError
from rosbags.typesys import Stores, get_types_from_msg, get_typestore
from rosbags.typesys.store import Typestore

from furuta_ros.analysis.recordings.bag.files import bag_messages
from furuta_ros.analysis.recordings.recording import require_sample_count
from furuta_ros.contract import Array, Sample
from furuta_ros.contract.frame import JOINTS, joint_values
from furuta_ros.errors import UserError
from furuta_ros.resources import share_dir

# For each topic, its type and the columns that are kept.
_TOPICS = {
    "joint_states": ("sensor_msgs/msg/JointState", Sample._fields[1:]),
    "rig/status": (
        "furuta_ros/msg/RigStatus",
        (
            "sample",
            "episode",
            "state",
            "answered",
            "latency_s",
            "applied_action",
            "missed_ticks",
            "engaged",
        ),
    ),
    "action": ("furuta_ros/msg/Action", ("episode", "action")),
    "observation": (
        "furuta_ros/msg/Observation",
        ("episode", "motor_pos", "theta", "motor_vel", "pendulum_vel"),
    ),
}
_TOPIC_OF_TYPE = {type_name: topic for topic, (type_name, _) in _TOPICS.items()}

Table = dict[str, Array]
"""Columns by name, in order of `stamp_ns`, with one row a stamp."""


class RigTopics:
    """What one namespace holds."""

    def __init__(self) -> None:
        self.contract_id = ""
        self._stamps_ns = {topic: array("q") for topic in _TOPICS}
        self._values = {topic: array("d") for topic in _TOPICS}

    def add(self, topic: str, message: Any, values: list[float]) -> None:
        stamp = message.header.stamp
        self._stamps_ns[topic].append(stamp.sec * 10**9 + stamp.nanosec)
        self._values[topic].extend(values)
        self.contract_id = getattr(message, "contract_id", self.contract_id)
        require_sample_count(len(self._stamps_ns[topic]))

    def table(self, topic: str) -> Table:
        """A topic's rows. Where a stamp is repeated, the last message counts."""
        names = _TOPICS[topic][1]
        stamps_ns, rows = np.unique(np.array(self._stamps_ns[topic])[::-1], return_index=True)
        values = np.array(self._values[topic]).reshape(-1, len(names))[::-1][rows]
        return {"stamp_ns": stamps_ns} | dict(zip(names, values.T, strict=True))


def read_topics(path: Path) -> dict[str, RigTopics]:
    """The rigs in a bag, by namespace. The root namespace is ""."""
    rigs: dict[str, RigTopics] = defaultdict(RigTopics)
    for name, type_name, content in bag_messages(path, frozenset(_TOPIC_OF_TYPE)):
        topic = _TOPIC_OF_TYPE[type_name]
        if not f"/{name}".endswith(f"/{topic}"):
            continue
        try:
            message: Any = typestore().deserialize_cdr(content, type_name)
        except (SerdeError, AssertionError, ValueError, IndexError) as error:
            raise UserError(
                f"a message on {name[:80]} is damaged, or is not this release's {type_name}"
            ) from error
        if topic != "joint_states":
            values = [getattr(message, column) for column in _TOPICS[topic][1]]
        elif set(JOINTS) <= set(message.name):
            values = joint_values(message)
        else:  # It is another robot's message.
            continue
        rigs[name.removesuffix(topic).strip("/")].add(topic, message, values)
    return dict(rigs)


@cache
def typestore() -> Typestore:
    """ROS 2 Jazzy's message types, and this package's."""
    store = get_typestore(Stores.ROS2_JAZZY)
    for file in (share_dir() / "msg").glob("*.msg"):
        store.register(get_types_from_msg(file.read_text("utf-8"), f"furuta_ros/msg/{file.stem}"))
    return store
