"""The recipe as settings, a user's reward term, and several seeds."""

import json
import sys

import numpy as np
import pytest
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from furuta_ros import api
from furuta_ros.learning.training import schedule
from furuta_ros.learning.training.run import Checkpoint
from furuta_ros.policy import saved


@pytest.fixture(autouse=True)
def short_check(monkeypatch):
    monkeypatch.setattr(schedule, "FINAL_CHECK_EPISODES", 2)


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


def test_a_reward_term_that_fails_later_names_its_line(tmp_path):
    (tmp_path / "mine.py").write_text(
        "def odd(state, action):\n    print(1)\n    return action[:2]"
    )
    with pytest.raises(api.UserError, match=r"reward term failed in .*mine.py, line 1: .*shape"):
        api.train(tmp_path / "run", reward_terms=[f"{tmp_path}/mine.py:odd"])


def test_each_seed_gets_a_run_and_they_get_a_mean(furuta, tmp_path):
    words = ("--seeds", "1-2", "--steps", 500, "--episode-length-s", 0.5, "--set", "hidden=8")
    done = furuta("train", "--out", tmp_path, *words)
    assert done.returncode == 0 and "mean of 2 seeds" in done.stdout, done.stderr
    summary = json.loads((tmp_path / "seeds.json").read_text())
    returns = [summary["seeds"][seed]["mean_return"] for seed in "12"]
    mean = summary["mean"]["mean_return"]
    assert mean["low"] < min(returns) < mean["value"] == pytest.approx(np.mean(returns))
    assert "seed: 2" in (tmp_path / "seed-2" / "settings.yaml").read_text()


def test_learning_that_diverges_says_so_and_spoils_no_file(tmp_path):
    api.train(tmp_path, steps=500)
    before = {path: path.read_bytes() for path in tmp_path.glob("*.*")}
    with pytest.raises(api.UserError, match="diverged"):
        api.train(resume=tmp_path, steps=20_000, learning_rate=1, actor_rate_factor=100)
    assert {path: path.read_bytes() for path in before} == before


def test_ctrl_c_at_the_start_of_several_seeds_ends_them_all(start, tmp_path):
    words = ("train", "--out", tmp_path / "runs", "--seeds", "0-9")
    training = start(sys.executable, "-Pm", "furuta_ros.cli", *words)
    training.wait_for_output("Training 10 seeds")
    assert training.interrupt() == 130 and "Traceback" not in training.output
