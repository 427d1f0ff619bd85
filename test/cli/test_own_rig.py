"""A policy's own rig is the default of every command, and each says which rig it uses."""

import json
import shutil
from pathlib import Path

import pytest

from furuta_ros import api
from furuta_ros.cli.flash import read_program
from furuta_ros.contract import RigParams
from furuta_ros.graph.arguments import GraphSetup, resolve_arguments
from furuta_ros.graph.description import describe
from furuta_ros.policy import saved
from furuta_ros.policy.setup import resolve
from furuta_ros.resources import bundled_policy

OWN = RigParams(pendulum_com_m=0.15, reverse_motor=True)


@pytest.fixture
def mine():
    folder = Path(shutil.copytree(bundled_policy("robust"), "mine"))
    saved.save_rig(folder, OWN)
    Path("usual.yaml").write_text("reverse_motor: false")
    return folder


def test_eval_takes_it_unless_another_is_named(call, mine):
    words = ("eval", mine, "--episodes", 4, "--duration", 7, "--json")
    _, own, said = call(*words)
    assert "mine/rig.yaml, which is the policy's own (reverse_motor true)" in said
    _, named, said = call(*words, "--rig", "usual.yaml")
    assert "Using the rig usual.yaml\n" in said
    assert (json.loads(own)["held_rate"], json.loads(named)["held_rate"]) == (0, 1)


@pytest.mark.parametrize("real", [False, True])
def test_a_launch_takes_it_unless_another_is_named(mine, real):
    assert resolve_arguments({"policy": "mine"}, real).rig == OWN
    assert resolve_arguments({"policy": "mine", "rig": "usual.yaml"}, real).rig == RigParams()
    assert (
        str(resolve_arguments({"policy": "classical"}, real).chosen_rig) == "Using the default rig"
    )


def test_a_loaded_policy_remembers_it(mine):
    for policy in (api.load_policy(mine), saved.load(mine)):
        assert api.evaluate(policy, episodes=1, episode_length_s=0.1).rig.params == OWN
        assert resolve(policy, drives_motor=True).rig == OWN


def test_the_board_gets_a_student_s_own_wiring(student_folder, mine):
    student = Path(shutil.copytree(student_folder, "student"))
    usual = read_program(student, None)
    saved.save_rig(student, OWN)
    assert usual != read_program(student, None) == read_program(student_folder, mine / "rig.yaml")
    assert usual == read_program(student, Path("usual.yaml"))


@pytest.mark.parametrize(
    "words",
    [
        ("launch", "real", "port:=nano", "policy:=mine"),
        ("flash", "--port", "nano", "--policy", "mine"),
        ("tune", "--port", "nano", "--out", "new", "--policy", "mine"),
    ],
)
def test_finer_steps_from_a_folder_must_be_confirmed_before_a_motor_moves(refusal, mine, words):
    saved.save_rig(mine, RigParams(steps_per_rev=6400))
    assert "beyond its hard stops" in refusal(*words)
    assert resolve_arguments({"policy": "mine"}).rig.steps_per_rev == 6400
    assert (
        resolve_arguments({"policy": "mine", "rig": "mine/rig.yaml"}, real=True).rig.steps_per_rev
        == 6400
    )


def test_a_learner_is_told_only_the_wiring_of_a_simulated_rig(mine):
    graph = describe("sim", {"rig": "mine/rig.yaml", "learn": True, "out": "new"})
    rigs = {n.name: GraphSetup.model_validate_json(n.parameters["setup"]).rig for n in graph.nodes}
    assert rigs["sim_twin"] == OWN and rigs["sac_learner"] == RigParams(reverse_motor=True)
