"""Every way of driving a rig has every guard, and gives the same record. All in lock-step."""

import contextlib
import json
from types import SimpleNamespace

import gymnasium
import numpy as np
import pytest
from builtin_interfaces.msg import Time
from click.testing import CliRunner
from sensor_msgs.msg import JointState
from std_msgs.msg import Header

from furuta_ros import api
from furuta_ros.analysis.verdict import judge
from furuta_ros.cli import main
from furuta_ros.contract import Fault, RigFault, RigParams, Scores
from furuta_ros.contract.frame import JOINTS
from furuta_ros.drivers.address import Address
from furuta_ros.emulator.chip import Bus
from furuta_ros.learning.tuning.folder import TuneFolder
from furuta_ros.learning.tuning.guide import Guide
from furuta_ros.msg import RigStatus
from furuta_ros.nodes import topics
from furuta_ros.policy import load
from furuta_ros.recordings.csv_log import csv_lines
from furuta_ros.recordings.npz_log import write_log
from furuta_ros.recordings.reading import read_recording
from furuta_ros.recordings.tick import RigState
from furuta_ros.resources import bundled_policy
from furuta_ros.runner.local import LocalRun

SPINNER = """import numpy as np
class Spin:
    def __call__(self, o):
        return np.sign((o.pendulum_vel + 0.01) * np.cos(o.theta)) - 0.3 * o.motor_pos
"""


def run_command(*words):
    return CliRunner().invoke(main.furuta, ["run", "--port", "nano", *map(str, words)])


def by_the_graph(rig, policy, folder):
    run = rig.launch(policy=policy, duration=20)
    run.episode()
    run.park()
    return run.loop.fault.fault


def by_furuta_run(rig, policy, folder):
    done = run_command(policy, "--duration", 20)
    assert done.exit_code in (1, 2), done.output
    return Fault.of_reason(done.stderr.partition("Motor off: ")[2])


def by_the_environment(rig, policy, folder):
    policy, ended = api.load_policy(policy), False
    keys = {"port": "nano", "policy": policy, "episode_length_s": 20}
    with gymnasium.make("furuta_ros.envs:FurutaReal-v0", **keys) as env:
        with contextlib.suppress(RigFault):
            seen, _ = env.reset()
            while not ended:
                seen, _, _, ended, _ = env.step(policy(seen[None])[0])
        return env.unwrapped._runner.fault.fault


def by_a_trial_of_tune(rig, policy, folder):
    person = SimpleNamespace(allow_the_motor=lambda: None)
    guide = Guide(Address("nano"), TuneFolder(folder), [bundled_policy()], RigParams(), person, 0)
    try:
        guide._move("trial", api.load_policy(policy), 20)
    except RigFault as fault:
        return fault.fault
    return read_recording(next(folder.glob("recordings/*"))).endings[0].fault


def unplug_the_encoder(rig):
    if len(rig.states) > 2000:
        rig.electronics.bus = Bus.UNPLUGGED


def freeze_the_computer(rig):
    if len(rig.states) == 2000:
        rig.port.sleep(0.3)


@pytest.mark.parametrize(
    "way", [by_the_graph, by_furuta_run, by_the_environment, by_a_trial_of_tune]
)
@pytest.mark.parametrize(
    ("fault", "keys", "mishap"),
    [
        (Fault.REVERSED_WIRING, {"reverse_motor": True}, None),
        (Fault.WRONG_SCALE, {"steps_per_rev": 200}, None),
        (Fault.MOTOR_STALLED, {"flaws": {"motor_torque_nm": 0}}, None),
        (Fault.GAVE_UP, {}, None),
        (Fault.ENCODER_LOST, {}, unplug_the_encoder),
        (Fault.COMMAND_TIMEOUT, {}, freeze_the_computer),
    ],
)
def test_each_guard_stops_the_motor_by_each_way_in(plug_in, tmp_path, way, fault, keys, mishap):
    (tmp_path / "spin.py").write_text(SPINNER)
    rig = plug_in(**keys)
    rig.each_ms = lambda: mishap and mishap(rig)
    policy = f"{tmp_path}/spin.py:Spin" if fault is Fault.GAVE_UP else "robust"
    assert way(rig, policy, tmp_path / "out") is fault
    rig.assert_is_off()
    assert not rig.has_hit


def test_furuta_run_gives_the_graph_s_transitions_and_actions(
    plug_in, monkeypatch, run_node, probe
):
    """The graph's own nodes are given the same samples, one at a time."""
    nodes = [
        run_node(name, domain_randomization=False) for name in ("observation_builder", "policy")
    ]
    ticks, ours, tick = [], [], LocalRun.tick

    def noted(run):
        if (now := tick(run)).step or now.state is RigState.READY:
            ticks[:] = [*ticks, now] if now.step else [now]  # The first move follows the first.
            ours.extend([run.tracker.transition] if now.step else [])
        return now

    plug_in()
    monkeypatch.setattr(LocalRun, "tick", noted)
    assert run_command("--duration", 2).exit_code == 0
    theirs, actions = probe.listen(topics.TRANSITION), probe.listen(topics.ACTION)
    statuses, joints = probe.publisher(topics.STATUS), probe.publisher(topics.JOINT_STATES)
    assert probe.diagnosis("policy") and probe.diagnosis("observation_builder") and nodes
    identity = api.load_policy("adaptive").contract.identity
    for number, each in enumerate(ticks, 1):
        header, state = Header(stamp=Time(sec=number)), np.ravel(each.sample[1:]).tolist()
        name = {"header": header, "sample": number, "contract_id": identity}
        statuses.publish(RigStatus(**name, **each.status_fields()))
        joints.publish(
            JointState(header=header, name=JOINTS, position=state[:2], velocity=state[2:])
        )
        probe.wait_until(lambda number=number: len(actions) >= min(number, 100))
    probe.wait_until(lambda: len(theirs) == len(ours) == 100)
    for mine, message, action in zip(ours, theirs, actions, strict=True):
        assert mine.action[0] == message.action == action.action
        assert mine.reward[0] == message.reward
        assert mine.next_observation[0].tolist() == message.next_observation.tolist()


@pytest.mark.parametrize("name", ["bag", "run.csv"])
def test_a_run_with_a_fault_reads_alike_from_every_kind_of_file(plug_in, furuta, tmp_path, name):
    rig = plug_in(reverse_encoder=True)
    rig.each_ms = lambda: len(rig.states) > 4000 and unplug_the_encoder(rig)
    (wiring := tmp_path / "rig.yaml").write_text("reverse_encoder: true")
    done = run_command("robust", "--rig", wiring, "--record", tmp_path / name, "--json")
    live = json.loads(done.stdout)
    assert (done.exit_code, live["verdict"], live["policy"]) == (1, "fault", "robust")

    recording = read_recording(tmp_path / name)
    assert recording.wiring["reverse_encoder"] and not recording.episodes[0].arm_target_rad.any()
    api.export_recording(recording, tmp_path / "exported.csv")
    write_log(tmp_path / "log.npz", recording)
    (tmp_path / "page.csv").write_text("".join(csv_lines(recording, holds_notes=True)))
    for other in (name, "exported.csv", "log.npz", "page.csv"):
        stored = json.loads(furuta("report", tmp_path / other, "--json").stdout)
        assert read_recording(tmp_path / other).contract == recording.contract
        for key in (*Scores._fields, "verdict_text", "policy", "samples", "missed_ticks"):
            assert stored[key] == pytest.approx(live[key], abs=1e-5), (other, key)
        assert [each["code"] for each in stored["faults"]] == ["encoder_lost"]


def test_the_environment_records(plug_in, tmp_path):
    plug_in()
    policy, keys = load("robust"), {"port": "nano", "record": tmp_path / "bag"}
    with gymnasium.make("furuta_ros.envs:FurutaReal-v0", policy=policy, **keys) as env:
        seen, _ = env.reset()
        for _ in range(300):
            seen, *_, info = env.step(policy(seen[None])[0])
    recording = read_recording(tmp_path / "bag")
    assert info["is_success"] and judge(recording).code == "balanced"
    assert recording.policy == policy.source and recording.timing()["samples"] == 301
