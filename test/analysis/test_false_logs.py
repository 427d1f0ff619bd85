"""Logs that are not what they claim give the clean result, or a message that names the cause."""

import math
import warnings
from pathlib import Path

import numpy as np
import pytest

from furuta_ros import api
from furuta_ros.analysis.verdict import Code, judge
from furuta_ros.errors import UserError, UserNotice

NAMES = {"time_us": "time_us", "motor_pos_rad": "arm_rad", "pendulum_pos_rad": "pendulum_rad"}
NAMES |= {"motor_vel_rad_s": "arm_speed_rad_s", "pendulum_vel_rad_s": "pendulum_speed_rad_s"}
NAMES |= {"action": "action", "accel_cmd_rad_s2": "accel_rad_s2"}
ANGLES, SPEEDS = list(NAMES)[1:3], list(NAMES)[3:5]


@pytest.fixture(params=["real", "twin"])
def log(request):
    """The real rig's `balances.npz`, and for a checkout without it, an episode in the twin."""
    if request.param == "real":
        with np.load(request.getfixturevalue("rig_data") / "balances.npz") as arrays:
            return {name: arrays[name].astype(float) for name in NAMES}
    episode = api.load_recording(Path(__file__).parents[1] / "fixtures" / "bag").episodes[0]
    time_s, *state = episode.samples
    columns = (3e9 + np.rint(time_s * 1e6), *state, episode.actions, episode.accel_rad_s2)
    return dict(zip(NAMES, columns, strict=True))


@pytest.fixture(params=["npz", "csv"])
def save(request, tmp_path):
    def write(arrays, name="log"):
        path = tmp_path / f"{name}.{request.param}"
        if request.param == "npz":
            np.savez(path, **arrays)
        else:
            table, header = np.transpose([arrays[key] for key in NAMES]), ",".join(NAMES.values())
            np.savetxt(path, table, "%.12g", ",", header=header, comments="")
        return path

    return write


def scaled(names, factor, rounding=lambda values: values):
    return lambda log: log | {name: rounding(log[name] * factor) for name in names}


def without(rows):
    """Makes the angles NaN in the rows that `rows` picks from their numbers."""

    def change(log):
        is_lost = rows(np.arange(len(log["time_us"])))
        return log | {name: np.where(is_lost, np.nan, log[name]) for name in ANGLES}

    return change


def second_half_later(log, shift_us):
    time_us = log["time_us"]
    return log | {"time_us": time_us + shift_us * (np.arange(len(time_us)) >= len(time_us) // 2)}


def restarted(log):
    log = log | {"time_us": log["time_us"] - log["time_us"][0] + 2.4e9}
    return second_half_later(log, -log["time_us"][len(log["time_us"]) // 2])


def joined(log, shift_us=0):
    again = log | {"time_us": log["time_us"] + shift_us}
    return {name: np.concatenate([log[name], again[name]]) for name in log}


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (scaled(ANGLES, 180 / math.pi), "probably in degrees"),
        (scaled(ANGLES + SPEEDS, 180 / math.pi), "probably in degrees"),
        (scaled(ANGLES[1:], 180 / math.pi), "pendulum would turn.*degrees"),
        (scaled(ANGLES, 4096 / math.tau, np.rint), "encoder counts"),
        (scaled(["time_us"], 1e-3), "another unit.* 1,000 times larger"),
        (scaled(["time_us"], 1e-6), "another unit.* 1,000,000 times larger"),
        (scaled(["time_us"], 1e3), "another unit.* 1,000 times smaller"),
        (without(lambda rows: rows % 3 > 0), "too little is left.*NaN"),
        (without(lambda rows: rows < 2 * len(rows) // 3), "too little is left.*NaN"),
        (restarted, "clock restarted"),
        (joined, "joined"),
    ],
)
def test_what_has_no_one_reading_is_refused_with_its_cause(log, save, change, cause):
    path = save(change(log))
    for use in (api.load_recording, api.identify):
        with pytest.raises(UserError, match=cause):
            use(path)


@pytest.mark.parametrize(
    ("change", "notice"),
    [
        (lambda log: log | {"motor_pos_rad": log["motor_pos_rad"] % math.tau}, None),
        (lambda log: log | {"pendulum_pos_rad": log["pendulum_pos_rad"] % math.tau}, None),
        (lambda log: log | {"time_us": (log["time_us"] - log["time_us"][9]) % 2**32}, "npz"),
        (lambda log: log | {ANGLES[1]: log[ANGLES[1]] - math.pi}, "zero is at upright"),
    ],
)
def test_what_has_one_reading_gives_the_clean_result(log, save, change, notice):
    clean, path = api.load_recording(save(log, "clean")), save(change(log))
    if notice == "npz":  # Only a log has the board's own clock, which wraps.
        path, notice = path if path.suffix == ".npz" else save(log), None
    with warnings.catch_warnings(record=True) as notices:
        warnings.simplefilter("always")
        found = api.load_recording(path)
    assert [notice in str(each.message) for each in notices] == [True] * bool(notice)
    assert found.scores() == pytest.approx(clean.scores())
    for angles in zip(found.episodes[0].samples[1:3], clean.episodes[0].samples[1:3], strict=True):
        np.testing.assert_allclose(*np.exp(1j * np.array(angles)), atol=1e-6)
    assert np.abs(found.episodes[0].samples.motor_pos).max() < math.pi


def test_a_hole_is_no_time_upright(log, save):
    clean = api.load_recording(save(log, "clean"))
    with pytest.warns(UserNotice, match=r"a hole of 600\.\d s"):
        found = api.load_recording(save(second_half_later(log, 600e6)))
    assert found.scores().longest_upright_s <= clean.scores().longest_upright_s + 1e-6
    assert found.timing()["duration_s"] == pytest.approx(clean.timing()["duration_s"], abs=0.1)


def test_logs_that_were_joined_on_one_clock_are_two_episodes(log, save):
    clean = api.load_recording(save(log, "clean")).scores()
    with pytest.warns(UserNotice, match="joined end to end"):
        found = api.load_recording(save(joined(log, np.ptp(log["time_us"]) + 20e3))).scores()
    assert found == pytest.approx(clean._replace(episodes=2, falls=2 * clean.falls))


def test_speeds_in_another_unit_and_a_few_lost_rows_are_told(log, save):
    with pytest.warns(UserNotice, match="speeds are taken from the angles"):
        found = api.load_recording(save(scaled(SPEEDS, 180 / math.pi)(log)))
    assert np.abs(found.episodes[0].samples.motor_vel).max() < 15
    with pytest.warns(UserNotice, match="leaving out 2 of"):
        api.load_recording(save(without(lambda rows: np.isin(rows, [5, 20]))(log)))


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    ("name", "code"),
    [("balances", Code.BALANCED), ("partial", Code.FELL), ("swings", Code.NEVER_SWUNG_UP)],
)
def test_the_real_logs_draw_no_warning_and_the_right_verdict(rig_data, name, code):
    assert judge(api.load_recording(rig_data / f"{name}.npz")).code is code
