"""`Furuta-v0` through `gymnasium.make_vec`: N twins in one batched simulation."""

from pathlib import Path
from typing import Any

import numpy as np
from gymnasium.vector import AutoresetMode, VectorEnv
from gymnasium.vector.utils import batch_space

from furuta_ros.contract import Array, RigParams
from furuta_ros.envs.rig_env import check_options, settings_from, spaces_of, start_state
from furuta_ros.envs.success import SuccessWatch
from furuta_ros.errors import UserError
from furuta_ros.policy import Policy
from furuta_ros.sim.batch import TwinBatch
from furuta_ros.sim.drawing.render import Camera


class FurutaVectorEnv(VectorEnv[Array, Array, Array]):
    """N twins, with the arguments of `FurutaEnv`. A finished one resets on its next step."""

    metadata = {"render_modes": ["rgb_array"], "autoreset_mode": AutoresetMode.NEXT_STEP}  # noqa: RUF012

    def __init__(
        self,
        num_envs: int = 1,
        render_mode: str | None = None,
        config: str | Path | None = None,
        rig: RigParams | str | Path | None = None,
        policy: Policy | str | Path | None = None,
        **contract_keys: Any,
    ) -> None:
        if render_mode not in (None, "rgb_array"):
            raise UserError(f"a vector of twins renders only as 'rgb_array', not {render_mode!r}")
        self.contract, self._params = settings_from(config, rig, contract_keys, policy)
        self.num_envs, self.render_mode = num_envs, render_mode
        self.metadata = self.metadata | {"render_fps": self.contract.control_freq_hz}
        self.single_observation_space, self.single_action_space = spaces_of(self.contract)
        self.observation_space = batch_space(self.single_observation_space, num_envs)
        self.action_space = batch_space(self.single_action_space, num_envs)
        self._batch = TwinBatch(self.contract, self._params, num_envs, self.np_random)
        self._ended = np.zeros(num_envs, dtype=bool)
        self._success = SuccessWatch(self.contract, num_envs)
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
        self._batch.twin.rng = self.np_random
        self._batch.reset(rows, None if states is None else states[rows])
        self._ended[rows] = False
        self._success.restart(self._batch.sample, rows)
        return self._batch.observation.copy(), self._info(np.zeros_like(rows))

    def step(self, actions: Array) -> tuple[Array, Array, Array, Array, dict[str, Any]]:
        step, running = self._batch.step(actions), ~self._ended
        if self._ended.any():
            self._batch.reset(self._ended)
        terminated, truncated = step.terminated & running, step.truncated & running
        self._ended = terminated | truncated
        reward = np.where(running, step.reward, 0.0)
        info = self._info(self._success.add(self._batch.sample, ~running, self._ended))
        return self._batch.observation.copy(), reward, terminated, truncated, info

    def render(self) -> tuple[Any, ...] | None:
        if self.render_mode is None:
            return None
        self._camera = self._camera or Camera(self._params)
        return tuple(self._camera.draw(*state[:2]) for state in self._batch.twin.physics.state)

    def close_extras(self, **kwargs: Any) -> None:
        if self._camera:
            self._camera.close()

    def _info(self, successes: Array) -> dict[str, Any]:
        info = {"time_s": self._batch.sample.time_s, "state": self._batch.twin.physics.state.copy()}
        info["is_success"] = successes
        return info | {f"_{key}": np.ones(self.num_envs, dtype=bool) for key in info}
