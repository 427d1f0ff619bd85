import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from furuta_ros.contract.frame import Sample
from furuta_ros.contract.scores import EpisodeStats, caveats, summarize

TIME = np.arange(401) / 50


def episode(upright, arm=0.2, speed=0.0):
    same = np.ones_like(TIME)
    samples = Sample(TIME + 1000, arm * same, math.pi * upright, 0 * same, speed * same)
    return samples, np.where(upright, 0.05, 0.5) * (-1.0) ** np.arange(len(TIME))


def stats(*arguments, **keys):
    return EpisodeStats().add(*episode(*arguments, **keys))


def test_a_short_streak_does_not_count_as_up():
    scores = summarize([stats(((TIME >= 0.5) & (TIME < 1.4)) | (TIME >= 2))])
    assert scores.time_to_upright_s == pytest.approx(2)
    assert scores.longest_upright_s == pytest.approx(6)
    assert scores.upright_fraction == scores.balanced_fraction == (45 + 301) / 401
    assert scores.mean_abs_action_change == pytest.approx((344 * 0.1 + 2 * 0.55) / 346)
    assert (scores.success_rate, scores.hard_stops) == (1, 0)
    assert scores.arm_offset_rad == pytest.approx(0.2)


def test_success_needs_95_percent_of_the_last_4_s_balanced_and_no_hard_stop():
    assert stats(TIME >= 4.19).success
    assert not stats(TIME >= 4.21).success
    assert not stats(TIME >= 0, speed=2.1).success
    crashed = summarize([stats(TIME >= 0, arm=2.4)])
    assert (crashed.success_rate, crashed.hard_stops) == (0, 1)


def test_episodes_that_never_come_up_weigh_on_the_median():
    never = stats(TIME < 0)
    assert summarize([never]).mean_abs_action_change is None
    assert summarize([never, never, stats(TIME >= 1)]).time_to_upright_s is None
    assert summarize([never, stats(TIME >= 3), stats(TIME >= 1)]).time_to_upright_s == 3


@given(st.integers(0, 2**32), st.integers(0, 401))
def test_scores_do_not_depend_on_how_samples_are_grouped(seed, cut):
    upright = np.repeat(np.random.default_rng(seed).random(11) < 0.7, 40)[:401]
    samples, actions = episode(upright)
    pieces = EpisodeStats()
    for part in (slice(cut), slice(cut, None)):
        pieces.add(Sample(*(column[part] for column in samples)), actions[part])
    assert summarize([pieces]) == summarize([stats(upright)])


def test_a_fall_after_balancing_is_counted_and_timed():
    scores = summarize([stats((TIME >= 0.5) & ((TIME < 2) | (TIME >= 2.8)))])
    assert (scores.success_rate, scores.falls) == (1, 1)
    assert scores.recovery_time_s == pytest.approx(0.8)
    assert caveats(scores) == ["the pendulum fell once after it had stood upright"]
    stays_down, never_stood = stats((TIME >= 1) & (TIME < 3)), stats((TIME > 1) & (TIME < 1.5))
    assert (stays_down.falls, stays_down.recovery_time_s) == (1, math.inf)
    assert (never_stood.falls, never_stood.recovery_time_s) == (0, None)
    assert summarize([stays_down]).recovery_time_s is None


def test_a_stumble_is_timed_but_is_no_fall():
    samples, actions = episode(TIME >= 0)
    samples.pendulum_pos[100:110] += 0.5
    scores = summarize([EpisodeStats().add(samples, actions)])
    assert (scores.falls, scores.recovery_time_s) == (0, pytest.approx(0.2))


def test_a_pendulum_that_shakes_but_stays_up_is_held():
    scores = summarize([stats(TIME >= 1, speed=2.5)])
    assert (scores.success_rate, scores.held_rate, scores.falls) == (0, 1, 0)
    assert "stayed upright" in caveats(scores)[0] and not caveats(summarize([stats(TIME >= 1)]))
    assert not stats(TIME >= 4.3).held and not stats(TIME >= 1, arm=2.4).held
