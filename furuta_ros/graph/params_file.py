"""ROS parameter files, read once by the launch so that every node works from the same values."""

import difflib
import fnmatch
from collections.abc import Collection, Iterator
from pathlib import Path

import yaml

from furuta_ros.contract import Contract
from furuta_ros.contract.keys import read_yaml
from furuta_ros.errors import UserError, unknown_name, warn
from furuta_ros.graph.arguments import Arguments
from furuta_ros.policy.controller import GAIN_PREFIX

ROS_OWN = ("use_sim_time", "start_type_description_service", "qos_overrides.")
_KEYS = {*Arguments.model_fields, *Contract.model_fields} - {"params_file"}
# `ros2 param dump` writes these too. That the arm is centred is true once, so no file can say it.
_NOT_ARGUMENTS = (*ROS_OWN, "wait_for", "params_file", "sim.", "centred")
_SECTION = "ros__parameters"
_MAX_VALUES, _MAX_DEPTH = 5000, 12


def is_foreign(key: str) -> bool:
    """Whether a parameter is meant for another package's node, and is no slip of the pen."""
    is_ours = key in _KEYS or key.startswith((GAIN_PREFIX, "wait_for", "setup"))
    return not (is_ours or difflib.get_close_matches(key, _KEYS, n=1, cutoff=0.8))


def read_params_file(path: Path, nodes: Collection[str], namespace: str | None) -> dict[str, str]:
    """The values that the file gives to any of `nodes`, as text. Raises `UserError`."""
    entries = []
    for count, (keys, value) in enumerate(_leaves(read_yaml(path), (), path)):
        if count > _MAX_VALUES:
            raise UserError(f"{path} has over {_MAX_VALUES:,} values, which is the limit")
        if _SECTION not in keys[1:-1]:
            raise UserError(
                f"{path}, line {value.start_mark.line + 1}: a ROS parameter file has its values "
                f"under a node's name or `/**:`, and then `{_SECTION}:`; see config/params.yaml"
            )
        pattern = "/".join(key.strip("/") for key in keys[: keys.index(_SECTION)])
        entries.append((pattern, ".".join(keys[keys.index(_SECTION) + 1 :]), value))
    if namespace is None:
        named = [v.value for pattern, key, v in entries if (pattern, key) == ("**", "namespace")]
        namespace = str(named[0]) if named else ""

    shared: dict[str, str] = {}
    own: dict[str, str] = {}
    names = [f"/{namespace.strip('/')}/{node}".replace("//", "/") for node in nodes]
    for pattern, key, value in entries:
        if not any(fnmatch.fnmatchcase(n, f"/{pattern}".replace("/**/", "*/")) for n in names):
            continue
        key = key if key.startswith(GAIN_PREFIX) else key.lower().replace("-", "_")
        where, is_shared = f"{path}, line {value.start_mark.line + 1}", pattern.endswith("*")
        if key.startswith(_NOT_ARGUMENTS):
            continue
        if is_shared and is_foreign(key):
            warn(f"{where}: leaving {key[:80]} to other nodes")
        elif key not in _KEYS and not key.startswith(GAIN_PREFIX):
            raise UserError(f"{where}: {unknown_name('parameter', key, _KEYS)}")
        elif not isinstance(value, yaml.ScalarNode):
            raise UserError(f"{where}: {key} must be one plain value")
        elif (shared if is_shared else own).setdefault(key, value.value) != value.value:
            raise UserError(f"{where}: {key} has a second value, but all nodes must agree on it")
    return {key: value for key, value in (shared | own).items() if value}


def _leaves(
    node: yaml.Node, keys: tuple[str, ...], path: Path
) -> Iterator[tuple[tuple[str, ...], yaml.Node]]:
    if len(keys) > _MAX_DEPTH:
        raise UserError(f"{path} is nested over {_MAX_DEPTH} deep, which is the limit")
    if isinstance(node, yaml.MappingNode):
        for key, value in node.value:
            yield from _leaves(value, (*keys, str(key.value).strip()), path)
    elif not (keys[-1:] == (_SECTION,) and node.value == ""):
        yield keys, node
