"""Runs a graph where ROS's launch tool is absent."""

import functools
import os
import signal
import subprocess
import sys
import threading
import time

from furuta_ros.graph.description import RIG_NODES, Graph, NodeSpec, exit_status, has_failed
from furuta_ros.signals import END_AT_ONCE, die_with_parent, stop_signals

_POLL_S = 0.02
_MOTOR_OFF_S = 0.25


def run(graph: Graph) -> int:
    """Start the nodes and wait. Returns the exit status, and leaves no process behind."""
    stop = threading.Event()
    running: list[tuple[NodeSpec, subprocess.Popen[bytes]]] = []

    def on_signal(number: int, _: object) -> None:
        if (
            number == signal.SIGINT
        ):  # If the rig node has had it from the terminal too, it counts once.
            _tell_rig_node(running, END_AT_ONCE if stop.is_set() else number)
        stop.set()

    for number in stop_signals():
        signal.signal(number, on_signal)
    signal.signal(signal.SIGTSTP, lambda *_: _suspend(running))
    try:
        for node in graph.nodes:
            running.append((node, _start(graph, node)))
        status = _watch(running, stop)
    finally:
        stop.set()
        # The rig node goes first, so that the arm is parked and the others hear its last word.
        _end(running[:1], signal.SIGTERM)
        _end(running[1:], signal.SIGINT)
    return status or int(any(has_failed(node, process.returncode) for node, process in running))


def _tell_rig_node(running: list[tuple[NodeSpec, subprocess.Popen[bytes]]], number: int) -> None:
    for node, process in running[:1]:
        if node.name in RIG_NODES.values():
            process.send_signal(number)


def _suspend(running: list[tuple[NodeSpec, subprocess.Popen[bytes]]]) -> None:
    """Ctrl-Z: have the rig node stop its motor, and only then give the prompt back."""
    _tell_rig_node(running, signal.SIGTSTP)
    time.sleep(_MOTOR_OFF_S)
    os.kill(os.getpid(), signal.SIGSTOP)


def _start(graph: Graph, node: NodeSpec) -> subprocess.Popen[bytes]:
    own = (sys.executable, "-P", "-m", "furuta_ros.nodes", node.name)
    command = [*(node.command or own), "--ros-args", "-r", f"__ns:=/{graph.namespace}"]
    environment = {"RCUTILS_CONSOLE_OUTPUT_FORMAT": "[{name}] {message}", **os.environ}
    return subprocess.Popen(
        [*command, *node.parameter_arguments],
        stdin=subprocess.DEVNULL,
        env=environment | dict(graph.environment),
        # Whatever kills or freezes the launch's group must reach the node that drives a motor. The
        # others are out of Ctrl-C's reach, but in one session, or Linux may ignore priorities.
        process_group=None if node.name == RIG_NODES["real"] else 0,
        preexec_fn=functools.partial(_prepare_child, is_own=not node.command),
    )


def _prepare_child(is_own: bool) -> None:
    die_with_parent(END_AT_ONCE if is_own else signal.SIGTERM)
    if is_own:  # While Python starts, an interrupt would print a traceback.
        signal.pthread_sigmask(signal.SIG_BLOCK, [*stop_signals(), signal.SIGTSTP, END_AT_ONCE])


def _watch(running: list[tuple[NodeSpec, subprocess.Popen[bytes]]], stop: threading.Event) -> int:
    running = list(running)
    while not stop.wait(_POLL_S):
        for node, process in list(running):
            if process.poll() is None:
                continue
            status = exit_status(node, process.returncode)
            if process.returncode or node.role == "required":
                outcome = "going on without it" if status is None else "stopping the graph"
                how = f"status {process.returncode}"
                if process.returncode < 0:
                    how = signal.Signals(-process.returncode).name
                print(f"[launch] {node.name} ended ({how}); {outcome}", file=sys.stderr)
            if status is not None:
                return status
            running.remove((node, process))
    return 0


def _end(running: list[tuple[NodeSpec, subprocess.Popen[bytes]]], number: int) -> None:
    """Send the nodes this signal, and kill those that linger."""
    for _, process in running:
        process.send_signal(number)
        process.send_signal(signal.SIGCONT)
    for node, process in running:
        try:
            process.wait(node.patience_s)
        except subprocess.TimeoutExpired:
            print(f"[launch] {node.name} did not end, and is killed", file=sys.stderr)
            process.kill()
            process.wait()
