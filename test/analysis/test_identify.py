import json
from dataclasses import replace

import numpy as np
import pytest
from click.testing import CliRunner

from furuta_ros.analysis.identification.calibration import Calibration
from furuta_ros.analysis.identification.commands import with_contract
from furuta_ros.analysis.identification.measurement import measure
from furuta_ros.analysis.identification.prediction import predict
from furuta_ros.analysis.identification.windows import Timeline
from furuta_ros.cli.main import furuta
from furuta_ros.contract.frame import Sample
from furuta_ros.contract.rig_file import RigParams, read_rig
from furuta_ros.contract.settings import Contract
from furuta_ros.errors import UserError, UserNotice
from furuta_ros.policy import load
from furuta_ros.recordings.npz_log import write_log
from furuta_ros.recordings.reading import read_recording
from furuta_ros.recordings.recording import Recording, Trajectory
from furuta_ros.resources import bundled_policy
from furuta_ros.sim.batch import TwinBatch

DEFAULT = RigParams()
HIDDEN = RigParams(
    pendulum_com_m=0.07,
    arm_length_m=0.08,
    delay_s=0.027,
    motor_lag_s=0.006,
    max_velocity_rad_s=4.2,
    sensor_bias_rad=0.04,
    steps_per_rev=3200,
)


def record(rig, contract, policy, seconds, start=None):
    """A run of the twin, and the rig as that episode drew it."""
    batch, rows = TwinBatch(contract, rig, 1, np.random.default_rng(1)), []
    if start:
        batch.reset(np.array([True]), np.array([start]))
    for _ in range(round(seconds * contract.control_freq_hz)):
        sample = batch.sample
        rows.append(np.concatenate((*sample, batch.step(policy(batch.observation)).action)))
    *columns, actions = np.transpose(rows)
    episode = Trajectory(Sample(*columns), actions, *np.full((5, len(rows)), np.nan))
    drawn = batch.twin.variations[0]._asdict()
    del drawn["arm_dry_friction_nm"], drawn["motor_strength"]
    return Recording("twin", [episode], contract=contract), rig.replace(**drawn)


def shaking():
    """A poor controller: noise, with a pull towards the centre."""
    rng = np.random.default_rng(0)
    return lambda seen: rng.normal(0, 0.5, 1) - 0.5 * seen[:, 0] - 0.05 * seen[:, 3]


def calibrate(recording):
    runs = [with_contract(recording, None)]
    return Calibration(measure(runs, DEFAULT).estimates, runs, DEFAULT)


def undetermined(calibration):
    return {finding.name for finding in calibration.findings if finding.needs}


def assert_recovers(found, true):
    assert found.swing_freq_rad_s == pytest.approx(true.swing_freq_rad_s, rel=0.03)
    assert found.coupling == pytest.approx(true.coupling, rel=0.03)
    total_s = true.delay_s + true.motor_lag_s
    assert found.delay_s + found.motor_lag_s == pytest.approx(total_s, abs=0.002)
    assert found.sensor_bias_rad == pytest.approx(true.sensor_bias_rad, abs=0.015)


def run(*words):
    return CliRunner().invoke(furuta, list(map(str, words)), catch_exceptions=False).stdout


@pytest.mark.long
def test_a_noisy_run_that_mostly_balances():
    policy = load(bundled_policy())
    recording, true = record(DEFAULT, policy.contract, policy, 30)
    assert recording.scores().upright_fraction > 0.8
    found = calibrate(recording).rig
    assert_recovers(found, true)
    assert found.vibration_rad == found.ramp_skip_steps == 0


@pytest.mark.long
@pytest.mark.parametrize(
    "keys",
    [
        pytest.param({"control_freq_hz": 35}, marks=pytest.mark.long),
        {"control_freq_hz": 100, "action_mode": "velocity", "action_smooth_window": 3},
        pytest.param(
            {"control_freq_hz": 50, "action_mode": "position_delta", "velocity_source": "filtered"},
            marks=pytest.mark.long,
        ),
    ],
)
def test_other_rates_and_modes(keys):
    recording, true = record(HIDDEN, Contract(**keys), shaking(), 12)
    assert_recovers(calibrate(recording).rig, true)


@pytest.mark.long
def test_a_rough_rig_with_a_spike():
    rough = {"tick_jitter_s": 0.006, "ramp_skip_steps": 0.5, "vibration_rad": 0.003}
    rig = HIDDEN.replace(tilt_forward_rad=0.04, **rough)
    policy = load(bundled_policy())
    recording, _ = record(rig, policy.contract.replace(domain_randomization=False), policy, 20)
    recording.episodes[0].samples.pendulum_pos[200] += np.radians(50)
    found = calibrate(recording).rig
    assert_recovers(found, rig)
    assert found.max_velocity_rad_s == pytest.approx(4.2, rel=0.02)
    assert found.steps_per_rev == 3200
    for key in (*rough, "tilt_forward_rad"):
        assert getattr(found, key) == pytest.approx(getattr(rig, key), rel=0.3), key


@pytest.mark.long
@pytest.mark.parametrize(
    ("bend_deg", "phase_rad"),
    [
        (3, 0.3),
        pytest.param(3, -1.5, marks=pytest.mark.long),
        pytest.param(5, 2.2, marks=pytest.mark.long),
    ],
)
def test_a_bent_angle_is_measured_and_named(bend_deg, phase_rad):
    bend_rad = np.radians(bend_deg)
    rig = DEFAULT.replace(magnet_bend_rad=bend_rad, magnet_phase_rad=phase_rad)
    policy = load("adaptive")
    recording, _ = record(rig, policy.contract.replace(domain_randomization=False), policy, 8)
    with pytest.warns(UserNotice, match="magnet bends"):
        found = calibrate(recording).rig
    assert found.magnet_bend_rad == pytest.approx(bend_rad, rel=0.15)
    assert found.magnet_phase_rad == pytest.approx(phase_rad, abs=0.2)
    assert_recovers(found, rig)


@pytest.mark.long
def test_a_zero_that_was_taken_aside_is_named():
    contract = Contract(control_freq_hz=50, domain_randomization=False)
    recording, _ = record(DEFAULT.replace(sensor_bias_rad=0.26), contract, shaking(), 5)
    with pytest.warns(UserNotice, match="15° aside when it was zeroed"):
        calibrate(recording)


@pytest.mark.long
def test_a_free_swing_gives_friction_and_leaves_the_motor_alone():
    rig = HIDDEN.replace(viscous_friction_nm_s=3e-5, dry_friction_nm=9e-5)
    contract = Contract(control_freq_hz=50, domain_randomization=False)
    recording, _ = record(rig, contract, lambda _: [0.0], 8, start=[0, 2.5, 0, 0])
    calibration = calibrate(recording)
    found = calibration.rig
    assert found.swing_freq_rad_s == pytest.approx(rig.swing_freq_rad_s, rel=0.005)
    assert found.viscous_friction_nm_s == pytest.approx(3e-5, rel=0.15)
    assert found.dry_friction_nm == pytest.approx(9e-5, rel=0.15)
    assert {"coupling", "delay plus lag", "speed cap"} <= undetermined(calibration)
    assert (found.arm_length_m, found.delay_s) == (DEFAULT.arm_length_m, DEFAULT.delay_s)


def test_a_rig_at_rest_shows_only_its_bias():
    contract = Contract(control_freq_hz=50, domain_randomization=False)
    recording, _ = record(HIDDEN, contract, lambda _: [0.0], 3, start=[0, 0, 0, 0])
    changed = calibrate(recording).rig.model_dump(exclude_defaults=True)
    assert changed.keys() == {"sensor_bias_rad", "bias_spread_rad"}
    assert changed["sensor_bias_rad"] == pytest.approx(0.04, abs=0.003)


@pytest.fixture(scope="module")
def shaken():
    contract = Contract(control_freq_hz=50, domain_randomization=False)
    return record(HIDDEN, contract, shaking(), 10)[0].episodes[0]


def test_without_commands_the_pendulum_is_still_measured(shaken):
    calibration = calibrate(Recording("x", [shaken._replace(actions=shaken.latency_s)]))
    assert calibration.rig.coupling == pytest.approx(HIDDEN.coupling, rel=0.03)
    assert "delay plus lag" in undetermined(calibration)


def test_a_reversed_sign_and_too_little_data_are_refused(shaken):
    samples = shaken.samples
    mirrored = samples._replace(pendulum_pos=-samples.pendulum_pos, pendulum_vel=-samples[4])
    for episode, words in (
        (shaken._replace(samples=mirrored), "wrong way round"),
        (shaken.rows(slice(20)), "too little"),
    ):
        with pytest.warns(UserNotice, match="--policy"), pytest.raises(UserError, match=words):
            calibrate(Recording("x", [episode]))


def test_the_true_rig_predicts_far_better_than_another(shaken):
    runs = [with_contract(Recording("x", [shaken], contract=Contract()), None)]
    true, other = (predict(runs, Timeline(runs), rig).errors() for rig in (HIDDEN, DEFAULT))
    for key, error_rad in true.items():
        assert error_rad < min(0.01, other[key] / 4)


def test_the_command_writes_a_rig_file_and_a_plot_once(bags, shaken, tmp_path):
    preset = Contract(control_freq_hz=50, obs_history_len=4)
    bag = bags.write(tmp_path / "essai é", bags.messages([shaken], preset.identity))
    assert "swing frequency" in run("identify", bag, "--out", tmp_path / "mon rig.yaml")
    assert_recovers(read_rig(tmp_path / "mon rig.yaml"), HIDDEN)
    assert (tmp_path / "mon rig.png").read_bytes().startswith(b"\x89PNG")
    with pytest.raises(UserError, match="already exists"):
        run("identify", bag, "--out", tmp_path / "mon rig.yaml")


@pytest.mark.long
@pytest.mark.filterwarnings("ignore::furuta_ros.errors.UserNotice")
@pytest.mark.parametrize(
    ("flaw", "words"),
    [("velocity mode", "--policy is"), ("at rest", "determines nothing"), ("loose", "magnet")],
)
def test_no_rig_file_comes_of_a_fit_that_cannot_be_trusted(tmp_path, flaw, words):
    """Each log says that its actions are accelerations."""
    contract = Contract(control_freq_hz=50, domain_randomization=False)
    true = contract.replace(action_mode="velocity") if flaw == "velocity mode" else contract
    policy = (lambda _: [0.0]) if flaw == "at rest" else shaking()
    episode = record(HIDDEN, true, policy, 8, start=[0, 0, 0, 0])[0].episodes[0]
    if flaw == "loose":
        episode.samples.pendulum_pos[:] += np.random.default_rng(0).normal(0, 0.05, 400).cumsum()
    write_log(tmp_path / "run.npz", Recording("", [episode], contract=contract))
    with pytest.raises(UserError, match=words):
        run("identify", tmp_path / "run.npz", "--out", tmp_path / "rig.yaml")
    assert [path.name for path in tmp_path.iterdir()] == ["run.npz"]


@pytest.mark.long
@pytest.mark.filterwarnings("ignore::furuta_ros.errors.UserNotice")
def test_the_rig_file_keeps_the_recording_s_wiring_unless_another_is_named(shaken, tmp_path):
    for name, is_reversed in (("reversed.npz", True), ("usual.npz", False)):
        wiring = HIDDEN.replace(reverse_motor=is_reversed).wiring
        write_log(tmp_path / name, Recording("", [shaken], wiring=wiring))
    run("identify", tmp_path / "reversed.npz", "--out", tmp_path / "a.yaml")
    assert read_rig(tmp_path / "a.yaml").reverse_motor
    both = (tmp_path / "reversed.npz", tmp_path / "usual.npz", "--out", tmp_path / "b.yaml")
    with pytest.raises(UserError, match="another reverse_motor"):
        run("identify", *both)
    (tmp_path / "given.yaml").write_text("reverse_motor: false")
    run("identify", *both, "--rig", tmp_path / "given.yaml")
    assert not read_rig(tmp_path / "b.yaml").reverse_motor


@pytest.mark.long
def test_free_swings_between_episodes_show_the_friction(bags, tmp_path):
    rig = DEFAULT.replace(viscous_friction_nm_s=3e-5, dry_friction_nm=9e-5)
    contract = Contract(control_freq_hz=50, obs_history_len=4, domain_randomization=False)
    episode = record(rig, contract, shaking(), 1.5)[0].episodes[0]
    swing = record(rig, contract, lambda _: [0.0], 8, start=[0, 2.5, 0, 0])[0].episodes[0]
    messages = list(bags.messages([swing, episode], contract.identity))
    for topic, message in messages:
        if topic == "rig/status" and message.episode == 1:
            message.state, message.engaged = 0, True  # Resetting, with the arm held.
    recording = read_recording(bags.write(tmp_path / "bag", messages))
    assert len(recording.episodes) == 1 and len(recording.free_swings[0].actions) >= 400
    recording = replace(recording, pauses=[swing])  # Without the bag's made-up first rows.
    found = calibrate(recording).rig
    assert found.viscous_friction_nm_s == pytest.approx(3e-5, rel=0.15)
    assert found.dry_friction_nm == pytest.approx(9e-5, rel=0.15)
    both = (recording, replace(recording, pauses=[]))
    with_swings, without = (measure([with_contract(r, None)], DEFAULT).estimates for r in both)
    assert with_swings["dry"].sigma < without["dry"].sigma / 2


@pytest.fixture(scope="module")
def real_rigs(rig_data, tmp_path_factory):
    folder = tmp_path_factory.mktemp("rigs")
    for name in ("balances", "partial", "swings"):
        run("identify", rig_data / f"{name}.npz", "--out", folder / f"{name}.yaml")
    return folder


def scores_in(rig, policy, duration_s, episodes):
    words = ("--no-randomize", "--json", "--duration", duration_s, "--episodes", episodes)
    return json.loads(run("eval", policy, "--rig", rig, *words))


def imported(rig_data, name, cap_rad_s, out):
    flags = ("--control-freq-hz", 50, "--action-mode", "accel", "--max-velocity-rad-s", cap_rad_s)
    run("import", rig_data / f"{name}.zip", "--out", out, *flags)
    return out


@pytest.mark.long
def test_the_twin_predicts_the_policy_that_balances(rig_data, real_rigs, tmp_path):
    policy, rig = imported(rig_data, "balances", 7.14, tmp_path), real_rigs / "balances.yaml"
    scores = scores_in(rig, policy, 60, 8)
    assert scores["upright_fraction"] == pytest.approx(0.985, abs=0.03)
    assert scores["mean_abs_action_change"] == pytest.approx(0.224, rel=0.3)
    assert scores_in(rig, policy, 3, 256)["time_to_upright_s"] == pytest.approx(0.88, abs=0.4)


@pytest.mark.long
def test_the_twin_predicts_the_policy_that_keeps_falling(rig_data, real_rigs, tmp_path):
    scores = scores_in(
        real_rigs / "partial.yaml", imported(rig_data, "partial", 5, tmp_path), 30, 16
    )
    assert scores["upright_fraction"] == pytest.approx(0.441, abs=0.15)


@pytest.mark.long
@pytest.mark.parametrize("name", ["balances", "partial", "swings"])
@pytest.mark.parametrize("policy", ["adaptive", "robust"])
def test_the_bundled_policy_holds_the_real_rigs(real_rigs, name, policy):
    assert read_rig(real_rigs / f"{name}.yaml").tick_jitter_s > 0.007
    scores = scores_in(real_rigs / f"{name}.yaml", policy, 10, 16)
    assert scores["upright_fraction"] > 0.8
    assert scores["hard_stops"] == 0


@pytest.mark.parametrize("cable_nm_rad", [0, 2e-4])
def test_a_cable_across_the_pivot_is_found_only_if_it_is_there(cable_nm_rad):
    policy, rig = load("robust"), RigParams(pendulum_com_m=0.08, cable_spring_nm_rad=cable_nm_rad)
    found = calibrate(record(rig, policy.contract, policy, 6)[0]).rig
    assert found.cable_spring_nm_rad == pytest.approx(cable_nm_rad, rel=0.25)
