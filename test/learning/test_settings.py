"""The recipe as settings, a user's reward term, and several seeds."""

import json
import shutil
import signal
import sys
from pathlib import Path

import numpy as np
import pytest
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator
from threadpoolctl import threadpool_info, threadpool_limits

from furuta_ros import api
from furuta_ros.contract import Contract, RigParams, Scores
from furuta_ros.contract.training_settings import TrainingSettings
from furuta_ros.learning.training.folder import Checkpoint
from furuta_ros.learning.training.task import TrainingTask
from furuta_ros.learning.tuning.tuning import Tuning
from furuta_ros.policy import saved
from furuta_ros.processes import starting_helpers

FIXTURES = Path(__file__).parents[1] / "fixtures"


@pytest.fixture(autouse=True)
def short_check(monkeypatch):
    monkeypatch.setattr(TrainingTask, "final_episodes", 2)


def test_a_run_s_folder_remakes_it_once_its_reward_term_is_named_again(examples, tmp_path, capfd):
    (tmp_path / "mine.yaml").write_text("Hidden: 32, 16\r\nlearning-rate: 1e-3\r\ndiscount: 0.9")
    term, first, second = f"{examples}/reward_term.py:gentle", tmp_path / "a", tmp_path / "b"
    keys = {"rig": "qube-servo-2", "seed": 3, "steps": 600, "updates_per_round": 5}
    api.train(first, config=tmp_path / "mine.yaml", reward_terms=[term], return_steps=1, **keys)
    assert [len(bias) for _, bias in saved.load(first).controller.layers] == [32, 16, 2]
    assert capfd.readouterr() == ("", "")
    curves = EventAccumulator(str(first / "tensorboard")).Reload()
    means = {t: curves.Scalars(t)[0].value for t in curves.Tags()["scalars"] if "reward/" in t}
    assert len(means) == 9 and means["reward/alive"] == 15 and means["reward/own/gentle"] < 0
    rows, scaled = Checkpoint.load(first).rows, (sum(means.values()) - 15) / 10
    assert np.isclose(rows, 0.9).any(axis=1).mean() > 0.95
    assert np.isclose(rows.mean(axis=0, dtype=float), scaled, 1e-5, 0).sum() == 1

    assert api.plan_training(second, config=first / "settings.yaml", reward_terms=[term]).rig.source
    assert saved.read_contract(first).identity == saved.load("robust").contract.identity
    for again in ({"out": second, "config": first}, {"resume": first}):
        with pytest.raises(api.UserError, match=r"--reward-term .*gentle"):
            api.train(**again)
    api.train(second, config=first, reward_terms=[term])
    for name in ("policy.safetensors", "settings.yaml", "rig.yaml"):
        assert (first / name).read_bytes() == (second / name).read_bytes()
    assert (
        json.loads((first / "provenance.json").read_text())["versions"]["numpy"] == np.__version__
    )
    with (examples / "reward_term.py").open("a") as file:
        file.write("SCALE = 2\n")
    for again in ({"out": tmp_path / "c", "config": first}, {"resume": first}):
        with pytest.raises(api.UserError, match="has changed since"):
            api.plan_training(reward_terms=[term], **again)
        assert api.plan_training(reward_terms=[f"{first}/reward_terms/gentle.py:gentle"], **again)


def test_a_reward_term_that_fails_later_names_its_line(tmp_path):
    (tmp_path / "mine.py").write_text(
        "def odd(state, action):\n    print(1)\n    return action[:2]"
    )
    with pytest.raises(api.UserError, match=r"reward term failed in .*mine.py, line 1: .*shape"):
        api.train(tmp_path / "run", reward_terms=[f"{tmp_path}/mine.py:odd"])


@pytest.mark.parametrize("checkpoint", ["older than the policy", "missing"])
def test_going_on_never_replaces_a_policy_with_a_worse_one(tmp_path, checkpoint):
    run = shutil.copytree(FIXTURES / "training-settings-v1", tmp_path / "run")
    best = (FIXTURES / "trim-v1" / "policy.safetensors").read_bytes()
    (run / "policy.safetensors").write_bytes(best)
    if checkpoint == "missing":
        (run / "checkpoint.safetensors").unlink()
    assert api.train(resume=run, steps=500).scores.success_rate == 1
    assert (run / "policy.safetensors").read_bytes() == best


def test_a_policy_that_never_succeeds_is_ranked_by_how_near_it_comes():
    hangs = Scores(96, *[0.0] * (len(Scores._fields) - 1))
    shakes = hangs._replace(upright_fraction=1.0)
    task = TrainingTask(Contract(), RigParams(), TrainingSettings())
    ranked = (hangs, shakes, hangs._replace(success_rate=1 / 96))
    first, second, third = (task.assess({}, each, True, True).merit for each in ranked)
    assert first < second < third


def test_a_stopped_plan_goes_on_for_the_steps_that_are_left_and_leaves_numpy_alone(tmp_path):
    keys = {"steps": 2000, "hidden": "8"}
    with threadpool_limits(2):
        before = threadpool_info()
        first = api.train(tmp_path, on_round=lambda report: report.position.round == 2, **keys)
        assert all(pool in threadpool_info() for pool in before)
    assert first.was_stopped and first.steps == 1024
    assert api.train(tmp_path, **keys).steps == pytest.approx(2000, abs=256)


def test_a_policy_with_layers_of_its_own_can_be_fine_tuned():
    folder = FIXTURES / "trim-v1"  # It was trained with hidden=32,32.
    tensors = saved.read_policy_tensors(folder)
    practice = Tuning(saved.read_contract(folder), RigParams(), 0).start_from(tensors)
    assert np.array_equal(practice.sac.policy_tensors()["critics"], tensors["critics"])


def test_learning_that_diverges_says_so_and_spoils_no_file(tmp_path):
    api.train(tmp_path, steps=500)
    before = {path: path.read_bytes() for path in tmp_path.glob("*.*")}
    with pytest.raises(api.UserError, match="diverged"):
        api.train(resume=tmp_path, steps=20_000, learning_rate=1, actor_rate_factor=100)
    assert {path: path.read_bytes() for path in before} == before


def test_ctrl_c_at_the_start_of_several_seeds_ends_them_all(start, tmp_path):
    words = ("train", "--out", tmp_path / "runs", "--seeds", "0-9")
    training = start(sys.executable, "-Pm", "furuta_ros.cli", *words)
    training.wait_for_output("Training 10 runs")
    assert training.interrupt() == 130 and "Traceback" not in training.output


def test_a_ctrl_c_while_a_helper_starts_is_not_lost():
    with pytest.raises(KeyboardInterrupt), starting_helpers():
        signal.raise_signal(signal.SIGINT)
