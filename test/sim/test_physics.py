"""The twin's mechanics, against calculations that share no code with it."""

import math

import mujoco
import numpy as np
import pytest
from scipy.integrate import solve_ivp

from furuta_ros.contract.rig_file import RigParams
from furuta_ros.sim.model import build_mjcf
from furuta_ros.sim.model_pool import ModelPool
from furuta_ros.sim.physics import Physics
from furuta_ros.sim.population import POPULATIONS

M, D, L, G = 0.014, 0.051, 0.065, 9.81
INERTIA = 8.06e-6 + M * D**2
AXIAL = 8.06e-8
FRICTIONLESS = RigParams(viscous_friction_nm_s=0, dry_friction_nm=0)


def run(rig, angle, arm):
    physics = Physics(rig, 1)
    physics.state[0, 1] = angle
    return physics.follow(arm[None], np.array([len(arm) - 1]))[0]


@pytest.mark.parametrize("start", [0.0, 1.5, 2.6])
def test_the_pendulum_follows_furutas_equation(start):
    time = np.arange(501) / 1000

    def slope(t, state):
        angle, speed = state
        arm_speed, arm_accel = 4.5 * math.sin(15 * t), 67.5 * math.cos(15 * t)
        torque = -M * G * D * math.sin(angle) - M * L * D * math.cos(angle) * arm_accel
        torque += (INERTIA - AXIAL) * math.sin(angle) * math.cos(angle) * arm_speed**2
        return speed, (torque - 9.57e-6 * speed - 2.93e-5 * math.tanh(speed / 1e-3)) / INERTIA

    expected = solve_ivp(slope, (0, 0.5), (start, 0), t_eval=time[1:], rtol=1e-8, method="LSODA")
    arm = 0.3 * (1 - np.cos(15 * time))
    trace = run(RigParams(), start, arm)
    assert np.ptp(expected.y[0]) > 1
    assert np.abs(trace[:, 0] - arm[1:]).max() < 5e-4
    assert np.abs(trace[:, 1] - expected.y[0]).max() < 0.025


def test_positive_arm_acceleration_drives_a_hanging_pendulum_negative():
    assert run(RigParams(), 0.0, 50 * (np.arange(30) / 1000) ** 2)[-1, 1] < -0.03


def test_energy_is_conserved_without_friction():
    trace = run(FRICTIONLESS, 2.5, np.zeros(20001))
    energy = INERTIA * trace[:, 3] ** 2 / 2 + M * G * D * (1 - np.cos(trace[:, 1]))
    start = M * G * D * (1 - math.cos(2.5))
    assert np.abs(energy / start - 1).max() < 0.01
    # The arm gives a little, and its servo damps that: the only way out for energy.
    assert energy[-2000:].mean() == pytest.approx(start, rel=0.005)


def test_small_swings_have_the_measured_frequency():
    angle = run(FRICTIONLESS, 0.1, np.zeros(10001))[:, 1]
    crossings = np.flatnonzero(np.diff(np.sign(angle)))
    assert math.pi / (np.diff(crossings).mean() / 1000) == pytest.approx(12.52, rel=0.005)


def test_dry_friction_holds_a_pendulum_that_is_nearly_down():
    assert run(RigParams(), 0.003, np.zeros(1001))[-1, 1] == pytest.approx(0.003, abs=6e-4)


def test_the_hard_stop_holds_against_the_motor():
    arm = run(RigParams(), 0.0, np.linspace(0, 3, 601))[:, 0]
    assert 135 <= math.degrees(arm.max()) < 136


def swung(steps, cores=1, is_coarse=False):
    """The states of 32 rigs whose arms sway for a second, in ticks of this many ms."""
    physics = Physics(RigParams(), 32)
    physics.cores = cores
    if is_coarse:
        physics.coarsen()
    for start_ms in range(0, 1000, steps):
        time_s = (start_ms + np.arange(steps + 1)) / 1000
        profile = np.linspace(0, 0.1, 32)[:, None] * (1 - np.cos(20 * time_s))
        assert physics.follow(profile, np.full(32, steps)).shape == (32, steps, 4)
    return physics.state


@pytest.mark.parametrize("steps", [20, 21])
def test_more_cores_change_nothing_and_coarse_steps_little(steps):
    exact = swung(steps)
    assert np.array_equal(swung(steps, cores=2), exact)
    np.testing.assert_allclose(swung(steps, is_coarse=True)[:, :2], exact[:, :2], atol=0.015)


@pytest.mark.parametrize("count", [1, 16, 37])
def test_a_rig_in_a_crowd_moves_as_it_does_in_its_own_model(count):
    rng, crowd = np.random.default_rng(count), ModelPool(count)
    start = rng.uniform(-1, 1, (count, 4)) * [2.3, 3, 3, 10]
    targets = start[:, :1] + np.linspace(0, rng.uniform(-1, 1, count), 200).T  # Some hit a stop.
    expected = np.zeros((count, 200, 4))
    for row, rig in enumerate(POPULATIONS["wide"].draw_many(count, seed=count)):
        forward, left = rng.uniform(-0.1, 0.1, 2)
        rig = rig.replace(
            tilt_forward_rad=forward,
            tilt_left_rad=left,
            cable_spring_nm_rad=rng.uniform(0, 3e-4),
            arm_mass_kg=rng.uniform(0.02, 0.1),
            arm_com_m=rig.arm_com_m * (row % 2),
        )
        model = mujoco.MjModel.from_xml_string(build_mjcf(rig))
        model.dof_frictionloss[0] = rng.uniform(0, 0.005)
        crowd.take(row, model)
        data = mujoco.MjData(model)
        data.qpos, data.qvel = start[row, :2], start[row, 2:]
        for step, data.ctrl in enumerate(targets[row]):
            mujoco.mj_step(model, data)
            expected[row, step] = *data.qpos, *data.qvel
    np.testing.assert_allclose(crowd.roll_out(start, targets, cores=2), expected, atol=1e-4)
