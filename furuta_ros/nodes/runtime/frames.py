"""What RViz and Foxglove need to draw the rig: its URDF, and where its links are (TF)."""

import importlib.util

from geometry_msgs.msg import Quaternion, Transform, TransformStamped, Vector3
from rclpy.node import Node
from sensor_msgs.msg import JointState
from std_msgs.msg import Header, String

from furuta_ros.contract import RigParams
from furuta_ros.contract.frame import joint_values
from furuta_ros.nodes import topics
from furuta_ros.sim.drawing.urdf import build_urdf, link_poses


def transforms(rig: RigParams, message: JointState) -> list[TransformStamped]:
    """The arm on the base, and the pendulum on the arm. Empty unless both angles are there."""
    return [
        TransformStamped(
            header=Header(stamp=message.header.stamp, frame_id=parent),
            child_frame_id=child,
            transform=Transform(
                translation=Vector3(x=float(reach_m)), rotation=Quaternion(x=x, y=y, z=z, w=w)
            ),
        )
        for parent, child, reach_m, (x, y, z, w) in link_poses(rig, *joint_values(message)[:2])
    ]


class Frames:
    """Publishes both. The ROS wheels lack TF's message, but also every program that reads it."""

    def __init__(self, node: Node, rig: RigParams) -> None:
        self._rig, self._tf = rig, None
        node.create_publisher(*topics.DESCRIPTION).publish(String(data=build_urdf(rig)))
        if importlib.util.find_spec("tf2_msgs"):
            from tf2_msgs.msg import TFMessage

            self._tf = node.create_publisher(TFMessage, "tf", topics.JOINT_STATES.qos)

    def publish(self, message: JointState) -> None:
        """It costs nothing while nobody listens."""
        if self._tf and self._tf.get_subscription_count():
            self._tf.publish(self._tf.msg_type(transforms=transforms(self._rig, message)))
