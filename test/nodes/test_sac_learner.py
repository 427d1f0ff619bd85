"""The learner alone, with the test as its rig."""

import contextlib
import math
import shutil
from pathlib import Path

import pytest
from diagnostic_msgs.msg import DiagnosticStatus

from furuta_ros.contract.observation import observation_fields
from furuta_ros.graph.arguments import resolve_arguments
from furuta_ros.learning.fine_tuning.run import FineTuningRun
from furuta_ros.msg import Episode, Transition
from furuta_ros.nodes import topics

CONTRACT = resolve_arguments({}).contract
WIDTH = len(observation_fields(CONTRACT))


class Feed:
    """A learner, and the two topics that it hears."""

    def __init__(self, run_node, probe, out, learner="model-free"):
        self.probe, self.run = probe, FineTuningRun(out)
        self.weights = probe.listen(topics.WEIGHTS)
        self.node = run_node("sac_learner", out=out, learn=True, lockstep=True, learner=learner)
        self.transitions = probe.publisher(topics.TRANSITION)
        self.scores = probe.publisher(topics.EPISODE)
        probe.diagnosis("sac_learner")

    def send(self, episode, step, **changes):
        fields = {"sample": 100 * episode + step, "episode": episode, "step": step}
        fields |= {"observation": [0.0] * WIDTH, "next_observation": [0.0] * WIDTH}
        fields |= {"contract_id": CONTRACT.identity, "reward": float(step)}
        self.transitions.publish(Transition(**fields | changes))

    def conclude(self, episode, steps, **changes):
        fields = {"episode": episode, "steps": steps, "ended": "time", "mean_reward": 9.0}
        self.scores.publish(Episode(**fields | changes))
        self.probe.wait_until(lambda: self.weights and self.weights[-1].episode == episode + 1)

    def play(self, episode):
        for step in range(1, 41):
            self.send(episode, step, truncated=step == 40)
        self.conclude(episode, 40)

    def stored_steps(self):
        return [steps.tolist() for steps, _ in self.run.read_episodes(CONTRACT)]


@pytest.mark.long
@pytest.mark.parametrize("learner", ["twin", "model-free"])
def test_only_true_transitions_are_kept_and_others_counted(run_node, probe, tmp_path, learner):
    feed = Feed(run_node, probe, tmp_path / "run", learner)
    feed.scores.publish(Episode(episode=7, steps=3, mean_reward=math.nan))
    feed.send(1, 1)
    feed.send(1, 2, flaw="late")
    feed.send(1, 3)
    feed.send(1, 3)
    feed.send(1, 6)
    feed.send(1, 7, flaw="lost")
    feed.send(1, 8, contract_id="another")
    feed.send(1, 8, reward=math.nan)
    feed.send(1, 8, action=3.0)
    feed.send(1, 8, observation=[math.inf] * WIDTH)
    feed.send(1, 8, next_observation=[0.0])
    feed.send(1, 8)
    probe.diagnosis("sac_learner", lambda values: values["transitions"] == "4")
    feed.conclude(1, 9, ended="fault")  # Its last transition never comes.
    feed.send(2, 1, terminated=True)

    values = probe.diagnosis("sac_learner", lambda values: values["transitions"] == "5")
    keys = ("dropped_late", "dropped_lost", "dropped_doubled", "refused", "faults")
    assert [values[key] for key in keys] == ["1", "4", "1", "6", "1"]
    assert feed.stored_steps() == [[1, 3, 6, 8], [1]]
    assert [(w.version, w.contract_id) for w in feed.weights] == [
        (version, CONTRACT.identity) for version in (1, 2)
    ]
    assert "not counted" in feed.node.output and feed.node.interrupt() == 0


@pytest.fixture
def small_disk(isolated, tmp_path):
    """A file system of 2 MiB, mounted where only its holder sees it."""
    mount = f"mount -t tmpfs -o size=2m tmpfs '{tmp_path}'"
    holder = isolated("unshare", "--map-root-user", "--mount", setup=mount)
    return Path(f"/proc/{holder}/root{tmp_path}")


@pytest.mark.long
def test_a_full_disk_is_reported_and_loses_nothing(small_disk, run_node, probe):
    def fill():
        with contextlib.suppress(OSError):
            (small_disk / "ballast").write_bytes(bytes(shutil.disk_usage(small_disk).total))
        assert shutil.disk_usage(small_disk).free == 0

    def contents():
        files = [path for path in feed.run.folder.rglob("*.*") if "tfevents" not in path.name]
        return {path: path.read_bytes() for path in files}

    feed = Feed(run_node, probe, small_disk / "run")
    feed.play(1)
    before = contents()
    fill()
    feed.play(2)
    values = probe.diagnosis("sac_learner", lambda v: v["level"] == DiagnosticStatus.ERROR)
    assert "No space left" in values["message"] and "No space left" in feed.node.output
    assert contents() == before

    (small_disk / "ballast").unlink()
    feed.play(3)
    probe.diagnosis("sac_learner", lambda values: values["level"] == DiagnosticStatus.OK)
    assert len(feed.stored_steps()) == 3

    fill()
    feed.play(4)
    assert feed.node.interrupt() == 1 and "Traceback" not in feed.node.output
    feed.run.check(CONTRACT)
    assert len(feed.stored_steps()) == 3
