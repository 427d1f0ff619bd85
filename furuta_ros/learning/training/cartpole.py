"""The same SAC on CartPole. The sign of its action picks the direction of the push."""

from collections.abc import Iterator
from pathlib import Path

import gymnasium
import numpy as np

from furuta_ros.contract import Array, Transitions
from furuta_ros.contract.keys import write_json
from furuta_ros.contract.training_settings import TrainingSettings
from furuta_ros.learning.curves import TensorBoardLog
from furuta_ros.learning.sac.algorithm import Sac
from furuta_ros.learning.sac.replay import ReplayBuffer
from furuta_ros.learning.sac.returns import Returns
from furuta_ros.policy.actor import Actor, untrained_actor
from furuta_ros.policy.saved import CONFIG_FILE, POLICY_VERSION, TENSOR_FILE, read_policy_tensors
from furuta_ros.policy.tensor_file import write_tensors

SOLVED_RETURN, CHECK_EPISODES = 195.0, 100
_STEPS_PER_CHECK, _MAX_STEPS, _WARM_UP_STEPS = 1500, 60_000, 500
_RECIPE = TrainingSettings.parse({"learning_rate": 3e-3, "smoothness": 0, "target_entropy": -0.5})
_INPUT_SCALE = np.array([1.0, 1.0, 8.0, 1.0], np.float32)
# The reward of 1 a step is a constant offset, so the critics see only the cost of failing.
_FAILURE_COST = 10.0

Env = gymnasium.Env[Array, np.int64]


def mean_return(env: Env, actor: Actor, seed: int) -> float:
    """Over `CHECK_EPISODES` episodes without exploration."""
    total = 0.0
    for episode in range(CHECK_EPISODES):
        observation, ends = env.reset(seed=None if episode else seed)[0], [False]
        while not any(ends):
            push = np.int64(actor(observation[None])[0, 0] > 0)
            observation, reward, *ends, _ = env.step(push)
            total += float(reward)
    return total / CHECK_EPISODES


def train_cartpole(env: Env, out: Path, seed: int) -> Iterator[tuple[int, float]]:
    """Yields the steps so far and the mean return at each check. Keeps the best actor in `out`."""
    rng = np.random.default_rng(seed)
    sac = Sac(_RECIPE, untrained_actor(_INPUT_SCALE, _RECIPE.layers, rng), rng)
    replay = ReplayBuffer(_MAX_STEPS, _INPUT_SCALE, -np.ones(4), rng)
    write_json(out / CONFIG_FILE, POLICY_VERSION, {"task": "cartpole"})
    curves, best = TensorBoardLog(out), 0.0
    if (out / TENSOR_FILE).exists():  # An earlier try was cut short, and its policy sets the mark.
        best = mean_return(env, Actor.from_tensors(read_policy_tensors(out), 4), seed)
    for steps in range(_STEPS_PER_CHECK, _MAX_STEPS + 1, _STEPS_PER_CHECK):
        _practise(env, sac, replay, rng)
        score = mean_return(env, sac.averaged_actor(), int(rng.integers(2**32)))
        if score > best:
            best = score
            write_tensors(out / TENSOR_FILE, sac.policy_tensors())
        curves.add(steps, {"check/mean_return": score, **sac.curves()})
        yield steps, score
        if score >= (SOLVED_RETURN + 200) / 2:  # With room for a fresh set of episodes.
            return


def _practise(env: Env, sac: Sac, replay: ReplayBuffer, rng: np.random.Generator) -> None:
    returns = Returns(_RECIPE.return_steps, _RECIPE.discount)
    observation = env.reset(seed=int(rng.integers(2**32)))[0]
    for _ in range(_STEPS_PER_CHECK):
        action = sac.current_actor().sample(observation[None], rng)[0, 0]
        after, _, failed, out_of_time, _ = env.step(np.int64(action > 0))
        step = (observation, action, -_FAILURE_COST * failed, after, failed, out_of_time)
        for rows in returns.push(Transitions(*(np.array([value]) for value in step))):
            replay.add(rows)
        observation = env.reset()[0] if failed or out_of_time else after
        if len(replay) >= _WARM_UP_STEPS:
            sac.update(replay.sample(_RECIPE.batch_size), _RECIPE.learning_rate)
