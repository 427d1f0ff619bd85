"""Our twins for the peers, with the help that our own learner gets from them."""

from typing import Any

import numpy as np
from stable_baselines3.common.vec_env import VecEnv

from furuta_ros.contract import Array, Contract, RigParams
from furuta_ros.envs.shared import spaces_of
from furuta_ros.learning.sac.recipe import REWARD_SCALE, input_scale
from furuta_ros.learning.training.collector import FROM_NOTHING, start_states
from furuta_ros.sim.batch import StaggeredBatch

EPISODE_S = 1.5  # The peers' settings were searched for with episodes of this length.


class ScaledTwins(VecEnv):
    """Short, staggered episodes, which start as ours do, with scaled inputs and rewards."""

    def __init__(self, contract: Contract, count: int, seed: int) -> None:
        contract = contract.replace(episode_length_s=EPISODE_S)
        self._batch = StaggeredBatch(contract, RigParams(), count, np.random.default_rng(seed))
        self._batch.twin.physics.coarsen()
        self._batch.begin(lambda count: start_states(self._batch.twin, count, FROM_NOTHING))
        self._offset, self.scale = contract.reward_alive_offset, input_scale(contract)
        super().__init__(count, *spaces_of(contract, RigParams()))

    def reset(self) -> Array:
        return self._batch.observation * self.scale

    def step_async(self, actions: Array) -> None:
        self._step = self._batch.step(actions)

    def step_wait(self) -> tuple[Array, Array, Array, list[dict[str, Any]]]:
        step = self._step
        ended = step.terminated | step.truncated
        infos: list[dict[str, Any]] = [{} for _ in ended]
        for row in np.flatnonzero(ended):
            infos[row]["terminal_observation"] = step.next_observation[row] * self.scale
            infos[row]["TimeLimit.truncated"] = bool(step.truncated[row])
        return self.reset(), (step.reward - self._offset) * REWARD_SCALE, ended, infos

    def get_attr(self, attr_name: str, indices: Any = None) -> list[Any]:
        return [None] * self.num_envs

    def env_is_wrapped(self, wrapper_class: Any, indices: Any = None) -> list[bool]:
        return [False] * self.num_envs

    def _unsupported(self, *_: Any, **__: Any) -> Any:
        raise NotImplementedError("the twins are one batch, not separate environments")

    set_attr = env_method = _unsupported

    def close(self) -> None:
        pass
