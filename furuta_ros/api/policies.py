"""Policies in and out."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from furuta_ros.contract import RigParams
from furuta_ros.errors import UserError
from furuta_ros.policy import Policy, choose_policy
from furuta_ros.policy.choice import Kind, choose_rig, config_keys, kind_of
from furuta_ros.storage import require_vacant, write_atomically

RigArgument = RigParams | str | Path | None


def load_policy(
    name: str | Path,
    *,
    config: str | Path | None = None,
    rig: RigArgument = None,
    gains: Mapping[str, Any] | None = None,
    **contract_keys: Any,
) -> Policy:
    """Any policy that `furuta eval` takes, ready to be called with observations."""
    name = str(name)
    if kind_of(name) in (Kind.EXTERNAL, Kind.NONE):
        raise UserError(f"the policy `{name}` exists only in a graph; use `furuta launch sim`")
    keys = config_keys(name, str(config or "")) | contract_keys
    return choose_policy(name, choose_rig(rig, name).params, keys, gains)


def export_policy(name: str | Path, out: str | Path) -> None:
    """Write a saved policy as an ONNX file."""
    from furuta_ros.policy.export.onnx_file import to_onnx

    out, rig = Path(out).expanduser(), choose_rig(None, name)
    require_vacant(out)
    write_atomically(out, to_onnx(load_policy(name), rig.params if rig.source else None))
