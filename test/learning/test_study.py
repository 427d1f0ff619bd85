"""`furuta study`, and `furuta train --seeds`, which is a study of one condition."""

import contextlib
import csv
import json
import os
import secrets
import shutil
import signal
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import pytest
from tensorboard.backend.event_processing.plugin_event_accumulator import EventAccumulator

from furuta_ros import api
from furuta_ros.analysis.comparison import SCORE_NAMES
from furuta_ros.learning.training.folder import read_curves
from furuta_ros.policy import load
from furuta_ros.study.design import read_design

FURUTA = (sys.executable, "-Pm", "furuta_ros.cli")
TINY = "episodes: 2\nfixed: {steps: 6144, hidden: 8, episode_length_s: 1}\n"


@pytest.fixture
def conditions(tmp_path):
    def of(text):
        (tmp_path / "study.yaml").write_text(text, newline="")
        return read_design(tmp_path / "study.yaml").conditions(tmp_path / "out")

    return of


def scores(folder):
    with (folder / "results.csv").open(newline="") as file:
        return [{k: v for k, v in row.items() if k != "seconds"} for row in csv.DictReader(file)]


@pytest.mark.parametrize(
    "vary",
    [
        "obs_include_prev_action: [true, false]",
        "obs_history_len: [4, 1]",
        "optimizer: [soap, adam]",
    ],
)
def test_only_the_varied_key_differs(conditions, vary):
    first, second = (
        c.plan.settings.model_dump() | c.plan.contract.model_dump()
        for c in conditions(f"vary:\n  {vary}")
    )
    assert [key for key in first if first[key] != second[key]] == [vary.partition(":")[0]]
    assert first["steps"] == 122_880


def test_randomisation_and_rewards_are_varied_in_training_alone(conditions):
    found = conditions("vary: {angle_noise_rad: [0, 0.01], reward_action_weight: [0, 1]}")
    assert [each.plan.rig.params.angle_noise_rad for each in found] == [0, 0, 0.01, 0.01]
    assert all(each.scoring == found[0].scoring for each in found)
    assert conditions("vary: {pendulum_com_m: [0.08]}")[0].scoring["rig"].pendulum_com_m == 0.08


def test_varied_settings_files_keep_their_recipes_and_are_scored_alike(conditions, tmp_path):
    (tmp_path / "slow.yaml").write_text("learning_rate: 0.001")
    (tmp_path / "fast.yaml").write_text("learning_rate: 0.02\nepisode_length_s: 4")
    slow, fast = conditions("vary: {config: [slow.yaml, fast.yaml]}")
    assert (slow.plan.settings.learning_rate, fast.plan.settings.learning_rate) == (0.001, 0.02)
    assert slow.scoring == fast.scoring


def test_a_file_as_it_is_typed_gives_the_same_study(conditions):
    typed = "\ufeff# Mine\r\nSeeds: [0, 1]\r\n\r\n"
    typed += "Vary:\r\n\tLearning-Rate: [1E-3]\r\n\thidden: [[8, 8]]\r\n"
    clean = "seeds: 0-1\nvary: {hidden: ['8,8'], learning_rate: [0.001]}"
    (first,), (second,) = conditions(typed), conditions(clean)
    assert (first.plan.out, first.plan.job) == (second.plan.out, second.plan.job)


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("vary: {history: [1]}", "unknown key 'history'"),
        ("fixed: {config: }", "config has no value"),
        ("varry: {}", "did you mean 'vary'"),
        ("vary: {obs_history_len: [1, 99]}", "less than or equal to 32"),
        ("vary: {delay_s: [0.01, 1]}", "delay_s is '1'"),
        ("vary: {obs_history_len: 4}", "needs a list"),
        ("vary: {learning_rate: [1e-3, 0.001]}", "given twice"),
        ("fixed: {batch_size: 8}\nvary: {batch_size: [16]}", "both fixed and varied"),
        ("seeds: 0-5000\nvary: {obs_history_len: [1, 2]}", "10,002 runs"),
        ("fixed: {reward_terms: 'mine.py:f'}", "unknown key"),
        ("episodes: many", "whole number"),
        ("format_version: 2", "upgrade"),
    ],
)
def test_a_mistake_is_refused_before_anything_starts(conditions, tmp_path, text, words):
    with pytest.raises(api.UserError, match=words):
        conditions(text)
    assert not (tmp_path / "out").exists()


def test_a_study_keeps_its_failures_as_rows_and_takes_new_values(furuta, tmp_path):
    file, out = tmp_path / "study.yaml", tmp_path / "out"
    (tmp_path / "term.py").write_text(
        "def odd(o, a):\n    return a / (len(a) < 9 or o.shape[1] < 9)"
    )
    words = ("study", file, "--out", out, "--reward-term", f"{tmp_path}/term.py:odd")
    file.write_text(TINY + "vary: {obs_history_len: [1, 2], trim_gain_per_s: [0]}")
    assert furuta(*words).returncode == 0
    good, bad = scores(out)
    assert (good["steps"], good["error"], bad["success_rate"]) == ("6144", "", "")
    assert "reward term failed" in bad["error"]
    run = out / "obs_history_len=1,trim_gain_per_s=0.0" / "seed-0"
    assert load(run).controller.centring is None and np.isfinite(read_curves(run)[:, 2]).all()
    assert EventAccumulator(str(run / "tensorboard")).Reload().PluginTagToContent("hparams")
    assert (
        "1 of 1" in (out / "table.md").read_text()
        and r"obs\_history" in (out / "table.tex").read_text()
    )

    file.write_text(TINY + "vary: {obs_history_len: [1], trim_gain_per_s: [0]}")
    assert "0 runs, with 1 done" in furuta(*words).stderr and scores(out) == [good]
    file.write_text("seeds: 1\n" + file.read_text().replace("hidden: 8", "hidden: 9"))
    assert "other settings" in furuta(*words).stderr and scores(out) == [good]
    file.write_text(file.read_text().replace("hidden: 9", "hidden: 8"))
    assert furuta(*words).returncode == 0 and [row["seed"] for row in scores(out)] == ["0", "1"]


@pytest.mark.long
def test_seeds_give_their_mean_and_the_policy_of_a_single_run(furuta, tmp_path):
    words = ("--steps", 2000, "--set", "hidden=8", "--episode-length-s", 0.5)
    done = furuta("train", "--out", tmp_path / "runs", "--seeds", "1-2", *words)
    assert done.returncode == 0 and "2 of 2" in done.stdout, done.stderr
    summary = json.loads((tmp_path / "runs" / "seeds.json").read_text())
    returns = [summary["seeds"][seed]["mean_return"] for seed in "12"]
    mean = summary["mean"]["mean_return"]
    assert mean["low"] < min(returns) < mean["value"] == pytest.approx(np.mean(returns))
    alone = furuta("train", "--out", tmp_path / "one", "--seed", 2, "--json", *words)
    assert json.loads(alone.stdout)["steps"] == 2048
    files = (tmp_path / each / "policy.safetensors" for each in ("one", "runs/seed-2"))
    assert next(files).read_bytes() == next(files).read_bytes()


@pytest.fixture(scope="module")
def unbroken(tmp_path_factory):
    """The example's study with shorter runs, and its scores."""
    folder = tmp_path_factory.mktemp("study")
    text = (Path(__file__).parents[2] / "examples" / "study.yaml").read_text()
    (folder / "study.yaml").write_text(text.replace("122880", "15360") + "episodes: 16\n")
    subprocess.run([*FURUTA, "study", folder / "study.yaml", "--out", folder / "out"], check=True)
    found = scores(folder / "out")
    assert len(found) == 12 and all(row[SCORE_NAMES[0]] and not row["error"] for row in found)
    return folder / "study.yaml", found


@pytest.mark.long
def test_a_killed_study_leaves_no_orphan_and_ends_as_an_unbroken_one(
    unbroken, furuta, start, tmp_path, wait_until_gone
):
    words = ("study", unbroken[0], "--out", tmp_path / "out")
    first = start(*FURUTA, *words)
    first.wait_for_output("[3/12]")
    helpers = first.descendants()
    first.popen.kill()
    wait_until_gone(helpers)
    assert len(helpers) >= 2 and furuta(*words).returncode == 0
    assert scores(tmp_path / "out") == unbroken[1] and not list((tmp_path / "out").glob(".*"))


@pytest.mark.long
def test_ray_gives_the_same_scores_though_a_node_is_killed(
    unbroken, isolated, start, tmp_path, monkeypatch
):
    monkeypatch.setenv("RAY_USAGE_STATS_ENABLED", "0")
    monkeypatch.setenv("RAY_AUTH_MODE", "token")
    monkeypatch.setenv("RAY_AUTH_TOKEN", secrets.token_hex(32))
    monkeypatch.setenv("RAY_TMPDIR", short := tempfile.mkdtemp())  # A socket's path must be short.
    setup = "ip link set lo up && ip address add 10.77.0.1/24 dev lo && ip route add default dev lo"
    holder = isolated("unshare", "--map-root-user", "--net", setup=setup)
    inside = ("nsenter", f"--target={holder}", "--user", "--net", "--preserve-credentials")
    ray = (*inside, Path(sys.executable).with_name("ray"), "start", "--block", "--num-cpus=1")
    ray += ("--node-ip-address=10.77.0.1", "--object-store-memory=100000000")
    nodes = []
    try:
        for role in (("--head", "--include-dashboard=false"), ("--address=10.77.0.1:6379",)):
            nodes.append(start(*ray, *role))
            nodes[-1].wait_for_output("--block")
        study = start(
            *inside,
            *FURUTA,
            "study",
            unbroken[0],
            "--out",
            tmp_path / "out",
            "--ray",
            "10.77.0.1:6379",
        )
        study.wait_for_output("[3/12]")
        kill(nodes.pop())
        assert study.wait() == 0, study.output
    finally:
        for node in nodes:
            kill(node)
        shutil.rmtree(short, ignore_errors=True)
    assert scores(tmp_path / "out") == unbroken[1]


def kill(node):
    for pid in (*node.descendants(), node.popen.pid):
        with contextlib.suppress(ProcessLookupError):
            os.kill(pid, signal.SIGKILL)
