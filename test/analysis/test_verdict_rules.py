"""The verdict and the checks at their edges, on recordings made by formula."""

import math

import numpy as np
import pytest

from furuta_ros.analysis.verdict import Code, NextSteps, judge, judge_history
from furuta_ros.api import load_recording
from furuta_ros.contract import Sample
from furuta_ros.errors import UserError
from furuta_ros.recordings.checks import checked
from furuta_ros.recordings.history import LAST_MINUTE_S, History
from furuta_ros.recordings.recording import Recording, Trajectory, with_speeds
from furuta_ros.recordings.tick import Tick


def episode(length_s, up_s, start_s=0.0, wobble_rad=0.0):
    """A pendulum that hangs, and stands from `up_s` on."""
    time_s = np.arange(0, length_s + 0.01, 0.02)
    angle = np.interp(time_s, [up_s - 0.5, up_s], [0, math.pi])
    angle += wobble_rad * np.sin(12 * time_s)
    table = {"time": start_s + time_s, "arm": 0 * time_s, "pendulum": angle}
    return with_speeds(Trajectory.of(table))


@pytest.mark.parametrize(
    ("episodes", "code"),
    [
        ([episode(10, 1)], Code.BALANCED),
        ([episode(10, 7)], Code.TOO_SHORT),
        ([episode(20, 1), episode(3.5, 99, 21)], Code.TOO_SHORT),
        ([episode(5, 0.9), episode(5, 2.5, 6), episode(5, 3.5, 12)], Code.TOO_SHORT),
        ([episode(1, 99), episode(1, 99, 2), episode(9, 99, 4)], Code.NEVER_SWUNG_UP),
    ],
)
def test_no_episode_that_failed_is_passed_over(episodes, code):
    assert judge(Recording("run", episodes)).code is code


def test_a_verdict_that_has_forgotten_an_episode_says_so():
    history = History(Recording(""), 0.02, LAST_MINUTE_S)
    episodes = [episode(10, 99), episode(55, 1, 11)]
    for number, each in enumerate(episodes, 1):
        for step, row in enumerate(np.transpose(each.samples)):
            history.add(Tick(Sample.single(*row), row[0], episode=number, step=step, engaged=True))
    verdict = judge_history(history, NextSteps())
    assert verdict.text.startswith("In the last minute, the pendulum came")


def test_a_wobble_about_upright_is_not_turned_over():
    held = Recording("held", [episode(10, 0, wobble_rad=0.05)])
    with pytest.raises(UserError, match="--pendulum-zero"):
        checked(held)
    assert checked(held, "hanging").scores().upright_fraction == 1


@pytest.mark.filterwarnings("error")
def test_rows_that_a_logger_never_reached_are_no_loss(tmp_path):
    time_us, angle = np.zeros(1000, int), np.full(1000, np.nan)
    time_us[:100], angle[:100] = 20_000 * np.arange(1, 101), 0
    names = ("motor_pos_rad", "pendulum_pos_rad", "motor_vel_rad_s", "pendulum_vel_rad_s")
    np.savez(tmp_path / "log.npz", time_us=time_us, **dict.fromkeys(names, angle))
    assert load_recording(tmp_path / "log.npz", pendulum_zero="hanging").timing()["samples"] == 100
