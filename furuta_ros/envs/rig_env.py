"""The contract as a Gymnasium environment, on any `Rig`."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import gymnasium
import numpy as np
from gymnasium.spaces import Box

from furuta_ros.contract import Array, Contract, Rig, RigParams, Sample, warn_of_lower_caps
from furuta_ros.contract.action import Motor
from furuta_ros.contract.frame import ONLY_ROW
from furuta_ros.contract.observation import observation_bounds
from furuta_ros.contract.settings import FREE_KEYS, REWARD_KEYS, read_config, whole_config
from furuta_ros.contract.transition import TransitionBuilder
from furuta_ros.envs.success import SuccessWatch
from furuta_ros.errors import UserError, unknown_name
from furuta_ros.policy import Policy
from furuta_ros.policy.choice import choose_contract, choose_rig, config_keys


def settings_from(
    config: str | Path | None,
    rig: RigParams | str | Path | None,
    keys: dict[str, Any],
    policy: Policy | str | Path | None,
    drives_motor: bool = False,
) -> tuple[Contract, RigParams]:
    """An environment's arguments, checked. A `policy` lends its contract, and any own rig."""
    if isinstance(policy, Policy):
        keys = (whole_config(str(config)) if config else {}) | keys
        contract = policy.contract.inherit(keys, "the policy", FREE_KEYS | REWARD_KEYS)
    elif policy:
        name = str(policy)
        contract = choose_contract(name, config_keys(name, str(config or ""), drives_motor) | keys)
    else:
        contract = Contract.parse((read_config(str(config)) if config else {}) | keys)
    params = choose_rig(rig, policy, drives_motor).params
    warn_of_lower_caps(contract, params)
    return contract, params


def start_state(options: dict[str, Any] | None, *count: int) -> Array | None:
    """The true state that a reset's options give, for one twin or for `count` of them."""
    if not options or "state" not in options:
        return None
    state = np.asarray(options["state"], dtype=np.float64)
    if state.shape != (*count, 4) or not np.isfinite(state).all():
        each = f" for each of {count[0]} twins" if count else ""
        raise UserError(f"state must be 4 finite numbers (α, φ, α̇, φ̇){each}, not {state}")
    return state


def check_options(options: Mapping[str, Any] | None, known: Sequence[str]) -> dict[str, Any]:
    """The options of `reset`. Raises `UserError` for one that the environment does not have."""
    for name in (options or {}).keys() - set(known):
        raise unknown_name("option of reset", str(name), known or ["none"])
    return dict(options or {})


def spaces_of(contract: Contract) -> tuple[Box, Box]:
    """The observation space and the action space."""
    bounds = observation_bounds(contract)
    return Box(-bounds, bounds), Box(-1.0, 1.0, (1,))


class RigEnv(gymnasium.Env[Array, Array]):
    """An environment on one rig. A subclass supplies the rig, and may add pacing and `info`."""

    reset_options: tuple[str, ...] = ()

    def __init__(self, contract: Contract, rig: Rig) -> None:
        self.contract = contract
        self.observation_space, self.action_space = spaces_of(contract)
        self._rig = rig
        self._motor = Motor(rig, contract)
        self._builder = TransitionBuilder(contract, 1)
        self._success = SuccessWatch(contract, 1)
        self._sample: Sample | None = None
        self._is_first = False

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Array, dict[str, Any]]:
        options = check_options(options, self.reset_options)
        super().reset(seed=seed)
        self._motor.switch_off()
        self._begin_reset(options)
        sample = self._tick()
        while not self._rig.is_ready():
            sample = self._tick()
        self._sample, self._is_first = sample, True
        self._success.add(sample, began=True, ended=~ONLY_ROW)
        info = self._info(sample) | {"is_success": False}
        return self._builder.start(ONLY_ROW, sample)[0].copy(), info

    def step(self, action: Array) -> tuple[Array, float, bool, bool, dict[str, Any]]:
        if self._sample is None:
            raise gymnasium.error.ResetNeeded("call reset() before step()")
        try:
            clipped = self._motor.act(action, self._sample, self._is_first)
            self._sample, self._is_first = self._tick(), False
        except BaseException:
            self._sample = None
            self._motor.switch_off()
            raise
        step = self._builder.advance(clipped, self._sample)
        terminated, truncated = bool(step.terminated[0]), bool(step.truncated[0])
        if terminated or truncated:
            self._motor.switch_off()
        observation = step.next_observation[0].copy()
        is_success = self._success.add(self._sample, False, step.terminated | step.truncated)
        terms = {name: float(values[0]) for name, values in self._builder.reward_terms.items()}
        info = self._info(self._sample) | {"is_success": bool(is_success[0]), "reward_terms": terms}
        return observation, float(step.reward[0]), terminated, truncated, info

    def close(self) -> None:
        self._rig.close()

    def _begin_reset(self, options: dict[str, Any]) -> None:
        self._rig.begin_reset()

    def _tick(self) -> Sample:
        """The next tick's sample. A rig that runs in real time waits for the tick here."""
        return self._rig.sample()

    def _info(self, sample: Sample) -> dict[str, Any]:
        return {"time_s": float(sample.time_s[0])}
