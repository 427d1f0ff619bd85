import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from furuta_ros.contract.frame import Sample
from furuta_ros.contract.settings import Contract
from furuta_ros.runner.episode_tracker import EpisodeTracker

PERIOD_S = 0.01


def sample_at(step):
    return Sample.single(step * PERIOD_S, step / 100, step / 7, 1.0, -2.0)


def follow(contract, steps):
    """Each step's transition and flaw, for a tracker that hears of `steps` only."""
    tracker, results = EpisodeTracker(contract, 1, steps[0], sample_at(steps[0])), {}
    for step in steps[1:]:
        transition = tracker.advance(step, step / 50, sample_at(step))
        results[step] = transition, tracker.account(transition, PERIOD_S, answered=True)
    return results


@given(st.sets(st.integers(0, 29), max_size=6), st.integers(1, 4))
def test_a_flawless_transition_is_true_and_a_flawed_one_follows_a_loss(lost, history):
    contract = Contract(obs_history_len=history)
    truth = follow(contract, range(31))
    for step, (transition, flaw) in follow(contract, sorted(set(range(31)) - lost)).items():
        is_true = all(map(np.array_equal, transition, truth[step][0]))
        if not flaw:
            assert is_true
        else:
            assert flaw == "lost" and lost & set(range(step - history - 1, step))


@pytest.mark.parametrize(
    ("periods", "answered", "flaw"),
    [(1.3, True, ""), (1.0, False, "late"), (1.8, True, "late"), (0.2, True, "late")],
)
def test_a_tick_of_the_wrong_length_or_without_an_answer_is_late(periods, answered, flaw):
    tracker = EpisodeTracker(Contract(), 1, 0, sample_at(0))
    transition = tracker.advance(1, 0.5, sample_at(1))
    assert tracker.account(transition, periods * PERIOD_S, answered) == flaw
    assert (tracker.transitions, tracker.flawed) == (1, bool(flaw))
