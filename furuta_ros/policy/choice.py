"""From the names and files that a user gives to a policy, its contract and a rig."""

import enum
import math
import os
import re
from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any, Literal, NamedTuple, cast, get_args

import numpy as np
from pydantic import BaseModel

from furuta_ros.contract import Contract, RigParams, check_pairing, read_rig
from furuta_ros.contract.frame import HARD_STOP_DEG
from furuta_ros.contract.rig_file import COUNT_KEYS, require_board_rate, require_twin
from furuta_ros.contract.settings import (
    DEFAULT_PRESET,
    FREE_KEYS,
    REWARD_KEYS,
    RIG_EPISODE_LENGTH_S,
    whole_config,
)
from furuta_ros.errors import UserError, unknown_name, warn
from furuta_ros.model.linear_model import require_plain_actions
from furuta_ros.policy.adaptive.controller import FORMAT_TENSOR
from furuta_ros.policy.classical import Classical
from furuta_ros.policy.controller import Policy
from furuta_ros.policy.handover import Handover
from furuta_ros.policy.importers.onnx_model import OnnxController, OnnxModel
from furuta_ros.policy.open_loop import OPEN_LOOP
from furuta_ros.policy.saved import (
    CONFIG_FILE,
    RIG_FILE,
    find_policy,
    load,
    read_contract,
    read_policy_tensors,
)
from furuta_ros.policy.user_controller import OBJECT_NAME, UserController
from furuta_ros.resources import bundled_policy

RigArgument = RigParams | str | Path | None
PolicyArgument = Callable[..., Any] | str | Path | None
Start = Literal["hanging", "upright", "swing-up", "lifted"]
STARTS = get_args(Start)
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


class ChosenRig(NamedTuple):
    """A rig, and where it comes from."""

    params: RigParams
    source: str
    """Its file or published name. Empty for the default rig."""
    is_policys_own: bool = False

    def __str__(self) -> str:
        name = f"the rig {self.source}" if self.source else "the default rig"
        name += ", which is the policy's own" if self.is_policys_own else ""
        default = RigParams.parse({}).wiring
        keys = [f"{k} {v}".lower() for k, v in self.params.wiring.items() if v != default[k]]
        return f"Using {name} ({', '.join(keys)})" if keys else f"Using {name}"


def choose_rig(
    given: RigArgument, policy: PolicyArgument = None, drives_motor: bool = False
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
    if drives_motor:  # For the same reason it neither widens the limits, nor overrules a board.
        keys = rig.model_dump(exclude_defaults=True, exclude=set(COUNT_KEYS - {"steps_per_rev"}))
        if (rig.arm_limit_deg or math.inf) > HARD_STOP_DEG:
            del keys["arm_limit_deg"]
        rig = RigParams.parse(keys)
    return ChosenRig(rig, str(own), is_policys_own=True)


def is_taken_whole(rig: RigParams) -> bool:
    """Whether a real rig would take all of `rig` from a policy's folder, unnamed."""
    usual = RigParams.parse({})
    is_usual = rig.has_stepper and rig.pendulum_counts_per_rev == usual.pendulum_counts_per_rev
    return (
        is_usual
        and rig.steps_per_rev <= usual.steps_per_rev
        and rig.hard_stop_rad <= usual.hard_stop_rad
    )


def _own_rig(name: str) -> tuple[Path, RigParams | None]:
    if kind_of(name) is Kind.ONNX:
        return Path(name), OnnxModel(Path(name).expanduser()).rig
    path = find_policy(name) / RIG_FILE
    return path, read_rig(path) if kind_of(name) is Kind.SAVED and path.exists() else None


class Setup(BaseModel):
    """A policy, its contract and a rig, which agree. It can be sent to another process as JSON."""

    policy_name: str
    contract: Contract
    chosen_rig: ChosenRig
    gains: dict[str, str] = {}
    drives_motor: bool = False
    start: Start = "hanging"

    @property
    def rig(self) -> RigParams:
        return self.chosen_rig.params

    @cached_property
    def policy(self) -> Policy:
        """The policy itself, which is loaded only in a process that asks for it."""
        keys = self.contract.model_dump()
        return self.started(choose_policy(self.policy_name, self.rig, keys, self.gains))

    def started(self, policy: Policy) -> Policy:
        """The policy with our swing-up before it, if the start asks for that."""
        if self.start != "swing-up":
            return policy
        require_plain_actions(self.contract, "our swing-up")
        adaptive = load(bundled_policy("adaptive"))
        is_suited = adaptive.contract.identity == self.contract.identity
        swing_up = adaptive if is_suited else Classical(self.contract, self.rig)
        return replace(policy, controller=Handover(swing_up, policy))

    def __getstate__(self) -> dict[Any, Any]:
        """What is sent to another process leaves the loaded policy behind."""
        return super().__getstate__() | {"__dict__": {n: vars(self)[n] for n in Setup.model_fields}}


def resolve(
    policy: PolicyArgument,
    config: str | Path | None = None,
    rig: RigArgument = None,
    gains: Mapping[str, Any] | None = None,
    keys: Mapping[str, Any] | None = None,
    drives_motor: bool = False,
    is_in_graph: bool = False,
    start: str = "hanging",
) -> Setup:
    """Work out what every command, the API, the environments and the graph run. Raises `UserError`.

    Args:
        policy: Any name that `kind_of` knows, a loaded policy, a controller or its class, or None.
        config: A preset or a settings file. A policy's own contract may not contradict it.
        rig: Without one, the policy's own rig is taken, or else the default one.
        gains: Values for the gains that the policy declares.
        keys: Keys of the contract, which come before `config`.
        drives_motor: The rig is a real one, so nothing that concerns its safety is guessed.
        is_in_graph: The policy may be one whose actions come from another node.
        start: How the pendulum comes to be where an episode starts. One of `STARTS`.
    """
    if start not in STARTS:
        raise unknown_name("start", start, STARTS)
    if start == "upright" and drives_motor:
        raise UserError("only a twin can start upright; on a rig, start with swing-up or lifted")
    if callable(policy) and not isinstance(policy, Policy):
        bare = resolve(OBJECT_NAME, config, rig, None, keys, drives_motor)
        policy = Policy(bare.contract, UserController(policy, bare.contract, bare.rig), OBJECT_NAME)
        for gain, value in (gains or {}).items():
            policy.set_gain(gain, value)
    name = policy.source if isinstance(policy, Policy) else str(policy or "")
    is_named, config = bool(name) and not isinstance(policy, Policy), str(config or "")
    if is_named and not is_in_graph and kind_of(name) in (Kind.EXTERNAL, Kind.NONE):
        raise UserError(f"the policy `{name}` exists only in a graph; use `furuta launch sim`")
    given = config_keys(name, config, drives_motor) if is_named else whole_config(config)
    given = ({"episode_length_s": RIG_EPISODE_LENGTH_S} if drives_motor else {}) | given
    given |= keys or {}
    if isinstance(policy, Policy):
        contract = policy.contract.inherit(given, "the policy", FREE_KEYS | REWARD_KEYS)
    else:
        contract = choose_contract(name, given) if name else Contract.parse(given)
    setup = Setup(
        policy_name=name,
        contract=contract,
        chosen_rig=choose_rig(rig, policy, drives_motor),
        gains={key: str(value) for key, value in (gains or {}).items()},
        drives_motor=drives_motor,
        start=cast(Start, start),
    )
    if isinstance(policy, Policy):
        vars(setup)["policy"] = setup.started(replace(policy, contract=contract))
    check_pairing(contract, setup.rig)
    if drives_motor:
        require_board_rate(contract)
    else:
        require_twin(setup.rig)
    return setup
