"""`Furuta-v0`: N twins in one batched simulation, or a single one."""

from pathlib import Path
from typing import Any

import gymnasium
import numpy as np
from gymnasium.vector import AutoresetMode, VectorEnv
from gymnasium.vector.utils import batch_space

from furuta_ros.contract import Array
from furuta_ros.drivers.interface import Metronome
from furuta_ros.envs.shared import SuccessWatch, check_options, spaces_of, start_state
from furuta_ros.errors import UserError, unknown_name
from furuta_ros.policy.choice import PolicyArgument
from furuta_ros.policy.rig_choice import RigArgument
from furuta_ros.policy.setup import resolve
from furuta_ros.sim.batch import TwinBatch
from furuta_ros.sim.drawing.render import Camera, Window


class FurutaVectorEnv(VectorEnv[Array, Array, Array]):
    """N twins. One whose episode has ended resets on its next step.

    Args:
        num_envs: N.
        render_mode: `"rgb_array"`, for a picture of each twin.
        config: A preset or a settings file.
        rig: A rig file, a published rig's name or a `RigParams`.
        policy: A policy or its name, which lends its contract and any rig of its own.
        contract_keys: Any keys of the contract.
    """

    metadata = {"render_modes": ["rgb_array"], "autoreset_mode": AutoresetMode.NEXT_STEP}  # noqa: RUF012

    def __init__(
        self,
        num_envs: int = 1,
        render_mode: str | None = None,
        config: str | Path | None = None,
        rig: RigArgument = None,
        policy: PolicyArgument = None,
        **contract_keys: Any,
    ) -> None:
        if render_mode not in (None, "rgb_array"):
            raise UserError(f"a vector of twins renders only as 'rgb_array', not {render_mode!r}")
        setup = resolve(policy, config, rig, keys=contract_keys)
        self.contract, self._params = setup.contract, setup.rig
        self.num_envs, self.render_mode = num_envs, render_mode
        self.metadata = self.metadata | {"render_fps": self.contract.control_freq_hz}
        self.single_observation_space, self.single_action_space = spaces_of(
            self.contract, setup.rig
        )
        self.observation_space = batch_space(self.single_observation_space, num_envs)
        self.action_space = batch_space(self.single_action_space, num_envs)
        self.batch = TwinBatch(self.contract, self._params, num_envs, self.np_random)
        self._ended = np.zeros(num_envs, dtype=bool)
        self._success = SuccessWatch(self.contract, setup.rig, num_envs)
        self._camera: Camera | None = None

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Array, dict[str, Any]]:
        """`options` may give each twin's true `state`, and a `reset_mask` of those to reset."""
        options = check_options(options, ("state", "reset_mask"))
        states = start_state(options, self.num_envs)
        rows = np.asarray(options.get("reset_mask", np.ones(self.num_envs, dtype=bool)))
        if rows.shape != (self.num_envs,) or rows.dtype != bool:
            raise UserError(f"reset_mask must be {self.num_envs} booleans, not {rows}")
        super().reset(seed=seed)
        self.batch.twin.rng = self.np_random
        self.batch.reset(rows, None if states is None else states[rows])
        self._ended[rows] = False
        self._success.restart(self.batch.sample, rows)
        return self.batch.observation.copy(), self._info(np.zeros_like(rows))

    def step(self, actions: Array) -> tuple[Array, Array, Array, Array, dict[str, Any]]:
        step, running = self.batch.step(actions), ~self._ended
        if self._ended.any():
            self.batch.reset(self._ended)
        terminated, truncated = step.terminated & running, step.truncated & running
        self._ended = terminated | truncated
        reward = np.where(running, step.reward, 0.0)
        info = self._info(self._success.add(self.batch.sample, ~running, self._ended))
        return self.batch.observation.copy(), reward, terminated, truncated, info

    def render(self) -> tuple[Any, ...] | None:
        if self.render_mode is None:
            return None
        self._camera = self._camera or Camera(self._params)
        return tuple(self._camera.draw(*state[:2]) for state in self.batch.twin.physics.state)

    def close_extras(self, **kwargs: Any) -> None:
        if self._camera:
            self._camera.close()

    def _info(self, successes: Array) -> dict[str, Any]:
        info = {"time_s": self.batch.sample.time_s, "state": self.batch.twin.physics.state.copy()}
        info["is_success"] = successes
        return info | {f"_{key}": np.ones(self.num_envs, dtype=bool) for key in info}


class FurutaEnv(gymnasium.Env[Array, Array]):
    """One twin, as a vector of one. It takes the arguments of `FurutaVectorEnv`.

    `info["state"]` is the true α, φ and their speeds; `reset(options={"state": ...})` sets them.
    """

    metadata = {"render_modes": ["rgb_array", "human"], "render_fps": 100}  # noqa: RUF012

    def __init__(self, render_mode: str | None = None, **arguments: Any) -> None:
        if render_mode not in (None, *FurutaEnv.metadata["render_modes"]):
            raise unknown_name("render_mode", str(render_mode), self.metadata["render_modes"])
        self._twins = FurutaVectorEnv(1, **arguments)
        self.contract, self.render_mode = self._twins.contract, render_mode
        self.observation_space = self._twins.single_observation_space
        self.action_space = self._twins.single_action_space
        self.metadata = self.metadata | {"render_fps": self.contract.control_freq_hz}
        self._view: Camera | Window | None = None
        self._metronome = Metronome(1 / self.contract.control_freq_hz)

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Array, dict[str, Any]]:
        state = start_state(check_options(options, ["state"]))
        super().reset(seed=seed)
        self._twins.np_random = self.np_random
        observations, info = self._twins.reset(options={} if state is None else {"state": [state]})
        return observations[0], self._show(info)

    def step(self, action: Array) -> tuple[Array, float, bool, bool, dict[str, Any]]:
        observations, rewards, terminated, truncated, info = self._twins.step(action)
        terms = {name: float(each[0]) for name, each in self._twins.batch.reward_terms.items()}
        info = self._show(info) | {"reward_terms": terms}
        return observations[0], float(rewards[0]), bool(terminated[0]), bool(truncated[0]), info

    def render(self) -> Any:
        """The picture, in `rgb_array` mode. In `human` mode, `step` draws, in real time."""
        if self.render_mode is None:
            return None
        twin = self._twins.batch.twin
        self._view = self._view or (Window if self.render_mode == "human" else Camera)(twin.rigs[0])
        return self._view.draw(*twin.physics.state[0, :2])

    def close(self) -> None:
        if self._view:
            self._view.close()
            self._view = None

    def _show(self, info: dict[str, Any]) -> dict[str, Any]:
        """Draw a window that is open, and give the one twin's part of the vector's `info`."""
        if self.render_mode == "human":
            self._metronome.wait()
            self.render()
        own = {"time_s": float(info["time_s"][0]), "is_success": bool(info["is_success"][0])}
        return own | {"state": info["state"][0]}
