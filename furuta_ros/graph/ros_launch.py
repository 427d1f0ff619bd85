"""The graph as a description for ROS's own launch tool."""

import contextlib
import os
import signal
import sys
from itertools import pairwise
from pathlib import Path
from typing import Any

from launch import LaunchContext, LaunchDescription
from launch.actions import DeclareLaunchArgument, LogInfo, OpaqueFunction, Shutdown
from launch_ros.actions import Node

from furuta_ros.contract import Contract
from furuta_ros.errors import show_notices_plainly
from furuta_ros.graph.arguments import Arguments, default_of
from furuta_ros.graph.description import (
    RIG_NODES,
    Graph,
    NodeSpec,
    describe,
    exit_status,
    has_failed,
)
from furuta_ros.policy.controller import GAIN_PREFIX

_LAUNCH_OWN = {"launch-prefix", "launch-prefix-filter"}


class _Listed(DeclareLaunchArgument):
    """An argument that `--show-args` lists. Its default is worked out later, so it sets nothing."""

    def execute(self, context: LaunchContext) -> None:
        return None


def launch_description(kind: str) -> LaunchDescription:
    """What `launch/<kind>.launch.py` returns. An argument left empty takes its default."""
    declarations = [
        _Listed(key, default_value=default_of(key), description=field.description)
        for key, field in Arguments.model_fields.items()
    ]
    return LaunchDescription([*declarations, OpaqueFunction(function=_start, args=[kind])])


def _start(context: LaunchContext, kind: str) -> list[Node]:
    show_notices_plainly()
    keys = {*Arguments.model_fields, *Contract.model_fields}
    keys |= {key for key in context.launch_configurations if key.startswith(GAIN_PREFIX)}
    # Started directly, every typed argument is meant for this file, so a mistyped one is caught.
    # Included by another file, it leaves that file's arguments alone.
    if _is_named_on_command_line(Path(context.locals.current_launch_file_path)):
        keys |= {word.partition(":=")[0] for word in context.argv} - _LAUNCH_OWN
    values = {k: v for k, v in context.launch_configurations.items() if k in keys and v != ""}
    graph = describe(kind, values)
    nodes: dict[str, Node] = {}
    failures: dict[str, bool] = {}
    for spec in graph.nodes:
        nodes[spec.name] = _node(graph, spec, nodes.get(RIG_NODES["real"]), failures)
    return list(nodes.values())


def _is_named_on_command_line(file: Path) -> bool:
    by_package = ("furuta_ros", file.name) in pairwise(sys.argv)
    return by_package or file.resolve() in (Path(word).resolve() for word in sys.argv)


def _node(graph: Graph, spec: NodeSpec, driver: Node | None, failures: dict[str, bool]) -> Node:
    """`failures` collects, for each node that has ended, whether it failed."""

    def on_exit(event: Any, context: LaunchContext) -> Any:
        failures[spec.name] = has_failed(spec, event.returncode)
        # An exception is the only way to make `ros2 launch` exit with a failure.
        if len(failures) == len(graph.nodes) and any(failures.values()):
            raise RuntimeError(f"{max(failures, key=failures.__getitem__)} has failed")
        if context.is_shutdown:
            return None
        status = exit_status(spec, event.returncode)
        if status is None:
            return LogInfo(msg=f"{spec.name} ended; going on without it")
        if status:
            if driver and driver.process_details and driver.return_code is None:
                with contextlib.suppress(ProcessLookupError):
                    # It may be parking already, and would take the launch's Ctrl-C for haste.
                    os.kill(driver.process_details["pid"], signal.SIGTERM)
            raise RuntimeError(f"{spec.name} ended ({event.returncode}); stopping the graph")
        return Shutdown(reason="the run is complete")

    return Node(
        package=None if spec.command else "furuta_ros",
        executable=spec.command[0] if spec.command else spec.name,
        arguments=list(spec.command[1:]),
        ros_arguments=spec.parameter_arguments,
        namespace=graph.namespace or None,
        additional_env=dict(graph.environment),
        output="screen",
        sigterm_timeout=str(spec.patience_s),
        on_exit=on_exit,
    )
