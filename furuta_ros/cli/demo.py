"""`furuta demo`."""

from pathlib import Path

import click

from furuta_ros.cli.options import rig_option
from furuta_ros.cli.serving import browser_option, serve, web_port_option
from furuta_ros.cli.terms import Explained
from furuta_ros.errors import UserError
from furuta_ros.policy.choice import Kind, kind_of


@click.command("demo", cls=Explained)
@click.argument("policy", default="adaptive")
@rig_option
@web_port_option
@browser_option
def command(policy: str, rig: Path | None, web_port: int, browser: bool) -> None:
    """Watch a simulated pendulum in the browser, and push it.

    POLICY is what controls it: adaptive (the default), robust, classical, a folder that
    `furuta train` made, FILE.onnx or FILE.py:Class. This needs no ROS and no rig.

    \b
    Example:
      furuta demo
      furuta demo classical --web-port 8081
    """
    from furuta_ros.graph.resolution import resolve
    from furuta_ros.graph.views import require_page

    if kind_of(policy) in (Kind.EXTERNAL, Kind.NONE):
        raise UserError(f"the policy `{policy}` needs the graph: use furuta launch sim web:=true")
    require_page(web_port)
    from furuta_ros.dashboard.demo import Demo

    demo = Demo(resolve({"policy": policy, "rig": str(rig or ""), "web_port": web_port}))
    try:
        serve(demo.live.page.address, demo.run, browser)
    finally:
        demo.live.close("Not live: the demo has ended.")
