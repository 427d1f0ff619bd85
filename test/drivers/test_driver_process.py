"""Driver classes in their own process and in real time, through the commands that users run."""

import os
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest

from furuta_ros.contract import read_rig
from furuta_ros.recordings.reading import read_recording

pytestmark = pytest.mark.realtime
FURUTA = sys.executable, "-Pm", "furuta_ros.cli"
STAND_INS, EXAMPLES = Path(__file__).parent / "stand_ins", Path(__file__).parents[2] / "examples"
PROJECT = """
[project]
name = "my-rig"
version = "1"
entry-points."furuta_ros.drivers" = {mine = "watched_driver:Watched"}
[tool.setuptools]
py-modules = ["my_driver", "watched_driver"]
"""
VICTIMS = [("run", each) for each in ("runner", "servo", "guard", "group")]
VICTIMS += [("launch", each) for each in ("runner", "servo", "guard", "policy", "group")]
CASES = [(*victim, number) for victim in VICTIMS for number in (signal.SIGKILL, signal.SIGSTOP)]
QUICK = [("run", "servo", signal.SIGKILL)]


@pytest.fixture
def motor(tmp_path, monkeypatch):
    """The file in which the stand-ins show their motor."""
    monkeypatch.setenv("PYTHONPATH", f"{STAND_INS}:{EXAMPLES}", prepend=":")
    monkeypatch.setenv("STAND_IN_QUBE", str(file := tmp_path / "motor"))
    file.write_text("00")
    return file


def seconds_until_off(motor):
    start_s = time.monotonic()
    while motor.read_text()[0] == "1" and time.monotonic() < start_s + 2:
        time.sleep(0.002)
    return time.monotonic() - start_s


@pytest.mark.parametrize(
    ("way", "victim", "number"),
    [case if case in QUICK else pytest.param(*case, marks=pytest.mark.long) for case in CASES],
)
def test_the_motor_is_off_within_300_ms(
    motor, start, unless_busy, wait_until_gone, way, victim, number
):
    words = ("run", "--port", motor, "--driver", "watched_driver:Watched")
    if way == "launch":
        words = ("launch", "real", f"port:={motor}", "driver:=watched_driver:Watched")
    process = start(*FURUTA, *words)
    with unless_busy():
        while motor.read_text() != "11":
            assert process.popen.poll() is None and "Motor off" not in process.output
            time.sleep(0.005)
    everyone, nodes = process.descendants(), process.nodes()
    servo, guard = (pid for pid in everyone if os.getsid(pid) == pid)
    pids = {"servo": servo, "guard": guard, "group": -process.popen.pid, **nodes}
    os.kill(
        pid := (pids | {"runner": nodes.get("hardware_driver", process.popen.pid)})[victim], number
    )
    off_s = seconds_until_off(motor)
    print(f"off after {off_s:.3f} s")
    if number == signal.SIGSTOP:
        os.kill(pid, signal.SIGCONT)
    if victim == "policy":  # The rig is then sound, so the arm is parked first.
        process.wait_for_output("Parking")
    else:
        assert off_s < 0.3
    if victim in ("servo", "guard"):
        process.wait_for_output("Motor off: ")
    process.interrupt()
    if victim == "runner" or victim == "group":
        wait_until_gone([servo, guard])
    assert motor.read_text()[0] == "0"


@pytest.mark.long
def test_a_read_that_hangs_is_named(motor, furuta):
    done = furuta("run", "--port", motor, "--driver", "watched_driver:Hanging", "--duration", 5)
    assert done.returncode == 1 and "watched_driver.py, line" in done.stderr
    assert "has not returned" in done.stderr and motor.read_text()[0] == "0"


@pytest.mark.long
def test_a_new_instance_stops_a_motor_that_the_old_one_cannot(motor, furuta):
    done = furuta("run", "--port", motor, "--driver", "watched_driver:Breaking", "--duration", 5)
    assert done.returncode == 1 and "MAY STILL BE ON" in done.stderr
    assert motor.read_text()[0] == "0"


@pytest.mark.long
def test_an_installed_driver_goes_through_every_command(
    tmp_path, monkeypatch, start, unless_busy, printed
):
    (source := tmp_path / "source").mkdir()
    (source / "pyproject.toml").write_text(PROJECT)
    shutil.copy(EXAMPLES / "my_driver.py", source)
    shutil.copy(STAND_INS / "watched_driver.py", source)
    install = ["-m", "pip", "install", "--no-deps", "--target", tmp_path / "site", source]
    subprocess.run([sys.executable, *install], check=True)
    monkeypatch.setenv("PYTHONPATH", str(tmp_path / "site"), prepend=":")
    monkeypatch.chdir(tmp_path)

    def run(*words):
        process = start(*FURUTA, *words)
        assert process.wait(600) == 0, process.output
        return process.output

    place = "--driver", "mine", "--port", "motor"
    with unless_busy():
        assert "ok   stopping" in run("doctor", "--move", *place)
        assert read_rig("rig.yaml").missing_constants == []
        assert '"verdict": "balanced"' in run("run", *place, "--duration", 6, "--json")
        said = run(*printed(run("tune", *place, "--yes", "--out", "tuned")), "duration:=6")
        assert "stayed balanced" in said
        said = run("launch", "real", "driver:=mine", "port:=motor", "duration:=6", "record:=bag")
        assert "stayed balanced" in said
    assert read_recording(tmp_path / "bag").rig.supply_v == 12
    assert read_rig("tuned/rig.yaml").swing_freq_rad_s == pytest.approx(11, rel=0.03)


@pytest.mark.long
@pytest.mark.parametrize("model", ["2", "3"])
def test_a_qube_balances_through_the_stand_in(motor, monkeypatch, launch, unless_busy, model):
    monkeypatch.setenv("STAND_IN_MODEL", model)
    process = launch("real", driver="quanser", duration=7)
    with unless_busy():
        assert process.wait() == 0 and "stayed balanced" in process.output, process.output
    assert motor.read_text()[0] == "0"
