"""`furuta tune` on our firmware in lock-step. test/emulator has it in real time."""

import json
import os
import shutil
import signal
from pathlib import Path

import numpy as np
import pytest
from click.testing import CliRunner

from furuta_ros.cli import main
from furuta_ros.contract import RigParams, read_rig
from furuta_ros.contract.frame import UPRIGHT_RAD, theta_of
from furuta_ros.emulator.chip import Bus
from furuta_ros.learning.training.trainer import Trainer
from furuta_ros.learning.tuning import guide, practice
from furuta_ros.policy import load
from furuta_ros.recordings.reading import read_recording
from furuta_ros.sim.evaluation import evaluate


@pytest.fixture
def run(tmp_path):
    def call(*words, answer=None):
        words = ("--port", "nano", "--out", tmp_path / "mon réglage", *words)
        return CliRunner().invoke(main.furuta, ["tune", *map(str, words)], input=answer)

    call.out = tmp_path / "mon réglage"
    return call


@pytest.fixture
def no_practice(monkeypatch):
    """For tests of the steps around it. Practice shrinks to a round, and a test of 2 episodes."""
    monkeypatch.setattr(practice, "PASS_ROUNDS", 1)
    monkeypatch.setattr(practice.PracticeTask, "max_passes", 1)
    monkeypatch.setattr(practice.PracticeTask, "final_episodes", 2)


def recordings(out):
    return {path.name: path.read_bytes() for path in sorted((out / "recordings").iterdir())}


@pytest.mark.long
def test_a_reversed_motor_and_a_long_pendulum_are_found_and_balanced(plug_in, run):
    true = RigParams(pendulum_com_m=0.08, reverse_motor=True)
    rig = plug_in(**true.model_dump())
    done = run("--policy", "robust", "--json", answer="Y\n")
    assert done.exit_code == 0 and done.stderr.count("[y/N]") == 1, done.output
    rig.assert_is_off()
    arm, pendulum = np.transpose(rig.states)
    figures = json.loads(done.stdout)
    assert figures["passed"] and len(arm) / 1000 == pytest.approx(figures["rig_time_s"], abs=0.5)
    assert figures["rig_time_s"] <= 20 * figures["trials"] and abs(arm[-1]) < 0.02
    assert np.abs(arm[:4500]).max() < 0.35 and np.abs(pendulum[:4500]).max() < 1.3
    assert (np.abs(theta_of(pendulum)) < UPRIGHT_RAD).sum() >= 3000

    found, policy = read_rig(run.out / "rig.yaml"), load(run.out)
    assert found.wiring == true.wiring
    assert found.swing_freq_rad_s == pytest.approx(true.swing_freq_rad_s, rel=0.02)
    assert evaluate(policy, policy.contract, true, 48, seed=0).success_rate >= 0.85
    report = json.loads((run.out / "report.json").read_text())
    assert (report["success_rate"], report["verdict"]) == (1, "balanced")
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


@pytest.mark.long
@pytest.mark.parametrize("interrupted", [False, True])
def test_practice_that_spoils_the_policy_does_not_replace_it(
    plug_in, run, no_practice, monkeypatch, interrupted
):
    def spoil(self, *_):
        self.sac._average[:] = 0
        self.sac._optimizers["critics"].steps += 1
        if interrupted:
            signal.raise_signal(signal.SIGINT)

    plug_in(reverse_motor=True)
    shutil.copytree(Path(__file__).parents[1] / "fixtures" / "tuning-v1", run.out)
    (run.out / "tune.json").write_text("{}")
    before = (run.out / "policy.safetensors").read_bytes()
    monkeypatch.setattr(Trainer, "learn", spoil)
    monkeypatch.setattr(guide.Guide, "_try", lambda _: signal.raise_signal(signal.SIGINT))
    done = run("--yes")
    assert "Interrupted" in done.stderr and ("stays as it was" in done.stderr) != interrupted
    assert (run.out / "policy.safetensors").read_bytes() == before


@pytest.mark.parametrize("answer", ["n\n", "\n", ""])
def test_nothing_moves_without_a_yes(plug_in, run, answer):
    rig = plug_in()
    assert "--yes" in str(run(answer=answer).exception)
    assert not rig.states and not run.out.exists()


def test_a_rig_that_fails_its_check_is_not_moved(plug_in, run):
    rig = plug_in()
    rig.electronics.bus = Bus.UNPLUGGED
    done = run("--yes")
    assert "not ready" in str(done.exception) and "encoder" in done.stderr and not rig.states


def test_a_folder_of_something_else_and_a_student_are_refused(plug_in, run, student_folder):
    rig = plug_in()
    assert "teacher" in str(run("--yes", "--policy", student_folder).exception)
    run.out.mkdir()
    (run.out / "thesis.tex").write_text("mine")
    assert "another --out" in str(run("--yes").exception) and not rig.states


@pytest.mark.long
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
def test_it_finds_the_wiring(plug_in, run, monkeypatch, keys, wiring):
    plug_in(**keys)
    monkeypatch.setattr(guide.Guide, "_practise", lambda *_: signal.raise_signal(signal.SIGINT))
    done = run("--yes")
    assert "Interrupted" in done.stderr, (done.output, done.exception)
    assert read_rig(run.out / "rig.yaml").wiring == RigParams(**wiring).wiring


@pytest.mark.long
def test_a_motor_without_power_is_named_and_the_next_run_sways_anew(plug_in, run, no_practice):
    rig = plug_in(flaws={"motor_torque_nm": 0})
    done = run("--yes")
    assert done.exit_code and "power" in done.output + str(done.exception)
    rig.assert_is_off()
    plug_in()
    assert run("--yes", "--policy", "adaptive", "--centred").exit_code == 0
    assert list(recordings(run.out)) == ["001-gentle.npz", "002-trial.npz"]


@pytest.mark.long
def test_ctrl_c_in_a_trial_parks_loses_nothing_and_goes_on(plug_in, run, no_practice):
    rig = plug_in(reverse_motor=True)

    def press_once_it_is_up():
        if abs(theta_of(rig.bench.state[1])) < 0.1:
            rig.each_ms = lambda: None
            os.kill(os.getpid(), signal.SIGINT)

    rig.each_ms = press_once_it_is_up
    assert "Interrupted" in run("--yes", "--policy", "robust").stderr
    rig.assert_is_off()
    kept = recordings(run.out)
    assert abs(rig.states[-1][0]) < 0.02 and list(kept) == ["001-gentle.npz", "002-trial.npz"]

    done = run("--yes")
    assert done.exit_code == 0 and "Swaying" not in done.stderr and "Practising" not in done.stderr
    assert kept.items() < recordings(run.out).items()
    assert f"policy:={run.out}" in done.stdout


@pytest.mark.long
def test_a_fault_in_a_trial_stops_the_motor_and_keeps_the_recording(plug_in, run, no_practice):
    rig = plug_in()

    def unplug_once_it_is_up():
        if abs(theta_of(rig.bench.state[1])) < 0.1:
            rig.electronics.bus = Bus.UNPLUGGED

    rig.each_ms = unplug_once_it_is_up
    done = run("--yes", "--policy", "robust")
    assert done.exit_code == 1 and "the motor is off: encoder lost" in done.stderr
    rig.assert_is_off()
    assert "002-trial.npz" in recordings(run.out)


@pytest.mark.long
def test_a_failed_trial_is_learned_from_and_repeated(plug_in, run, no_practice, monkeypatch):
    monkeypatch.setattr(guide, "MAX_TRIALS", 2)
    rig = plug_in(pendulum_com_m=0.15)
    done = run("--yes", "--policy", "robust")
    assert done.exit_code == 1 and "balanced in none of 2 trials" in done.stderr, done.exception
    assert done.stderr.count("Fitted the twin") == 2 and (run.out / "report.png").exists()
    rig.assert_is_off()
