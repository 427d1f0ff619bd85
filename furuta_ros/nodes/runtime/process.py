"""The life of a node's process: its signals, its start, its priority and a clean end."""

import contextlib
import gc
import importlib
import os
import signal
import sys
import time
from pathlib import Path
from types import FrameType
from typing import TYPE_CHECKING

from furuta_ros.errors import UserError, show_notices_plainly
from furuta_ros.signals import END_AT_ONCE, handling, stop_signals

ENDING = (*stop_signals(), END_AT_ONCE)
_ECHO_S = 0.1  # `ros2 launch` passes a Ctrl-C on to nodes that have just had it from the terminal.
_WAKE_S = 0.1
_IN_FLIGHT_S = 0.3
_BACKLOG_S = 4.0


class Signals:
    """Notes them down for the node's loop, so that none interrupts a callback."""

    def __init__(self) -> None:
        self.must_end = False
        self.interruption = 0
        """The first signal to stop, until it has been acted on."""
        self.is_paused = False
        """Ctrl-Z has come. A node that it froze could not stop its motor."""
        self.exit_status = 0
        self._interrupted_s: float | None = None
        for number in (*ENDING, signal.SIGTSTP):
            signal.signal(number, self._note)
        # The launch held them until now.
        signal.pthread_sigmask(signal.SIG_UNBLOCK, [*ENDING, signal.SIGTSTP])

    def _note(self, number: int, _: FrameType | None) -> None:
        if number == signal.SIGTSTP:
            self.is_paused = True
        elif number == END_AT_ONCE:
            self.must_end = True
        elif self._interrupted_s is None:
            self.interruption, self._interrupted_s = number, time.monotonic()
            self.exit_status = 0 if number == signal.SIGINT else 128 + number
        elif number == signal.SIGINT and time.monotonic() > self._interrupted_s + _ECHO_S:
            self.must_end = True


def ending_on_signals() -> contextlib.AbstractContextManager[None]:
    """In this block a signal ends the process there and then, so the motor must be off."""
    return handling(*ENDING, by=lambda *_: sys.exit(0))


if TYPE_CHECKING:
    from rclpy.executors import Executor

    from furuta_ros.nodes.runtime.base import GraphNode


def run_node(name: str) -> int:
    """Run the node that module `name` defines. Returns the exit status."""
    # Before the slow imports, so that Ctrl-C never meets Python's own handler.
    signals = Signals()
    os.environ["OMP_NUM_THREADS"] = os.environ["OPENBLAS_NUM_THREADS"] = "1"
    show_notices_plainly()
    gc.disable()  # Imports leave little garbage, and looking for it takes a fifth of their time.
    try:
        status = _spin(name, signals)
    except (UserError, OSError) as error:
        print(f"[{name}] Error: {error}", file=sys.stderr)
        return 2 if isinstance(error, UserError) else 1
    finally:  # `ros2 launch` repeats the Ctrl-C, which may arrive while Python is shutting down.
        for number in ENDING:
            signal.signal(number, signal.SIG_IGN)
    return status or signals.exit_status


def _spin(name: str, signals: Signals) -> int:
    from furuta_ros.graph.network import dds_environment

    # ROS reads these as it is imported, before there are parameters: so the opt-in is a variable.
    for key, value in dds_environment(network=os.getenv("FURUTA_NETWORK") == "1").items():
        os.environ[key] = value
        if not value:
            del os.environ[key]
    import rclpy
    from rclpy.signals import SignalHandlerOptions

    from furuta_ros.nodes.runtime.executor import LoopExecutor

    class_name = "PolicyNode" if name == "policy" else name.title().replace("_", "")
    node_class = getattr(importlib.import_module(f"furuta_ros.nodes.{name}"), class_name)
    gc.freeze()  # Otherwise a garbage collection stops the loop to go through all of the imports.
    gc.enable()
    if signals.must_end or signals.interruption:
        return 0
    rclpy.init(signal_handler_options=SignalHandlerOptions.NO)
    try:
        node = node_class(name)
        executor = LoopExecutor(node)
        try:
            node.announce()
            while not signals.must_end and node.exit_status is None:
                if signals.is_paused:
                    signals.is_paused = False
                    node.pause()
                if number := signals.interruption:
                    signals.interruption = 0
                    if not node.wind_down(is_ctrl_c=number == signal.SIGINT):
                        break
                executor.spin_once(0.0 if node.work() else _WAKE_S)
            if node.drains:
                _drain(executor, node)
        except UserError as error:
            if node.is_announced:
                node.publish_diagnostics(last_words=str(error))
            raise
        finally:
            node.close()
            executor.shutdown()
        return node.exit_status or 0
    finally:
        rclpy.shutdown()


def _drain(executor: "Executor", node: "GraphNode") -> None:
    """Handle the messages that are on their way, and then those that have piled up."""
    start_s = time.monotonic()
    while time.monotonic() < start_s + _IN_FLIGHT_S:
        executor.spin_once(_IN_FLIGHT_S / 10)
    while time.monotonic() < start_s + _BACKLOG_S:
        executor.spin_once(0.01)
        if not node.has_heard:
            return


def give_way(only_when_idle: bool) -> None:
    """Let no thread of this process interrupt another process's, and lower the calling one.

    DDS's threads keep their share of the machine, so that no message is lost.
    """
    for thread in Path("/proc/self/task").iterdir():
        with contextlib.suppress(ProcessLookupError):
            os.sched_setscheduler(int(thread.name), os.SCHED_BATCH, os.sched_param(0))
    # On Linux both of these concern the calling thread alone.
    os.nice(19 if only_when_idle else 5)
    if only_when_idle:
        os.sched_setscheduler(0, os.SCHED_IDLE, os.sched_param(0))
