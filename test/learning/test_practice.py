"""How long a policy practises in a fitted twin, and what that twin is like."""

import numpy as np
import pytest

from furuta_ros.contract import RigParams, Scores
from furuta_ros.learning.sac.recipe import practice_recipe
from furuta_ros.learning.training.trainer import Trainer
from furuta_ros.learning.tuning.practice import PracticeTask, practice_twins
from furuta_ros.policy import load
from furuta_ros.policy.saved import read_policy_tensors
from furuta_ros.resources import bundled_policy


@pytest.mark.parametrize(("fitted_rad", "practised_rad"), [(0.0012, 0), (0.0035, 0.0035)])
def test_only_a_clear_vibration_reaches_the_twins(fitted_rad, practised_rad):
    twins = practice_twins(RigParams(vibration_rad=fitted_rad))
    assert [twin.vibration_rad for twin in twins] == [practised_rad] * 2


@pytest.mark.parametrize(
    ("twin_success", "is_settled", "rounds"),
    [(1.0, False, [20]), (1.0, True, [20]), (0.8, True, [120]), (0.8, False, [120] * 5)],
)
def test_after_a_success_on_the_rig_the_twin_decides_how_long_practice_is(
    twin_success, is_settled, rounds
):
    contract, tensors = load("robust").contract, read_policy_tensors(bundled_policy())
    task = PracticeTask(contract, practice_recipe(contract, False), RigParams(), 0)
    task.went_well, task.is_settled = True, is_settled
    trainer = Trainer(contract, task.recipe, tensors, np.random.default_rng(0), False)
    trainer.warm_up_updates = 0
    scores = Scores(*[twin_success] * len(Scores._fields))
    trainer.latest = task.assess(tensors, scores, True, True)
    assert [trainer.progress.rounds for _ in task.passes(trainer)] == rounds
