"""`furuta emulate`, `doctor` and `flash`, and `FurutaReal-v0`, over a real pseudo-terminal."""

import os
import signal
import subprocess
import sys
import time

import gymnasium
import numpy as np
import pytest

from furuta_ros.contract import RigFault, RigParams, read_rig
from furuta_ros.emulator.realtime import old_bootloader
from furuta_ros.policy import load
from furuta_ros.recordings.reading import read_recording
from furuta_ros.resources import bundled_policy


@pytest.mark.long
@pytest.mark.realtime
def test_doctor_passes_the_emulated_rig_whose_log_shows_the_move(
    start, furuta, tmp_path, unless_busy
):
    link, log = tmp_path / "nano", tmp_path / "true.csv"
    emulator = start(
        sys.executable, "-Pm", "furuta_ros.cli", "emulate", "--link", link, "--log", log
    )
    emulator.wait_for_output("is on")
    done = furuta("doctor", "--port", link, "--move")
    with unless_busy():
        assert done.returncode == 0 and "ok   round trip" in done.stdout, done.stdout + done.stderr
    assert "ok   firmware: furuta 3" in done.stdout and "ok   magnet: good" in done.stdout
    assert emulator.interrupt() == 0 and not link.is_symlink()
    true = np.genfromtxt(log, delimiter=",", names=True)
    assert true.dtype.names == ("time_s", "arm_rad", "pendulum_rad", "enabled")
    assert true["arm_rad"].max() == pytest.approx(0.16, abs=0.045)


@pytest.mark.long
@pytest.mark.realtime
def test_doctor_asks_at_a_terminal_and_writes_the_rig_file(
    emulated_rig, furuta, tmp_path, unless_busy
):
    rig, (keyboard, terminal) = emulated_rig(steps_per_rev=800, reverse_motor=True), os.openpty()
    (tmp_path / "rig.yaml").write_text("mine")
    os.write(keyboard, b"n\n65\n")
    done = furuta("doctor", "--port", rig.link, "--move", stdin=terminal, cwd=tmp_path)
    os.close(keyboard)
    os.close(terminal)
    print(done.stdout)
    with unless_busy():
        assert done.returncode == 2 and "rig:=rig-2.yaml" in done.stdout, done.stdout + done.stderr
    assert read_rig(tmp_path / "rig-2.yaml") == RigParams(steps_per_rev=800, reverse_motor=True)
    assert (tmp_path / "rig.yaml").read_text() == "mine"


def test_emulate_ends_by_itself_and_overwrites_nothing(furuta, tmp_path):
    mine, link = tmp_path / "mine", tmp_path / "nano"
    assert furuta("emulate", "--link", link, "--duration", 0.1, "--log", mine).returncode == 0
    content = mine.read_text()
    assert content.splitlines()[-1] == "0.100,0.00000,0.00000,0"
    for words in (("--link", mine), ("--link", link, "--log", mine)):
        done = furuta("emulate", *words, "--duration", 0.1)
        assert done.returncode == 2 and str(mine) in done.stderr
    assert mine.read_text() == content and not link.is_symlink()


def test_a_flaw_is_a_flag_of_emulate(furuta, tmp_path):
    words = ("emulate", "--link", tmp_path / "nano", "--duration", 0.05, "--log", tmp_path / "log")
    assert "arm_start_deg is '140'" in furuta(*words, "--arm-start-deg", 140).stderr
    assert furuta(*words, "--arm-start-deg", 30, "--encoder", "Clone").returncode == 0
    assert (tmp_path / "log").read_text().splitlines()[-1].startswith("0.050,0.5236")


@pytest.mark.parametrize("command", ["doctor", "flash"])
def test_a_missing_port_is_one_message(furuta, tmp_path, command):
    done = furuta(command, "--port", tmp_path / "ttyUSB0")
    assert done.returncode == 2 and "does not exist" in done.stderr
    assert "Traceback" not in done.stderr


def optiboot(folder, signature="0x0F"):
    """Debian's own image overflows the flash, so build its source with more room."""
    source = old_bootloader().parent.parent / "optiboot" / "optiboot.c"
    text = source.read_text().replace("SIGNATURE_2", signature)
    flags = f"-I{source.parent} "
    (source := folder / "boot.c").write_text(text)
    flags += "-Os -mmcu=atmega328p -DF_CPU=16000000L -DLED_START_FLASHES=3 -DBAUD_RATE=115200"
    flags += " -nostartfiles -nostdlib -Wl,--section-start=.text=0x7c00"
    subprocess.run(["avr-gcc", *flags.split(), "-o", folder / "boot.elf", source], check=True)
    convert = ["avr-objcopy", "-O", "ihex", "-j", ".text", folder / "boot.elf", folder / "boot.hex"]
    subprocess.run(convert, check=True)
    return folder / "boot.hex"


@pytest.mark.long
@pytest.mark.realtime
@pytest.mark.parametrize("bootloader", ["new", "old", "328PB"])
def test_flash_programs_a_blank_board_through_its_bootloader(
    emulated_rig, furuta, student_folder, tmp_path, printed, bootloader
):
    policy = ("--policy", student_folder) if bootloader == "new" else ()
    if bootloader == "328PB":  # The emulated chip is a 328P, whose bootloader gives that signature.
        rig, bootloader = emulated_rig(optiboot(tmp_path, "0x16")), "new"
    else:
        rig = emulated_rig(optiboot(tmp_path) if bootloader == "new" else old_bootloader())
    done = furuta("flash", "--port", rig.link, *policy)
    assert done.returncode == 0, done.stderr
    assert ("the policy has passed its check" in done.stdout) == bool(policy)
    assert f"through the {bootloader}" in done.stdout and "Firmware 3 answers" in done.stdout
    assert rig.chip.counters.angle_reads > 0 and rig.chip.counters.pulses == 0
    if bootloader == "328PB":
        assert printed(done.stdout) == ["doctor", "--port", str(rig.link)]
        assert "ok   firmware" in furuta(*printed(done.stdout)).stdout


@pytest.mark.long
@pytest.mark.realtime
def test_when_no_bootloader_answers_each_one_s_error_is_shown(emulated_rig, furuta, tmp_path):
    done = furuta("flash", "--port", emulated_rig(optiboot(tmp_path, "0x87")).link)
    new, old = done.stderr.split("Through the ")[1:]
    assert done.returncode == 2 and "1e9587" in new.lower() and "old (ATmegaBOOT)" in old


@pytest.mark.realtime
def test_the_real_environment_swings_up_and_a_pause_ends_the_episode(emulated_rig, unless_busy):
    rig, policy = emulated_rig(), load(bundled_policy())
    env = gymnasium.make("furuta_ros.envs:FurutaReal-v0", port=rig.link, config="robust")
    assert env.unwrapped.contract.episode_length_s == 6
    observation, _ = env.reset()
    time.sleep(0.3)  # Before the first step, a pause is harmless.
    assert not rig.bench.enabled
    heights = []
    with unless_busy():
        for _ in range(150):
            observation, *_ = env.step(policy(observation[None])[0])
            heights.append(-np.cos(rig.bench.state[1]))
    assert max(heights) > 0.97 and observation in env.observation_space
    time.sleep(1)  # The user's code learns.
    with pytest.raises(RigFault, match="stale action"):
        env.step(np.zeros(1, np.float32))
    is_held = rig.bench.enabled
    env.close()
    assert rig.ms_until_off(rig.bench.time_ms) <= 200
    with unless_busy():
        assert is_held and abs(rig.bench.state[0]) < 0.02


@pytest.mark.realtime
@pytest.mark.parametrize("way", ["run", "launch"])
def test_it_balances_and_parks_with_nothing_imported_while_the_motor_is_on(
    emulated_rig, start, tmp_path, unless_busy, way
):
    rig, bag, logs = emulated_rig(), tmp_path / "bag", []
    words = ("run", "--port", rig.link, "--duration", 2.5, "--record", bag)
    if way == "launch":
        words = ("launch", "real", f"port:={rig.link}", "duration:=2.5", f"record:={bag}")
    furuta = (sys.executable, "-Pm", "furuta_ros.cli")
    process = start("env", "PYTHONPROFILEIMPORTTIME=1", *furuta, *words)
    while process.popen.poll() is None:
        logs.append((process.log.stat().st_size, rig.bench.enabled))
        time.sleep(0.01)
    with unless_busy():
        assert process.wait() == 0 and read_recording(bag).scores().longest_upright_s > 0.5
    first, *_, last = np.flatnonzero([is_on for _, is_on in logs])
    # The run is over once the motor has been told to stop, a few ticks before it is off.
    assert b"import time" not in process.log.read_bytes()[logs[first - 2][0] : logs[last - 10][0]]
    assert ("rclpy" in process.output) == (way == "launch")
    assert abs(rig.bench.state[0]) < 0.02


SCRIPT = """import sys, gymnasium
from furuta_ros.policy import load
policy = load("robust")
env = gymnasium.make("furuta_ros.envs:FurutaReal-v0", port=sys.argv[1], policy=policy)
seen, _ = env.reset()
for step in range(250):
    seen, *_ = env.step(policy(seen[None])[0])
    if step == 50:
        print("swinging", flush=True)
"""


@pytest.mark.long
@pytest.mark.realtime
@pytest.mark.parametrize("number", [0, signal.SIGINT, signal.SIGTERM])
def test_a_script_that_never_closes_its_environment_parks(emulated_rig, start, unless_busy, number):
    rig = emulated_rig()
    script = start(sys.executable, "-c", SCRIPT, rig.link)
    with unless_busy():
        script.wait_for_output("swinging")
    script.popen.send_signal(number)
    script.wait()
    assert rig.ms_until_off(rig.bench.time_ms) <= 200
    with unless_busy():
        assert abs(rig.bench.state[0]) < 0.02 and "not parked" not in script.output
