"""Options that several commands share. A command that has some derives from their class."""

import contextlib
import webbrowser
from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

from furuta_ros import api
from furuta_ros.cli.command import Command, one_of, option, parse_pairs, without_none
from furuta_ros.cli.terms import SCORES
from furuta_ros.dashboard.port import DEFAULT_PORT
from furuta_ros.errors import UserError
from furuta_ros.recordings.layout import ANGLE_UNITS, TIME_UNITS
from furuta_ros.recordings.recording import Recording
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


class ReadsRecordings(Command):
    namespace: str | None = option("NAME")
    """Which rig to read, if a bag holds several."""
    columns: str | None = option("time=HEADER,...")
    """A CSV's own headers for time, arm, pendulum, action and so on."""
    joints: str | None = option("arm=NAME,pendulum=NAME")
    """A bag's own joints."""
    angle_unit: str | None = option(type=one_of(ANGLE_UNITS))
    """The unit, for a CSV file whose header does not say."""
    time_unit: str | None = option(type=one_of(TIME_UNITS))
    """The unit, for a CSV file whose header does not say."""

    @property
    def layout(self) -> dict[str, Any]:
        """Those of these options that were given, as they were typed."""
        return without_none(self.pick(*ReadsRecordings.model_fields))

    def read(self, path: str | Path, *ignored: str) -> Recording:
        """The recording, by these options but for the `ignored` ones."""
        given = {name: value for name, value in self.layout.items() if name not in ignored}
        for name in given.keys() & {"columns", "joints"}:
            pairs = parse_pairs(given[name].split(","))
            given[name] = {key.strip().lower(): each.strip() for key, each in pairs.items()}
        return api.load_recording(path, **given)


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
