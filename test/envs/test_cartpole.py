import gymnasium
import numpy as np
import pytest
import torch
from gymnasium.utils.env_checker import check_env

from furuta_ros.envs import CartPoleEnv
from furuta_ros.learning.training.cartpole import mean_return
from furuta_ros.policy.actor import Actor
from furuta_ros.policy.saved import read_policy_tensors

RIGHT = torch.ones(1, 1)
ID = "furuta_ros.envs:ReferenceCartPole-v0"


def test_known_values():
    env = CartPoleEnv()
    first = env.reset()
    assert (first.shape, first.dtype) == ((1, 4), torch.float32)
    assert first[0].tolist() == pytest.approx(
        [0.01003662, 0.00600061, 0.02839933, 0.04738918], abs=1e-8
    )
    env.reset(torch.tensor([[0.1, -0.2, 0.05, 0.3]]))
    step = env.step(RIGHT)
    assert step.observation[0].tolist() == pytest.approx(
        [0.096, -0.00562507, 0.056, 0.02349585], abs=1e-7
    )
    assert (step.reward, step.done, env.step_count) == (1.0, False, 1)
    assert (env.observation_dim, env.action_dim, env.is_discrete) == (4, 2, True)


@pytest.mark.filterwarnings("ignore:.*already returned terminated")
@pytest.mark.parametrize("seed", range(20))
def test_the_state_matches_gymnasiums(seed):
    rng, oracle, env = (
        np.random.default_rng(seed),
        gymnasium.make("CartPole-v1").unwrapped,
        CartPoleEnv(),
    )
    oracle.reset()
    oracle.state = rng.uniform(-0.2, 0.2, 4)
    env.reset(torch.tensor(oracle.state[None]))
    for count in range(1, 201):
        action = int(rng.integers(2))
        failed = oracle.step(action)[2]
        assert env.step(torch.tensor([[action]])).done == (failed or count == 200)
        assert env.state == pytest.approx(oracle.state, rel=0, abs=1e-12)


def test_a_given_state_is_copied_unchecked_and_draws_nothing():
    env, given = CartPoleEnv(max_steps=1), torch.full((1, 4), 9.0)
    env.reset(given)
    given.zero_()
    assert env.state == (9, 9, 9, 9)
    assert env.step(RIGHT).done and env.step(RIGHT - 5e-5).reward == 1
    assert torch.equal(env.reset(), CartPoleEnv().reset())
    assert not torch.equal(env.reset(), CartPoleEnv().reset())


def test_errors():
    with pytest.raises(ValueError, match="max_steps"):
        CartPoleEnv(max_steps=0)
    env = CartPoleEnv()
    with pytest.raises(ValueError, match="reset"):
        env.step(RIGHT)
    with pytest.raises(ValueError, match="shape"):
        env.reset(torch.zeros(4))
    env.reset()
    for action in (
        RIGHT / 2,
        RIGHT * 1.001,
        -RIGHT,
        RIGHT * torch.nan,
        RIGHT[0],
        torch.ones(1, 2),
        1,
    ):
        with pytest.raises(ValueError, match="action must be"):
            env.step(action)


@pytest.mark.filterwarnings("ignore:.*infinity")
def test_the_adapter_passes_gymnasiums_checker():
    env = gymnasium.make(ID)
    check_env(env.unwrapped)
    assert env.reset(seed=42)[0].tolist() == CartPoleEnv().reset()[0].tolist()


@pytest.mark.long
@pytest.mark.parametrize("seed", range(3))
def test_the_learner_solves_it(furuta, tmp_path, seed):
    assert furuta("train", "--task", "cartpole", "--seed", seed, "--out", tmp_path).returncode == 0
    actor = Actor.from_tensors(read_policy_tensors(tmp_path), 4)
    assert mean_return(gymnasium.make(ID), actor, seed=123) >= 195
