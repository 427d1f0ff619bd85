"""The lock-step graph against `Furuta-v0`, against itself, and through a bag."""

import json

import gymnasium
import numpy as np
import pytest

from furuta_ros.contract import RigParams
from furuta_ros.contract.settings import Contract
from furuta_ros.graph.arguments import resolve_arguments
from furuta_ros.nodes import topics
from furuta_ros.policy import saved
from furuta_ros.policy.actor import untrained_actor
from furuta_ros.recordings.reading import read_recording

SEED, EPISODES, DURATION_S = 7, 2, 2


def from_environment(policy):
    keys = policy.contract.model_dump() | {"episode_length_s": DURATION_S}
    env, rows = gymnasium.make("furuta_ros.envs:Furuta-v0", **keys), []
    for episode in range(EPISODES):
        before, done = env.reset(seed=None if episode else SEED)[0], False
        policy.reset()
        while not done:
            action = policy(before[None])[0].astype(np.float32)
            after, reward, terminated, truncated, _ = env.step(action)
            rows.append([*before, *action, reward, *after, terminated, truncated])
            before, done = after, terminated or truncated
    return np.array(rows, np.float64)


def as_rows(transitions):
    return np.array(
        [
            [*t.observation, t.action, t.reward, *t.next_observation, t.terminated, t.truncated]
            for t in transitions
        ]
    )


def test_two_rigs_side_by_side_repeat_each_other_and_the_environment(
    launch, probe, furuta, tmp_path
):
    expected, bag = from_environment(resolve_arguments({}).policy), tmp_path / "première bag"
    heard = [probe.listen(topics.TRANSITION, name) for name in ("left", "right")]
    clocks, scores = probe.listen(topics.CLOCK, "left"), probe.listen(topics.EPISODE, "left")
    run = {"lockstep": True, "seed": SEED, "episodes": EPISODES, "duration": DURATION_S}
    graphs = (
        launch("sim", namespace="left", record=bag, **run),
        launch("sim", namespace="right", **run),
    )
    probe.wait_until(lambda: min(map(len, heard)) == len(expected) and len(scores) == EPISODES)
    assert [graph.wait() for graph in graphs] == [0, 0]

    np.testing.assert_array_equal(as_rows(heard[0]), expected)
    assert heard[0] == heard[1] and not any(transition.flaw for transition in heard[0])
    probe.wait_until(lambda: len(clocks) >= len(expected) + EPISODES)
    stamps = [clock.clock for clock in clocks]
    assert all(transition.header.stamp in stamps for transition in heard[0])
    assert stamps[-1].sec == pytest.approx(sum(score.duration_s for score in scores), abs=1)

    assert read_recording(bag).wiring == RigParams().wiring
    report = json.loads(furuta("report", bag, "--json", "--out", tmp_path / "report").stdout)
    for key in ("upright_fraction", "balanced_fraction"):
        assert report[key] == pytest.approx(np.mean([getattr(score, key) for score in scores]))
    assert list((tmp_path / "report").glob("*.png"))


@pytest.mark.long
def test_another_contract_matches_the_environment_too(launch, probe, tmp_path):
    contract = Contract(
        control_freq_hz=35,
        velocity_source="filtered",
        action_mode="velocity",
        action_smooth_window=3,
    )
    actor = untrained_actor(np.ones(6, "f4"), [16], np.random.default_rng(0))
    saved.save(tmp_path / "policy", contract, actor.to_tensors())
    values = {"policy": str(tmp_path / "policy")}
    expected = from_environment(resolve_arguments(values).policy)
    heard, clocks = (
        probe.listen(topics.TRANSITION),
        probe.listen(topics.CLOCK._replace(name="/clock")),
    )
    launch("sim", lockstep=True, seed=SEED, episodes=EPISODES, duration=DURATION_S, **values)
    probe.wait_until(lambda: len(heard) == len(expected))
    np.testing.assert_array_equal(as_rows(heard), expected)
    probe.wait_until(lambda: clocks and clocks[-1].clock == heard[-1].header.stamp)
