"""What the commands with a page share."""

import contextlib
import os
import sys
import webbrowser
from collections.abc import Callable

import click

from furuta_ros.graph.arguments import DEFAULT_PORT

web_port_option = click.option(
    "--web-port",
    type=click.IntRange(0, 65535),
    default=DEFAULT_PORT,
    show_default=True,
    metavar="N",
    help="The page's port. With 0, any free one is taken.",
)
browser_option = click.option(
    "--browser/--no-browser",
    default=True,
    show_default=True,
    help="Open the page, if this computer has a screen.",
)


def serve(address: str, run: Callable[[], None], opens_browser: bool) -> None:
    """Say where the page is, and call `run` until Ctrl-C."""
    with contextlib.suppress(KeyboardInterrupt):
        click.echo(f"The page is at {address} until you press Ctrl-C.")
        # With no screen, Python would start a text browser in this terminal.
        has_screen = sys.platform != "linux" or os.getenv("DISPLAY") or os.getenv("WAYLAND_DISPLAY")
        if opens_browser and has_screen:
            webbrowser.open(address)
        run()
