"""A bag's topics as tables of numbers. This needs no ROS."""

import math
import re
from array import array
from collections import defaultdict
from collections.abc import Sequence
from functools import cache, lru_cache
from pathlib import Path
from typing import Any

import numpy as np
from rosbags.serde import SerdeError
from rosbags.typesys import (
    Stores,
    TypesysError,
    get_types_from_idl,
    get_types_from_msg,
    get_typestore,
)
from rosbags.typesys.store import Typestore

from furuta_ros.contract import Sample
from furuta_ros.contract.frame import joint_values
from furuta_ros.errors import MALFORMED, UserError
from furuta_ros.recordings.bag.files import bag_messages
from furuta_ros.recordings.notes import printable
from furuta_ros.recordings.recording import EndingLog, Table, require_sample_count
from furuta_ros.resources import share_dir

JOINT_STATE, RIG_STATUS = "sensor_msgs/msg/JointState", "furuta_ros/msg/RigStatus"
_STATUS_EXTRAS = ("answered", "latency_s", "applied_action", "missed_ticks", "engaged")
_OBSERVED = ("episode", "motor_pos", "theta", "motor_vel", "pendulum_vel")
# For each topic, its type and the columns that are kept.
_TOPICS = {
    "joint_states": (JOINT_STATE, Sample._fields[1:]),
    "arm_target": (JOINT_STATE, Sample._fields[1:]),
    "rig/status": (RIG_STATUS, ("sample", "episode", "state", *_STATUS_EXTRAS)),
    "action": ("furuta_ros/msg/Action", ("episode", "action")),
    "observation": ("furuta_ros/msg/Observation", _OBSERVED),
}
_BAD_MESSAGE = (SerdeError, AssertionError, RecursionError, *MALFORMED)
_OPTIONAL = {*_STATUS_EXTRAS, "motor_vel", "pendulum_vel"}
MAX_DEFINITION_BYTES = 64 * 1024
_MOST_BEHIND = 20


class RigTopics:
    """What one namespace holds."""

    def __init__(self) -> None:
        self.contract_id, self.log = "", EndingLog()
        self._last_ns = self._newest_ns = self._behind = 0
        self._stamps_ns = {topic: array("q") for topic in _TOPICS}
        self._values = {topic: array("d") for topic in _TOPICS}

    def add(self, topic: str, message: Any, values: list[float]) -> None:
        stamp = message.header.stamp
        self._stamps_ns[topic].append(stamp.sec * 10**9 + stamp.nanosec)
        self._values[topic].extend(values)
        self.contract_id = getattr(message, "contract_id", self.contract_id)
        require_sample_count(len(self._stamps_ns[topic]))
        if topic == "joint_states":
            self._require_one_clock(self._stamps_ns[topic][-1])
        if topic == "rig/status":
            is_fault = message.state == getattr(message, "FAULT", None)
            words = (printable(getattr(message, name, "")) for name in ("ended", "reason"))
            self.log.add(self._stamps_ns[topic][-1] / 1e9, is_fault, *words)

    def _require_one_clock(self, stamp_ns: int) -> None:
        """A message may come late or twice, but many that go on from an earlier time may not."""
        goes_on_behind = self._last_ns < stamp_ns < self._newest_ns - 10**9
        self._behind = self._behind + 1 if goes_on_behind else 0
        self._last_ns, self._newest_ns = stamp_ns, max(stamp_ns, self._newest_ns)
        if self._behind > _MOST_BEHIND:
            raise UserError(
                "its stamps run backwards: the clock restarted, or runs were joined end to end. "
                "Keep each run in a bag of its own"
            )

    def table(self, topic: str) -> Table:
        """A topic's rows in order of `stamp_ns`. Of a repeated stamp, the last values count."""
        names = _TOPICS[topic][1]
        stamps_ns, rows = np.unique(np.array(self._stamps_ns[topic]), return_inverse=True)
        given = np.array(self._values[topic]).reshape(-1, len(names))
        values = np.full((len(stamps_ns), len(names)), np.nan)
        messages, columns = np.nonzero(~np.isnan(given))  # A message may hold only one joint.
        values[rows[messages], columns] = given[messages, columns]
        return {"stamp_ns": stamps_ns} | dict(zip(names, values.T, strict=True))


def read_topics(path: Path, joints: Sequence[str]) -> dict[str, RigTopics]:
    """The rigs in a bag, by namespace. The root namespace is ""."""
    rigs: dict[str, RigTopics] = defaultdict(RigTopics)
    names: dict[str, None] = {}
    types = frozenset(type_name for type_name, _ in _TOPICS.values())
    for name, type_name, content, definition in bag_messages(path, types):
        topic = next((each for each in _TOPICS if f"/{name}".endswith(f"/{each}")), "")
        if not topic or _TOPICS[topic][0] != type_name:
            continue
        store = _stored_types(topic, definition)
        try:
            message: Any = store.deserialize_cdr(content, type_name)
            if topic == "joint_states" and (len(names) < 20 or set(joints) & set(message.name)):
                names |= dict.fromkeys(message.name[:20])
            if type_name != JOINT_STATE:
                values = [getattr(message, column, math.nan) for column in _TOPICS[topic][1]]
            elif topic == "arm_target" or set(joints) & set(message.name):
                values = joint_values(message, joints)
            else:  # It is another robot's message.
                continue
            rigs[name.removesuffix(topic).strip("/")].add(topic, message, values)
        except UserError:
            raise
        except _BAD_MESSAGE as error:
            raise UserError(
                f"a message on {name[:80]} is damaged, or is not this release's {type_name}"
            ) from error
    if not rigs or 0 < len(names.keys() & joints) < len(joints):
        problem = f"it has no joint_states topic with {' and '.join(joints)}"
        if names:
            others = ", ".join(names)[:300]
            problem += f"; it has {others!r}. Give --joints arm=NAME,pendulum=NAME"
        raise UserError(problem)
    return dict(rigs)


@lru_cache(32)
def _stored_types(topic: str, definition: str) -> Typestore:
    """The types by which a bag's messages were written. If it does not say, they are ours."""
    type_name, columns = _TOPICS[topic]
    if not definition.strip():
        return typestore()
    if len(definition) > MAX_DEFINITION_BYTES:
        raise UserError(f"its definition of {type_name} is over {MAX_DEFINITION_BYTES >> 10} KiB")
    store = get_typestore(Stores.EMPTY)
    header = ("std_msgs/msg/Header", "builtin_interfaces/msg/Time")
    types = {name: typestore().fielddefs[name] for name in header}
    try:
        if idl_files := re.split(r"^=+\nIDL: .*\n", definition, flags=re.MULTILINE)[1:]:
            for text in idl_files:
                types |= get_types_from_idl(text)
        else:
            types |= get_types_from_msg(definition, type_name)
        store.register(types)
        constants, fields = store.fielddefs[type_name]
    except (TypesysError, SyntaxError, *_BAD_MESSAGE):
        raise UserError(f"its stored definition of {type_name} cannot be read") from None
    names = {name for name, _ in fields}
    needed = ("name", "position") if type_name == JOINT_STATE else columns
    if lacking := sorted({"header", *needed} - names - _OPTIONAL):
        raise UserError(f"its {type_name} has no field {lacking[0]}, which is needed")
    ours = {name: value for name, _, value in typestore().fielddefs[type_name][0]}
    if changed := [name for name, _, value in constants if ours.get(name, value) != value]:
        raise UserError(f"its {type_name} gives {changed[0]} another value than this release does")
    return store


@cache
def typestore() -> Typestore:
    """ROS 2 Jazzy's message types, and this package's."""
    store = get_typestore(Stores.ROS2_JAZZY)
    for file in (share_dir() / "msg").glob("*.msg"):
        store.register(get_types_from_msg(file.read_text("utf-8"), f"furuta_ros/msg/{file.stem}"))
    return store
