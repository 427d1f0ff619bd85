import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from furuta_ros.analysis.intervals import Interval, intervals, of_mean
from furuta_ros.contract import Sample
from furuta_ros.contract.scores import EpisodeStats, summarize


def episode(is_up, arm_rad):
    time_s = np.arange(0, 2, 0.5)
    samples = Sample(time_s, 0 * time_s + arm_rad, 0 * time_s + np.pi * is_up, *[0 * time_s] * 2)
    return EpisodeStats().add(samples, time_s * arm_rad)


@pytest.mark.parametrize(("good", "count"), [(0, 20), (17, 20), (200, 200)])
def test_the_figures_are_the_scores_and_the_intervals_are_scipy_s(good, count):
    arms = np.random.default_rng(0).uniform(0, 1, count)
    episode_stats = [episode(index < good, arm) for index, arm in enumerate(arms)]
    found, scores = intervals(episode_stats), summarize(episode_stats)._asdict()
    for name, each in found.items():
        assert each.value == pytest.approx(scores.get(name)), name
    wilson = stats.binomtest(good, count).proportion_ci(method="wilson")
    assert found["success_rate"][1:] == pytest.approx(tuple(wilson), abs=1e-12)
    normal = stats.norm.interval(0.95, arms.mean(), stats.sem(arms))
    assert found["arm_offset_rad"][1:] == pytest.approx(normal, abs=0.02)


def test_one_episode_gives_no_interval_and_a_few_runs_give_student_s():
    assert intervals([episode(True, 0.5)])["arm_offset_rad"] == Interval(0.5)
    values = [1.0, 2.0, 4.0]
    runs = [Interval(value, value, value) for value in values]
    student = stats.t.interval(0.95, 2, 7 / 3, stats.sem(values))
    assert of_mean("mean_return", runs)[1:] == pytest.approx(student)
    assert of_mean("arm_offset_rad", runs)[1:] == pytest.approx((0, student[1]))
    assert of_mean("mean_return", [runs[0], Interval(None)]) == Interval(None)
    assert of_mean("mean_return", runs[:1]) == Interval(1.0)


def test_equal_seeds_are_no_surer_than_each_of_them():
    each = Interval(1.0, 0.985, 1.0)
    assert of_mean("success_rate", [each] * 3) == pytest.approx(each)


@given(st.lists(st.integers(0, 256), min_size=2, max_size=10))
def test_a_mean_rate_s_interval_is_possible_and_no_narrower_than_the_seeds(successes):
    runs = [
        Interval(k / 256, *stats.binomtest(k, 256).proportion_ci(0.95, "wilson")) for k in successes
    ]
    value, low, high = of_mean("success_rate", runs)
    mean, lowest, highest = np.mean(runs, axis=0)
    assert value == pytest.approx(mean)
    assert 0 <= low <= lowest + 1e-9 and highest - 1e-9 <= high <= 1
