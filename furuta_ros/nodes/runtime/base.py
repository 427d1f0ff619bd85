"""What all of the package's nodes share."""

import time
from collections import Counter
from collections.abc import Callable
from typing import Any

from diagnostic_msgs.msg import DiagnosticArray, DiagnosticStatus, KeyValue
from rclpy.clock import Clock, ClockType
from rclpy.node import Node
from rclpy.timer import Timer

from furuta_ros.graph.network import require_loopback
from furuta_ros.nodes import topics
from furuta_ros.nodes.runtime.parameters import declare_parameters


class GraphNode(Node):
    """A node with parameters, diagnostics at 1 Hz, and the hooks that `run_node` calls."""

    drains = True
    """On the way out, first handle the messages that are still arriving."""
    is_announced = False
    has_heard = False
    """The last spin brought a message, so more may be waiting."""

    def __init__(self, name: str) -> None:
        super().__init__(name, automatically_declare_parameters_from_overrides=True)
        self._start_ns = time.time_ns() - time.monotonic_ns()
        self.stock_services = frozenset(self.services)
        """Those that rclpy gives every node, for its parameters."""
        self.setup = declare_parameters(self, name)
        self._check_sockets()
        self.contract_id = self.setup.contract.identity
        self.counts: Counter[str] = Counter()
        """Events to show in the diagnostics."""
        self.exit_status: int | None = None
        """Set it to end the process."""

    def subscribe(
        self, topic: topics.Topic, callback: Callable[..., None], raw: bool = False
    ) -> None:
        self.create_subscription(topic.type, topic.name, callback, topic.qos, raw=raw)

    def steady_time_ns(self) -> int:
        """The time for stamps. It starts as the system's, but follows no jump of that clock."""
        if self.get_clock().ros_time_is_active:
            return int(self.get_clock().now().nanoseconds)
        return self._start_ns + time.monotonic_ns()

    def every(self, period_s: float, callback: Callable[[], None]) -> Timer:
        """A timer that neither simulated time nor a change of the system's clock disturbs."""
        return self.create_timer(period_s, callback, clock=Clock(clock_type=ClockType.STEADY_TIME))

    def refuse(self, count: str, why: str) -> None:
        """Count a bad message, and say why the first time."""
        self.counts[count] += 1
        if self.counts[count] == 1:
            self.get_logger().warning(why)

    def announce(self) -> None:
        """Start the diagnostics. To the rig node, their publisher means that this node is up."""
        self._check_sockets()
        self._diagnostics = self.create_publisher(*topics.DIAGNOSTICS)
        self.every(1.0, self.publish_diagnostics)
        self.is_announced = True

    def _check_sockets(self) -> None:
        if not self.setup.arguments.network:
            require_loopback()

    def publish_diagnostics(self, last_words: str = "") -> None:
        """With `last_words`, the error that this node is ending on takes the summary's place."""
        level, message, values = self.diagnose()
        if last_words:
            level, message = DiagnosticStatus.ERROR, last_words
        status = DiagnosticStatus(
            level=level,
            name=self.get_fully_qualified_name(),
            message=message,
            hardware_id=self.get_namespace(),
            values=[KeyValue(key=k, value=str(v)) for k, v in (values | self.counts).items()],
        )
        array = DiagnosticArray(status=[status])
        array.header.stamp = self.get_clock().now().to_msg()
        self._diagnostics.publish(array)

    def diagnose(self) -> tuple[bytes, str, dict[str, Any]]:
        """The level, a summary and figures."""
        return DiagnosticStatus.OK, "running", {}

    def work(self) -> bool:
        """Do a little background work between messages. True if there is more."""
        return False

    def wind_down(self, is_ctrl_c: bool) -> bool:
        """Called on the first signal to stop. True if the node goes on, and will end by itself."""
        return False

    def pause(self) -> None:
        """Called on Ctrl-Z."""

    def close(self) -> None:
        """Called on every way out."""
