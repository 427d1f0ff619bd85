"""`viewer`: shows `joint_states` in MuJoCo's viewer, for the twin and the real rig alike."""

import math

from sensor_msgs.msg import JointState

from furuta_ros.contract.frame import joint_values
from furuta_ros.nodes import topics
from furuta_ros.nodes.runtime.base import GraphNode
from furuta_ros.sim.drawing.render import Window

_FRAME_S = 1 / 50


class Viewer(GraphNode):
    """A window that only listens. Closing it ends the node, and the graph goes on."""

    drains = False

    def __init__(self, name: str) -> None:
        super().__init__(name)
        self._window = Window(self.setup.rig)
        self._angles = [0.0, 0.0]
        self.subscribe(topics.JOINT_STATES, self._on_joint_state)
        self.every(_FRAME_S, self._draw)

    def _on_joint_state(self, message: JointState) -> None:
        angles = joint_values(message)[:2]
        if all(map(math.isfinite, angles)):
            self._angles = angles
            self.counts["samples"] += 1

    def _draw(self) -> None:
        self._window.draw(*self._angles)
        if not self._window.is_open:
            self.exit_status = 0

    def close(self) -> None:
        self._window.close()
