"""How the graph starts and ends."""

import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from furuta_ros.nodes import topics


def is_alive(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().split()[2] != "Z"
    except (FileNotFoundError, ProcessLookupError):
        return False


@pytest.fixture
def graph(launch, probe):
    heard = probe.listen(topics.TRANSITION)
    graph = launch("sim", lockstep=True)
    probe.wait_until(lambda: heard)
    return graph


@pytest.mark.parametrize(
    ("name", "number"),
    [
        ("sim_twin", signal.SIGKILL),
        ("policy", signal.SIGINT),
    ],
)
def test_a_node_that_ends_takes_the_graph_down(graph, name, number):
    nodes = graph.nodes()
    os.kill(nodes[name], number)
    assert graph.wait() == 1 and f"{name} ended" in graph.output
    assert not any(map(is_alive, nodes.values()))


def test_ctrl_c_leaves_no_process_and_no_traceback(graph):
    nodes = graph.nodes()
    assert graph.interrupt() == 0
    assert len(nodes) == 3 and not any(map(is_alive, nodes.values()))
    assert "interrupted" in graph.output and "Traceback" not in graph.output


def test_ctrl_c_while_the_nodes_start_is_as_quiet(launch, probe):
    graph = launch("sim")
    probe.wait_until(lambda: len(graph.nodes()) == 3)
    assert graph.interrupt() == 0 and graph.output == ""


def test_the_nodes_do_not_outlive_a_killed_launch(graph, probe):
    nodes = graph.nodes()
    graph.popen.kill()
    probe.wait_until(lambda: not any(map(is_alive, nodes.values())))
    assert "Traceback" not in graph.output


@pytest.mark.long
def test_nodes_start_in_any_order_and_the_rig_may_start_again(run_node, probe):
    """The launch has the rig start last. Here it is first, and the builder follows the policy."""
    statuses, scores = probe.listen(topics.STATUS), probe.listen(topics.EPISODE)
    twin = run_node("sim_twin", lockstep=True, duration=1)
    probe.wait_until(lambda: statuses)
    run_node("policy", lockstep=True)
    probe.diagnosis("policy")
    assert {(status.sample, status.engaged) for status in statuses} == {(1, False)}
    builder = run_node("observation_builder", lockstep=True)
    assert twin.wait() == 0
    assert run_node("sim_twin", lockstep=True, duration=1).wait() == 0
    # The first episode may be over before the probe has discovered the builder.
    probe.wait_until(lambda: scores and builder.output.count("episode 1") == 2)
    assert len({line.partition("episode 1")[2] for line in builder.output.splitlines()}) == 1
    assert (scores[-1].ended, scores[-1].flawed_steps) == ("time", 0)


@pytest.mark.parametrize(
    ("values", "words"),
    [({"sead": 1}, "did you mean 'seed'"), ({"network": True}, "FURUTA_NETWORK")],
)
def test_a_node_names_a_wrong_parameter(run_node, values, words):
    node = run_node("policy", **values)
    assert node.wait() == 2 and words in node.output and "Traceback" not in node.output


def test_a_node_sets_its_signals_and_threads_before_it_imports_numpy():
    code = "import sys, furuta_ros.nodes.runtime.process; sys.exit('numpy' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
