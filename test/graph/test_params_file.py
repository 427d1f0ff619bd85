"""ROS parameter files."""

import sys

import pytest

from furuta_ros.errors import UserError, UserNotice
from furuta_ros.graph.arguments import GraphSetup
from furuta_ros.graph.description import describe
from furuta_ros.resources import share_dir

SHARED = "/**:\n  ros__parameters:\n"


@pytest.fixture
def setup_from(tmp_path):
    def read(text, graph="sim", **values):
        (tmp_path / "params.yaml").write_bytes(text.encode())
        nodes = describe(graph, {"params_file": str(tmp_path / "params.yaml")} | values).nodes
        (setup,) = {node.parameters["setup"] for node in nodes}
        return GraphSetup.model_validate_json(setup)

    return read


@pytest.mark.parametrize("save", [str, lambda text: "\ufeff" + text.replace("\n", "\r\n")])
def test_the_example_serves_both_graphs_and_the_command_comes_first(setup_from, save):
    text = save((share_dir() / "config" / "params.yaml").read_text())
    twin, real = setup_from(text).arguments, setup_from(text, "real", duration="3").arguments
    assert (twin.policy, twin.duration, twin.port) == ("classical", 10, "")
    assert (real.duration, real.port) == (3, "/dev/ttyUSB0")


def test_sections_gains_and_other_packages_parameters(setup_from):
    text = SHARED + "    {policy: classical, seed: 1, use_sim_time: false, camera_fps: [30]}\n"
    text += "left:\n  policy:\n    ros__parameters: {seed: 2, gains: {pump: 4}}\n"
    text += "/right/policy:\n  ros__parameters: {seed: 3}\n"
    text += "camera:\n  ros__parameters: {duration: 1}\n"
    with pytest.warns(UserNotice, match="leaving camera_fps to other nodes"):
        setup = setup_from(text, namespace="left")
    assert (setup.arguments.seed, setup.gains, setup.arguments.duration) == (2, {"pump": "4"}, None)


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("duration: 3", "line 1: a ROS parameter file has"),
        ("/**:\n  ros_parameters:\n    seed: 3", "line 3: a ROS parameter file has"),
        (SHARED + "    durration: 3", "line 3: unknown parameter 'durration'; did you mean"),
        (SHARED + "    seed: [1]", "one plain value"),
        (SHARED + "    seed: -1", "seed is '-1'"),
        ("policy: {ros__parameters: {colour: red}}", "unknown parameter 'colour'"),
        ("policy: {ros__parameters: {seed: 1}}\nsim_twin: {ros__parameters: {seed: 2}}", "agree"),
        ("a: &a {b: *a}", "nested over"),
    ],
)
def test_a_mistake_is_named(setup_from, text, words):
    with pytest.raises(UserError, match=words):
        setup_from(text)


def test_nodes_that_are_started_alone_share_one_file(start, tmp_path):
    file = tmp_path / "params.yaml"
    file.write_text(
        SHARED + "    {policy: classical, lockstep: true, duration: 1, camera_fps: 30, "
        "gains: {pump: 4}, wait_for: 'policy,observation_builder'}\n"
    )
    twin, builder, _ = (
        start(
            sys.executable,
            "-P",
            "-m",
            "furuta_ros.nodes",
            name,
            "--ros-args",
            "--params-file",
            file,
        )
        for name in ("sim_twin", "observation_builder", "policy")
    )
    assert twin.wait() == 0
    builder.wait_for_output("episode 1 (1.0 s)")
