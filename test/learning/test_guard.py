"""Which policy a run keeps as its best, and when learning is undone."""

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from furuta_ros.contract import RigParams
from furuta_ros.contract.settings import Contract
from furuta_ros.learning.fine_tuning.model_free import FineTuner
from furuta_ros.learning.fine_tuning.run import BestScore, FineTuningRun
from furuta_ros.learning.fine_tuning.selector import (
    FAILURES_TO_ROLL_BACK,
    Decision,
    PolicySelector,
    trial_score,
)
from furuta_ros.learning.fine_tuning.tuner import Outcome
from furuta_ros.policy import saved
from furuta_ros.resources import bundled_policy

GOOD, POOR = Outcome(18.0, True, False, True), Outcome(8.0, False, False, True)
WEIGHT = "actor.0.weight"


def test_scores_rank_episodes():
    episodes = [(18, False, True), (5, False, False), (18, False, False), (18, True, False)]
    scores = [trial_score(Contract(), *episode) for episode in episodes]
    assert scores == sorted(set(scores))


def test_luck_does_not_displace_the_original():
    guard = PolicySelector(BestScore())
    guard.note_best(0.25)
    assert guard.judge(0.3, success=True) is Decision.KEEP
    assert guard.judge(0.5, success=True) is Decision.PROMOTE


def test_a_successful_trial_below_the_best_does_not_displace_it():
    guard = PolicySelector(BestScore(best_score_sum=0.35, best_trials=1, best_is_original=False))
    assert guard.judge(0.23, success=True) is Decision.KEEP
    assert guard.judge(0.23, success=True, twin_lead=0.5) is Decision.KEEP
    assert guard.judge(0.38, success=True, twin_lead=-0.1) is Decision.KEEP
    assert guard.judge(0.33, success=True, twin_lead=0.1) is Decision.PROMOTE


def test_between_two_like_failures_a_decisive_lead_in_the_twin_decides():
    guard = PolicySelector(BestScore(best_score_sum=0.13, best_trials=1))
    assert guard.judge(0.09, success=False, twin_lead=0.1) is Decision.KEEP
    assert guard.judge(-0.1, success=False, twin_lead=0.5) is Decision.KEEP
    assert guard.judge(0.09, success=False, twin_lead=0.5) is Decision.PROMOTE


@given(st.lists(st.tuples(st.floats(-2, 0.5), st.booleans(), st.none() | st.floats(-1, 1))))
def test_no_challenger_lowers_the_score_to_beat(trials):
    guard = PolicySelector(BestScore())
    guard.note_best(0.1)
    for trial in trials:
        before = guard.best_score
        guard.judge(*trial)
        assert guard.best_score >= before


class Run:
    """A fine-tuner whose learning is a step of 1 in every first-layer weight each episode."""

    def __init__(self, folder):
        self.folder, origin = folder, bundled_policy()
        self.original = saved.read_policy_tensors(origin)[WEIGHT]
        self.tuner = FineTuner(
            FineTuningRun(folder), saved.read_contract(origin), origin, 0, RigParams()
        )

    def until(self, decision, of_best, of_latest):
        for episodes in range(1, 40):
            self.tuner.learner.sac._average += 1
            self.tuner.learner.sac._optimizers["critics"].steps += 1
            outcome = of_best if self.tuner.plan.purpose == "trial of best" else of_latest
            self.tried = self.tuner.plan.tensors[WEIGHT]
            if decision.value in self.tuner.conclude(outcome, {}, next_is_last=False):
                return episodes
        return None

    def saved(self, name=""):
        return saved.read_policy_tensors(self.folder / name)[WEIGHT]


def test_the_policy_that_won_its_trial_is_saved_apart_from_the_latest(tmp_path):
    run = Run(tmp_path)
    assert run.until(Decision.PROMOTE, of_best=POOR, of_latest=GOOD)
    assert np.array_equal(run.saved(), run.tried)
    assert not np.array_equal(run.saved(), run.original)
    assert not np.array_equal(run.saved(), run.saved("latest"))


def test_learning_that_makes_things_worse_is_rolled_back(tmp_path):
    run = Run(tmp_path)
    assert run.until(Decision.ROLL_BACK, of_best=GOOD, of_latest=POOR) > FAILURES_TO_ROLL_BACK
    assert np.array_equal(run.saved(), run.original)
    assert np.array_equal(run.saved("latest"), run.original)


def test_an_unfair_trial_counts_for_nothing(tmp_path):
    run = Run(tmp_path)
    assert not run.until(Decision.PROMOTE, of_best=POOR, of_latest=GOOD._replace(is_fair=False))
    assert np.array_equal(run.saved(), run.original)
