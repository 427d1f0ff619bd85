"""Options that several commands share."""

import os
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, TypeVar, get_args

import click

from furuta_ros.contract import Contract
from furuta_ros.contract.keys import Keys
from furuta_ros.contract.settings import read_config
from furuta_ros.errors import UserError
from furuta_ros.recordings.layout import ANGLE_UNITS, TIME_UNITS

_Function = TypeVar("_Function", bound=Callable[..., Any])
_OFF_ALIASES = {"obs_include_velocities": "--drop-velocity-obs"}


def path(text: str) -> Path:
    """A shell leaves the ~ of `--out=~/run` alone. Unlike Path's, this lets `~notes` pass."""
    return Path(os.path.expanduser(text))  # noqa: PTH111


PATH = click.types.convert_type(path)
SEED = click.IntRange(0, 2**32 - 1)

rig_option = click.option(
    "--rig",
    type=PATH,
    metavar="FILE",
    help="A rig file, or a published rig's name. Default: the policy's, or the stock rig.",
)
namespace_option = click.option(
    "--namespace", metavar="NAME", help="Which rig to read, if a bag holds several."
)
policy_option = click.option(
    "--policy", type=PATH, metavar="DIR", help="The policy that ran, if the bag lacks its contract."
)
json_option = click.option("--json", "as_json", is_flag=True, help="Print one JSON object.")


def _names(context: click.Context, option: click.Parameter, text: str | None) -> dict[str, str]:
    pairs = parse_pairs(tuple(text.split(",")) if text else (), "=")
    return {key.strip().lower(): name.strip() for key, name in pairs.items()}


def recording_options(function: _Function) -> _Function:
    """Adds the options that say how to read a recording, named as `load_recording` takes them."""
    for option in (
        click.option(
            "--time-unit",
            type=click.Choice(TIME_UNITS, case_sensitive=False),
            help="The unit, for a CSV file whose header does not say.",
        ),
        click.option(
            "--angle-unit",
            type=click.Choice(ANGLE_UNITS, case_sensitive=False),
            help="The unit, for a CSV file whose header does not say.",
        ),
        click.option(
            "--joints",
            callback=_names,
            metavar="arm=NAME,pendulum=NAME",
            help="A bag's own joints.",
        ),
        click.option(
            "--columns",
            callback=_names,
            metavar="time=HEADER,...",
            help="A CSV's own headers for time, arm, pendulum, action and so on.",
        ),
        namespace_option,
    ):
        function = option(function)
    return function


def contract_flags(hidden: bool = False, preset: str = "") -> Callable[[_Function], _Function]:
    """Adds a flag for each contract key. Pass the command's spare arguments to `given_keys`."""
    return key_flags(Contract, hidden, read_config(preset) if preset else {})


def with_default(description: str | None, default: object) -> str:
    """A line of help that ends with the default, as click writes it."""
    return f"{description}" + f"  [default: {str(default).lower()}]" * (default not in (None, ""))


def key_flags(
    keys: type[Keys], hidden: bool = False, defaults: Mapping[str, Any] | None = None
) -> Callable[[_Function], _Function]:
    """Adds a flag for each key of a set of settings. The help shows `defaults`, or their own."""

    def decorate(function: _Function) -> _Function:
        for key, field in reversed(keys.model_fields.items()):
            flag = "--" + key.replace("_", "-")
            text = with_default(field.description, (defaults or {}).get(key, field.default))
            shared: dict[str, Any] = {"default": None, "help": text, "hidden": hidden}
            if field.annotation is bool:
                flags = [f"{flag}/--no-{flag[2:]}"]
                flags += [f" /{_OFF_ALIASES[key]}"] if key in _OFF_ALIASES else []
                function = click.option(*flags, key, **shared)(function)
            else:
                words = [word for word in get_args(field.annotation) if isinstance(word, str)]
                function = click.option(flag, metavar="|".join(words) or "N", **shared)(function)
        return function

    return decorate


def require_png(plot: Path) -> None:
    """Refuse a name that would hide what the file is."""
    if plot.suffix.lower() != ".png":
        raise UserError(f"--out is {plot}, but the plot is a PNG, so it must end in .png")


def given_keys(flags: dict[str, Any]) -> dict[str, Any]:
    """The keys that the user set."""
    return {key: value for key, value in flags.items() if value is not None}


def parse_pairs(words: tuple[str, ...], sign: str) -> dict[str, str]:
    """The names and values in words such as `name=value`, where `sign` stands between them."""
    values: dict[str, str] = {}
    for word in words:
        name, _, value = word.partition(sign)
        if not name or not value:
            raise UserError(f"'{word}' is not of the form name{sign}value")
        if name in values:
            raise UserError(f"{name} is given twice")
        values[name] = value
    return values
