"""`furuta tune` on our firmware in lock-step. test/emulator has it in real time."""

import json
import os
import shutil
import signal
from pathlib import Path

import numpy as np
import pytest
from click.testing import CliRunner

from furuta_ros.analysis.doctor import examine
from furuta_ros.cli import tune
from furuta_ros.contract import RigParams, read_rig
from furuta_ros.contract.frame import UPRIGHT_RAD, theta_of
from furuta_ros.emulator.chip import Bus, Event
from furuta_ros.learning.fine_tuning import practice
from furuta_ros.learning.tuning import guide, station
from furuta_ros.policy import load
from furuta_ros.recordings.reading import read_recording
from furuta_ros.sim.evaluation import evaluate


class EmulatedStation:
    """The emulated board, which restarts on each connection. It notes the rig's true states."""

    def __init__(self, setup):
        self.setup, self.states, self.each_tick = setup, [], lambda: None
        step = setup.bench.step

        def noted(data):
            if setup.bench.enabled:
                self.states.append(setup.bench.state[:2].copy())
            return step(data)

        setup.bench.step = noted

    def examine(self, rig):
        self._restart()
        return list(examine(self.setup.port, rig, move=False))

    def connect(self, contract, rig):
        self._restart()
        return self.setup.connect(contract, **rig.model_dump())

    def await_tick(self, period_s):
        self.each_tick()
        self.setup.await_tick()
        return period_s

    def assert_is_off(self):
        self.setup.port.sleep(0.2)
        assert not self.setup.bench.enabled

    def _restart(self):
        self.setup.electronics.event = Event.RESET
        self.setup.bench.state[[1, 3]] = 0  # A hand steadies the pendulum, which saves the wait.


@pytest.fixture
def make_rig(make_setup, monkeypatch):
    """Puts a rig with these true keys on the command's port."""

    def make(**keys):
        made = EmulatedStation(make_setup(**keys))
        monkeypatch.setattr(station, "SerialStation", lambda _: made)
        return made

    return make


@pytest.fixture
def run(tmp_path):
    def call(*words, answer=None):
        words = ("--port", "nano", "--out", tmp_path / "mon réglage", *words)
        return CliRunner().invoke(tune.command, list(map(str, words)), input=answer)

    call.out = tmp_path / "mon réglage"
    return call


@pytest.fixture
def no_practice(monkeypatch):
    """For tests of the steps around it. Practice shrinks to a round, and a check of 2 episodes."""
    for name, value in {"PASS_ROUNDS": 1, "MAX_PASSES": 1, "CHECK_EPISODES": 2}.items():
        monkeypatch.setattr(practice, name, value)


def recordings(out):
    return {path.name: path.read_bytes() for path in sorted((out / "recordings").iterdir())}


def test_a_reversed_motor_and_a_long_pendulum_are_found_and_balanced(make_rig, run):
    true = RigParams(pendulum_com_m=0.08, reverse_motor=True)
    rig = make_rig(**true.model_dump())
    done = run("--policy", "robust", "--json", answer="Y\n")
    assert done.exit_code == 0 and done.stderr.count("[y/N]") == 1, done.output
    rig.assert_is_off()
    arm, pendulum = np.transpose(rig.states)
    figures = json.loads(done.stdout)
    assert figures["passed"] and len(arm) / 1000 == pytest.approx(figures["rig_time_s"], abs=0.5)
    assert figures["rig_time_s"] <= 15 * figures["trials"] and abs(arm[-1]) < 0.02
    assert np.abs(arm[:2000]).max() < 0.35 and np.abs(pendulum[:2000]).max() < 1.3
    assert (np.abs(theta_of(pendulum)) < UPRIGHT_RAD).sum() >= 3000

    found, policy = read_rig(run.out / "rig.yaml"), load(run.out)
    assert found.wiring == true.wiring
    assert found.swing_freq_rad_s == pytest.approx(true.swing_freq_rad_s, rel=0.02)
    assert evaluate(policy, policy.contract, true, 48, seed=0).success_rate >= 0.85
    assert json.loads((run.out / "report.json").read_text())["longest_upright_s"] >= 2.9
    assert all((run.out / name).exists() for name in ("rig.png", "report.png"))
    stored = read_recording(run.out / "recordings" / "002-trial.npz").wiring
    assert RigParams(**stored).wiring == true.wiring

    moved_ms, again = len(rig.states), run()
    assert again.exit_code == 0 and len(rig.states) == moved_ms and "[y/N]" not in again.output
    (same := run.out.parent / "same.yaml").write_text("steps_per_rev: 1600")
    assert "in an earlier run" in run("--policy", "robust", "--rig", same).stderr
    assert "that --policy" in str(run("--policy", "adaptive").exception)
    assert "that --rig" in str(run("--rig", "qube-servo-2").exception)


def test_a_folder_that_has_passed_still_needs_its_rig_and_takes_no_other_policy(run):
    shutil.copytree(Path(__file__).parents[1] / "fixtures" / "tuning-v1", run.out)
    assert "nano does not exist" in str(run().exception)
    assert "that --policy" in str(run("--policy", "adaptive").exception)


@pytest.mark.parametrize("interrupted", [False, True])
def test_practice_that_spoils_the_policy_does_not_replace_it(
    make_rig, run, no_practice, monkeypatch, interrupted
):
    def spoil(self, *_):
        self.sac._average.zero_()
        self.sac._optimizers["critics"].steps.add_(1)
        if interrupted:
            signal.raise_signal(signal.SIGINT)
        yield 1.0

    make_rig(reverse_motor=True)
    shutil.copytree(Path(__file__).parents[1] / "fixtures" / "tuning-v1", run.out)
    (run.out / "tune.json").write_text("{}")
    before = (run.out / "policy.safetensors").read_bytes()
    monkeypatch.setattr(practice.Practice, "_pass", spoil)
    monkeypatch.setattr(guide.Guide, "_try", lambda _: signal.raise_signal(signal.SIGINT))
    done = run("--yes")
    assert "Interrupted" in done.stderr and ("stays as it was" in done.stderr) != interrupted
    assert (run.out / "policy.safetensors").read_bytes() == before


@pytest.mark.parametrize("answer", ["n\n", "\n", ""])
def test_nothing_moves_without_a_yes(make_rig, run, answer):
    rig = make_rig()
    assert "--yes" in str(run(answer=answer).exception)
    assert not rig.states and not run.out.exists()


def test_a_rig_that_fails_its_check_is_not_moved(make_rig, run):
    rig = make_rig()
    rig.setup.electronics.bus = Bus.UNPLUGGED
    done = run("--yes")
    assert "not ready" in str(done.exception) and "encoder" in done.stderr and not rig.states


def test_a_folder_of_something_else_and_a_student_are_refused(make_rig, run, student_folder):
    rig = make_rig()
    assert "teacher" in str(run("--yes", "--policy", student_folder).exception)
    run.out.mkdir()
    (run.out / "thesis.tex").write_text("mine")
    assert "another --out" in str(run("--yes").exception) and not rig.states


@pytest.mark.parametrize(
    ("keys", "wiring"),
    [
        # A mirror image is as good.
        pytest.param({"reverse_encoder": True}, {"reverse_motor": True}, marks=pytest.mark.long),
        ({"steps_per_rev": 800}, {"steps_per_rev": 800}),
        pytest.param({"pendulum_com_m": 0.15, "arm_length_m": 0.12}, {}, marks=pytest.mark.long),
        ({"flaws": {"encoder": "slow"}}, {"i2c_khz": 100}),
    ],
)
def test_it_finds_the_wiring(make_rig, run, monkeypatch, keys, wiring):
    make_rig(**keys)
    monkeypatch.setattr(guide.Guide, "_practise", lambda *_: signal.raise_signal(signal.SIGINT))
    done = run("--yes")
    assert "Interrupted" in done.stderr, (done.output, done.exception)
    assert read_rig(run.out / "rig.yaml").wiring == RigParams(**wiring).wiring


def test_a_motor_without_power_is_named_and_the_next_run_sways_anew(make_rig, run, no_practice):
    rig = make_rig(flaws={"motor_torque_nm": 0})
    done = run("--yes")
    assert done.exit_code and "power" in done.output + str(done.exception)
    rig.assert_is_off()
    make_rig()
    assert run("--yes", "--policy", "adaptive").exit_code == 0
    assert list(recordings(run.out)) == ["001-gentle-unused.npz", "002-gentle.npz", "003-trial.npz"]


def test_ctrl_c_in_a_trial_parks_loses_nothing_and_goes_on(make_rig, run, no_practice):
    rig = make_rig(reverse_motor=True)

    def press_once_it_is_up():
        if abs(theta_of(rig.setup.bench.state[1])) < 0.1:
            rig.each_tick = lambda: None
            os.kill(os.getpid(), signal.SIGINT)

    rig.each_tick = press_once_it_is_up
    assert "Interrupted" in run("--yes", "--policy", "robust").stderr
    rig.assert_is_off()
    kept = recordings(run.out)
    assert abs(rig.states[-1][0]) < 0.02 and list(kept) == ["001-gentle.npz", "002-trial.npz"]

    done = run("--yes")
    assert done.exit_code == 0 and "Swaying" not in done.stderr and "Practising" not in done.stderr
    assert kept.items() < recordings(run.out).items()
    assert f"policy:={run.out}" in done.stdout


def test_a_fault_in_a_trial_stops_the_motor_and_keeps_the_recording(make_rig, run, no_practice):
    rig = make_rig()

    def unplug_once_it_is_up():
        if abs(theta_of(rig.setup.bench.state[1])) < 0.1:
            rig.setup.electronics.bus = Bus.UNPLUGGED

    rig.each_tick = unplug_once_it_is_up
    done = run("--yes", "--policy", "robust")
    assert done.exit_code == 1 and "the motor is off: encoder lost" in done.stderr
    rig.assert_is_off()
    assert "002-trial.npz" in recordings(run.out)


@pytest.mark.long
def test_a_failed_trial_is_learned_from_and_repeated(make_rig, run, no_practice, monkeypatch):
    monkeypatch.setattr(guide, "MAX_TRIALS", 2)
    rig = make_rig(pendulum_com_m=0.15)
    done = run("--yes", "--policy", "robust")
    assert done.exit_code == 1 and "stood in none of 2 trials" in done.stderr, done.exception
    assert done.stderr.count("Fitted the twin") == 2 and (run.out / "report.png").exists()
    rig.assert_is_off()
