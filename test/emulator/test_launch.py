"""`furuta launch real` on the firmware's image. The 200 ms are in the emulated board's time."""

import os
import re
import signal
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pytest
import yaml
from diagnostic_msgs.msg import DiagnosticStatus
from rcl_interfaces.srv import DescribeParameters, ListParameters

from furuta_ros.contract import RigParams
from furuta_ros.contract.frame import UPRIGHT_RAD, theta_of
from furuta_ros.emulator.chip import Bus, Event
from furuta_ros.nodes import topics
from furuta_ros.recordings.reading import read_recording

pytestmark = pytest.mark.realtime


def assert_parked(rig):
    """Returns the true |θ| in each ms for which the motor was on."""
    rig.ms_until_off(rig.bench.time_ms)
    _, arm_rad, pendulum_rad, enabled = rig.true_states().T
    assert not enabled[-1] and abs(arm_rad[-1]) < 0.01 and np.ptp(pendulum_rad[-400:]) < 0.3
    return np.abs(theta_of(pendulum_rad[enabled == 1]))


@pytest.mark.long
def test_a_swapped_plug_is_named_with_the_motor_off_within_3_s(emulated_rig, launch, unless_busy):
    rig = emulated_rig(reverse_motor=True)
    graph = launch("real", port=rig.link, duration=5)
    with unless_busy():
        assert graph.wait() == 2 and "`reverse_motor: true`" in graph.output
    rig.ms_until_off(rig.bench.time_ms)
    enabled = rig.true_states()[:, 3]
    print(f"the motor was on for {enabled.sum():.0f} ms")
    assert 0 < enabled.sum() < 3000 and not enabled[-1]


@pytest.mark.long
def test_the_arm_stands_still_while_the_learner_practises(emulated_rig, launch, probe, tmp_path):
    rig, scores = emulated_rig(pendulum_com_m=0.08), probe.listen(topics.EPISODE)
    graph, times_ms = (
        launch("real", port=rig.link, learn=True, out=tmp_path / "run", episodes=2),
        [],
    )
    for words in ("Fitted", "Practised"):
        probe.wait_until(lambda words=words: words in graph.output, timeout=900)
        times_ms.append(rig.bench.time_ms)
    probe.wait_until(lambda: len(scores) == 2)
    assert graph.wait() == 0 and scores[-1].success
    assert np.ptp(rig.true_states()[times_ms[0] + 500 : times_ms[1] - 500, 1]) < 0.01
    assert_parked(rig)


def interface(probe, name, namespace):
    """All that another node can see of a rig node, with its name and namespace taken out."""
    node, path = probe.node, f"/{namespace}/{name}"
    names = probe.request(ListParameters, f"{path}/list_parameters").result.names
    names = [name for name in names if not name.startswith("sim.")]
    described = probe.request(DescribeParameters, f"{path}/describe_parameters", names=names)
    seen = {f"parameter {descriptor}" for descriptor in described.descriptors}
    for service, types in node.get_service_names_and_types_by_node(name, f"/{namespace}"):
        seen.add(f"service {service} {types}")
    for topic, _ in node.get_topic_names_and_types():
        ends = node.get_publishers_info_by_topic(topic) + node.get_subscriptions_info_by_topic(
            topic
        )
        for end in ends:
            if (end.node_name, end.node_namespace) == (name, f"/{namespace}"):
                seen.add(f"{end.endpoint_type.name} {topic} {end.topic_type} {end.qos_profile}")
    return {line.replace(path, "~").replace(f"/{namespace}/", "") for line in seen}


@pytest.mark.long
def test_the_twin_and_the_driver_offer_the_same_interface(emulated_rig, launch, probe):
    heard = [probe.listen(topics.JOINT_STATES, namespace) for namespace in ("twin", "real")]
    launch("sim", namespace="twin")
    launch("real", namespace="real", port=emulated_rig().link)
    probe.wait_until(lambda: min(map(len, heard)) > 25)
    twin, driver = interface(probe, "sim_twin", "twin"), interface(probe, "hardware_driver", "real")
    assert twin ^ driver == {"service sim/poke ['std_srvs/srv/Trigger']"}
    for start in ("PUBLISHER joint_states", "SUBSCRIPTION action", "service rig/stop", "parameter"):
        assert any(line.startswith(start) for line in driver)
    assert heard[0][0].name == heard[1][0].name


class Run:
    """The graph in the middle of a swing-up."""

    def __init__(self, rig, launch, probe, unless_busy, **values):
        self.rig, self.probe, self._unless_busy = rig, probe, unless_busy
        self._diagnostics = probe.listen(topics.DIAGNOSTICS)
        self.graph = launch("real", port=rig.link, reset_settle_s=0, **values)
        with unless_busy():
            probe.wait_until(self._is_swinging)

    def _is_swinging(self):
        assert "Motor off" not in self.graph.output
        return self.rig.bench.enabled and abs(self.rig.bench.state[1]) > 0.6

    def wait_for_diagnosis(self, words, level=DiagnosticStatus.ERROR):
        def said():
            statuses = [status for array in self._diagnostics for status in array.status]
            return any(words in s.message and s.level == level for s in statuses)

        self.probe.wait_until(said)

    def assert_stops_in_time(self):
        off_ms = self.rig.ms_until_off(self.rig.bench.time_ms)
        print(f"off after {off_ms} ms")
        assert off_ms <= 200

    def assert_parks_in_time(self):
        """The motor is off in 5 s in any case. The arm is parked if the computer has kept up."""
        start_ms = self.rig.bench.time_ms
        assert self.rig.ms_until_off(start_ms + 5000) == 0
        with self._unless_busy():
            assert_parked(self.rig)

    def centre_and_go_on(self):
        assert not self.probe.call("rig/engage", True).success
        self.wait_for_diagnosis("zero doubtful")
        assert self.probe.call("rig/centred").success
        self.probe.wait_until(lambda: self.rig.bench.enabled)


@pytest.fixture
def swing(emulated_rig, launch, probe, unless_busy):
    return lambda **values: Run(emulated_rig(), launch, probe, unless_busy, **values)


@pytest.fixture
def run(swing):
    return swing()


def test_a_killed_driver_stops_the_motor_and_the_next_launch_asks(run, launch):
    os.kill(run.graph.nodes()["hardware_driver"], signal.SIGKILL)
    run.assert_stops_in_time()
    assert run.graph.wait() != 0
    pulses, again = run.rig.chip.counters.pulses, launch("real", port=run.rig.link)
    assert again.wait() == 2 and "centred:=true" in again.output
    assert run.rig.chip.counters.pulses == pulses


@pytest.mark.long
def test_a_killed_launch_stops_the_motor(run):
    run.graph.popen.kill()
    run.assert_stops_in_time()


@pytest.mark.long
def test_a_killed_policy_is_parked_after(run):
    os.kill(run.graph.nodes()["policy"], signal.SIGKILL)
    run.assert_parks_in_time()
    assert run.graph.wait() != 0


@pytest.mark.parametrize(
    "number", [signal.SIGTERM, pytest.param(signal.SIGHUP, marks=pytest.mark.long)]
)
def test_a_signal_to_end_parks(run, number):
    os.killpg(run.graph.popen.pid, number)
    run.assert_parks_in_time()
    assert run.graph.wait() == 0


@pytest.mark.parametrize(
    ("node", "fault"),
    [
        ("hardware_driver", "command timeout"),
        pytest.param("policy", "action", marks=pytest.mark.long),
    ],
)
def test_a_frozen_node_stops_the_motor_and_is_diagnosed(run, node, fault):
    pid = run.graph.nodes()[node]
    os.kill(pid, signal.SIGSTOP)
    try:
        run.assert_parks_in_time() if node == "policy" else run.assert_stops_in_time()
    finally:
        os.kill(pid, signal.SIGCONT)
    run.wait_for_diagnosis(fault)
    assert not run.rig.bench.enabled


FRAGILE = """import os, time
from furuta_ros.policy import SwingUp
class Fragile(SwingUp):
    def __call__(self, observations):
        if os.path.exists(__file__ + ".fail"):
            {}
        return super().__call__(observations)
"""


@pytest.mark.long
@pytest.mark.parametrize(
    ("failure", "words"),
    [
        ("raise KeyError('k')", "line 6: KeyError: 'k'"),
        pytest.param("time.sleep(99)", "line 6: it has not returned", marks=pytest.mark.long),
        pytest.param("return [[float('nan')]]", "line 4: it returned NaN", marks=pytest.mark.long),
    ],
)
def test_a_failing_controller_is_parked_after(swing, tmp_path, failure, words):
    (tmp_path / "mine.py").write_text(FRAGILE.format(failure))
    run = swing(policy=tmp_path / "mine.py:Fragile")
    (tmp_path / "mine.py.fail").touch()
    run.assert_parks_in_time()
    assert run.graph.wait() == 2 and f"mine.py, {words}" in run.graph.output
    assert "Traceback" not in run.graph.output


@pytest.mark.long
def test_a_killed_external_node_is_parked_after(swing, start, examples):
    node = start(sys.executable, examples / "external_node.py")
    run = swing(policy="external")
    node.popen.kill()
    run.assert_parks_in_time()
    run.wait_for_diagnosis("action")


def test_ctrl_c_parks_the_arm_within_5_s(run, unless_busy):
    start_ms, status = run.rig.bench.time_ms, run.graph.interrupt()
    assert not run.rig.true_states()[start_ms + 5000 :, 3].any()
    with unless_busy():
        assert status == 0 and "by hand" not in run.graph.output
        assert_parked(run.rig)


@pytest.mark.long
def test_a_second_ctrl_c_stops_at_once(run, unless_busy):
    os.killpg(run.graph.popen.pid, signal.SIGINT)
    time.sleep(0.3)
    with unless_busy():
        assert run.rig.bench.enabled
    os.killpg(run.graph.popen.pid, signal.SIGINT)
    run.assert_stops_in_time()
    assert run.graph.wait() == 0 and "centre it by hand" in run.graph.output


@pytest.mark.long
def test_ctrl_z_stops_the_motor_and_it_stays_off_until_engaged(run):
    launcher = run.graph.popen.pid
    os.killpg(launcher, signal.SIGTSTP)
    try:
        run.assert_stops_in_time()
        run.probe.wait_until(lambda: "State:\tT" in Path(f"/proc/{launcher}/status").read_text())
    finally:
        os.killpg(launcher, signal.SIGCONT)
    run.wait_for_diagnosis("Ctrl-Z", DiagnosticStatus.WARN)
    run.rig.steady_the_pendulum()
    assert not run.rig.bench.enabled
    run.centre_and_go_on()
    assert run.graph.interrupt() == 0


@pytest.mark.long
def test_a_jump_of_the_wall_clock_disturbs_neither_the_loop_nor_the_bag(
    emulated_rig, launch, monkeypatch, tmp_path
):
    rig, library, is_back = emulated_rig(), tmp_path / "clock.so", tmp_path / "back"
    source = Path(__file__).with_name("jumping_clock.c")
    subprocess.run(["cc", "-shared", "-fPIC", "-o", library, source], check=True)
    with monkeypatch.context() as patch:
        patch.setenv("LD_PRELOAD", str(library))
        patch.setenv("CLOCK_BACK", str(is_back))
        graph = launch("real", port=rig.link, duration=8, record=tmp_path / "bag")
    while not rig.bench.enabled:
        assert graph.popen.poll() is None
        time.sleep(0.05)
    for jump in (is_back.touch, is_back.unlink):  # Back, and then forward.
        time.sleep(2)
        jump()
    assert graph.wait() == 0 and assert_parked(rig)[7200:9200].max() < UPRIGHT_RAD
    said = re.search(r"worked out this rig: swing frequency ([\d.]+)", graph.output)
    assert float(said[1]) == pytest.approx(RigParams().swing_freq_rad_s, rel=0.08)
    timing = read_recording(tmp_path / "bag").timing()
    assert timing["duration_s"] == pytest.approx(8, abs=1) and timing["samples"] > 390
    metadata = yaml.safe_load((tmp_path / "bag" / "metadata.yaml").read_text())
    assert metadata["rosbag2_bagfile_information"]["duration"]["nanoseconds"] < 60e9


def test_rig_stop_holds_until_the_arm_is_centred(run):
    assert run.probe.call("rig/stop").success
    run.assert_stops_in_time()
    run.wait_for_diagnosis("rig/stop", DiagnosticStatus.WARN)
    run.rig.steady_the_pendulum()
    assert not run.rig.bench.enabled
    run.centre_and_go_on()
    assert run.graph.interrupt() == 0 and "Traceback" not in run.graph.output
    run.assert_stops_in_time()


@pytest.mark.parametrize(
    ("attribute", "value", "fault"),
    [
        ("bus", Bus.UNPLUGGED, "encoder lost"),
        pytest.param("event", Event.RESET, "board reset", marks=pytest.mark.long),
    ],
)
def test_a_lost_zero_is_diagnosed_and_rig_engage_does_not_override_it(run, attribute, value, fault):
    setattr(run.rig.chip, attribute, value)
    run.assert_stops_in_time()
    run.wait_for_diagnosis(fault)
    run.rig.chip.bus, pulses = Bus.CONNECTED, run.rig.chip.counters.pulses
    run.probe.call("rig/engage", True)
    run.rig.steady_the_pendulum()
    assert run.rig.chip.counters.pulses == pulses and not run.rig.bench.enabled


@pytest.mark.long
def test_an_unplugged_port_is_diagnosed(run):
    run.rig.unplug()
    run.wait_for_diagnosis("port lost")
    assert run.graph.interrupt() == 0 and "Traceback" not in run.graph.output


@pytest.mark.long
def test_ctrl_c_ends_the_wait_for_a_swinging_pendulum(emulated_rig, launch):
    rig = emulated_rig(pendulum_rad=2.0)
    graph = launch("real", port=rig.link)
    graph.wait_for_output("hang still")
    assert graph.interrupt() == 0 and "Traceback" not in graph.output
    assert rig.chip.counters.pulses == 0


@pytest.mark.long
def test_stop_on_the_page_has_the_motor_off_within_200_ms(
    emulated_rig, launch, browser, unless_busy
):
    rig = emulated_rig()
    graph = launch("real", port=rig.link, web=True, web_port=0, episodes=100, duration=60)
    page = browser.open(graph)
    with unless_busy():
        browser.wait_for_state("Balancing")
    # The time counts from the press itself, since this browser is slow to take the test's orders.
    page.evaluate("addEventListener('click', () => { window.pressedAt = Date.now() }, true)")
    page.get_by_role("button", name="Stop").click(force=True, no_wait_after=True)
    pressed_s = page.evaluate("window.pressedAt") / 1000
    browser.wait_for_state("Stopped. Motor off.")
    off_ms = rig.ms_until_off(rig.time_ms_at(pressed_s))
    print(f"off after {off_ms} ms")
    assert off_ms <= 200
    with unless_busy():
        assert off_ms > 0


@pytest.mark.long
@pytest.mark.parametrize("way", ["launch", "run"])
def test_the_page_confirms_the_centre(swing, launch, start, browser, unless_busy, way):
    run = swing()
    run.graph.popen.kill()
    run.rig.steady_the_pendulum()
    pulses, link = run.rig.chip.counters.pulses, run.rig.link
    if way == "launch":
        again = launch("real", port=link, web=True, web_port=0, duration=60)
    else:
        words = ("run", "--port", link, "--web", "--web-port", 0)
        again = start(sys.executable, "-Pm", "furuta_ros.cli", *words)
    browser.open(again).get_by_text("did not leave the arm at its centre").wait_for()
    assert run.rig.chip.counters.pulses == pulses
    run.rig.bench.state[:] = 0
    browser.press("Is centred")
    with unless_busy():
        browser.wait_for_state("Motor on")


@pytest.mark.long
def test_the_emulator_s_page_shows_the_true_rig_and_resets_the_board(
    start, launch, browser, tmp_path
):
    words = ("emulate", "--link", tmp_path / "nano", "--web", "--web-port", 0)
    emulator = start(sys.executable, "-P", "-m", "furuta_ros.cli", *words)
    emulator.wait_for_output("is on")
    browser.open(emulator)
    browser.wait_for_state("Motor off")
    graph = launch("real", port=tmp_path / "nano", duration=60)
    browser.wait_for_state("Motor on")
    browser.press("Reset board")
    browser.wait_for_state("Motor off")
    assert graph.wait() == 1 and emulator.interrupt() == 0
    browser.wait_for_state("the emulator has ended")
