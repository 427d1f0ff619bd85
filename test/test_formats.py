"""Files that the first release wrote, which every later one must open. Never write them anew."""

from contextlib import closing
from pathlib import Path

import numpy as np
import pytest

from furuta_ros.analysis.recordings.reading import read_recording
from furuta_ros.contract.rig_file import RigParams, read_rig
from furuta_ros.learning.training.run import Checkpoint, inherit_rig
from furuta_ros.learning.training.trainer import Trainer
from furuta_ros.policy import load
from furuta_ros.sim.evaluation import evaluate

FIXTURES = Path(__file__).parent / "fixtures"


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
    stored = (load(run).contract, inherit_rig(run, None))
    with closing(Trainer(tmp_path, *stored, checkpoint=checkpoint)) as trainer:
        assert next(trainer.run()).position.round == 3
    assert np.array_equal(Checkpoint.load(tmp_path).rows[:64], checkpoint.rows)
