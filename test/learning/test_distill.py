"""Distillation, on a shorter schedule than the command's own."""

import numpy as np
import pytest
from click.testing import CliRunner

from furuta_ros.cli import distill as cli
from furuta_ros.cli import main
from furuta_ros.contract.rig_file import RigParams, read_rig
from furuta_ros.contract.settings import Contract
from furuta_ros.errors import UserError
from furuta_ros.learning.distill import dagger as distill
from furuta_ros.learning.distill.fit import to_student
from furuta_ros.policy import Policy, load
from furuta_ros.policy.student import ACTION_ONE, Student
from furuta_ros.resources import bundled_policy
from furuta_ros.sim.evaluation import evaluate


def run(monkeypatch, out, rounds, updates, episodes):
    monkeypatch.setenv("OPENBLAS_NUM_THREADS", "1")
    for name, value in {"TWINS": 48, "ROUNDS": rounds, "UPDATES_PER_ROUND": updates}.items():
        monkeypatch.setattr(distill, name, value)
    monkeypatch.setattr(cli, "EPISODES", episodes)
    return CliRunner().invoke(main.furuta, ["distill", str(bundled_policy()), "--out", str(out)])


def test_the_student_of_the_bundled_policy_is_a_policy_that_balances(monkeypatch, tmp_path):
    done = run(monkeypatch, tmp_path, rounds=5, updates=2000, episodes=8)
    assert done.exit_code == 0 and "teacher  student" in done.output, done.output
    student = load(tmp_path)
    assert isinstance(student.controller, Student)
    assert read_rig(tmp_path / "rig.yaml") == RigParams() and "Using the default rig" in done.output
    assert student.contract == load(bundled_policy()).contract
    assert evaluate(student, student.contract, RigParams(), 20, seed=1).success_rate >= 0.9


def test_a_much_worse_student_is_not_saved(monkeypatch, tmp_path):
    done = run(monkeypatch, tmp_path, rounds=1, updates=1, episodes=2)
    assert done.exit_code == 1 and "success_rate is 0.000 against 1.000" in done.output
    assert not any(tmp_path.iterdir())


def test_a_student_that_chatters_is_much_worse(student_folder):
    policy = load(student_folder)
    scores = evaluate(policy, policy.contract.replace(episode_length_s=3), RigParams(), 1, seed=0)
    rough = scores._replace(mean_abs_action_change=3 * scores.mean_abs_action_change)
    assert "mean_abs_action_change" in distill.shortcoming(scores, rough)
    assert not distill.shortcoming(rough, scores)


@pytest.mark.parametrize(
    ("keys", "name"),
    [({"obs_history_len": 5}, "obs_history_len"), ({"max_velocity_rad_s": 20}, "max_velocity")],
)
def test_what_the_board_cannot_run_is_refused_before_any_work(keys, name):
    with pytest.raises(UserError, match=name):
        distill.Distillation(Policy(Contract(**keys), None), RigParams(max_velocity_rad_s=20), 0)


def test_rounding_changes_an_action_by_a_few_steps_at_most():
    rng, contract = np.random.default_rng(0), Contract(obs_history_len=4)
    observations = rng.integers(-128, 128, (2000, 24)) / 128  # Which the inputs hold exactly.
    shapes = [(24, 16), (16, 16), (16, 1)]
    layers = [(rng.normal(0, 0.2, shape), rng.normal(0, 0.2, shape[1])) for shape in shapes]
    exact = observations
    for weight, bias in layers[:-1]:
        exact = np.maximum(exact @ weight + bias, 0)
    exact = (exact @ layers[-1][0] + layers[-1][1]).clip(-1, 1)
    student = to_student(layers, contract, observations)
    assert np.abs(student(observations) - exact).max() < 4 / ACTION_ONE and exact.std() > 0.05
    Student.from_tensors(student.to_tensors(), contract)  # No sum can overflow.
