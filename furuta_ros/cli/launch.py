"""`furuta launch`."""

import sys

from furuta_ros.cli.command import Command, argument, one_of, parse_pairs
from furuta_ros.errors import UserError
from furuta_ros.graph.arguments import Arguments, choices_of, default_of
from furuta_ros.resources import has_ros


class Launch(Command):
    """Run a policy in the ROS 2 graph, as `ros2 launch` would.

    `sim` runs it on the twin, and `real` on the rig. `learner` starts only the learning node, for
    a rig that runs on another machine.

    The usual arguments are policy:=, rig:=, port:=, duration:=, record:= and web:=true. --help-all
    explains these and the others.

    \b
    Example:
      furuta launch sim duration:=30 record:=runs/bag
      furuta launch real port:=/dev/ttyUSB0 learn:=true out:=runs/tuned
    """

    graph: str = argument(type=one_of(("sim", "real", "learner")))
    arguments: tuple[str, ...] = argument("[NAME:=VALUE]...", (), nargs=-1)

    @classmethod
    def help_tables(cls) -> dict[str, dict[str, str]]:
        rows = {
            f"{key}:=": f"{field.description}  [{choices_of(key)}default: {default_of(key)}]"
            for key, field in Arguments.model_fields.items()
        }
        return {"Launch arguments": rows}

    def run(self) -> None:
        if not has_ros():
            raise UserError(
                "the graph needs ROS 2 and this package's messages, and one of them is missing. "
                "On x86-64 Linux pip installs both; elsewhere install ROS 2 Jazzy and build this "
                "package with colcon. `furuta run` drives a rig with no ROS"
            )
        from furuta_ros.graph import description, supervisor

        sys.exit(
            supervisor.run(description.describe(self.graph, parse_pairs(self.arguments, ":=")))
        )
