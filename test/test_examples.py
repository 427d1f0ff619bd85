"""Each example, copied out of the checkout. `test/emulator` runs them on the emulated board."""

import json
import re
import subprocess
import sys

import numpy as np
import pytest

from furuta_ros import api


@pytest.mark.parametrize(
    ("name", "least"),
    [("lqr.py:Lqr", 0.9), pytest.param("pid.py:Pid", 0.75, marks=pytest.mark.long)],
)
def test_a_controller_balances_in_eval_and_in_the_graph(
    furuta, launch, examples, monkeypatch, name, least
):
    monkeypatch.chdir(examples)
    done = furuta("eval", name, "--episodes", 24, "--json")
    assert json.loads(done.stdout)["success_rate"] >= least
    graph = launch("sim", policy=name, duration=7, lockstep=True)
    assert graph.wait() == 0 and "(7.0 s): success" in graph.output


def test_eval_takes_a_config_and_gains_and_keeps_its_json_alone(furuta, tmp_path):
    (tmp_path / "talker.py").write_text(
        "from furuta_ros.policy import Gain\n"
        "class Talker:\n"
        "    kp = Gain(1, 0, 9)\n"
        "    def __call__(self, observations):\n"
        "        print('kp', self.kp, observations.shape)\n"
        "        return observations.motor_pos * 0\n"
    )
    words = ("eval", "talker:Talker", "--duration", 0.1, "--episodes", 2, "--json")
    for more, said in (
        ((), "1.0 (2, 24)"),
        (("--config", "classic", "--gain", "kp=3"), "3.0 (2, 6)"),
    ):
        done = furuta(*words, *more, cwd=tmp_path)
        assert json.loads(done.stdout)["episodes"] == 2 and f"kp {said}" in done.stderr


@pytest.mark.long
def test_the_external_node_balances_the_twin(launch, start, examples):
    graph = launch("sim", policy="external", duration=7, lockstep=True)
    graph.wait_for_output("no node publishes furuta_ros/msg/Action")
    assert set(graph.nodes()) == {"sim_twin", "observation_builder"}
    node = start(sys.executable, examples / "external_node.py")
    assert graph.wait() == 0 and "(7.0 s): success" in graph.output
    assert node.interrupt() == 0 and not node.output


def test_the_gymnasium_loop_runs_a_controller_with_state(examples):
    command = [sys.executable, "gymnasium_loop.py", "pid.py:Pid"]
    done = subprocess.run(command, cwd=examples, capture_output=True, text=True, check=True)
    rewards = list(map(float, re.findall(r"mean reward ([\d.]+)", done.stdout)))
    assert len(rewards) == 3 and max(rewards) > 17  # Hanging earns 5.


@pytest.mark.long
def test_the_tour_of_the_api_finds_the_pendulum_and_nothing_else_prints(examples):
    command = [sys.executable, "api_tour.py", "tour", "1000"]
    done = subprocess.run(command, cwd=examples, capture_output=True, text=True)
    assert (done.returncode, done.stderr, len(done.stdout.splitlines())) == (0, "", 7), done.stderr
    assert "is 70 mm from its pivot" in done.stdout


@pytest.mark.long
def test_ppo_comes_in_by_both_ways_and_runs_in_the_graph(launch, ppo):
    ways = {"imported": {}, "ppo.onnx": {"config": "robust"}}
    policies = [api.load_policy(ppo / way, **keys) for way, keys in ways.items()]
    first, second = (each(np.random.default_rng(0).normal(0, 1, (200, 24))) for each in policies)
    assert first == pytest.approx(second, abs=1e-5) and first.std() > 0.001
    for way, keys in ways.items():
        graph = launch("sim", policy=ppo / way, duration=1, lockstep=True, **keys)
        assert graph.wait() == 0 and "episode 1 (1.0 s)" in graph.output
