"""Options that several commands share. A command that has some derives from their class."""

import contextlib
import webbrowser
from collections.abc import Callable
from pathlib import Path

import click

from furuta_ros.cli.command import Command, one_of, option
from furuta_ros.cli.terms import SCORES
from furuta_ros.dashboard.port import DEFAULT_PORT
from furuta_ros.drivers.address import Address
from furuta_ros.errors import UserError
from furuta_ros.policy.setup import STARTS
from furuta_ros.resources import has_screen
from furuta_ros.storage import free_name, require_vacant


class UsesRig(Command):
    rig: Path | None = option("FILE")
    """A rig file, or a published rig's name. Default: the policy's, or the stock rig."""


class UsesPort(UsesRig):
    port: str | None = option("DEVICE")
    """Default: the only USB serial port."""


class MovesMotor(UsesPort):
    centred: bool = False
    """The arm is at its centre, even if the last run did not park it."""
    driver: str | None = option("NAME")
    """quanser, FILE.py:Class, module:Class, or an installed driver's name. Default: none."""

    @property
    def address(self) -> Address:
        return Address(self.port or "", self.driver or "")


class UsesSeed(Command):
    seed: int = option("N", 0, type=click.IntRange(0, 2**32 - 1))
    """Random seed."""


class PrintsJson(Command):
    as_json: bool = option(default=False, flag="--json")
    """Print one JSON object."""


class PrintsScores(Command):
    @classmethod
    def help_tables(cls) -> dict[str, dict[str, str]]:
        return {"Scores": SCORES}


class TakesAnyPolicy(UsesRig):
    config: str | None = option("PRESET|FILE")
    """Default: robust, or a saved policy's own."""
    gain: tuple[str, ...] = option("NAME=VALUE", multiple=True)
    """Set a declared gain."""


class HasStart(Command):
    start: str = option(default="hanging", type=one_of(STARTS))
    """upright is for a twin. With swing-up, ours hands over at the top. With lifted, you lift the
    pendulum. After any of those, a fall ends the episode."""


class HasTarget(HasStart):
    target: str | None = option("SHAPE:RAD,S")
    """For the arm: step, square or sine, with any size and period, as in sine:0.5,4."""


class HasPage(Command):
    web_port: int = option("N", DEFAULT_PORT, type=click.IntRange(0, 65535))
    """The page's port. With 0, any free one is taken."""


class MayHavePage(HasPage):
    web: bool = False
    """Show the rig on a page in the browser."""

    def wants_page(self) -> bool:
        if self.web_port != DEFAULT_PORT and not self.web:
            raise UserError("--web-port is the page's port, so it needs --web")
        return self.web


class OpensPage(HasPage):
    browser: bool = option(default=True, flag="--browser/--no-browser")
    """Open the page, if this computer has a screen."""

    def serve(self, address: str, run: Callable[[], None]) -> None:
        """Say where the page is, and call `run` until Ctrl-C."""
        with contextlib.suppress(KeyboardInterrupt):
            click.echo(f"The page is at {address} until you press Ctrl-C.")
            if self.browser and has_screen():  # Otherwise Python would start a text browser here.
                webbrowser.open(address)
            run()


def new_plot(out: Path | None, stem: str) -> Path:
    """The plot that `--out` names, or else the first free name that begins with `stem`."""
    plot = out or free_name(stem, ".png")
    require_vacant(plot, advice="name another with --out")
    if plot.suffix.lower() != ".png":
        raise UserError(f"--out is {plot}, but the plot is a PNG, so it must end in .png")
    return plot
