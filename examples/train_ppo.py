"""Train Stable-Baselines3's PPO on the twin: `python examples/train_ppo.py FOLDER [STEPS]`.

It needs `pip install stable-baselines3 onnx onnxruntime`. Its result comes in by either way:

    furuta eval FOLDER/ppo.onnx --config robust
    furuta import FOLDER/ppo.zip --config robust --out FOLDER/imported
"""

import sys
from pathlib import Path

import gymnasium
import numpy as np
import torch
from stable_baselines3 import PPO
from stable_baselines3.common.env_util import make_vec_env
from stable_baselines3.common.vec_env import VecNormalize

folder, steps = Path(sys.argv[1]), int(sys.argv[2]) if sys.argv[2:] else 600_000
folder.mkdir(parents=True)
torch.set_num_threads(1)
rng = np.random.default_rng(0)


class OftenUpright(gymnasium.Wrapper):
    """Starts most episodes near upright, where PPO seldom gets, and ends those once it falls."""

    def reset(self, *, seed: int | None = None, options: dict | None = None) -> tuple:
        self.began_upright = rng.random() < 0.85
        if self.began_upright:
            options = {"state": [rng.uniform(-1, 1), np.pi + rng.uniform(-0.15, 0.15), 0, 0]}
        return self.env.reset(seed=seed, options=options)

    def step(self, action: np.ndarray) -> tuple:
        *results, truncated, info = self.env.step(action)
        has_fallen = self.began_upright and abs(info["state"][1] - np.pi) > 1
        return *results, truncated or bool(has_fallen), info


def make_twin() -> gymnasium.Env:
    twin = gymnasium.make("furuta_ros.envs:Furuta-v0", config="robust", episode_length_s=3)
    return OftenUpright(twin)


# VecNormalize scales observations and rewards to about ±1, which PPO needs.
twins = VecNormalize(make_vec_env(make_twin, n_envs=16, seed=0), clip_obs=float("inf"))
model = PPO(
    "MlpPolicy",
    twins,
    gamma=0.98,
    n_steps=256,
    batch_size=256,
    learning_rate=lambda share_left: 1e-3 * share_left,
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

# The second way: a checkpoint for `furuta import`, with the scaling moved into the first layer.
with torch.no_grad():
    first = model.policy.mlp_extractor.policy_net[0]
    first.weight /= spread
    first.bias -= first.weight @ mean
model.save(folder / "ppo.zip")
