"""`furuta compare`, `export` and `eval --json`, and the settings of `train`."""

import json
from pathlib import Path

import numpy as np
import pytest

from furuta_ros import api
from furuta_ros.sim.twin import Twin


def test_eval_s_json_has_what_a_paper_needs(call):
    words = ("eval", "robust", "--episodes", 3, "--duration", 6, "--seed", 7, "--json")
    found = json.loads(call(*words, "--rig", "rig.yaml")[1])
    returns = [each["return"] for each in found["episode_results"]]
    low, high = found["intervals"]["mean_return"]
    assert found["mean_return"] == pytest.approx(np.mean(returns)) and len(set(returns)) == 3
    assert 5 * 300 < min(returns) - 1e-6 <= low <= high <= max(returns) + 1e-6 < 20 * 300
    assert (found["seed"], found["rig"]["source"]) == (7, "rig.yaml")
    assert found["contract"]["episode_length_s"] == 6


def test_an_exported_policy_scores_as_its_folder_does(call):
    assert call("export", "robust", "--out", "out/p.ONNX")[0] == 0
    words = ("--episodes", 2, "--duration", 6, "--arm-target", -1, "--json")
    ours, theirs = (json.loads(call("eval", name, *words)[1]) for name in ("robust", "out/p.ONNX"))
    assert ours["mean_return"] == pytest.approx(theirs["mean_return"], rel=0.01)
    assert theirs["arm_offset_rad"] > 0.5 and theirs["success_rate"] == 1


def test_compare_takes_policies_and_recordings_and_overwrites_no_plot(call):
    call("export", "bag", "--out", "[b]$x$.csv")
    words = (
        "compare",
        "robust",
        "classical",
        "bag",
        "[b]$x$.csv",
        "--episodes",
        2,
        "--duration",
        3,
    )
    status, table, _ = call(*words)
    assert status == 0 and "[b]$x$.csv" in table and "mean_return" in table
    found = json.loads(call(*words, "--json", "--angle-unit", "rad")[1])
    assert found["bag"]["upright_fraction"] == found["[b]$x$.csv"]["upright_fraction"]
    assert found["bag"]["mean_return"] == pytest.approx(found["[b]$x$.csv"]["mean_return"])
    assert found["robust"]["mean_return"]["low"] < found["robust"]["mean_return"]["high"]
    assert Path("compare.png").exists() and Path("compare-2.png").exists()


def test_policies_of_other_contracts_meet_the_same_episodes(monkeypatch):
    reset, starts = Twin.reset, []

    def noted(twin, *arguments):
        sample = reset(twin, *arguments)
        starts.append((twin.physics.state.tolist(), list(twin.variations)))
        return sample

    monkeypatch.setattr(Twin, "reset", noted)
    policies = {"a": "robust", "b": api.load_policy("classical", config="classic")}
    api.compare(policies, episodes=260, episode_length_s=0.1)
    starts = [each for each in starts if len(each[0]) > 1]  # One rig is for timing the calls.
    assert starts[: len(starts) // 2] == starts[len(starts) // 2 :] and starts[0] != starts[1]


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("compare robust", "give two or more"),
        ("compare robust nowhere", "nowhere does not exist"),
        ("compare bag robust --columns time=t", "for a CSV file"),
        ("compare bag robust --out c.pdf", "must end in .png"),
        ("report bag --joints arm=pendulum_joint", "for both"),
        ("export bag --out p.onnx", "ONNX is for a policy"),
        ("export classical --out p.onnx", "only a saved policy"),
        ("export policy --out p.csv", "no rosbag2"),
        ("export bag --out run.xlsx", ".onnx or .csv"),
        ("export bag --out d --format minari --config classic", "another contract"),
        ("eval robust --arm-target 2", "within ±1.5"),
        ("launch sim arm_target_rad:=1 learn:=true out:=new", "goes with none of"),
        ("train --out new --set batch=64", "did you mean 'batch_size'"),
        ("train --out new --set hidden=64,0", "sizes of 1 to 1024"),
        ("train --out new --set seed=1 --seed 2", "given twice"),
        ("train --out new --set upright_smoothness=1 --config positions_only", "both speeds"),
        ("train --out new --seeds 4-0", "as in 0-4"),
        ("train --out new --seeds 0-2,2", "different seeds"),
        ("train --out new --reward-term nowhere.py:f", "does not exist"),
        ("train --resume run --set hidden=32", "trained with hidden 64,64"),
    ],
)
def test_a_mistake_is_one_message(refusal, words, message):
    assert message in refusal(*words.split())
