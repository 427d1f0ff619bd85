"""Populations, and the rig keys that they need."""

import math

import gymnasium
import numpy as np
import pytest

from furuta_ros.contract import Contract, RigParams, read_rig
from furuta_ros.contract.training_settings import TrainingSettings
from furuta_ros.errors import UserError
from furuta_ros.learning.training.task import TrainingTask
from furuta_ros.sim.batch import TwinBatch
from furuta_ros.sim.population import POPULATIONS

EXACT = Contract(control_freq_hz=50, domain_randomization=False)


@pytest.mark.parametrize(
    ("name", "com_mm", "arm_mm", "delay_ms"),
    [("home-built", (35, 90), (55, 90), (2, 25)), ("wide", (30, 160), (50, 150), (2, 35))],
)
def test_a_population_fills_its_ranges(name, com_mm, arm_mm, delay_ms):
    rigs = POPULATIONS[name].draw_many(2000, 0)
    spans = [
        (lambda r: 1e3 * r.pendulum_com_m, com_mm),
        (lambda r: 1e3 * r.arm_length_m, arm_mm),
        (lambda r: 1e3 * r.delay_s, delay_ms),
        (
            lambda r: (r.pendulum_inertia_kg_m2 / r.pendulum_mass_kg) ** 0.5 / r.pendulum_com_m,
            (0.3, 0.6),
        ),
        (lambda r: r.viscous_friction_nm_s / r.pivot_inertia_kg_m2, (0.1, 0.6)),
        (lambda r: r.missed_tick_share, (0, 0.05)),
        (lambda r: r.vibration_rad, (0, 0.003)),
        (lambda r: math.degrees(math.hypot(r.tilt_forward_rad, r.tilt_left_rad)), (0, 3)),
        (lambda r: math.degrees(r.magnet_bend_rad), (0, 1.5)),
    ]
    for measure, (low, high) in spans:
        values = list(map(measure, rigs))
        assert (min(values), max(values)) == pytest.approx((low, high), abs=0.01 * high)
    middle_mm = 1e3 * np.median([rig.pendulum_com_m for rig in rigs])
    assert middle_mm == pytest.approx(math.sqrt(math.prod(com_mm)), rel=0.04)


def test_a_changed_twin_is_the_twin_of_its_new_rig():
    rig = read_rig("piyushiitk24").replace(delay_s=0.045, tilt_left_rad=0.05, magnet_bend_rad=0.05)
    own, changed = (TwinBatch(EXACT, r, 2, np.random.default_rng(0)) for r in (rig, RigParams()))
    changed.twin.change_rig(1, rig)
    for batch in (own, changed):
        batch.reset(np.ones(2, bool), np.zeros((2, 4)))
        for step in range(30):
            batch.step([math.sin(step / 3)] * 2)
    assert (own.observation[1] == changed.observation[1]).all()
    assert (own.observation[0] != changed.observation[0]).any()


def test_the_magnet_bends_the_angle_but_not_the_zero():
    rig = RigParams(magnet_bend_rad=0.07, magnet_phase_rad=0.5)
    angles = np.linspace(0, 2 * np.pi, 9)
    batch = TwinBatch(EXACT, rig, 9, np.random.default_rng(0))
    batch.reset(np.ones(9, bool), np.outer(angles, [0, 1, 0, 0]))
    expected = 0.07 * (np.sin(angles + 0.5) - np.sin(0.5))
    assert batch.sample.pendulum_pos - angles == pytest.approx(expected, abs=0.001)


@pytest.mark.parametrize("make", [gymnasium.make, gymnasium.make_vec])
def test_a_missed_tick_keeps_the_last_action_and_the_observation_says_so(make):
    env = make("furuta_ros.envs:Furuta-v0", rig=RigParams(missed_tick_share=0.2))
    env.reset(seed=0)
    sent = np.random.default_rng(0).uniform(-0.01, 0.01, 700).astype(np.float32)
    applied = np.array([env.step([action])[0].ravel()[-1] for action in sent])
    missed = np.flatnonzero(applied != sent)
    assert len(missed) / len(sent) == pytest.approx(0.2, abs=0.04)
    assert (applied[missed] == np.append(0, applied)[missed]).all()


@pytest.mark.parametrize(
    ("keys", "is_symmetric"),
    [
        ({"tilt_forward_rad": 0.05, "missed_tick_share": 0.05, "magnet_bend_rad": 0.05}, True),
        ({"tilt_left_rad": 0.05}, False),
        ({"sensor_bias_rad": -0.03}, False),
        ({"magnet_bend_rad": 0.02, "magnet_phase_rad": 1.0}, False),
    ],
)
def test_only_a_symmetric_rig_s_data_is_mirrored(keys, is_symmetric):
    rig = RigParams(**keys)
    batch = TwinBatch(EXACT, rig.replace(missed_tick_share=0), 2, np.random.default_rng(0))
    batch.reset(np.ones(2, bool), np.outer([1, -1], [0.5, 3, 0, 0]))
    for _ in range(8):
        batch.step([0.2, -0.2])
    assert (abs(batch.sample.pendulum_pos.sum()) < 0.004) == is_symmetric == rig.is_symmetric
    assert TrainingTask(EXACT, rig, TrainingSettings()).mirrors == is_symmetric


def test_a_mistyped_rig_name_is_corrected():
    with pytest.raises(UserError, match="did you mean 'qube-servo-2'"):
        read_rig("qube-servo2")
