"""Logs of voltages: from twins whose constants are hidden, and from real QUBEs."""

import json
import runpy
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from scipy.signal import savgol_filter

from furuta_ros import api
from furuta_ros.analysis.identification.commands import Run
from furuta_ros.analysis.identification.motor_fit import motor_values
from furuta_ros.analysis.identification.prediction import compare_with_twin
from furuta_ros.contract import Contract, read_rig
from furuta_ros.contract.observation import Observations
from furuta_ros.errors import UserError
from furuta_ros.recordings.recording import QUANTITIES, Recording, Trajectory
from furuta_ros.sim.batch import TwinBatch
from furuta_ros.sim.physics import Physics

ROOT = Path(__file__).resolve().parents[2]
CLASSIC = f"{ROOT}/examples/qube_classic.py:QubeClassic"
CLASSIC_CONFIG = ROOT / "examples/qube_classic.yaml"


@pytest.fixture(scope="module")
def qube():
    if not (folder := ROOT.parent / "shared" / "qube-data").is_dir():
        pytest.skip("the recordings of real QUBEs are not beside the checkout")
    return folder


def write_log(path, rig, header="time_s,arm_rad,pendulum_rad,voltage_v", factor=1):
    """Six seconds of random voltages, which come back to the centre."""
    keys = {"action_mode": "voltage", "max_velocity_rad_s": 20, "domain_randomization": False}
    rng, rows = np.random.default_rng(1), []
    batch = TwinBatch(Contract.parse(keys), rig, 1, rng)
    for volts in np.repeat(rng.uniform(-4, 4, 50), 12):
        volts = volts - 2 * batch.sample.motor_pos[0]
        rows.append((*np.ravel(batch.sample[:3]), factor * volts))
        batch.step([volts / 10])
    np.savetxt(path, rows, "%.8g", ",", header=header, comments="")
    return path


@pytest.mark.parametrize("name", ["qube-servo-3", pytest.param("srv02", marks=pytest.mark.long)])
def test_a_hidden_motor_is_found_from_its_log_alone(tmp_path, name):
    rig = read_rig(name)
    log = write_log(
        tmp_path / "log.csv", rig, "Time (s),Arm (rad),Pendulum (rad),Voltage (mV)", 1e3
    )
    api.identify(log).save(tmp_path / "rig.yaml")
    fitted = read_rig(tmp_path / "rig.yaml")
    found, true = motor_values(fitted, 1), motor_values(rig, 1)
    for key in ("frequency", "coupling", "reaction", "motor_gain", "drag"):
        assert found[key] == pytest.approx(true[key], rel=0.06), key
    assert found["spring"] == pytest.approx(true["spring"], abs=0.7)
    assert found["dead_band_v"] == pytest.approx(true["dead_band_v"], abs=0.1)
    assert found["response_s"] == pytest.approx(true["response_s"], abs=0.002)
    assert fitted.arm_counts_per_rev == rig.arm_counts_per_rev
    assert "steps" not in (tmp_path / "rig.yaml").read_text()


@pytest.mark.long
def test_actions_are_not_taken_for_volts_where_the_supply_or_the_servo_cut_them():
    rig = read_rig("qube-servo-2").replace(supply_v=4)
    keys = {"action_mode": "voltage", "max_velocity_rad_s": 20, "domain_randomization": False}
    contract, rng, rows = Contract.parse(keys), np.random.default_rng(0), []
    batch = TwinBatch(contract, rig, 1, rng)
    for action in np.repeat(rng.uniform(-0.6, 0.6, 40), 20):
        rows.append((*np.ravel(batch.sample), action))
        batch.step([action])
    episode = Trajectory.of(dict(zip(QUANTITIES, np.transpose(rows), strict=False)))
    run = Run(Recording("run", [episode], wiring=rig.wiring), contract)
    assert np.abs(episode.samples.motor_pos).max() > 2
    assert compare_with_twin(run, rig)[1] == ""
    found = api.identify(replace(run.recording, contract=contract), rig=rig).rig
    assert found.motor_resistance_ohm == pytest.approx(rig.motor_resistance_ohm, rel=0.15)


def test_a_log_has_the_stops_of_the_rig_that_is_named_and_a_supply_is_no_motor(furuta, tmp_path):
    time_s, log = np.arange(300) / 50, tmp_path / "log.csv"
    table = np.transpose([time_s, time_s / 2, np.pi + 0 * time_s, 12 + np.sin(time_s) / 10])
    np.savetxt(log, table, delimiter=",", header="time_s,arm_rad,pendulum_rad,Voltage", comments="")
    with pytest.warns(api.UserNotice, match="the supply's"):
        assert api.load_recording(log, pendulum_zero="hanging").rig.has_stepper
    for rig, hard_stops in (("stock", 1), ("armandpl", 0)):
        figures = json.loads(
            furuta("report", log, "--rig", rig, "--pendulum-zero=hanging", "--json").stdout
        )
        assert figures["hard_stops"] == hard_stops


@pytest.mark.long
def test_voltages_of_the_wrong_sign_are_named(tmp_path):
    with pytest.raises(UserError, match="negate that column"):
        api.identify(write_log(tmp_path / "log.csv", read_rig("qube-servo-3"), factor=-1))


def errors_deg(rig, episode):
    """The RMS errors of MuJoCo's twin after 0.2 s of recorded voltages, within each odd second."""
    time_s, *angles = episode.samples[:3]
    angles, tick_s = np.unwrap(angles), np.median(np.diff(time_s))
    ahead, window = round(0.2 / tick_s), int(0.036 / tick_s) | 1
    seconds = np.floor(time_s + 1e-9)
    starts = np.flatnonzero((seconds[:-ahead] % 2 == 1) & (seconds[:-ahead] == seconds[ahead:]))
    smooth = [savgol_filter(angles, window, 3, order, tick_s) for order in (0, 1)]
    bias, physics = np.array([0, rig.sensor_bias_rad]), Physics(rig, len(starts))
    physics.state[:] = np.vstack(smooth).T[starts] - [*bias, 0, 0]
    for ms in range(200):
        sent_s = time_s[starts] + (ms + 0.5) / 1000 - rig.delay_s - rig.motor_lag_s
        volts = episode.voltage_v[(sent_s / tick_s).astype(int)]
        physics.drive((volts - volts.clip(-rig.dead_band_v, rig.dead_band_v)) / rig.supply_v, 1)
    errors = physics.state[:, :2] + bias - angles.T[starts + ahead]
    return np.degrees(np.sqrt(np.mean(errors**2, axis=0)))


def even_seconds(recording):
    (episode,) = recording.episodes
    seconds = np.floor(episode.samples.time_s + 1e-9)
    parts = [episode.rows(seconds == each) for each in np.unique(seconds)[::2]]
    return replace(recording, episodes=[each for each in parts if len(each.actions) > 1])


def test_the_twin_predicts_the_seconds_of_a_real_qube_that_its_fit_did_not_see(qube):
    fall, swing = (api.load_recording(qube / f"{name}.csv") for name in ("fall", "swing-up"))
    rig = api.identify([fall, even_seconds(swing)]).rig
    arm_deg, pendulum_deg = errors_deg(rig, swing.episodes[0])
    print(f"arm {arm_deg:.1f}°, pendulum {pendulum_deg:.1f}°")
    assert arm_deg <= 3 and pendulum_deg <= 5
    assert (rig.arm_counts_per_rev, rig.pendulum_counts_per_rev) == (2048, 2048)


@pytest.mark.long
def test_an_older_qube_that_only_balances_is_predicted_too(qube):
    tracking = api.load_recording(qube / "tracking.csv")
    own = api.identify(even_seconds(tracking), rig="qube-servo-2").rig
    errors = [errors_deg(rig, tracking.episodes[0]) for rig in (read_rig("qube-servo-2"), own)]
    print(f"by the preset {errors[0].round(1)}, by its own fit {errors[1].round(1)}")
    assert (errors[1] < errors[0]).all()


def test_the_report_knows_a_real_qube(qube, furuta, tmp_path):
    words = ("--rig", "qube-servo-2", "--json", "--out", tmp_path / "report")
    figures = json.loads(furuta("report", qube / "swing-up.csv", *words).stdout)
    assert figures["verdict"] == "balanced" and figures["twin_fits"]
    assert figures["time_to_upright_s"] == pytest.approx(3.2, abs=0.1)
    assert "steps" not in furuta("report", qube / "fall.csv").stdout
    assert furuta("export", qube / "fall.csv", "--out", tmp_path / "copy.csv").returncode == 0
    assert (api.load_recording(tmp_path / "copy.csv").episodes[0].voltage_v == 0).all()


def test_the_example_gives_the_voltages_that_the_real_controller_gave(qube):
    (episode,) = api.load_recording(qube / "swing-up.csv").episodes
    contract = api.load_policy(CLASSIC, config=CLASSIC_CONFIG, rig="qube-servo-2").contract
    controller = runpy.run_path(CLASSIC.partition(":")[0])["QubeClassic"](contract)
    arm, theta = episode.samples.motor_pos, episode.samples.theta
    frames = np.transpose([arm, np.sin(theta), np.cos(theta), *[0 * arm] * 3])
    volts = [3 * controller(Observations(frame[None], contract))[0] for frame in frames]
    # The real filter started from zero, and had settled after a quarter of a second.
    assert np.percentile(np.abs(volts - episode.voltage_v)[60:], 99) < 0.01


@pytest.mark.long
def test_the_real_controller_swings_the_preset_up_as_fast_as_it_did_the_real_rig():
    keys = {"config": CLASSIC_CONFIG, "rig": "qube-servo-2", "domain_randomization": False}
    scores = api.evaluate(CLASSIC, **keys).scores
    print(scores)
    assert scores.held_rate >= 0.95 and scores.time_to_upright_s == pytest.approx(3.2, rel=0.3)
