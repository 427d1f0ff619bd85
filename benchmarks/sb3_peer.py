"""Stable-Baselines3's SAC on `Furuta-v0`: as it comes, and tuned as far as its options go."""

from typing import Any

import gymnasium
import numpy as np
import torch
from stable_baselines3 import SAC
from stable_baselines3.common.vec_env import VecEnv

from furuta_ros.contract.frame import Array
from furuta_ros.contract.rig_file import RigParams
from furuta_ros.contract.settings import Contract, read_config
from furuta_ros.envs.rig_env import spaces_of
from furuta_ros.learning.sac.recipe import REWARD_SCALE, input_scale, recipe_for
from furuta_ros.learning.training import schedule
from furuta_ros.learning.training.collector import EPISODE_S
from furuta_ros.learning.training.schedule import TWINS
from furuta_ros.policy.actor import Actor
from furuta_ros.sim.batch import TwinBatch


def default_model(env_id: str, preset: str, seed: int) -> SAC:
    return SAC("MlpPolicy", gymnasium.make(env_id, config=preset), seed=seed, device="cpu")


def tuned_model(_: str, preset: str, seed: int) -> SAC:
    """Our vector of twins, scaling, network size, rates, batch, returns and temperature."""
    torch.set_num_threads(1)
    contract = Contract.parse(read_config(preset) | {"episode_length_s": EPISODE_S})
    recipe = recipe_for(contract)
    return SAC(
        "MlpPolicy",
        ScaledTwins(contract, seed),
        learning_rate=recipe.learning_rate,
        learning_starts=schedule.WARM_UP_STEPS * TWINS,
        batch_size=recipe.batch_size,
        tau=recipe.target_rate,
        gamma=recipe.discount,
        n_steps=recipe.return_steps,
        gradient_steps=round(schedule.UPDATES_PER_ROUND / schedule.STEPS_PER_ROUND),
        ent_coef=f"auto_{recipe.initial_temperature}",
        policy_kwargs={"net_arch": list(recipe.hidden), "optimizer_kwargs": {"fused": True}},
        seed=seed,
        device="cpu",
    )


def actor_tensors(model: SAC) -> dict[str, Array]:
    """SB3's actor in our format, so that one evaluation scores every contender."""
    linear = [*model.actor.latent_pi[::2], model.actor.mu]
    layers = [(m.weight.detach().numpy().T, m.bias.detach().numpy()) for m in linear]
    layers[-1] = (np.repeat(layers[-1][0], 2, axis=1), np.repeat(layers[-1][1], 2))
    return Actor(
        getattr(model.env, "scale", np.ones(len(layers[0][0]))), tuple(layers)
    ).to_tensors()


class ScaledTwins(VecEnv):
    """The batch of twins behind `make_vec("Furuta-v0")`, in SB3's own vector interface."""

    def __init__(self, contract: Contract, seed: int) -> None:
        self._batch = TwinBatch(contract, RigParams(), TWINS, np.random.default_rng(seed))
        self._offset, self.scale = contract.reward_alive_offset, input_scale(contract)
        super().__init__(TWINS, *spaces_of(contract))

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
        if ended.any():
            self._batch.reset(ended)
        return self.reset(), (step.reward - self._offset) * REWARD_SCALE, ended, infos

    def get_attr(self, attr_name: str, indices: Any = None) -> list[Any]:
        return [None] * TWINS

    def env_is_wrapped(self, wrapper_class: Any, indices: Any = None) -> list[bool]:
        return [False] * TWINS

    def _unsupported(self, *_: Any, **__: Any) -> Any:
        raise NotImplementedError("the twins are one batch, not separate environments")

    set_attr = env_method = _unsupported

    def close(self) -> None:
        pass
