"""Putting the rig node's messages in order, and joining the two that it sends for each sample."""

import math
import time
from collections.abc import Callable
from typing import Any

from sensor_msgs.msg import JointState
from std_msgs.msg import Header

from furuta_ros.contract import Sample
from furuta_ros.contract.frame import JOINTS, joint_values
from furuta_ros.msg import RigStatus
from furuta_ros.nodes.runtime.base import GraphNode
from furuta_ros.recordings.tick import STATUS_FIELDS, RigState, Tick

_MAX_UNPAIRED = 256
RESTART_SILENCE_S = 3.0


def stamp_ns(header: Header) -> int:
    return int(header.stamp.sec * 10**9 + header.stamp.nanosec)


def as_tick(status: RigStatus, sample: Sample | None = None) -> Tick:
    """The tick that a status tells of."""
    fields = {name: getattr(status, name) for name in STATUS_FIELDS}
    fields["state"] = RigState(min(status.state, RigState.FAULT))
    return Tick(sample, stamp_ns(status.header) / 1e9, **fields)


class SequenceFilter:
    """A filter for repeated and late messages. It allows for a rig that restarts its count."""

    def __init__(self, clock: Callable[[], float] = time.monotonic) -> None:
        self._sample = self._stamp_ns = -1
        self._clock, self._admitted_s = clock, 0.0

    def admits(self, message: Any) -> bool:
        """True if this message is the newest so far, or is the first of a rig that restarted."""
        sample, stamp, now_s = message.sample, stamp_ns(message.header), self._clock()
        is_newer = sample > self._sample or stamp > self._stamp_ns
        is_same = (sample, stamp) == (self._sample, self._stamp_ns)
        if is_same or not (is_newer or now_s - self._admitted_s > RESTART_SILENCE_S):
            return False
        self._sample, self._stamp_ns, self._admitted_s = sample, stamp, now_s
        return True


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
