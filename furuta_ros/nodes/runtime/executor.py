"""An executor that keeps rclpy's housekeeping out of the control loop."""

import time
from typing import Any

from rclpy.executors import SingleThreadedExecutor
from rclpy.waitable import Waitable

from furuta_ros.nodes.runtime.base import GraphNode

_CHORE_INTERVAL_S = 0.05


class LoopExecutor(SingleThreadedExecutor):
    """An executor that looks at parameter services and QoS events only now and then.

    rclpy builds its wait set anew twice a message, at a cost for each entity, and these are most.
    """

    def __init__(self, node: GraphNode) -> None:
        super().__init__()
        self._stock_services = node.stock_services
        self._chores_due_s = 0.0
        self._chores_are_due = True
        self.add_node(node)

    def spin_once(self, timeout_sec: float | None = None) -> None:
        self._chores_are_due = time.monotonic() >= self._chores_due_s
        super().spin_once(timeout_sec)

    def can_execute(self, entity: Any) -> bool:
        if isinstance(entity, Waitable) or entity in self._stock_services:
            if not self._chores_are_due:
                return False
            self._chores_due_s = time.monotonic() + _CHORE_INTERVAL_S
        return bool(super().can_execute(entity))
