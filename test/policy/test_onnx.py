"""Policies as ONNX files, out and in."""

import os
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import gymnasium
import numpy as np
import onnx
import onnxruntime
import pytest
from onnx import TensorProto, helper, numpy_helper

from furuta_ros.contract import Contract, RigParams
from furuta_ros.contract.settings import read_config
from furuta_ros.errors import UserError, UserNotice
from furuta_ros.graph.description import describe
from furuta_ros.learning.sac.recipe import new_actor
from furuta_ros.policy import Policy, choose_policy, load
from furuta_ros.policy.choice import config_keys, is_adaptive
from furuta_ros.policy.export.onnx_file import to_onnx
from furuta_ros.policy.rig_choice import choose_rig
from furuta_ros.sim.batch import TwinBatch
from furuta_ros.sim.envelope import Envelope


def opened(path, config=None):
    return choose_policy(str(path), RigParams(), config_keys(str(path), config))


@pytest.fixture
def named(student_folder):
    def policy(name):
        if name in ("classic", "positions_only"):
            contract = Contract.parse(read_config(name))
            return Policy(contract, new_actor(contract, np.random.default_rng(0)))
        if name == "trimmed student":
            student = load(student_folder)
            return Policy(student.contract, replace(student.controller, trim_gain=49))
        return load(student_folder if name == "student" else name)

    return policy


@pytest.mark.parametrize(
    "name", ["robust", "adaptive", "student", "trimmed student", "classic", "positions_only"]
)
def test_plain_onnxruntime_gives_our_actions_over_a_whole_episode(named, name):
    policy = named(name)
    content = to_onnx(policy)
    onnx.checker.check_model(content, full_check=True)
    session = onnxruntime.InferenceSession(content)
    shapes = {each.name: each.shape for each in session.get_inputs()}
    has_state = name not in ("robust", "student")
    assert list(shapes) == ["obs", "h_in"][: 1 + has_state]
    state = {"h_in": np.zeros((3, shapes["h_in"][1]), "f4")} if has_state else {}
    batch, worst = TwinBatch(policy.contract, RigParams(), 3, np.random.default_rng(0)), 0
    for _ in range(400):
        names = ["actions", "h_out"][: 1 + has_state]
        actions, *after = session.run(names, {"obs": batch.observation, **state})
        state, ours = dict(zip(state, after, strict=True)), policy(batch.observation)
        worst = max(worst, np.abs(actions - ours).max())
        batch.step(ours)
    print(f"largest difference {worst:.1e}")
    assert worst <= 1e-5


def test_an_exported_policy_comes_back_with_its_contract_rig_and_memory(tmp_path):
    policy, rig, path = load("adaptive"), RigParams(steps_per_rev=3200), tmp_path / "Ma.ONNX"
    path.write_bytes(to_onnx(policy, rig))
    back = opened(path)
    assert back.contract == policy.contract and choose_rig(None, path).params == rig
    with pytest.raises(UserError, match="hard stops"):
        choose_rig(None, path, drives_motor=True)
    with pytest.raises(UserError, match="control_freq_hz is 50"):
        opened(path, "classic")
    batch = TwinBatch(policy.contract, RigParams(), 2, np.random.default_rng(1))
    for step in range(80):
        if step == 40:
            for each in (batch, policy, back):
                each.reset(np.array([False, True]))
        actions = policy(batch.observation)
        assert back(batch.observation) == pytest.approx(actions, abs=1e-5)
        batch.step(actions)


def write_model(path, width=6, rigs=1, actions=1, nodes=(), change=lambda model: None):
    """Like a recurrent policy of Isaac Lab's: its action is the sum of all first values so far."""

    def tensor(name, *shape):
        return helper.make_tensor_value_info(name, TensorProto.FLOAT, shape)

    nodes = [
        *nodes,
        helper.make_node("MatMul", ["obs", "weight"], ["first"]),
        helper.make_node("Add", ["h_in", "first"], ["h_out"]),
        helper.make_node("ReduceMax", ["h_out"], ["actions"], axes=[0], keepdims=0),
    ]
    inputs = [tensor("obs", rigs, width), tensor("h_in", 2, rigs, actions)]
    outputs = [tensor("actions", rigs, actions), tensor("h_out", 2, rigs, actions)]
    weight = numpy_helper.from_array(np.eye(width, actions, dtype="f4"), "weight")
    graph = helper.make_graph(nodes, "foreign", inputs, outputs, [weight])
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8)
    change(model)
    path.write_bytes(model.SerializeToString())
    return path


@pytest.mark.parametrize("rigs", [1, "batch"])
def test_another_lab_s_model_keeps_a_state_for_each_rig(tmp_path, rigs):
    policy = opened(write_model(tmp_path / "policy.onnx", rigs=rigs), "classic")
    observations = np.outer([0.25, -0.5, 0.75], np.eye(1, 6))
    policy(observations)
    policy.reset(np.array([False, True, False]))
    assert policy(observations)[:, 0].tolist() == [0.5, -0.5, 1.0]
    with pytest.raises(UserError, match="NaN"):
        policy(observations * np.nan)


def test_a_width_that_does_not_fit_is_refused_with_both(tmp_path):
    path = write_model(tmp_path / "policy.onnx")
    with pytest.warns(UserNotice, match="robust"), pytest.raises(UserError, match=r"of 6 .* 24"):
        opened(path)


def outside(tensor):
    tensor.data_location = TensorProto.EXTERNAL
    tensor.external_data.add(key="location", value="weights.bin")
    return tensor


def in_a_branch(node):
    branch = helper.make_graph([node], "branch", [], [])
    return [helper.make_node("If", ["obs"], ["x"], then_branch=branch, else_branch=branch)]


CUSTOM = helper.make_node("Gelu", ["obs"], ["x"], domain="com.microsoft")
HIDDEN = helper.make_node("Constant", [], ["x"], value=outside(TensorProto(name="x")))


@pytest.mark.parametrize(
    ("keys", "words"),
    [
        ({"actions": 2}, "gives 2 actions"),
        ({"change": lambda model: outside(model.graph.initializer[0])}, "external data"),
        ({"nodes": in_a_branch(HIDDEN)}, "external data"),
        ({"nodes": [CUSTOM]}, "custom operator 'com.microsoft.Gelu'"),
        ({"nodes": in_a_branch(CUSTOM)}, "custom operator"),
        ({"nodes": [helper.make_node("Unheard", ["obs"], ["x"])]}, "onnxruntime refuses"),
        ({"change": lambda model: model.graph.output.pop()}, "its inputs are obs, h_in"),
        (
            {"change": lambda m: m.metadata_props.add(key="furuta_contract", value="{")},
            "not a JSON object",
        ),
    ],
)
def test_a_model_that_cannot_be_a_policy_is_refused(tmp_path, keys, words):
    with pytest.raises(UserError, match=words):
        opened(write_model(tmp_path / "policy.onnx", **keys), "classic")


@pytest.mark.parametrize("size", [0, 40, 65 << 20])
def test_an_empty_cut_or_oversized_file_is_named(tmp_path, size):
    with write_model(tmp_path / "policy.onnx").open("r+b") as file:
        file.truncate(size)
    with pytest.raises(UserError, match=r"cannot use .*policy\.onnx"):
        opened(tmp_path / "policy.onnx", "classic")


def rewired(path, name, nodes, outputs=("actions",)):
    """An exported policy whose action, now called `ours`, goes through further nodes."""
    model = onnx.ModelProto.FromString(to_onnx(load(name)))
    for node in model.graph.node:
        node.output[:] = ["ours" if each == "actions" else each for each in node.output]
    model.graph.node.extend(nodes)
    ends = [helper.make_tensor_value_info(each, TensorProto.FLOAT, None) for each in outputs]
    ends += model.graph.output[1:]
    del model.graph.output[:]
    model.graph.output.extend(ends)
    path.write_bytes(model.SerializeToString())
    return path


def times(factor, source="ours", result="actions"):
    constant = helper.make_node("Constant", [], [f"for {result}"], value_float=float(factor))
    return [constant, helper.make_node("Mul", [source, f"for {result}"], [result])]


def noisy(operator):
    noise = helper.make_node(operator, ["ours"], ["noise"])
    return [noise, helper.make_node("Add", ["ours", "noise"], ["actions"])]


@pytest.mark.parametrize(
    ("name", "nodes", "outputs", "words"),
    [
        ("robust", times(150), ["actions"], "reach ±149"),
        ("robust", times(2), ["actions"], "reach ±1.99"),
        ("adaptive", times(2), ["actions"], "reach ±1.99"),
        ("robust", noisy("RandomNormalLike"), ["actions"], "draws random numbers"),
        ("robust", noisy("RandomUniformLike"), ["actions"], "draws random numbers"),
        ("robust", times(-1, result="log_std"), ["ours", "log_std"], "a mean and its log_std"),
        ("robust", times(-1, result="31"), ["ours", "31"], "a mean and its log_std"),
    ],
)
def test_a_model_whose_output_is_no_action_is_refused(tmp_path, name, nodes, outputs, words):
    with pytest.raises(UserError, match=words):
        opened(rewired(tmp_path / "policy.onnx", name, nodes, outputs))


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("outputs", [["ours", "value"], ["log_std", "actions"]])
def test_further_outputs_are_left_aside(tmp_path, outputs):
    nodes = [*times(1), *times(-1, result="value"), *times(-1, result="log_std")]
    policy, seen = opened(rewired(tmp_path / "p.onnx", "robust", nodes, outputs)), np.eye(24)
    assert policy(seen) == pytest.approx(load("robust")(seen), abs=1e-5)


def test_a_mean_that_has_no_limit_is_clipped_and_the_doubt_is_named(tmp_path):
    with pytest.warns(UserNotice, match=r"reach ±1.*clipped.*tanh"):
        opened(write_model(tmp_path / "policy.onnx"), "classic")


def test_a_real_rig_needs_the_contract_to_be_named(tmp_path):
    path = write_model(tmp_path / "policy.onnx", width=24)
    with pytest.raises(UserError, match=r"names no contract.*config:="):
        describe("real", {"policy": str(path), "port": "nano"})
    with pytest.raises(UserError, match="names no contract"):
        gymnasium.make("furuta_ros.envs:FurutaReal-v0", port="nano", policy=path)
    assert describe("real", {"policy": str(path), "port": "nano", "config": "robust"}).nodes


@pytest.mark.parametrize("name", ["adaptive", "robust", "trimmed student", "classic"])
def test_only_an_exported_adaptive_policy_is_made_for_all_rigs(named, tmp_path, name):
    (path := tmp_path / "policy.onnx").write_bytes(to_onnx(named(name)))
    made_for = Envelope.of_policy("adaptive" if name == "adaptive" else "robust", RigParams())
    assert Envelope.of_policy(path, RigParams()) == made_for
    assert is_adaptive(str(Path(__file__).parents[1] / "fixtures" / "adaptive-v1.onnx"))


def test_onnxruntime_s_telemetry_is_off_before_it_is_imported(tmp_path):
    code = """import os, sys
def watch(event, arguments):
    if event == "import" and arguments[0] == "onnxruntime":
        print(os.environ["ORT_DISABLE_TELEMETRY"])  # Without it, this stops the import.
sys.addaudithook(watch)
from furuta_ros import api
api.load_policy(sys.argv[1])"""
    unset = {key: value for key, value in os.environ.items() if not key.startswith(("ORT", "XDG"))}
    command = [sys.executable, "-c", code, Path(__file__).parents[1] / "fixtures/policy-v1.onnx"]
    said = subprocess.check_output(command, env=unset | {"HOME": str(tmp_path)}, text=True)
    assert said.split() == ["1"] and not list(tmp_path.iterdir())  # It stores no device's id.
