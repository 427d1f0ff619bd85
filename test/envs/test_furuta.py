import subprocess
import sys

import gymnasium
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env

from furuta_ros.errors import UserError
from furuta_ros.policy import load

ID = "furuta_ros.envs:Furuta-v0"


@pytest.mark.parametrize(
    "keys",
    [
        {},
        {"config": "positions_only"},
        {"config": "position_delta", "velocity_source": "filtered"},
        {"action_mode": "velocity", "action_smooth_window": 3, "obs_include_prev_action": False},
    ],
)
def test_gymnasiums_checker_passes(keys):
    with gymnasium.make(ID, **keys) as env:
        check_env(env.unwrapped, skip_render_check=True)
        assert env.reset()[1]["state"].shape == (4,)


def test_the_picture_follows_the_pendulum(monkeypatch, tmp_path):
    """In a process of its own, since torch's CUDA build crashes if it loads after OSMesa."""
    script = f"""
import gymnasium, numpy
with gymnasium.make({ID!r}, render_mode="rgb_array") as env:
    for name, angle in (("down", 0), ("up", numpy.pi)):
        env.reset(options={{"state": [0, angle, 0, 0]}})
        numpy.save(name, env.render())
"""
    monkeypatch.setenv("MUJOCO_GL", "osmesa")
    subprocess.run([sys.executable, "-c", script], cwd=tmp_path, check=True)
    images = [np.load(tmp_path / f"{name}.npy").astype(int) for name in ("down", "up")]
    down, up = (np.nonzero(image[..., 0] > image[..., 2] + 60)[0].mean() for image in images)
    assert images[0].shape == (480, 640, 3) and down > up + 100


def test_human_rendering_opens_a_window(monkeypatch):
    script = f"""
import gymnasium
with gymnasium.make({ID!r}, render_mode="human") as env:
    env.reset()
    for _ in range(10):
        env.step([1.0])
    assert env.render() is None
"""
    monkeypatch.delenv("MUJOCO_GL")
    result = subprocess.run(["xvfb-run", "-a", sys.executable, "-c", script], timeout=120)
    assert result.returncode == 0


def test_running_into_the_hard_stop_terminates_with_a_penalty():
    def last_step(**keys):
        env = gymnasium.make(ID, domain_randomization=False, **keys)
        env.reset(options={"state": [2.3, 0, 5, 0]})
        env.step([1.0])
        return env.step([1.0])[1:4]

    reward, terminated, truncated = last_step()
    assert terminated and not truncated
    assert reward == pytest.approx(last_step(reward_hard_stop_penalty=0)[0] - 5)


def test_mistakes_are_named():
    with pytest.raises(UserError, match="did you mean 'obs_history_len'"):
        gymnasium.make(ID, obs_history=4)
    env = gymnasium.make(ID)
    env.reset()
    with pytest.raises(ValueError, match="finite"):
        env.step([np.nan])


def test_a_vector_of_one_is_the_single_environment():
    single, vector = gymnasium.make(ID), gymnasium.make_vec(ID, 1)
    assert (single.reset(seed=3)[0] == vector.reset(seed=3)[0][0]).all()
    for action in np.random.default_rng(0).uniform(-1, 1, (50, 1)):
        one, many = single.step(action), vector.step(action[None])
        assert (one[0] == many[0][0]).all() and one[1] == many[1][0]


def test_a_vector_resets_on_the_step_after_the_end():
    env = gymnasium.make_vec(ID, 3, episode_length_s=0.1)
    env.reset(seed=0)
    truncations = [env.step(np.ones((3, 1)))[3].all() for _ in range(10)]
    assert truncations == [False] * 9 + [True]
    observation, reward, _, truncated, _ = env.step(np.ones((3, 1)))
    assert observation in env.observation_space
    assert not (reward.any() or truncated.any() or observation[:, -1].any())


def test_policy_gives_its_contract_and_a_mismatch_says_so():
    policy = load("robust")
    with pytest.raises(ValueError, match="policy="):
        policy(gymnasium.make(ID).reset()[0][None])
    for given in ("robust", policy):
        assert gymnasium.make(ID, policy=given).unwrapped.contract == policy.contract
        with pytest.raises(UserError, match="control_freq_hz is 50"):
            gymnasium.make_vec(ID, 2, policy=given, control_freq_hz=100)


def test_is_success_is_the_score_of_each_episode_at_its_end():
    policy, keys = load("robust"), {"policy": "robust", "episode_length_s": 6}
    single, vector = gymnasium.make(ID, **keys), gymnasium.make_vec(ID, 2, **keys)
    one, many, said = single.reset(seed=0)[0], vector.reset(seed=0)[0], []
    for _ in range(300):
        one, reward, _, _, info = single.step(policy(one[None])[0])
        many, _, _, _, infos = vector.step(policy(many) * [[1], [0]])
        said.append([info["is_success"], *infos["is_success"]])
        assert sum(info["reward_terms"].values()) == pytest.approx(reward)
    assert said[-1] == [True, True, False] and not np.any(said[:-1])
    assert not vector.step(np.zeros((2, 1)))[4]["is_success"].any()


def test_an_unknown_option_of_reset_is_refused():
    with pytest.raises(UserError, match="did you mean 'state'"):
        gymnasium.make(ID).reset(options={"stat": [0, 0, 0, 0]})
    with pytest.raises(UserError, match="did you mean 'state'"):
        gymnasium.make_vec(ID, 2).reset(options={"stat": [0, 0, 0, 0]})


def test_each_twin_of_a_vector_starts_from_the_state_that_it_is_given():
    twins, states = gymnasium.make_vec(ID, 2), [[0.5, np.pi, 0, 0], [-1, 0.3, 2, -4]]
    observations, info = twins.reset(options={"state": states})
    assert info["state"].tolist() == states
    assert observations[:, 0] == pytest.approx([0.5, -1], abs=0.03)
    with pytest.raises(UserError, match="for each of 2 twins"):
        twins.reset(options={"state": states[0]})


def test_resetting_one_twin_of_a_vector_leaves_the_other_s_episode_whole():
    policy, mask = load("robust"), np.array([True, False])
    twins = gymnasium.make_vec(ID, 2, policy=policy, episode_length_s=6.5)
    observations, _ = twins.reset(seed=0)
    for step in range(325):
        before, _, _, truncated, info = twins.step(policy(observations))
        assert truncated.tolist() == info["is_success"].tolist() == [False, step == 324]
        observations, after = twins.reset(options={"reset_mask": mask})
        assert np.array_equal(observations[1], before[1]) and after["time_s"][0] == 0
    with pytest.raises(UserError, match="2 booleans"):
        twins.reset(options={"reset_mask": [1, 0]})
