"""Train Stable-Baselines3's PPO on the twin: `python examples/train_ppo.py FOLDER [STEPS]`.

It needs `pip install stable-baselines3 onnx onnxruntime`. Its result comes in by either way:

    furuta eval FOLDER/ppo.onnx --config robust
    furuta import FOLDER/ppo.zip --config robust --out FOLDER/imported
"""

import os
import sys
from pathlib import Path

import gymnasium
import numpy as np
import torch
from stable_baselines3 import PPO
from stable_baselines3.common.vec_env import VecEnv, VecNormalize

os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # Or onnxruntime, once imported, reports to its maker.
folder, steps = Path(sys.argv[1]), int(sys.argv[2]) if sys.argv[2:] else 1_200_000
folder.mkdir(parents=True)
torch.set_num_threads(1)
rng = np.random.default_rng(0)


class Twins(VecEnv):
    """Gymnasium's vector of twins, in Stable-Baselines3's form."""

    def __init__(self, count: int) -> None:
        # Speed costs more than usual, since PPO otherwise settles for spinning the pendulum.
        keys = {"config": "robust", "episode_length_s": 2, "reward_pendulum_vel_weight": 0.012}
        self.twins = gymnasium.make_vec("furuta_ros.envs:Furuta-v0", count, **keys)
        self.twins.reset(seed=0)
        self.began_upright = np.arange(count) % 2 == 0
        super().__init__(count, self.twins.single_observation_space, self.twins.single_action_space)

    def reset(self) -> np.ndarray:
        return self.restart(np.ones(self.num_envs, dtype=bool))

    def restart(self, ended: np.ndarray) -> np.ndarray:
        """Every second twin starts near upright, where PPO seldom gets, and the rest anywhere."""
        states = rng.uniform(-1, 1, (self.num_envs, 4)) * [1.5, np.pi, 0, 3]
        states[::2] = states[::2] * [1, 0.07, 0, 0.3] + [0, np.pi, 0, 0]
        return self.twins.reset(options={"state": states, "reset_mask": ended})[0]

    def step_async(self, actions: np.ndarray) -> None:
        self.actions = actions

    def step_wait(self) -> tuple:
        observations, rewards, terminated, truncated, info = self.twins.step(self.actions)
        has_fallen = self.began_upright & (abs(info["state"][:, 1] - np.pi) > 1)
        ended = terminated | truncated | has_fallen
        infos = [{} for _ in ended]
        for row in np.flatnonzero(ended):
            infos[row]["terminal_observation"] = observations[row]
            infos[row]["TimeLimit.truncated"] = not terminated[row]
        return self.restart(ended), rewards, ended, infos

    def get_attr(self, *_: object) -> list:
        return [None] * self.num_envs

    def close(self) -> None:
        self.twins.close()

    set_attr = env_method = env_is_wrapped = get_attr  # SB3 demands them, but PPO uses none.


# VecNormalize scales observations and rewards to about ±1, which PPO needs.
twins = VecNormalize(Twins(128), clip_obs=float("inf"))
model = PPO(
    "MlpPolicy",
    twins,
    gamma=0.98,
    gae_lambda=0.9,
    ent_coef=0.005,
    n_steps=32,
    batch_size=512,
    learning_rate=lambda share_left: 3e-3 * share_left,
    policy_kwargs={"log_std_init": -1.0},
    seed=0,
    verbose=1,
)
model.learn(steps)

# The network has only seen scaled observations, and VecNormalize keeps that scaling to itself.
mean = torch.tensor(twins.obs_rms.mean, dtype=torch.float32)
spread = torch.tensor(twins.obs_rms.var + twins.epsilon, dtype=torch.float32).sqrt()


class WithScaling(torch.nn.Module):
    """The policy from raw observations to its best actions."""

    def __init__(self) -> None:
        super().__init__()
        self.hidden, self.last = model.policy.mlp_extractor.policy_net, model.policy.action_net

    def forward(self, obs: torch.Tensor) -> torch.Tensor:
        return self.last(self.hidden((obs - mean) / spread))


# The first way in, which suits any library and any scaling: ONNX.
torch.onnx.export(
    WithScaling(),
    (mean[None],),
    folder / "ppo.onnx",
    input_names=["obs"],
    output_names=["actions"],
    dynamic_axes={"obs": {0: "rigs"}, "actions": {0: "rigs"}},
    dynamo=False,
)

# The second way: a checkpoint for `furuta import`, which finds the scaling beside it.
model.save(folder / "ppo.zip")
twins.save(str(folder / "vecnormalize.pkl"))
