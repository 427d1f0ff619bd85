"""The learner's folder: its stored format, damage to it, and a kill at any moment."""

import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from furuta_ros.contract import RigParams
from furuta_ros.errors import UserError
from furuta_ros.graph.description import describe
from furuta_ros.learning.fine_tuning.model_free import FineTuner
from furuta_ros.learning.fine_tuning.run import FineTuningRun
from furuta_ros.policy import saved
from furuta_ros.policy.tensor_file import read_tensors, write_tensors
from furuta_ros.resources import bundled_policy

# Made by: furuta launch sim policy:=none config:=classic learn:=true lockstep:=true
#   duration:=0.3 episodes:=2 out:=learner-v1
STORED = Path(__file__).parents[1] / "fixtures" / "learner-v1"


@pytest.fixture
def folder(tmp_path):
    return shutil.copytree(STORED, tmp_path / "run")


def test_a_run_of_format_1_opens_whole(folder):
    describe("learner", {"out": str(folder)})
    run, contract = FineTuningRun(folder), saved.load(folder).contract
    tuner = FineTuner(run, contract, None, 0, RigParams())
    assert (tuner.episodes, len(tuner.learner.replay)) == (2, 60)
    assert tuner.selector.best.from_nothing and tuner.selector.best.best_trials
    for steps, data in run.read_episodes(contract):
        assert steps.tolist() == list(range(1, 31)) and data.truncated.tolist().index(True) == 29
        np.testing.assert_array_equal(data.observation[1:], data.next_observation[:-1])
    loaded = tuner.learner.sac.policy_tensors()
    for name, tensor in saved.read_policy_tensors(run.latest).items():
        np.testing.assert_allclose(loaded[name], tensor, err_msg=name)


def test_a_policy_of_another_contract_does_not_continue_a_run(folder):
    with pytest.raises(UserError, match="holds data from another contract: control_freq_hz"):
        describe("learner", {"out": str(folder), "policy": str(bundled_policy())})


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({"format_version": np.array([2])}, "format version 2"),
        ({"contract_id": np.zeros(16, "u1")}, "another contract"),
        ({"reward": None}, "lacks 'reward'"),
        ({"reward": np.full(30, np.nan)}, "reward is not finite"),
        ({"observation": np.zeros((30, 5), "f4")}, "observation has the wrong shape"),
        ({"terminated": np.zeros(30)}, "terminated has the wrong shape or type"),
        ({"step": np.ones((30, 1), int)}, "step has the wrong shape"),
    ],
)
def test_a_wrong_episode_is_named_before_anything_starts(folder, changes, words):
    path = folder / "replay" / "000002.safetensors"
    tensors = read_tensors(path, 1) | changes
    write_tensors(path, {name: t for name, t in tensors.items() if t is not None})
    with pytest.raises(UserError, match=f"000002.*{words}"):
        describe("learner", {"out": str(folder)})


@pytest.mark.parametrize(
    "name", ["learner.json", "latest/policy.safetensors", "replay/000001.safetensors"]
)
@pytest.mark.parametrize("size", [0, 50, 2**32])
def test_an_empty_truncated_or_oversized_file_is_named(folder, name, size):
    with (folder / name).open("r+b") as file:
        file.truncate(size)
    with pytest.raises(UserError, match=name):
        describe("learner", {"out": str(folder)})


@pytest.mark.long
def test_a_kill_at_any_moment_loses_at_most_the_current_episode(tmp_path):
    script = Path(__file__).with_name("kill_during_saves.py")
    closed = subprocess.check_output([sys.executable, script, STORED, tmp_path], text=True).split()
    contract, outcomes = saved.read_contract(STORED), set()
    for folder in tmp_path.glob("killed-*"):
        describe("learner", {"out": str(folder), "policy": str(STORED)})
        episodes = FineTuner(FineTuningRun(folder), contract, STORED, 0, RigParams()).episodes
        assert episodes - closed.count(folder.name) in (0, 1)
        outcomes.add((closed.count(folder.name), episodes))
    assert outcomes == {(0, 0), (0, 1), (1, 1), (1, 2), (2, 2)}
