"""A student through `furuta emulate` and `furuta launch`, over a real pseudo-terminal."""

import json

import numpy as np
import pytest

from furuta_ros.cli.flash import read_program
from furuta_ros.contract.frame import UPRIGHT_RAD, theta_of
from furuta_ros.drivers.firmware.build import image_with
from furuta_ros.msg import RigStatus
from furuta_ros.nodes import topics
from furuta_ros.resources import bundled_policy


@pytest.mark.long
def test_emulate_swings_up_with_nothing_on_the_port(furuta, student_folder, tmp_path):
    link, log = tmp_path / "nano", tmp_path / "true.csv"
    done = furuta(
        "emulate", "--link", link, "--policy", student_folder, "--duration", 9, "--log", log
    )
    assert done.returncode == 0, done.stderr
    true = np.genfromtxt(log, delimiter=",", names=True)
    running = true["pendulum_rad"][true["enabled"] == 1]
    assert len(running) > 3300 and np.abs(theta_of(running[2800:])).max() < UPRIGHT_RAD


@pytest.mark.parametrize("words", [("flash", "--port"), ("emulate", "--link")])
def test_a_policy_that_is_no_student_is_one_message(furuta, tmp_path, words):
    done = furuta(*words, tmp_path / "nano", "--policy", bundled_policy())
    assert done.returncode == 2 and "furuta distill" in done.stderr
    assert "Traceback" not in done.stderr


@pytest.mark.long
@pytest.mark.realtime
def test_a_launch_watches_records_takes_over_and_stops(
    emulated_rig, launch, probe, furuta, student_folder, tmp_path, unless_busy
):
    rig, bag = emulated_rig(image_with(read_program(student_folder, None))), tmp_path / "bag"
    rig.chip.magnet_status, sound = 0, rig.chip.magnet_status  # No start until the graph is up.
    statuses, transitions = probe.listen(topics.STATUS), probe.listen(topics.TRANSITION)
    graph = launch("real", port=rig.link, policy=student_folder, standalone="true", record=bag)
    graph.wait_for_output("starts by itself")
    assert not probe.call("rig/take_over").success
    rig.chip.magnet_status = sound
    probe.wait_until(lambda: len(transitions) >= 130)
    assert not any(transition.flaw for transition in transitions)
    assert all(0.001 < s.latency_s <= 0.003 for s in statuses if s.step)

    assert probe.call("rig/take_over").success
    with unless_busy():
        probe.diagnosis("hardware_driver", lambda values: values["standalone"] == "taken over")
    assert probe.call("rig/stop").success
    assert rig.ms_until_off(rig.bench.time_ms) <= 200
    probe.wait_until(lambda: statuses[-1].state == RigStatus.STOPPED)
    assert graph.interrupt() == 0 and "Traceback" not in graph.output
    assert json.loads(furuta("report", bag, "--json").stdout)["longest_upright_s"] > 1
