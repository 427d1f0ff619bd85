"""Typed, flat sets of `key: value` settings, and the files that users type them in."""

import json
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Self

import yaml
from pydantic import BaseModel, ConfigDict, ValidationError

from furuta_ros.errors import UserError, reading, unknown_name
from furuta_ros.storage import write_atomically

MAX_FILE_BYTES = 64 * 1024


class Keys(BaseModel):
    """Base of every set of settings. A field's docstring is its help text and its reference."""

    model_config = ConfigDict(
        frozen=True, extra="forbid", allow_inf_nan=False, use_attribute_docstrings=True
    )

    @classmethod
    def parse(cls, values: Mapping[str, Any], source: object = "") -> Self:
        """Check `values`, which may be text. Raises one `UserError` that names `source`."""
        prefix = f"{source}: " if source else ""
        for key in values:
            if key not in cls.model_fields:
                raise UserError(prefix + str(unknown_name("key", key, cls.model_fields)))
        try:
            return cls.model_validate({key: cls._tidy(key, value) for key, value in values.items()})
        except ValidationError as error:
            problem = error.errors()[0]
            reason = problem["msg"].removeprefix("Value error, ").replace("Input should", "it must")
            if problem["loc"]:
                reason = f"{problem['loc'][0]} is {str(problem['input'])[:80]!r}, but {reason}"
            raise UserError(prefix + reason) from None

    @classmethod
    def _tidy(cls, key: str, value: Any) -> Any:
        """Ignore letter case in everything but free text, such as a path."""
        if not isinstance(value, str) or cls.model_fields[key].annotation is str:
            return value
        word = value.strip().lower()
        return None if word in ("null", "none", "~") else word

    def replace(self, **changes: Any) -> Self:
        """A checked copy with some keys changed."""
        return self.parse(self.model_dump(exclude_unset=True) | changes)


def read_small_file(path: Path) -> bytes:
    """The bytes of a settings file. Raises `UserError`."""
    with reading(path), path.open("rb") as file:
        content = file.read(MAX_FILE_BYTES + 1)
    if len(content) > MAX_FILE_BYTES:
        raise UserError(f"{path} is over {MAX_FILE_BYTES // 1024} KiB, so it is no settings file")
    return content


def read_yaml(path: Path) -> yaml.Node:
    """A small YAML or JSON file as a tree, with its values still as text. Raises `UserError`."""
    content = read_small_file(path)
    try:
        # Tabs and pasted no-break spaces are white space to people, but not to YAML.
        root: yaml.Node | None = yaml.compose(
            re.sub(rb"\t|\xc2\xa0", b" ", content), Loader=yaml.BaseLoader
        )
    except (yaml.YAMLError, RecursionError) as error:
        detail = " ".join(str(error).replace('in "<byte string>", ', "at ").split())
        raise UserError(f"{path} is not valid YAML or JSON: {detail[:300]}") from None
    if root is None:
        raise UserError(f"{path} is empty; it should hold lines of `key: value`")
    return root


def read_keys(path: Path, newest_version: int) -> dict[str, str]:
    """The keys of a flat YAML or JSON file, in lower case, with their values still as text.

    A file without `format_version` is version 1, and one above `newest_version` is refused.
    """
    if not isinstance(root := read_yaml(path), yaml.MappingNode):
        raise UserError(f"{path} should hold lines of `key: value`, with a space after the colon")

    # First, because a later format may break the rules below.
    for key, value in root.value:
        if key.value == "format_version" and isinstance(value, yaml.ScalarNode):
            require_version(value.value, newest_version, path)
    values: dict[str, str] = {}
    for key, value in root.value:
        where = f"{path}, line {key.start_mark.line + 1}"
        if not (isinstance(key, yaml.ScalarNode) and isinstance(value, yaml.ScalarNode)):
            raise UserError(f"{where}: expected one plain value, not a list or a section")
        name = key.value.strip().lower().replace("-", "_")
        if name in values:
            raise UserError(f"{where}: {name} is given twice")
        values[name] = value.value
    require_version(values.pop("format_version", 1), newest_version, path)
    return values


def encode_json(version: int, keys: Mapping[str, Any]) -> bytes:
    """The content of a JSON file that holds its format's version, and then the keys."""
    return (json.dumps({"format_version": version, **keys}, indent=2) + "\n").encode()


def write_json(path: Path, version: int, keys: Mapping[str, Any]) -> None:
    """Save keys atomically, with their format's version."""
    write_atomically(path, encode_json(version, keys))


def require_version(found: object, newest: int, path: object) -> None:
    """Refuse a stored file whose format this release does not know."""
    if str(found).removesuffix(".0") not in map(str, range(1, newest + 1)):
        raise UserError(
            f"{path} has format version {str(found)[:20]}, but this release reads up to {newest}; "
            "upgrade furuta_ros"
        )
