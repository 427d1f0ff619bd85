"""Joining the two messages that a rig node sends for each sample."""

import math
from collections.abc import Callable
from typing import Any

from sensor_msgs.msg import JointState
from std_msgs.msg import Header

from furuta_ros.contract import Sample
from furuta_ros.contract.frame import JOINTS, joint_values
from furuta_ros.msg import RigStatus
from furuta_ros.nodes.runtime.base import GraphNode, stamp_ns

_MAX_UNPAIRED = 256


class Pairing:
    """Calls `on_pair` once a status and the joint state of its stamp are here, in either order."""

    def __init__(self, node: GraphNode, on_pair: Callable[[RigStatus, Sample], None]) -> None:
        self._node, self._on_pair = node, on_pair
        self._statuses: dict[int, RigStatus] = {}
        self._samples: dict[int, Sample] = {}

    def add_status(self, status: RigStatus) -> None:
        self._pair(self._statuses, status.header, status)

    def add_joint_state(self, message: JointState) -> None:
        values = joint_values(message)
        if all(map(math.isfinite, values)):
            sample = Sample.single(stamp_ns(message.header) / 1e9, *values)
            self._pair(self._samples, message.header, sample)
        elif set(JOINTS) & set(message.name):  # Otherwise it is another robot's message.
            why = f"Ignoring joint states that are not finite {JOINTS}"
            self._node.refuse("bad_joint_states", why)

    def _pair(self, unpaired: dict[int, Any], header: Header, half: object) -> None:
        stamp = stamp_ns(header)
        unpaired[stamp] = half
        if stamp in self._statuses and stamp in self._samples:
            self._on_pair(self._statuses.pop(stamp), self._samples.pop(stamp))
        elif len(unpaired) > _MAX_UNPAIRED:
            del unpaired[next(iter(unpaired))]
