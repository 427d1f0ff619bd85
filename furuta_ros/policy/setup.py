"""A policy, its contract and a rig together, as every way of running one takes them."""

from collections.abc import Mapping
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any, Literal, cast, get_args

from pydantic import BaseModel

from furuta_ros.contract import Contract, RigParams, check_pairing
from furuta_ros.contract.rig_file import require_board_rate, require_twin
from furuta_ros.contract.settings import FREE_KEYS, REWARD_KEYS, RIG_EPISODE_LENGTH_S, whole_config
from furuta_ros.errors import UserError, unknown_name
from furuta_ros.model.linear_model import require_plain_actions
from furuta_ros.policy.choice import (
    Kind,
    PolicyArgument,
    choose_contract,
    choose_policy,
    config_keys,
    kind_of,
)
from furuta_ros.policy.classical import Classical
from furuta_ros.policy.controller import Policy
from furuta_ros.policy.handover import Handover
from furuta_ros.policy.rig_choice import ChosenRig, RigArgument, choose_rig
from furuta_ros.policy.saved import load
from furuta_ros.policy.user_controller import OBJECT_NAME, UserController
from furuta_ros.resources import bundled_policy

Start = Literal["hanging", "upright", "swing-up", "lifted"]
STARTS = get_args(Start)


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
