"""A controller as a ROS node of your own. Start the graph, and then this, in two terminals:

furuta launch sim policy:=external
python examples/external_node.py
"""

import contextlib
import math
import os

import rclpy
from rclpy.executors import ExternalShutdownException

from furuta_ros.graph.network import dds_environment
from furuta_ros.msg import Action, Observation

SWING_FREQ_RAD_S = 12.4  # That of the stock rig.


def control(arm, theta, arm_speed, speed):
    """Balance near upright. Elsewhere, add the energy that is missing to get there."""
    if abs(theta) < 0.5:
        return 0.1 * arm - 2.6 * theta + 0.045 * arm_speed - 0.2 * speed
    missing = (1 - math.cos(theta)) / 2 - (speed / (2 * SWING_FREQ_RAD_S)) ** 2 + 0.05
    if missing > 1.04:  # It hangs still, so there is no swing to add to.
        return -math.copysign(1, arm)
    return 0.3 * missing * speed * math.cos(theta) - 0.06 * arm - 0.04 * arm_speed


def main():
    os.environ.update(dds_environment(network=False))  # Like the graph, stay on this machine.
    rclpy.init()
    node = rclpy.create_node("my_controller")
    actions = node.create_publisher(Action, "action", 10)

    def answer(seen):
        action = control(seen.motor_pos, seen.theta, seen.motor_vel, seen.pendulum_vel)
        # The rig acts only on an answer that carries the header and sample of its newest reading.
        name = {"header": seen.header, "sample": seen.sample, "episode": seen.episode}
        actions.publish(Action(action=float(max(-1, min(action, 1))), **name))

    node.create_subscription(Observation, "observation", answer, 1)
    with contextlib.suppress(KeyboardInterrupt, ExternalShutdownException):
        rclpy.spin(node)


if __name__ == "__main__":
    main()
