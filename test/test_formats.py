"""Files that a release wrote, which every later one must open. Never write them anew."""

import json
import shutil
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest

from furuta_ros import api
from furuta_ros.contract import Fault
from furuta_ros.contract.rig_file import RigParams, read_rig
from furuta_ros.contract.training_settings import TrainingSettings
from furuta_ros.drivers.address import Address
from furuta_ros.drivers.firmware.program import pack_program
from furuta_ros.errors import UserError, UserNotice
from furuta_ros.learning.fine_tuning.run import FineTuningRun
from furuta_ros.learning.training.folder import Checkpoint, inherit_rig, read_curves
from furuta_ros.learning.training.run import TrainingRun
from furuta_ros.learning.training.task import TrainingTask
from furuta_ros.learning.tuning.folder import TuneFolder
from furuta_ros.policy import load
from furuta_ros.recordings.reading import read_recording
from furuta_ros.runner import arm_zero
from furuta_ros.sim.evaluation import evaluate
from furuta_ros.study.design import read_design
from furuta_ros.study.results import StudyFolder

FIXTURES = Path(__file__).parent / "fixtures"
# The samples of a study and of a killed training had these values, which are not the usual ones.
STORED_RECIPE = {"batch_size": 384, "actor_rate_factor": 1.5, "target_rate": 0.06}
STORED_RECIPE |= {"average_rate": 0.02, "initial_temperature": 0.1, "smoothness": 0.2}
STORED_RECIPE |= {"updates_per_round": 6}


def test_a_policy_gives_the_same_actions_and_still_balances():
    policy = load(FIXTURES / "policy")
    assert (policy.contract.control_freq_hz, policy.contract.obs_history_len) == (50, 4)
    observations = 0.2 * np.sin(0.7 * np.arange(72).reshape(3, 24))
    assert policy(observations).ravel() == pytest.approx([-0.4873, -0.4168, -0.5330], abs=1e-4)
    assert evaluate(policy, policy.contract, RigParams(), 2, 0).success_rate == 1


def test_a_rig_file():
    assert read_rig(FIXTURES / "rig.yaml") == RigParams(
        pendulum_mass_kg=0.015,
        pendulum_com_m=0.05,
        dry_friction_nm=6e-5,
        steps_per_rev=3200,
        delay_s=0.012,
        reverse_motor=True,
    )


def test_a_bag():
    recording = read_recording(FIXTURES / "bag")
    assert recording.contract_id == load(FIXTURES / "policy").contract.identity
    assert recording.contract.identity == recording.contract_id
    assert recording.timing()["samples"] == 51
    scores = recording.scores()
    assert scores.upright_fraction == pytest.approx(9 / 51)
    assert scores.mean_abs_action_change == pytest.approx(0.096, abs=1e-4)


def test_a_training_run_goes_on(tmp_path):
    run = FIXTURES / "training_run"
    checkpoint = Checkpoint.load(run)
    assert (checkpoint.position.round, checkpoint.position.steps) == (2, 1024)
    task = TrainingTask(load(run).contract, inherit_rig(run, None), TrainingSettings())
    with closing(TrainingRun(tmp_path, task, checkpoint=checkpoint)) as resumed:
        assert next(resumed.rounds()).position.round == 3
    assert np.array_equal(Checkpoint.load(tmp_path).rows[:64], checkpoint.rows)


@pytest.mark.parametrize(
    ("name", "actions"),
    [
        ("trim-v1", [-0.3580, 0.4581, -0.0460]),
        ("student-trim-v1", [0.0977, 0.4111, -0.1035]),
        ("adaptive-v1", [-0.2560, -0.1986, -0.2667]),
        ("adaptive-v1.onnx", [-0.2560, -0.1986, -0.2667]),
        ("training-settings-v1", [0.2267, 0.2530, 0.2415]),
        ("policy-v1.onnx", [0.2267, 0.2530, 0.2415]),
        ("input-range-v1", [0.1754, 0.2004, 0.1969]),
        ("tuning-v1", [-0.4967, 0.4091, 0.1287]),
    ],
)
def test_a_policy_with_state_gives_the_same_actions_after_20_ticks(name, actions):
    policy = api.load_policy(FIXTURES / name)
    observations = 0.2 * np.sin(0.7 * np.arange(72).reshape(3, 24))
    observations[:, 2::6] = 0.99  # Near upright, where a trim grows.
    *_, last = (policy(observations) for _ in range(20))
    assert last.ravel() == pytest.approx(actions, abs=1e-4)


def test_an_onnx_file_keeps_its_contract_and_rig():
    result = api.evaluate(FIXTURES / "policy-v1.onnx", episodes=1, episode_length_s=0.1)
    assert result.rig.params == RigParams(reverse_motor=True)
    assert result.policy.contract.identity == load("robust").contract.identity


@pytest.mark.parametrize(("student", "version"), [("student-v1", 1), ("student-trim-v1", 2)])
def test_a_student_still_gives_the_program_that_its_board_holds(student, version):
    policy, stored = load(FIXTURES / student), FIXTURES / f"program-v{version}.bin"
    program = pack_program(policy.contract, RigParams(), policy.controller)
    assert program.startswith(stored.read_bytes())  # The note of the rig comes after it.


@pytest.mark.parametrize("name", ["bag-wiring-v1", "run-v1.csv"])
def test_a_recording_keeps_its_contract_and_wiring(name):
    recording = read_recording(FIXTURES / name)
    assert recording.contract.identity == load("robust").contract.identity
    assert recording.rig.wiring == RigParams(reverse_motor=True).wiring
    assert recording.timing()["samples"] == 31
    assert recording.scores().arm_offset_rad == pytest.approx(0.801879, abs=1e-6)
    assert name.endswith(".csv") or recording.made_for.longest_delay_s == 0.032


def test_a_run_with_settings_goes_on_with_them(tmp_path):
    plan = api.plan_training(tmp_path, resume=FIXTURES / "training-settings-v1")
    assert (plan.settings.hidden, plan.settings.optimizer) == ("8", "soap")
    assert plan.rig.params.reverse_motor
    assert plan.run(lambda _: True).steps > 512


def test_a_folder_of_seeds():
    folder = FIXTURES / "seeds-v1"
    summary = json.loads((folder / "seeds.json").read_text())
    assert (summary["format_version"], list(summary["seeds"])) == (1, ["0", "1"])
    assert api.plan_training(resume=folder / "seed-1").settings.seed == 1
    found = api.compare([folder, FIXTURES / "study-v1"])
    assert found[str(folder)]["mean_return"].value == summary["mean"]["mean_return"]["value"]
    assert len(found) == 3


def test_a_study_goes_on_from_the_runs_that_it_has_but_only_with_their_recipe():
    folder = FIXTURES / "study-v1"
    design = read_design(FIXTURES / "study-v1.yaml")
    with pytest.raises(UserError, match=r"settings\.yaml"):
        StudyFolder(folder, design.conditions(folder), design.seeds)
    design.fixed.update(STORED_RECIPE)
    assert not StudyFolder(folder, design.conditions(folder), design.seeds).lacking
    assert read_curves(folder / "trim_gain_per_s=0.0" / "seed-0").shape == (1, 4)


def test_a_tuning_folder(tmp_path):
    folder = TuneFolder(shutil.copytree(FIXTURES / "tuning-v1", tmp_path / "tuned"))
    assert (folder.progress.passed, folder.progress.rig_time_s) == (True, 11.34)
    (trial,) = folder.runs("trial", load(folder.path).contract)
    assert trial.recording.scores().longest_upright_s >= 2.9
    assert trial.recording.wiring["reverse_motor"]
    assert read_rig(folder.path / "rig.yaml").reverse_motor


def test_a_learner_s_run_whose_reward_was_changed():
    run = FineTuningRun(FIXTURES / "learner-rewards-v1")
    contract = load(run.folder).contract
    assert contract.reward_motor_pos_weight == 1.5 and run.read_best_score().best_trials == 1
    assert [len(steps) for steps, _ in run.read_episodes(contract)] == [30, 30, 30]


@pytest.mark.parametrize("name", ["bag-notes-v2", "run-v2.csv", "log-v2.npz"])
def test_a_recording_keeps_its_policy_its_pauses_and_its_fault(name):
    recording = read_recording(FIXTURES / name)
    assert recording.policy == "robust" and recording.wiring["reverse_encoder"]
    assert recording.contract.identity == load("robust").contract.identity
    assert recording.timing()["samples"] == 38 and recording.pauses
    assert recording.scores().arm_offset_rad == pytest.approx(0.329144, abs=1e-5)
    assert [each.fault for each in recording.faults] == [Fault.ENCODER_LOST]


def test_a_bag_whose_end_is_missing():
    with pytest.warns(UserNotice, match="cut short"):
        recording = read_recording(FIXTURES / "bag-killed-v2")
    assert recording.policy == "robust" and recording.timing()["samples"] > 10


def test_a_tuning_folder_knows_what_it_started_from(tmp_path):
    path = shutil.copytree(FIXTURES / "tuning-v1", tmp_path / "tuned")
    shutil.copy(FIXTURES / "tune-v2.json", path / "tune.json")
    TuneFolder(path).require_same(None, RigParams())
    with pytest.raises(UserError, match="that --rig"):
        TuneFolder(path).require_same(None, RigParams(steps_per_rev=800))


def test_a_folder_that_a_killed_training_left_names_that_training(tmp_path):
    path = shutil.copytree(FIXTURES / "unfinished-v1", tmp_path / "run")
    job = api.plan_training(path, **STORED_RECIPE).job
    assert (path / ".unfinished").read_text().endswith(job)


def test_a_note_of_an_unparked_arm(tmp_path):
    note = arm_zero._note_at(str(tmp_path / "nano"), "")
    note.parent.mkdir(parents=True)
    shutil.copy(FIXTURES / "unparked-v1.json", note)
    with pytest.raises(UserError, match="counted -8°"):
        arm_zero.confirm_centre(Address(str(tmp_path / "nano")), is_centred=False)


def test_a_program_with_the_note_of_its_rig():
    policy, rig = load(FIXTURES / "student-v1"), RigParams(arm_length_m=0.1)
    stored = (FIXTURES / "program-note-v1.bin").read_bytes()
    assert pack_program(policy.contract, rig, policy.controller) == stored
