"""Every topic's name, type and quality of service."""

from typing import Any, NamedTuple

from diagnostic_msgs.msg import DiagnosticArray
from rclpy.qos import DurabilityPolicy, QoSProfile
from rosgraph_msgs.msg import Clock
from sensor_msgs.msg import JointState
from std_msgs.msg import String

from furuta_ros.msg import Action, Episode, Observation, PolicyWeights, RigStatus, Transition

# All are reliable, which reaches reliable and best-effort subscribers alike. With a bounded
# history, a slow or absent subscriber never holds up a publisher.
_CONTROL = QoSProfile(depth=100)
_DATA = QoSProfile(depth=4000)
_LATEST = QoSProfile(depth=1, durability=DurabilityPolicy.TRANSIENT_LOCAL)


class Topic(NamedTuple):
    """A topic, with its fields in the order that `create_publisher` takes them."""

    type: Any
    name: str
    qos: QoSProfile


JOINT_STATES = Topic(JointState, "joint_states", _CONTROL)
STATUS = Topic(RigStatus, "rig/status", _CONTROL)
OBSERVATION = Topic(Observation, "observation", _CONTROL)
ACTION = Topic(Action, "action", _CONTROL)
TRANSITION = Topic(Transition, "transition", _DATA)
EPISODE = Topic(Episode, "episode", _CONTROL)
WEIGHTS = Topic(PolicyWeights, "policy/weights", _LATEST)
ARM_TARGET = Topic(JointState, "arm_target", _LATEST)
CLOCK = Topic(Clock, "clock", _CONTROL)
DIAGNOSTICS = Topic(DiagnosticArray, "/diagnostics", _CONTROL)
WIRING = Topic(String, "rig/wiring", _LATEST)  # As JSON, with all that the board has told.
ACTIVITY = Topic(String, "rig/activity", _LATEST)
DESCRIPTION = Topic(String, "robot_description", _LATEST)

# Those that are recorded.
ALL: tuple[Topic, ...] = (JOINT_STATES, STATUS, OBSERVATION, ACTION, ARM_TARGET, TRANSITION)
ALL += (EPISODE, WEIGHTS, CLOCK, DIAGNOSTICS)


def for_recording(topic: Topic) -> Topic:
    """The same topic with a queue deep enough to outlast a slow disk."""
    return topic._replace(qos=QoSProfile(depth=_DATA.depth, durability=topic.qos.durability))
