"""What Foxglove and RViz need in order to draw the rig from a bag: its shape, and its poses."""

from typing import Any

from rosbags import interfaces

from furuta_ros.contract import RigParams
from furuta_ros.contract.frame import joint_values
from furuta_ros.recordings.bag.tables import JOINT_STATE, typestore
from furuta_ros.sim.drawing.urdf import build_urdf, link_poses

TYPES = {"robot_description": "std_msgs/msg/String", "tf": "tf2_msgs/msg/TFMessage"}
_LATCHED = ("/robot_description", "/arm_target", "/policy/weights")
_NO_LIMIT = interfaces.QosTime(9223372036, 854775807)


def offered_quality(topic: str) -> interfaces.Qos:
    """The quality of service with which `ros2 bag play` must send a topic."""
    is_latched, durability = topic.endswith(_LATCHED), interfaces.QosDurability
    return interfaces.Qos(
        history=interfaces.QosHistory.KEEP_LAST,
        depth=1 if is_latched else 100,
        reliability=interfaces.QosReliability.RELIABLE,
        durability=durability.TRANSIENT_LOCAL if is_latched else durability.VOLATILE,
        deadline=_NO_LIMIT,
        lifespan=_NO_LIMIT,
        liveliness=interfaces.QosLiveliness.AUTOMATIC,
        liveliness_lease_duration=_NO_LIMIT,
        avoid_ros_namespace_conventions=False,
    )


def description(rig: RigParams) -> bytes:
    """The message on `robot_description`."""
    return _serialised("robot_description", build_urdf(rig))


def transforms(rig: RigParams, joint_state: bytes) -> bytes:
    """The message on `tf` that goes with one on `joint_states`."""
    types = typestore().types
    message: Any = typestore().deserialize_cdr(joint_state, JOINT_STATE)
    poses = [
        types["geometry_msgs/msg/TransformStamped"](
            types["std_msgs/msg/Header"](message.header.stamp, parent),
            child,
            types["geometry_msgs/msg/Transform"](
                types["geometry_msgs/msg/Vector3"](reach_m, 0.0, 0.0),
                types["geometry_msgs/msg/Quaternion"](*rotation),
            ),
        )
        for parent, child, reach_m, rotation in link_poses(rig, *joint_values(message)[:2])
    ]
    return _serialised("tf", poses)


def _serialised(topic: str, content: Any) -> bytes:
    return bytes(typestore().serialize_cdr(typestore().types[TYPES[topic]](content), TYPES[topic]))
