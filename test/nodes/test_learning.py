"""`learn:=true` through the whole graph, in lock-step."""

import os
import re
import signal

import numpy as np
import pytest
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from furuta_ros.contract import RigParams, read_rig
from furuta_ros.learning.fine_tuning.run import FineTuningRun
from furuta_ros.nodes import topics
from furuta_ros.policy import saved
from furuta_ros.resources import bundled_policy
from furuta_ros.sim.evaluation import evaluate

IN_TWIN = {"lockstep": True, "learn": True}
LEARN = IN_TWIN | {"learner": "model-free"}


def stored(folder):
    return [data for _, data in FineTuningRun(folder).read_episodes(saved.read_contract(folder))]


def progress(graph):
    """What the learner said of each episode."""
    return re.findall(r"\[sac_learner\] episode \d+ .*\[(.*)\]", graph.output)


def differ(first, second, prefix):
    return any(not np.array_equal(first[k], second[k]) for k in first if k.startswith(prefix))


@pytest.mark.long
def test_the_bundled_policy_learns_on_and_its_run_is_continued(launch, probe, tmp_path):
    out = tmp_path / "réglage fin: 008"
    transitions, scores = probe.listen(topics.TRANSITION), probe.listen(topics.EPISODE)
    graph = launch("sim", out=out, episodes=5, duration=2, **LEARN)
    probe.wait_until(lambda: len(scores) == 5 and len(transitions) == sum(s.steps for s in scores))
    assert graph.wait() == 0

    notes = progress(graph)
    assert [score.policy_version for score in scores] == [1, 2, 3, 4, 5]
    assert [score.exploring for score in scores] == [note == "explore" for note in notes]
    assert "explore" in notes and notes[0].startswith("trial of best, score")
    for name in ("observation", "action", "reward", "next_observation", "truncated"):
        kept = np.concatenate([getattr(data, name) for data in stored(out)])
        np.testing.assert_array_equal(kept, [getattr(each, name) for each in transitions])
    origin, latest = map(saved.read_policy_tensors, (bundled_policy(), out / "latest"))
    assert differ(origin, latest, "critic")
    curves = EventAccumulator(str(out / "tensorboard")).Reload().Scalars("episode/mean_reward")
    assert [point.value for point in curves] == pytest.approx([s.mean_reward for s in scores])

    files = {path: path.read_bytes() for path in (out / "replay").iterdir()}
    refused = launch("learner", out=out, policy="none", config="classic")
    assert refused.wait() == 2 and "control_freq_hz" in refused.output
    assert len(refused.output.splitlines()) == 1
    again = launch("sim", out=out, episodes=1, duration=1, **LEARN)
    assert again.wait() == 0 and f"from {len(transitions)} transitions" in again.output
    assert len(stored(out)) == 6 and all(path.read_bytes() == files[path] for path in files)


@pytest.mark.long
def test_one_episode_fits_the_twin_and_the_next_tries_what_was_learned_there(launch, tmp_path):
    true, out = RigParams(pendulum_com_m=0.08, reverse_motor=True), tmp_path / "run"
    saved.save_rig(tmp_path, true)
    run = {"episodes": 2, "duration": 6, "domain_randomization": False, **IN_TWIN}
    graph = launch("sim", rig=tmp_path / "rig.yaml", out=out, **run)
    assert graph.wait(600) == 0 and "Using the rig" in graph.output
    assert progress(graph)[0].startswith("trial of best") and "new best" in progress(graph)[1]
    for folder in (out, out / "latest"):
        found = read_rig(folder / "rig.yaml")
        assert found.swing_freq_rad_s == pytest.approx(true.swing_freq_rad_s, rel=0.02)
        assert found.wiring == true.wiring
    policy = saved.load(out)
    assert evaluate(policy, policy.contract, true, 48, seed=0).success_rate >= 0.85


@pytest.mark.long
@pytest.mark.parametrize(("policy", "episodes"), [("none", 5), ("adaptive", 2)])
def test_the_twin_teaches_a_new_policy_and_the_adaptive_one(launch, tmp_path, policy, episodes):
    graph = launch("sim", policy=policy, out=tmp_path / "run", episodes=episodes, **IN_TWIN)
    assert graph.wait(1800) == 0 and "Practised" in graph.output
    for learned in map(saved.load, (tmp_path / "run", tmp_path / "run" / "latest")):
        assert hasattr(learned.controller, "findings") == (policy == "adaptive")
        assert evaluate(learned, learned.contract, RigParams(), 128, seed=0).success_rate >= 0.95


@pytest.mark.long
def test_a_policy_without_critics_gets_fresh_ones_before_its_actor_moves(launch, tmp_path):
    policy = saved.load(bundled_policy())
    actor = policy.controller.to_tensors()
    saved.save(tmp_path / "bare", policy.contract, actor)
    out = tmp_path / "run"
    graph = launch("sim", policy=tmp_path / "bare", out=out, episodes=3, duration=2, **LEARN)
    assert graph.wait() == 0 and len(progress(graph)) == len(stored(out)) == 3
    latest = saved.read_policy_tensors(out / "latest")
    assert any(name.startswith("critic") for name in latest)
    observations = stored(out)[0].observation
    assert saved.load(out / "latest")(observations) == pytest.approx(policy(observations), abs=1e-4)


@pytest.mark.long
def test_learning_from_nothing_repeats_exactly(launch, tmp_path):
    run = {"policy": "none", "episodes": 4, "duration": 2, "seed": 3, **LEARN}
    graphs = [launch("sim", namespace=name, out=tmp_path / name, **run) for name in "ab"]
    assert [graph.wait() for graph in graphs] == [0, 0]
    first, second = (saved.read_policy_tensors(tmp_path / name / "latest") for name in "ab")
    assert not differ(first, second, "")
    assert FineTuningRun(tmp_path / "a").read_best_score().from_nothing
    opening = stored(tmp_path / "a")[0]
    learned = saved.load(tmp_path / "a" / "latest")(opening.observation)[:, 0]
    assert np.abs(learned - opening.action).max() > 0.01


@pytest.mark.long
def test_a_learner_killed_during_a_save_leaves_the_pendulum_balancing(launch, probe, tmp_path):
    out, scores = tmp_path / "run", probe.listen(topics.EPISODE)
    graph = launch("sim", out=out, domain_randomization=False, duration=6, episodes=3, **LEARN)
    graph.wait_for_output("Learning in")
    # A pipe in the place of the score's unfinished file holds the learner in its first save.
    os.mkfifo(out / ".learner.json.partial")
    probe.wait_until((out / "replay" / "000001.safetensors").exists)
    os.kill(graph.nodes()["sac_learner"], signal.SIGKILL)
    probe.wait_until(lambda: len(scores) == 3)
    assert graph.wait() == 0 and "sac_learner ended (SIGKILL); going on" in graph.output
    assert scores[2].success and not scores[2].exploring and scores[2].policy_version == 1
    FineTuningRun(out).check(saved.read_contract(out))
    assert [len(data.action) for data in stored(out)] == [scores[0].steps]


@pytest.mark.long
def test_the_learner_and_the_recorder_give_way_to_the_loop(launch, probe, tmp_path):
    graph = launch("sim", learn=True, out=tmp_path / "run", record=tmp_path / "bag")
    probe.diagnosis("recorder")
    graph.wait_for_output("Learning in")
    nodes = graph.nodes()
    assert len({os.getsid(pid) for pid in nodes.values()}) == 1
    assert os.sched_getscheduler(nodes["sac_learner"]) == os.SCHED_IDLE
    assert os.sched_getscheduler(nodes["recorder"]) == os.SCHED_BATCH
    assert os.sched_getscheduler(nodes["policy"]) == os.SCHED_OTHER
