"""`furuta view`."""

from pathlib import Path
from typing import Any

import click

from furuta_ros import api
from furuta_ros.cli.options import PATH, recording_options
from furuta_ros.cli.serving import browser_option, serve, web_port_option
from furuta_ros.cli.terms import Explained
from furuta_ros.policy.choice import choose_rig


@click.command("view", cls=Explained)
@click.argument("recording", type=PATH)
@click.option("--rig", type=PATH, metavar="FILE", help="A rig file, for the sizes to draw.")
@web_port_option
@browser_option
@recording_options
def command(recording: Path, rig: Path | None, web_port: int, browser: bool, **layout: Any) -> None:
    """Replay a recorded run in the browser.

    RECORDING is a bag (the folder that record:= makes), a CSV file or an .npz log.

    \b
    Example:
      furuta view runs/bag
    """
    from furuta_ros.graph.views import require_page

    require_page(web_port)
    run = api.load_recording(recording, **layout)
    from furuta_ros.dashboard.replay import Playback

    replay = Playback(run, choose_rig(rig).params, web_port)
    try:
        serve(replay.page.address, replay.run, browser)
    finally:
        replay.page.close("The replay has ended.")
