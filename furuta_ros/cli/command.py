"""What a command is: a class whose fields are its options, and whose docstrings are its help."""

import os
import re
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any, ClassVar, cast, get_args

import click
from pydantic import BaseModel, ConfigDict, Field
from pydantic.fields import FieldInfo

from furuta_ros.cli.terms import TERMS
from furuta_ros.contract.keys import Keys
from furuta_ros.errors import UserError

_OFF_ALIASES = {"obs_include_velocities": " /--drop-velocity-obs"}


def option(metavar: str | None = None, default: Any = None, **details: Any) -> Any:
    """A field for `--name METAVAR`. With the default `...` it is required. click gets `details`."""
    details |= {"metavar": metavar, "required": default is ...}
    return Field(default, json_schema_extra=details)


def argument(metavar: str | None = None, default: Any = ..., **details: Any) -> Any:
    """A field for a word with no `--name` before it."""
    return option(metavar, default, is_argument=True, **details)


class Command(BaseModel):
    """A command of `furuta`. Declare its options as fields, and do its work in `run`."""

    model_config = ConfigDict(use_attribute_docstrings=True, extra="allow", defer_build=True)
    keys: ClassVar[type[Keys]] = Keys
    """Each of these settings is a flag too, which only --help-all shows."""

    def run(self) -> None:
        raise NotImplementedError

    @classmethod
    def help_tables(cls) -> dict[str, dict[str, str]]:
        """Further sections of --help-all, by title."""
        return {}

    @classmethod
    def key_defaults(cls) -> dict[str, Any]:
        """The defaults that the help shows for `keys`, where they are not their own."""
        return {}

    def pick(self, *names: str) -> dict[str, Any]:
        """Some options by name, to pass on as keywords."""
        return {name: getattr(self, name) for name in names}

    @property
    def given_keys(self) -> dict[str, Any]:
        """Those of `keys` that the user set."""
        return without_none(self.model_extra or {})


class ClickCommand(click.Command):
    """A `Command` for click. Its --help is short, and its --help-all has the rest."""

    def __init__(self, name: str, kind: type[Command]) -> None:
        self._key_flags, self._help_tables = list(_key_flags(kind)), kind.help_tables
        help_all = click.Option(
            ["--help-all"],
            is_flag=True,
            is_eager=True,
            expose_value=False,
            callback=self._show_all,
            help="Show every option, and the meaning of each term.",
        )
        flags = [_parameter(*each) for each in kind.model_fields.items()]
        super().__init__(name, params=[*flags, *self._key_flags, help_all], help=kind.__doc__)
        self.callback = lambda **given: kind.model_construct(**given).run()

    def _show_all(self, ctx: click.Context, _: click.Parameter, is_asked: bool) -> None:
        if not is_asked:
            return
        for flag in self._key_flags:
            flag.hidden = False
        formatter = ctx.make_formatter()
        self.format_help(ctx, formatter)
        for title, rows in self._help_tables().items():
            with formatter.section(title):
                formatter.write_dl(list(rows.items()))
        text = " ".join(formatter.getvalue().split())
        used = [term for term in TERMS if re.search(rf"\b{term}s?\b", text, re.IGNORECASE)]
        with formatter.section("Terms"):
            formatter.write_dl([(term, TERMS[term]) for term in used])
        click.echo(formatter.getvalue(), nl=False)
        ctx.exit()


def _parameter(name: str, field: FieldInfo) -> click.Parameter:
    details = dict(cast(Any, field.json_schema_extra or {}))
    details |= {} if field.is_required() else {"default": field.default}
    if Path in (field.annotation, *get_args(field.annotation)):
        details["type"] = path
    if details.pop("is_argument", False):
        return click.Argument([name], **details)
    flag = details.pop("flag", "--" + name.replace("_", "-"))
    details |= {"is_flag": True} if field.annotation is bool else {}
    return click.Option([flag, name], help=field.description, show_default=True, **details)


def _key_flags(kind: type[Command]) -> Iterator[click.Option]:
    defaults = kind.key_defaults()
    for key, field in kind.keys.model_fields.items():
        name = key.replace("_", "-")
        text = with_default(field.description, defaults.get(key, field.default))
        shared: dict[str, Any] = {"default": None, "help": text, "hidden": True}
        if field.annotation is bool:
            aliases = [_OFF_ALIASES[key]] if key in _OFF_ALIASES else []
            yield click.Option([f"--{name}/--no-{name}", *aliases, key], **shared)
        else:
            words = [word for word in get_args(field.annotation) if isinstance(word, str)]
            yield click.Option([f"--{name}"], metavar="|".join(words) or "N", **shared)


def path(text: str) -> Path:
    """A shell leaves the ~ of `--out=~/run` alone. Unlike Path's, this lets `~notes` pass."""
    return Path(os.path.expanduser(text))  # noqa: PTH111


def one_of(words: Iterable[str]) -> Any:
    """The type of an option that is one of these words, in any letter case."""
    return click.Choice(list(words), case_sensitive=False)


def with_default(description: str | None, default: object) -> str:
    """A line of help that ends with the default, as click writes it."""
    ending = "" if default in (None, "") else f"  [default: {str(default).lower()}]"
    return f"{description}{ending}"


def without_none(values: Mapping[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in values.items() if value is not None}


def parse_pairs(words: Iterable[str], sign: str = "=") -> dict[str, str]:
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
