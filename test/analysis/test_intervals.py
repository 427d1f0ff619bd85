import numpy as np
import pytest
from scipy import stats

from furuta_ros.analysis.intervals import Interval, intervals, of_mean
from furuta_ros.contract import Sample
from furuta_ros.contract.scores import Tally, summarize


def episode(is_up, arm_rad):
    time_s = np.arange(0, 2, 0.5)
    samples = Sample(time_s, 0 * time_s + arm_rad, 0 * time_s + np.pi * is_up, *[0 * time_s] * 2)
    return Tally().add(samples, time_s * arm_rad)


@pytest.mark.parametrize(("good", "count"), [(0, 20), (17, 20), (200, 200)])
def test_the_figures_are_the_scores_and_the_intervals_are_scipy_s(good, count):
    arms = np.random.default_rng(0).uniform(0, 1, count)
    tallies = [episode(index < good, arm) for index, arm in enumerate(arms)]
    found, scores = intervals(tallies), summarize(tallies)._asdict()
    for name, each in found.items():
        assert each.value == pytest.approx(scores.get(name)), name
    wilson = stats.binomtest(good, count).proportion_ci(method="wilson")
    assert found["success_rate"][1:] == pytest.approx(tuple(wilson), abs=1e-12)
    normal = stats.norm.interval(0.95, arms.mean(), stats.sem(arms))
    assert found["arm_offset_rad"][1:] == pytest.approx(normal, abs=0.02)


def test_one_episode_gives_no_interval_and_a_few_runs_give_student_s():
    assert intervals([episode(True, 0.5)])["arm_offset_rad"] == Interval(0.5)
    runs = [1.0, 2.0, 4.0]
    assert of_mean(runs)[1:] == pytest.approx(stats.t.interval(0.95, 2, 7 / 3, stats.sem(runs)))
    assert of_mean([1.0, None]) == Interval(None) and of_mean([1.0]) == Interval(1.0)
