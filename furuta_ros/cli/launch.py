"""`furuta launch`."""

import importlib.util
import sys

import click

from furuta_ros.cli.options import parse_pairs
from furuta_ros.cli.terms import Explained
from furuta_ros.errors import UserError
from furuta_ros.graph.arguments import Arguments, choices_of, default_of


class _Launch(Explained):
    def format_epilog(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        rows = [
            (f"{key}:=", f"{field.description}  [{choices_of(key)}default: {default_of(key)}]")
            for key, field in Arguments.model_fields.items()
        ]
        with formatter.section("Launch arguments"):
            formatter.write_dl(rows)


@click.command("launch", cls=_Launch)
@click.argument("graph", type=click.Choice(["sim", "real", "learner"], case_sensitive=False))
@click.argument("arguments", nargs=-1, metavar="[NAME:=VALUE]...")
def command(graph: str, arguments: tuple[str, ...]) -> None:
    """Run a policy in the ROS 2 graph, as `ros2 launch` would.

    `sim` runs it on the twin, and `real` on the rig. `learner` starts only the learning node, for
    a rig that runs on another machine.

    \b
    Example:
      furuta launch sim duration:=30 record:=runs/bag
      furuta launch real port:=/dev/ttyUSB0 learn:=true out:=runs/tuned
    """
    if missing := [n for n in ("rclpy", "furuta_ros.msg") if not importlib.util.find_spec(n)]:
        raise UserError(
            f"the graph needs ROS 2 and this package's messages, but {missing[0]} is missing. On "
            "x86-64 Linux pip installs both; elsewhere install ROS 2 Jazzy and build this package "
            "with colcon"
        )
    from furuta_ros.graph import description, supervisor

    sys.exit(supervisor.run(description.describe(graph, parse_pairs(arguments, ":="))))
