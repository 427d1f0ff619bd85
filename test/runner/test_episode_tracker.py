import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from furuta_ros.contract.frame import Sample
from furuta_ros.contract.settings import Contract
from furuta_ros.recordings.tick import Tick
from furuta_ros.runner.episode_tracker import EpisodeTracker

PERIOD_S = 0.01


def tick_at(step, periods=1, answered=True):
    sample = Sample.single(step * PERIOD_S, step / 100, step / 7, 1.0, -2.0)
    timing = {"tick_s": periods * PERIOD_S, "answered": answered}
    return Tick(sample, step * PERIOD_S, step=step, applied_action=step / 50, **timing)


def follow(contract, steps):
    """Each step's transition and flaw, for a tracker that hears of `steps` only."""
    tracker, results = EpisodeTracker(contract, tick_at(steps[0])), {}
    for step in steps[1:]:
        results[step] = tracker.advance(tick_at(step)), tracker.flaw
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
    tracker = EpisodeTracker(Contract(), tick_at(0))
    tracker.advance(tick_at(1, periods, answered))
    assert tracker.flaw == flaw
    assert (tracker.transitions, tracker.flawed) == (1, bool(flaw))
