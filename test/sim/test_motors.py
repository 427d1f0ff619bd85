"""DC and brushless motors: their keys, their twin and their servo."""

import math

import numpy as np
import pytest
from scipy.integrate import solve_ivp

from furuta_ros import api
from furuta_ros.contract import Contract, RigParams, read_rig
from furuta_ros.contract.frame import ONLY_ROW
from furuta_ros.contract.observation import Observations
from furuta_ros.errors import UserError
from furuta_ros.policy import LinearModel, load
from furuta_ros.policy.setup import resolve
from furuta_ros.sim.batch import TwinBatch
from furuta_ros.sim.drawing.urdf import build_urdf
from furuta_ros.sim.population import POPULATIONS
from furuta_ros.sim.servo_motor import measure_motors

QUBE = read_rig("qube-servo-2")
BRUSHLESS = RigParams(motor="brushless", max_torque_nm=0.05, arm_inertia_kg_m2=1e-4)
VOLTS = {"action_mode": "voltage", "max_velocity_rad_s": 20}


def twins(rig, count=1, state=(0, 0, 0, 0), **keys):
    contract = Contract.parse({"domain_randomization": False} | keys)
    batch = TwinBatch(contract, rig, count, np.random.default_rng(0))
    batch.reset(np.ones(count, dtype=bool), np.tile(np.array(state, float), (count, 1)))
    return batch


def states(batch, actions):
    rows = []
    for action in actions:
        batch.step(np.broadcast_to(action, batch.count))
        rows.append(batch.twin.physics.state.copy())
    return np.array(rows)


@pytest.mark.parametrize(
    ("text", "named"),
    [
        ("motor: DC", "supply_v must be given"),
        ("motor: brushless", "max_torque_nm must be given"),
        ("supply_v: 12", "supply_v is for a dc motor, but motor is stepper"),
        ("motor: dc\nsupply_v: 12\nsteps_per_rev: 200", "steps_per_rev is for a stepper"),
        ("motor: dc\nsupply_v: 12\ndead_band_v: 12", "dead_band_v must be less"),
        ("motor: dc\nsupply_v: 12\nmotor_resistance_ohm: -1", "motor_resistance_ohm is '-1'"),
        ("motor: dc\nsupply_v: 12\nmotor_kt_nm_a: 0.04", "motor_resistance_ohm, arm_inertia"),
        ("arm_limit_deg: 5", "arm_limit_deg is '5'"),
        (QUBE.replace(motor_resistance_ohm=200).to_yaml(), "too weak to swing"),
        (QUBE.replace(gear_ratio=1000).to_yaml(), "too weak to swing"),
    ],
    ids=range(10),
)
def test_a_missing_or_impossible_constant_is_refused_by_its_key(furuta, tmp_path, text, named):
    (tmp_path / "rig.yaml").write_text(text)
    done = furuta("eval", "adaptive", "--rig", tmp_path / "rig.yaml")
    assert done.returncode == 2 and named in done.stderr


def test_what_a_rig_cannot_do_is_refused_by_name(furuta, tmp_path):
    done = furuta("train", "--config", "voltage", "--out", tmp_path / "run")
    assert done.returncode == 2 and "has a stepper motor" in done.stderr
    assert not (tmp_path / "run").exists()
    with pytest.raises(UserError, match="has a brushless motor"):
        resolve(None, "voltage", BRUSHLESS)
    done = furuta("distill", "robust", "--out", tmp_path / "b", "--rig", "qube-servo-2")
    assert "drives a stepper" in done.stderr
    with pytest.raises(UserError, match=r"target must be within ±0\.24"):
        api.evaluate("adaptive", rig=RigParams(arm_limit_deg=60), arm_target_rad=1.2)
    with pytest.raises(UserError, match="200 at the most"):
        resolve("classical", keys={"control_freq_hz": 250}, drives_motor=True)


def test_the_twin_follows_the_equations_of_a_geared_motor_and_a_pendulum():
    keys = {"motor": "dc", "supply_v": 6, "motor_resistance_ohm": 5, "motor_kt_nm_a": 0.01}
    keys |= {"gear_ratio": 4, "gear_efficiency": 0.8, "dead_band_v": 0.5, "arm_limit_deg": None}
    keys |= {"arm_inertia_kg_m2": 2e-4, "arm_viscous_friction_nm_s": 3e-4, "delay_s": 0}
    keys |= {"arm_dry_friction_nm": 2e-3, "arm_spring_nm_rad": 4e-3, "motor_lag_s": 0}
    keys |= {"pendulum_mass_kg": 0.03, "dry_friction_nm": 0, "max_velocity_rad_s": 20}
    mass, length, com, axial = 0.03, 0.065, 0.051, 8.06e-8
    inertia, shared = 8.06e-6 + mass * com**2, mass * length * com
    asked_v = 9 * np.sin(np.arange(60) / 5)  # More than the supply.

    def slope(time_s, state):
        arm, angle, arm_speed, speed = state
        volts = np.clip(asked_v[min(int(time_s * 100), 59)], -6, 6)
        volts = math.copysign(max(abs(volts) - 0.5, 0), volts)
        torque = 0.8 * 4 * 0.01 * (volts - 4 * 0.01 * arm_speed) / 5
        torque -= 3e-4 * arm_speed + 2e-3 * math.tanh(arm_speed / 0.01) + 4e-3 * arm
        sin, cos = math.sin(angle), math.cos(angle)
        turning = 2e-4 + mass * length**2 + inertia * sin**2 + axial * cos**2
        lever = (inertia - axial) * sin * cos
        forces = (
            torque + shared * sin * speed**2 - 2 * lever * arm_speed * speed,
            lever * arm_speed**2 - mass * 9.81 * com * sin - 9.57e-6 * speed,
        )
        matrix = [[turning, shared * cos], [shared * cos, inertia]]
        return arm_speed, speed, *np.linalg.solve(matrix, forces)

    times_s = np.arange(1, 61) / 100
    expected = solve_ivp(slope, (0, 0.6), (0, 1, 0, 0), t_eval=times_s, max_step=1e-3).y.T
    found = states(twins(RigParams.parse(keys), state=(0, 1, 0, 0), **VOLTS), asked_v / 10)[:, 0]
    assert np.ptp(expected[:, :2], axis=0).min() > 0.8
    assert np.abs(found - expected)[:, :2].max() < 0.04


def test_backlash_is_taken_up_before_the_arm_moves():
    rig = QUBE.replace(delay_s=0, dead_band_v=0)
    tight, loose = (
        states(twins(rig.replace(backlash_rad=play), **VOLTS), [0.02] * 4)[:, 0, 2]
        for play in (0, 0.19)
    )
    # At 0.2 V the free rotor makes 4.8 rad/s, so half of the play takes it 20 ms.
    assert loose[:2] == pytest.approx([0, 0], abs=2e-3) and tight[1] > 0.01
    assert loose[2:] == pytest.approx(tight[:2], rel=0.15)


def test_a_reset_forgets_the_gears_play_and_the_heat():
    batch, runs = twins(QUBE.replace(backlash_rad=0.03), **VOLTS), []
    for _ in range(2):
        batch.reset(ONLY_ROW, np.zeros((1, 4)))
        runs.append(states(batch, [0.3] * 5))
    assert (runs[0] == runs[1]).all()


def test_the_probe_finds_the_gain_and_the_dead_band_of_any_motor():
    rigs = [*POPULATIONS["dc"].draw_many(47, 5), BRUSHLESS, read_rig("armandpl")]
    gains, drags, dead_bands, _ = measure_motors(rigs)
    for rig, gain, drag, dead_band in zip(rigs, gains, drags, dead_bands, strict=True):
        inertia = rig.turning_inertia_kg_m2 - rig.coupling**2 * rig.pivot_inertia_kg_m2
        assert gain == pytest.approx(rig.stall_torque_nm / inertia, rel=0.15)
        assert drag / gain == pytest.approx(rig.back_emf_share_s, abs=0.025)
        assert dead_band == pytest.approx(rig.dead_band_share, abs=0.06)


@pytest.mark.parametrize("mode", ["accel", "velocity", "position_delta"])
@pytest.mark.parametrize("rig", [read_rig("srv02"), BRUSHLESS], ids=["dc", "brushless"])
def test_the_servo_moves_the_arm_as_a_stepper_would(rig, mode):
    actions = 0.3 * np.cos(np.arange(60) / 4)
    stepper = RigParams(delay_s=rig.delay_s, motor_lag_s=rig.motor_lag_s)
    servo, steps = (states(twins(r, action_mode=mode), actions)[:, 0, 0] for r in (rig, stepper))
    assert np.ptp(steps) > 0.08 and np.abs(servo - steps).max() < 0.15 * np.ptp(steps)


def test_a_motor_whose_wires_are_swapped_is_measured_so():
    batch = twins(QUBE, action_mode="position_delta")
    batch.twin.physics.vary(0, batch.twin.variations[0]._replace(motor_strength=-1.0))
    batch.twin.motor.servo.measure_motors()
    arm = states(batch, [0.0] * 60 + [0.5] * 20 + [0.0] * 20)[:, 0, 0]
    assert np.abs(arm[:60]).max() < 0.2 and arm[-1] == pytest.approx(0.4, abs=0.02)


@pytest.mark.parametrize("keys", [VOLTS, {}], ids=["voltage", "accel"])
@pytest.mark.parametrize(
    ("name", "stop_deg"),
    [
        ("qube-servo-2", 90),
        *(
            pytest.param(name, 135, marks=pytest.mark.long)
            for name in ("qube-servo-2", "qube-servo-3", "srv02", "armandpl")
        ),
    ],
)
def test_no_actions_take_the_arm_to_its_stop(name, stop_deg, keys):
    rng, batch = (
        np.random.default_rng(0),
        twins(read_rig(name).replace(arm_limit_deg=stop_deg), 32, **keys),
    )
    flips = rng.random((400, 32)) < np.linspace(0, 0.1, 32)
    furthest_deg = np.degrees(
        np.abs(states(batch, (-1.0) ** np.cumsum(flips, axis=0))[..., 0]).max()
    )
    print(f"{furthest_deg:.1f}°")
    assert (
        stop_deg - 12 < furthest_deg < stop_deg - 3 and not batch.twin.motor.servo.is_blocked.any()
    )


def test_an_arm_on_a_slip_ring_turns_on_and_is_seen():
    rig = QUBE.replace(arm_limit_deg="none", arm_spring_nm_rad=0)
    batch = twins(rig)
    assert not any(batch.step([0.5]).terminated[0] for _ in range(150))
    assert batch.observation[0, 0] == pytest.approx(batch.twin.physics.state[0, 0], abs=0.01)
    assert batch.observation[0, 0] > 2 * math.pi and build_urdf(rig).count('"continuous"') == 2


def test_a_motor_that_pushes_a_creeping_arm_is_kept_cool():
    batch = twins(QUBE.replace(delay_s=0), **VOLTS)
    batch.twin.physics._to_change(0).dof_damping[0] = 0.2  # It gives way, so it is not blocked.
    speeds = np.diff(states(batch, [1.0] * 300)[:, 0, 0])
    assert speeds[-100:].mean() == pytest.approx(0.4 * speeds[10:20].mean(), rel=0.15)


def test_the_linear_model_predicts_the_twin_and_its_lqr_balances_in_volts():
    rig = QUBE.replace(dead_band_v=0, arm_dry_friction_nm=0, dry_friction_nm=0)
    batch = twins(rig, state=(0.3, math.pi + 0.02, 0, 0), **VOLTS)
    model, state = LinearModel(batch.contract, rig), np.array([0.3, 0.02, 0, 0, 0])
    for action in np.linspace(0.05, 0, 10):
        batch.step([action])
        state = model.A @ state + model.B[:, 0] * action
    change = batch.twin.physics.state[0] - [0.3, math.pi + 0.02, 0, 0]
    assert change == pytest.approx(state[:4] - [0.3, 0.02, 0, 0], rel=0.05, abs=0.002)
    gains = model.lqr(0.1, 1, 0.001, 0)
    for _ in range(300):
        batch.step(-model.state(Observations(batch.observation, batch.contract)) @ gains.T)
    assert abs(batch.sample.theta[0]) < 0.02 and abs(batch.sample.motor_pos[0]) < 0.1


def test_a_contract_of_500_hz_ticks_every_2_ms():
    batch = twins(QUBE, control_freq_hz=500, **VOLTS)
    states(batch, [0.1] * 50)
    assert batch.sample.time_s[ONLY_ROW] == pytest.approx(0.1)


@pytest.mark.parametrize(
    ("count", "servo_hz", "least"),
    [
        (16, 500, 0.9),
        *(pytest.param(500, *each, marks=pytest.mark.long) for each in ((1000, 0.99), (500, 0.97))),
    ],
)
def test_adaptive_holds_the_dc_population_within_127_degrees(count, servo_hz, least):
    rigs = [rig.replace(servo_hz=servo_hz) for rig in POPULATIONS["dc"].draw_many(count, 0)]
    policy = load("adaptive")
    batch = TwinBatch(policy.contract, rigs[0], count, np.random.default_rng(0))
    for row, rig in enumerate(rigs):
        batch.twin.change_rig(row, rig)
    batch.reset(np.ones(count, dtype=bool))
    run, furthest_rad, upright = batch.twin.motor.run, [], []

    def watched(*arguments):
        trace = run(*arguments)
        furthest_rad.append(np.abs(trace[..., 0]).max())
        return trace

    batch.twin.motor.run = watched
    for _ in range(600):
        batch.step(policy(batch.observation))
        upright.append(np.abs(batch.sample.theta) <= math.radians(15))
    held = np.mean(np.mean(upright[-200:], axis=0) >= 0.95)
    print(f"held {held:.3f}, and the furthest arm was at {math.degrees(max(furthest_rad)):.1f}°")
    assert held >= least and math.degrees(max(furthest_rad)) < 127


@pytest.mark.long
@pytest.mark.parametrize(
    ("policy", "rig"),
    [
        *(
            ("adaptive", name)
            for name in ("qube-servo-2", "qube-servo-3", "srv02", "armandpl", "stock")
        ),
        ("adaptive", BRUSHLESS),
        ("adaptive", read_rig("srv02").replace(backlash_rad=math.radians(1))),
        ("classical", "qube-servo-2"),
    ],
    ids=range(8),
)
def test_a_stepper_s_policy_holds_each_preset(policy, rig):
    scores = api.evaluate(policy, rig=rig, episodes=64, episode_length_s=12).scores
    print(scores)
    assert scores.held_rate >= (0.8 if rig == "armandpl" else 0.99)  # Its encoder is coarse.
    assert not scores.hard_stops
