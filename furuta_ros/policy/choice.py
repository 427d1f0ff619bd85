"""From the name that a user gives to a policy and its contract."""

import enum
import os
import re
from collections.abc import Callable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from furuta_ros.contract import Contract, RigParams
from furuta_ros.contract.settings import DEFAULT_PRESET, FREE_KEYS, REWARD_KEYS, whole_config
from furuta_ros.errors import UserError, warn
from furuta_ros.policy.adaptive.controller import FORMAT_TENSOR
from furuta_ros.policy.classical import Classical
from furuta_ros.policy.controller import Policy
from furuta_ros.policy.importers.onnx_model import OnnxController, OnnxModel
from furuta_ros.policy.open_loop import OPEN_LOOP
from furuta_ros.policy.saved import (
    CONFIG_FILE,
    find_policy,
    load,
    read_contract,
    read_policy_tensors,
)
from furuta_ros.policy.user_controller import UserController

PolicyArgument = Callable[..., Any] | str | Path | None
# A user's class, a folder, an ONNX file, a controller of ours, a user's node, or a new policy.
Kind = enum.Enum("Kind", ["CODE", "SAVED", "ONNX", "CLASSICAL", "EXTERNAL", "NONE"])


def kind_of(name: str) -> Kind:
    """The kind of policy that `name` stands for. A folder is never taken for code."""
    if name.lower() in ("classical", "external", "none"):
        return Kind[name.upper()]
    if os.path.isdir(os.path.expanduser(name)):  # noqa: PTH111, PTH112
        return Kind.SAVED
    if name.lower() in OPEN_LOOP:
        return Kind.CLASSICAL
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
    """Find the contract's keys for a policy.

    Args:
        name: The policy, as `choose_policy` takes it.
        config: A preset or a settings file. Default: `robust`, or the policy's own contract.
        drives_motor: The rig is a real one, so an ONNX file's contract is not guessed.

    Returns:
        The keys with their values. It is empty if the policy's own contract applies.
    """
    if not config and own_contract(name):
        return {}
    if not config and kind_of(name) is Kind.ONNX:
        if drives_motor:
            raise UserError(
                f"{name} names no contract, and a real motor is not driven on a guess. Name the "
                f"one that it was trained with, as in config:={DEFAULT_PRESET}"
            )
        warn(f"{name} names no contract, so the preset {DEFAULT_PRESET} is taken for it")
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
    """Make the policy that a name stands for.

    Args:
        name: `adaptive`, `robust`, `classical`, a folder, `FILE.onnx` or `FILE.py:Class`.
        rig: What a hand-written controller is told of the rig.
        keys: Keys of the contract, as `config_keys` gives them.
        gains: Values for the gains that the controller declares, by name.

    Returns:
        A policy that maps observations (N, D) to actions (N, 1).
    """
    contract = choose_contract(name, keys)
    match kind_of(name):
        case Kind.SAVED:
            policy = replace(load(name), contract=contract)
        case Kind.ONNX:
            path = Path(name).expanduser().absolute()
            policy = Policy(contract, OnnxController(OnnxModel(path), contract), str(path))
        case Kind.CLASSICAL if name.lower() in OPEN_LOOP:
            policy = Policy(contract, OPEN_LOOP[name.lower()](contract))
        case Kind.CLASSICAL:
            policy = Policy(contract, Classical(contract, rig))
        case Kind.CODE:
            policy = Policy(contract, UserController(name, contract, rig))
        case _:  # The actions, or the first weights, come from another node.
            policy = Policy(contract, lambda values: np.zeros((len(values), 1), np.float32))
    for gain, value in (gains or {}).items():
        policy.set_gain(gain, value)
    return policy
