"""The commands that are printed at the rig, run as printed on the emulated one."""

import json
import sys
import time
from pathlib import Path

import pytest

from furuta_ros.emulator.chip import Event
from furuta_ros.emulator.realtime import old_bootloader

pytestmark = pytest.mark.realtime
FURUTA = [sys.executable, "-P", "-m", "furuta_ros.cli"]
SILENT = """
import time
class Silent:
    def __init__(self, contract, rig): self.calls = 0
    def reset(self, ended=None): self.calls = 0
    def __call__(self, observations):
        self.calls += 1
        time.sleep(0.3 * (self.calls == 20))
        return 0 * observations.theta
"""


@pytest.fixture(autouse=True)
def workplace(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("silent.py").write_text(SILENT)


@pytest.mark.long
def test_episodes_that_all_end_in_a_fault_exit_1_and_are_listed(launch, furuta):
    graph = launch("sim", policy="silent.py:Silent", strict_timing=True, episodes=3, record="bag")
    assert graph.wait() == 1 and "No episode of this run was completed" in graph.output
    assert "Verdict: A fault turned the motor off: stale action" in graph.output
    assert "furuta doctor" not in graph.output
    lines = furuta("report", "bag", "--out", "report").stdout
    assert lines.count("(fault)") == lines.count(" fault at ") == 3
    figures = json.loads(Path("report/report.json").read_text())
    assert figures["verdict"] == "fault" and len(figures["faults"]) == 3


@pytest.mark.long
def test_after_a_fault_the_doctor_examines_the_same_port(emulated_rig, launch, furuta, printed):
    rig = emulated_rig()
    graph = launch("real", port=rig.link, duration=30)
    while abs(rig.bench.state[1]) < 2 and graph.popen.poll() is None:
        time.sleep(0.01)
    rig.chip.event = Event.RESET
    assert graph.wait() == 1
    assert printed(graph.output) == ["doctor", "--port", str(rig.link)]
    rig.steady_the_pendulum()
    assert "ok   port" in furuta(*printed(graph.output)).stdout


@pytest.mark.long
def test_reversed_wiring_is_mended_by_the_commands_printed(emulated_rig, launch, furuta, printed):
    rig = emulated_rig(reverse_encoder=True)
    graph = launch("real", port=rig.link, policy="robust", duration=3)
    graph.wait()
    assert "either the motor or the encoder is reversed" in graph.output
    rig.steady_the_pendulum()
    mended = furuta(*printed(graph.output))
    assert mended.returncode == 2 and "reverse_" in Path("rig.yaml").read_text()
    rig.steady_the_pendulum()
    assert furuta(*printed(mended.stdout)).returncode == 0


@pytest.mark.long
def test_an_unlike_rig_is_tuned_by_the_commands_printed(
    emulated_rig, launch, furuta, printed, start
):
    rig = emulated_rig(pendulum_com_m=0.11)
    graph = launch("real", port=rig.link, policy="robust", duration=5)
    graph.wait()
    assert "its pendulum is longer" in graph.output
    rig.steady_the_pendulum()  # Parking may not have stilled it, so the centre is confirmed too.
    tuned = furuta(*printed(graph.output), "--centred", input="y\n" * 20)
    assert tuned.returncode == 0, tuned.stderr
    rig.steady_the_pendulum()
    again = start(*FURUTA, *printed(tuned.stdout), "duration:=10")
    assert again.wait() == 0 and "stayed balanced" in again.output


@pytest.mark.long
def test_the_student_of_distill_is_flashed_as_printed(emulated_rig, furuta, printed):
    words = printed(furuta("distill", "robust", "--out", "my student").stdout)
    rig = emulated_rig(old_bootloader())
    done = furuta(*words, "--port", rig.link)  # The emulated board is no USB serial port.
    assert done.returncode == 0 and "the policy has passed its check" in done.stdout
