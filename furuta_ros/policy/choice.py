"""The policy that a user names, and its rig. This is the one place that tells the kinds apart."""

import enum
import os
import re
import warnings
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from furuta_ros.contract import Contract, RigParams, read_rig
from furuta_ros.contract.settings import DEFAULT_PRESET, FREE_KEYS, REWARD_KEYS, whole_config
from furuta_ros.errors import UserError, UserNotice
from furuta_ros.policy.adaptive.controller import FORMAT_TENSOR
from furuta_ros.policy.classical import Classical
from furuta_ros.policy.controller import Policy
from furuta_ros.policy.importers.onnx_model import OnnxController, OnnxModel
from furuta_ros.policy.saved import (
    CONFIG_FILE,
    RIG_FILE,
    find_policy,
    load,
    read_contract,
    read_policy_tensors,
)
from furuta_ros.policy.user_code import UserController

# A user's class, a folder, an ONNX file, the classical controller, a user's node, or a new policy.
Kind = enum.Enum("Kind", ["CODE", "SAVED", "ONNX", "CLASSICAL", "EXTERNAL", "NONE"])


def kind_of(name: str) -> Kind:
    """The kind of policy that `name` stands for. A folder is never taken for code."""
    if name.lower() in ("classical", "external", "none"):
        return Kind[name.upper()]
    if os.path.isdir(os.path.expanduser(name)):  # noqa: PTH111, PTH112
        return Kind.SAVED
    if name.lower().endswith(".onnx"):
        return Kind.ONNX
    if re.fullmatch(r"(.+\.py|[\w.]+):\w+", name, re.IGNORECASE):
        return Kind.CODE
    if file := re.fullmatch(r"(.+\.py)(:.*)?", name, re.IGNORECASE):
        raise UserError(f"name the controller's class too, as in {file[1]}:MyController")
    return Kind.SAVED


def own_contract(name: str) -> Contract | None:
    """The contract that a policy brings with it, if any."""
    path, kind = Path(name).expanduser(), kind_of(name)
    if kind is Kind.ONNX:
        return OnnxModel(path).contract
    return read_contract(path) if kind is Kind.SAVED else None


def is_adaptive(name: str) -> bool:
    """Whether `name` is an adaptive policy, in its folder or exported."""
    if kind_of(name) is Kind.ONNX:
        return OnnxModel(Path(name).expanduser()).is_adaptive
    return kind_of(name) is Kind.SAVED and FORMAT_TENSOR in read_policy_tensors(find_policy(name))


def config_keys(name: str, config: str | None = None, drives_motor: bool = False) -> dict[str, Any]:
    """The contract's keys that a preset or file sets for a policy, unless it has its own."""
    if not config and own_contract(name):
        return {}
    if not config and kind_of(name) is Kind.ONNX:
        if drives_motor:
            raise UserError(
                f"{name} names no contract, and a real motor is not driven on a guess. Name the "
                f"one that it was trained with, as in config:={DEFAULT_PRESET}"
            )
        notice = f"{name} names no contract, so the preset {DEFAULT_PRESET} is taken for it"
        warnings.warn(notice, UserNotice, stacklevel=1)
    return whole_config(config or DEFAULT_PRESET)


def choose_contract(name: str, keys: Mapping[str, Any]) -> Contract:
    """The contract that `keys` give, or the policy's own, which they may not contradict."""
    if own := own_contract(name):
        source = Path(name) / CONFIG_FILE if kind_of(name) is Kind.SAVED else name
        return own.inherit(keys, source, FREE_KEYS | REWARD_KEYS)
    return Contract.parse(keys)


def choose_policy(
    name: str, rig: RigParams, keys: Mapping[str, Any], gains: Mapping[str, Any] | None = None
) -> Policy:
    """The policy `name`, with these gains, under the contract's `keys`. Raises `UserError`."""
    contract = choose_contract(name, keys)
    match kind_of(name):
        case Kind.SAVED:
            policy = replace(load(name), contract=contract)
        case Kind.ONNX:
            path = Path(name).expanduser().absolute()
            policy = Policy(contract, OnnxController(OnnxModel(path), contract), str(path))
        case Kind.CLASSICAL:
            policy = Policy(contract, Classical(contract, rig))
        case Kind.CODE:
            policy = Policy(contract, UserController(name, contract, rig))
        case _:  # The actions, or the first weights, come from another node.
            policy = Policy(contract, lambda values: np.zeros((len(values), 1), np.float32))
    for gain, value in (gains or {}).items():
        policy.set_gain(gain, value)
    return policy


class ChosenRig(NamedTuple):
    """A rig, and where it comes from."""

    params: RigParams
    source: str
    """Its file or published name. Empty for the default rig."""
    is_policys_own: bool = False

    def __str__(self) -> str:
        name = f"the rig {self.source}" if self.source else "the default rig"
        name += ", which is the policy's own" * self.is_policys_own
        default = RigParams.parse({}).wiring
        keys = [f"{k} {v}".lower() for k, v in self.params.wiring.items() if v != default[k]]
        return f"Using {name}" + f" ({', '.join(keys)})" * bool(keys)


def choose_rig(
    given: RigParams | str | Path | None,
    policy: Policy | str | Path | None = None,
    drives_motor: bool = False,
) -> ChosenRig:
    """The rig that is `given`, or else the saved policy's own, or else the default rig."""
    if isinstance(given, RigParams):
        return ChosenRig(given, "that was given")
    policy = policy.source if isinstance(policy, Policy) else policy
    own, rig = (None, None) if given or not policy else _own_rig(str(policy))
    if rig is None:
        return ChosenRig(read_rig(given, drives_motor), str(given or ""))
    usual = RigParams.parse({}).steps_per_rev
    # The folder may be someone else's. Too few steps only narrow the limits, which is harmless.
    if drives_motor and rig.steps_per_rev > usual:
        example = f", such as {own}" if kind_of(str(policy)) is Kind.SAVED else ""
        raise UserError(
            f"the policy's own rig has steps_per_rev {rig.steps_per_rev}. On a driver that is set "
            f"to fewer, such as the usual {usual}, that puts the arm's limits beyond its hard "
            f"stops. If your driver has {rig.steps_per_rev}, confirm it by naming a rig file "
            f"that says so{example}; if not, name your own"
        )
    return ChosenRig(rig, str(own), is_policys_own=True)


def _own_rig(name: str) -> tuple[Path, RigParams | None]:
    if kind_of(name) is Kind.ONNX:
        return Path(name), OnnxModel(Path(name).expanduser()).rig
    path = find_policy(name) / RIG_FILE
    return path, read_rig(path) if kind_of(name) is Kind.SAVED and path.exists() else None
