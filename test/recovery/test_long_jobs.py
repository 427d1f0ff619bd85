"""Ten kills at seeded random moments, and a full disk, for each command that takes its time.

The best policy must be no worse afterwards, and the same command must then finish.
"""

import contextlib
import os
import pty
import random
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest

from furuta_ros import api
from furuta_ros.contract import RigParams

pytestmark = pytest.mark.long
FURUTA = (sys.executable, "-Pm", "furuta_ros.cli")
FIXTURES = Path(__file__).parents[1] / "fixtures"
KILLS, EPISODES = 10, 128
LUCK = 0.03  # Two policies of one quality differ by up to this, over so many episodes.


def success(folder):
    """That of the folder's policy, or 0 if there is none yet. The folder's own rig file changes
    with each fit, so all are scored on the stock rig, which is the one that they learned on."""
    if not (folder / "policy.safetensors").exists():
        return 0
    result = api.evaluate(folder, rig=RigParams(), episodes=EPISODES, episode_length_s=8)
    return result.scores.success_rate


@pytest.fixture
def survive(start, tmp_path, wait_until_gone):
    """Runs the command `words(folder)` whole, and then in ten more folders with a kill in each."""

    def finish(words, prepare):
        prepare()
        process = start(*FURUTA, *words)
        assert process.wait(600) == 0, process.output

    def run(words, prepare=lambda: None, scores=success):
        started_s, rng = time.monotonic(), random.Random(0)
        finish(words(tmp_path / "whole"), prepare)
        whole_s, kills = time.monotonic() - started_s, 0
        for attempt in range(3 * KILLS):
            folder = tmp_path / f"killed-{attempt}"
            prepare()
            process = start(*FURUTA, *words(folder))
            with contextlib.suppress(subprocess.TimeoutExpired):
                process.wait(moment_s := rng.uniform(0.05, 0.95) * whole_s)
            others = process.descendants()
            process.popen.kill()
            for pid in others if "launch" in words(folder) else ():  # The learner is a node.
                with contextlib.suppress(ProcessLookupError):
                    os.kill(pid, signal.SIGKILL)
            process.wait()
            wait_until_gone(others)
            if "Trained in" in process.output or "Wrote " in process.output:
                continue  # It was quicker this time, and had finished.
            before = scores(folder)
            finish(words(folder), prepare)
            after, kills = scores(folder), kills + 1
            print(f"killed at {moment_s:.1f} of {whole_s:.1f} s: {before:.3f}, then {after:.3f}")
            assert after >= before - LUCK
            if kills == KILLS:
                return
        pytest.fail("it nearly always finished before the kill")

    return run


def test_train_survives_ten_kills(survive):
    survive(lambda out: ("train", "--out", out))


def test_train_survives_a_full_disk(disk):
    words, run = ("train", "--out", disk.path / "run"), disk.seen / "run"
    for free_kib in (0, 12, 1024):  # No room for any file, for the policy, and for the checkpoint.
        disk.fill(free_kib)
        done = disk.run(*words)
        assert done.returncode and "No space left" in done.stderr and "Traceback" not in done.stderr
    before = success(run)
    disk.free()
    short = disk.run("train", "--resume", words[-1], "--out", disk.path / "short", "--steps", 10000)
    assert short.returncode == 0 and success(disk.seen / "short") == before > 0.9
    assert disk.run(*words).returncode == 0 and success(run) >= before - LUCK


def test_train_keeps_its_work_when_its_terminal_closes(tmp_path):
    keyboard, terminal = pty.openpty()
    # So many steps that a test finds a good policy long before the end, on any processor.
    words = ("train", "--out", tmp_path / "run", "--steps", "2000000")
    command = ["setsid", "--ctty", "--wait", *FURUTA, *words]
    with subprocess.Popen(command, stdin=terminal, stdout=terminal, stderr=terminal) as process:
        os.close(terminal)
        shown = b""
        while b"refining" not in shown:
            shown += os.read(keyboard, 4096)
        os.close(keyboard)
        assert process.wait(60) > 0
    assert not (tmp_path / "run/.lock").exists() and success(tmp_path / "run") > 0.8
    assert api.plan_training(resume=tmp_path / "run").checkpoint.position.steps > 60_000


def learning(out):
    keys = ("learn:=true", "lockstep:=true", "duration:=6", "episodes:=2", f"out:={out}")
    return "launch", "sim", *keys


def test_the_learner_survives_ten_kills(survive):
    survive(learning)


def test_the_learner_survives_a_full_disk(disk, domain):
    words = learning(disk.path / "run")
    for free_kib in (0, 12, 200):  # No room for any file, for the policy, and for an episode.
        disk.fill(free_kib)
        done = disk.run(*words)
        assert done.returncode and "No space left" in done.stderr and "Traceback" not in done.stderr
    before = success(disk.seen / "run")
    disk.free()
    assert disk.run(*words).returncode == 0 and success(disk.seen / "run") >= before - LUCK > 0.9


@pytest.fixture
def nano(start, tmp_path):
    """The port of an emulated rig. `nano.restart()` does as a person would after a crash."""

    class Nano:
        port, emulator = tmp_path / "nano", None

        def restart(self):
            """Centre the arm, and steady the pendulum."""
            if self.emulator:
                self.emulator.interrupt()
            self.emulator = start(*FURUTA, "emulate", "--link", self.port)
            self.emulator.wait_for_output("is on")

        def tuning(self, out):
            words = ("--policy", "robust", "--yes", "--centred")
            return "tune", "--port", self.port, "--out", out, *words

    return Nano()


def test_tune_survives_ten_kills(survive, nano):
    survive(nano.tuning, prepare=nano.restart)


def test_tune_survives_a_full_disk(disk, nano):
    words = nano.tuning(disk.path / "tuned")
    for free_kib in (0, 40, 110):  # No room for any file, for the fit, and for the policy.
        disk.fill(free_kib)
        nano.restart()
        done = disk.run(*words)
        assert done.returncode and "No space left" in done.stderr and "Traceback" not in done.stderr
    before = success(disk.seen / "tuned")
    disk.free()
    nano.restart()
    assert disk.run(*words).returncode == 0 and success(disk.seen / "tuned") >= before - LUCK


@pytest.mark.parametrize("kind", ["csv", "minari"])
def test_export_survives_ten_kills(survive, tmp_path, kind):
    source = shutil.copy(FIXTURES / "run-v1.csv", tmp_path / "long.csv")
    shutil.copy(FIXTURES / "run-v1.csv.json", tmp_path / "long.csv.json")
    header, *rows = source.read_text().splitlines()
    count = 6000 if kind == "csv" else 600  # So that the writing takes much of the time.
    lines = (f"{row.rpartition(',')[0]},{episode}" for episode in range(count) for row in rows)
    source.write_text("\n".join([header, *lines]))

    def is_whole(folder):
        """A result is absent or whole."""
        name = "run" if kind == "csv" else "run/data/main_data.hdf5"
        if not (folder / name).exists():
            return 0
        assert (folder / name).read_bytes() == (tmp_path / "whole" / name).read_bytes()
        return 1

    survive(lambda out: ("export", source, "--out", out / "run", "--format", kind), scores=is_whole)
