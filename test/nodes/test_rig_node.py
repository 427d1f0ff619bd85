"""The rig node's services, diagnostics and defences, on the twin."""

import math
import os
import signal
import time

import pytest
from diagnostic_msgs.msg import DiagnosticStatus
from sensor_msgs.msg import JointState

from furuta_ros.contract.frame import JOINTS, UPRIGHT_RAD
from furuta_ros.msg import Action, Observation, PolicyWeights, RigStatus
from furuta_ros.nodes import topics


def wait_for_balance(probe, observations, samples=100):
    observations.clear()
    probe.wait_until(
        lambda: (
            len(observations) >= samples
            and all(abs(each.theta) < UPRIGHT_RAD for each in observations[-samples:])
        )
    )


def test_the_services_and_the_diagnostics(launch, probe):
    observations, scores = probe.listen(topics.OBSERVATION), probe.listen(topics.EPISODE)
    launch("sim", lockstep=True, domain_randomization=False)
    wait_for_balance(probe, observations)
    assert probe.call("sim/poke").success
    probe.wait_until(lambda: any(abs(each.theta) > 2.5 for each in observations[100:]))
    wait_for_balance(probe, observations)
    assert not scores

    values = probe.diagnosis("sim_twin")
    assert values["level"] == DiagnosticStatus.OK and values["state"] == "running"
    assert float(values["rate_hz"]) > 0 and values["missed_ticks"] == values["faults"] == "0"
    assert 0 < float(values["latency_median_ms"]) <= float(values["latency_max_ms"])

    assert probe.call("rig/reset").success
    probe.wait_until(lambda: observations[-1].episode == 2 and observations[-1].step > 5)
    for episode, call in enumerate((("rig/stop",), ("rig/engage", False)), start=3):
        assert probe.call(*call).success
        assert not probe.call("rig/reset").success
        values = probe.diagnosis("sim_twin", lambda values: values["state"] == "stopped")
        assert (values["level"], values["engaged"]) == (DiagnosticStatus.WARN, "False")
        assert call[0] in values["message"] and observations[-1].episode == episode - 1
        assert probe.call("rig/engage", True).success
        probe.wait_until(lambda e=episode: observations[-1].episode == e and observations[-1].step)
    probe.wait_until(lambda: len(scores) == 3)
    assert [(s.episode, s.ended) for s in scores] == [(n, "interrupted") for n in (1, 2, 3)]


def test_only_the_first_finite_answer_to_the_newest_sample_moves_the_motor(run_node, probe):
    statuses = probe.listen(topics.STATUS)
    run_node("sim_twin", lockstep=True)
    actions = probe.publisher(topics.ACTION)

    def status_of(sample):
        probe.wait_until(lambda: any(status.sample == sample for status in statuses))
        return next(status for status in statuses if status.sample == sample)

    def answer(status, action, **changes):
        fields = {"header": status.header, "sample": status.sample} | changes
        actions.publish(Action(action=action, **fields))

    first = status_of(1)
    actions.publish(Action(action=math.nan))
    actions.publish(Action(sample=1, action=1.0))
    answer(first, 1.0, sample=2)
    answer(first, 0.25)
    answer(first, -1.0)
    assert status_of(2).applied_action == 0.25
    answer(first, -1.0)
    answer(status_of(2), 9.0)
    assert status_of(3).applied_action == 1.0
    answer(status_of(3), math.nan)
    last = status_of(4)
    assert (last.state, last.ended, last.engaged) == (RigStatus.FAULT, "fault", False)
    answer(last, 1.0)
    values = probe.diagnosis(
        "sim_twin", lambda v: int(v["late_actions"]) + int(v["doubled_actions"]) == 6
    )
    assert (values["level"], values["faults"]) == (DiagnosticStatus.ERROR, "1")
    assert "nan" in values["message"] and values["engaged"] == "False"


@pytest.mark.long
def test_foreign_rubbish_changes_nothing_and_a_second_rig_stops_both(launch, run_node, probe):
    observations, statuses = probe.listen(topics.OBSERVATION), probe.listen(topics.STATUS)
    transitions = probe.listen(topics.TRANSITION)
    graph = launch("sim", lockstep=True, domain_randomization=False)
    joints = probe.publisher(topics.JOINT_STATES)
    false_observations = probe.publisher(topics.OBSERVATION, subscribers=2)
    wait_for_balance(probe, observations, 50)
    header, width = observations[-1].header, len(observations[-1].values)
    for position in ([math.nan, 0.0], [0.0], [0.0] * 3):
        joints.publish(
            JointState(header=header, name=JOINTS, position=position, velocity=[0.0, 0.0])
        )
    for values in ([math.nan] * width, [], [0.0] * (width + 1)):
        false_observations.publish(Observation(values=values))
    probe.publisher(topics.WEIGHTS).publish(PolicyWeights(version=1))
    probe.diagnosis("policy", lambda values: values["refused_weights"] == "1")
    probe.diagnosis("observation_builder", lambda values: values["bad_joint_states"] == "3")
    probe.diagnosis("policy", lambda values: values["bad_observations"] == "3")
    wait_for_balance(probe, observations, 50)
    assert not any(transition.flaw or transition.truncated for transition in transitions)

    statuses.clear()
    second = run_node("sim_twin", lockstep=True, seed=1, duration=5)
    probe.wait_until(lambda: second.popen.poll() is not None)
    assert second.wait() == 1
    for process in (graph, second):
        process.wait_for_output("Motor off: second rig")
    assert not any(status.engaged for status in statuses if status.sample < 50)
    probe.wait_until(lambda: probe.node.count_publishers("/rig/status") == 1)
    assert probe.diagnosis("sim_twin", lambda values: values["state"] == "fault")
    assert probe.call("rig/engage", True).success
    probe.diagnosis("sim_twin", lambda values: values["state"] == "running")


@pytest.mark.long
def test_thirty_seconds_are_held_from_the_first_catch_to_the_end(launch, probe):
    scores = probe.listen(topics.EPISODE)
    graph = launch("sim", lockstep=True, duration=30)
    probe.wait_until(lambda: scores)
    assert graph.wait() == 0 and scores[0].success and scores[0].time_to_upright_s < 3
    held_s = scores[0].duration_s - scores[0].time_to_upright_s
    assert scores[0].longest_upright_s == pytest.approx(held_s) and held_s > 27


@pytest.mark.long
@pytest.mark.parametrize("victim", ["policy", pytest.param("sim_twin", marks=pytest.mark.long)])
def test_on_a_busy_computer_the_twin_falls_behind_warns_and_goes_on(launch, probe, victim):
    statuses, scores = probe.listen(topics.STATUS), probe.listen(topics.EPISODE)
    graph = launch("sim", duration=3)
    probe.wait_until(lambda: statuses and statuses[-1].step > 10)
    for _ in range(6):
        os.kill(graph.nodes()[victim], signal.SIGSTOP)
        time.sleep(0.15)
        os.kill(graph.nodes()[victim], signal.SIGCONT)
        time.sleep(0.002)
    probe.wait_until(lambda: scores)
    assert graph.wait() == 0 and graph.output.count("falling behind real time") == 1
    assert (scores[0].ended, scores[0].steps, scores[0].flawed_steps) == ("time", 150, 0)
    assert scores[0].duration_s == pytest.approx(3, abs=0.05) and statuses[-1].missed_ticks > 30


@pytest.mark.long
def test_the_twin_does_not_wait_for_ever(launch, probe):
    statuses = probe.listen(topics.STATUS)
    graph = launch("sim", duration=60)
    probe.wait_until(lambda: statuses and statuses[-1].step > 10)
    os.kill(graph.nodes()["policy"], signal.SIGSTOP)
    assert graph.wait() == 1 and "stale action" in graph.output


@pytest.mark.realtime
def test_a_starved_rig_node_switches_the_motor_off_and_says_why(launch, probe):
    statuses = probe.listen(topics.STATUS)
    graph = launch("sim", episodes=1000, strict_timing=True)
    probe.wait_until(lambda: statuses and statuses[-1].step > 10)
    pid, deadline = graph.nodes()["sim_twin"], time.monotonic() + 30
    while "badly late" not in graph.output and time.monotonic() < deadline:
        os.kill(pid, signal.SIGSTOP)
        time.sleep(0.07)
        os.kill(pid, signal.SIGCONT)
        time.sleep(0.002)
    assert "Motor off: late ticks: 3 ticks in a row were badly late" in graph.output
    probe.wait_until(lambda: any("badly late" in status.reason for status in statuses))
    last = next(status for status in statuses if "badly late" in status.reason)
    assert (last.ended, last.engaged) == ("fault", False) and last.missed_ticks >= 3
    probe.wait_until(lambda: statuses[-1].episode > last.episode and statuses[-1].step > 10)
