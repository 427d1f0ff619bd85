"""An executor that keeps rclpy's housekeeping out of the control loop."""

import time

from rclpy.executors import SingleThreadedExecutor, TimeoutException
from rclpy.impl.implementation_singleton import rclpy_implementation
from rclpy.subscription import Subscription
from rclpy.utilities import timeout_sec_to_nsec

from furuta_ros.nodes.runtime.base import GraphNode

_CHORE_INTERVAL_S = 0.05


class LoopExecutor(SingleThreadedExecutor):
    """An executor that calls the callbacks of messages and timers itself.

    rclpy's own makes a task of each callback, and waits twice for each message on everything that
    a node has. Here it is left the chores: services, their answers, tasks and QoS events.
    """

    def __init__(self, node: GraphNode) -> None:
        super().__init__()
        self._node, self._chores_due_s = node, 0.0
        self.add_node(node)

    def spin_once(self, timeout_sec: float | None = None) -> None:
        """Wait, and then handle the timers that are due, and one message of each topic."""
        node = self._node
        subscriptions, timers = list(node.subscriptions), list(node.timers)
        services = [each for each in node.services if each not in node.stock_services]
        counts = (len(subscriptions), 0, len(timers), 0, len(services), 0)
        waiting = rclpy_implementation.WaitSet(*counts, self.context.handle)
        for subscription in subscriptions:
            waiting.add_subscription(subscription.handle)
        for timer in timers:
            waiting.add_timer(timer.handle)
        for service in services:
            waiting.add_service(service.handle)
        waiting.wait(timeout_sec_to_nsec(timeout_sec))

        # Timers come first, so that an action whose tick has passed is not acted on.
        for at, timer in enumerate(timers):
            if waiting.is_ready("timer", at):
                timer.handle.call_timer()
                timer.callback()
        node.has_heard = False
        for at, subscription in enumerate(subscriptions):
            if waiting.is_ready("subscription", at):
                node.has_heard = True
                _deliver(subscription)
        if waiting.get_ready_entities("service") or time.monotonic() >= self._chores_due_s:
            self._do_chores()

    def _do_chores(self) -> None:
        self._chores_due_s = time.monotonic() + _CHORE_INTERVAL_S
        while True:
            try:
                handler, _, _ = self.wait_for_ready_callbacks(0.0)
            except TimeoutException:
                return
            handler()
            handler.result()


def _deliver(subscription: Subscription) -> None:
    if taken := subscription.handle.take_message(subscription.msg_type, subscription.raw):
        wants_info = subscription._callback_type is Subscription.CallbackType.WithMessageInfo
        subscription.callback(*taken[: 1 + wants_info])
