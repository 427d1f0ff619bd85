import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from furuta_ros.contract.rig_file import RigParams
from furuta_ros.contract.settings import Contract
from furuta_ros.sim.batch import TwinBatch
from furuta_ros.sim.evaluation import evaluate
from furuta_ros.sim.randomization import Variation, randomized
from furuta_ros.sim.stepper import Stepper
from furuta_ros.sim.twin_rig import TwinRig

ROW = np.array([True])


def still_twin(rig=None, **keys):
    contract = Contract(domain_randomization=False, **keys)
    batch = TwinBatch(contract, rig or RigParams(), 1, np.random.default_rng(0))
    batch.reset(ROW, np.zeros((1, 4)))
    return batch


@given(st.integers(0, 2**32), st.floats(1, 20), st.floats(10, 1000), st.booleans())
def test_no_commands_take_the_profile_past_the_soft_limit(seed, speed_cap, accel_cap, by_position):
    rng, count = np.random.default_rng(seed), 16
    stepper = Stepper(RigParams(), count)
    stepper.equip(0, RigParams(delay_s=0.04))
    stepper.speed_cap[:], stepper.accel_cap[:] = speed_cap, accel_cap
    stepper.delay_ms[:] = rng.integers(0, 41, count)
    stepper.reset(np.ones(count, bool), rng.uniform(-2.18, 2.18, count), np.zeros(count))
    bias = rng.uniform(-2, 2, count)
    for _ in range(12):
        send = stepper.move_to if by_position else stepper.accelerate
        send((bias + rng.uniform(-1, 1, count)) * 10.0 ** rng.integers(0, 5))
        profile = stepper.advance(np.full(count, 40))
        assert np.abs(profile).max() <= math.radians(125)
        assert np.abs(np.diff(profile)).max() <= speed_cap / 1000 + 1e-12
        assert np.abs(np.diff(profile, 2)).max() <= accel_cap / 1e6 + 1e-12


@pytest.mark.parametrize("mode", ["accel", "velocity", "position_delta"])
def test_full_action_parks_the_arm_at_the_limit(mode):
    batch = TwinBatch(Contract(action_mode=mode), RigParams(), 16, np.random.default_rng(1))
    for _ in range(150):
        assert not batch.step(np.tile([1, -1], 8)).terminated.any()
    assert np.degrees(np.abs(batch.twin.physics.state[:, 0])) == pytest.approx(125, abs=0.05)


@pytest.mark.parametrize(("delay_ms", "lag_ms"), [(0, 0), (14, 0), (33, 0), (14, 6)])
def test_delay_counts_in_milliseconds_and_lag_adds_to_it(delay_ms, lag_ms):
    batch = still_twin(RigParams(delay_s=delay_ms / 1000, motor_lag_s=lag_ms / 1000))
    for _ in range(10):
        batch.step([0.2])
    behind_ms = 100 - batch.twin.physics.state[0, 2] / 30 * 1000
    assert behind_ms == pytest.approx(delay_ms + lag_ms, abs=0.6)


def test_zero_action_keeps_the_speed_and_the_lower_cap_applies():
    batch = still_twin(RigParams(max_velocity_rad_s=2))
    for action in [1] * 5 + [0] * 10:
        batch.step([action])
    assert batch.twin.physics.state[0, 2] == pytest.approx(2, abs=0.01)


@pytest.mark.parametrize("source", ["firmware", "filtered"])
def test_sensors_are_quantised_and_speeds_are_near_the_truth(source):
    batch = still_twin(velocity_source=source)
    for _ in range(12):
        batch.step([0.2])
    _, arm, angle, arm_speed, speed = (value[0] for value in batch.sample)
    counts = [arm * 1600 / math.tau, angle * 4096 / math.tau]
    if source == "firmware":
        counts += [arm_speed * 0.008 * 1600 / math.tau, speed * 0.008 * 4096 / math.tau]
    assert counts == pytest.approx(np.round(counts), abs=1e-6)
    assert (arm_speed, speed) == pytest.approx(batch.twin.physics.state[0, 2:], abs=0.6)


def test_a_rate_that_does_not_divide_1000_averages_exactly():
    batch = still_twin(control_freq_hz=35)
    for _ in range(70):
        batch.step([0])
    assert batch.sample.time_s[0] == pytest.approx(2.0, abs=1e-9)


def test_randomisation_fills_the_stated_ranges():
    rng = np.random.default_rng(0)
    drawn = Variation(*np.array([randomized(RigParams(), rng) for _ in range(3000)]).T)
    ranges = {
        "pendulum_mass_kg": (0.0126, 0.0154),
        "pendulum_com_m": (0.0459, 0.0561),
        "viscous_friction_nm_s": (4.785e-6, 1.914e-5),
        "dry_friction_nm": (1.465e-5, 5.86e-5),
        "max_accel_rad_s2": (110, 190),
        "delay_s": (0.002, 0.022),
        "motor_lag_s": (0, 0.01),
        "sensor_bias_rad": (-0.05, 0.05),
        "arm_dry_friction_nm": (0, 0.005),
    }
    for name, (low, high) in ranges.items():
        values = getattr(drawn, name)
        assert (values.min(), values.max()) == pytest.approx((low, high), abs=0.01 * (high - low))


def test_noise_bias_and_tick_length_reach_the_samples():
    batch = TwinBatch(Contract(control_freq_hz=20), RigParams(), 600, np.random.default_rng(0))
    error = np.array(batch.sample[1:]).T - batch.twin.physics.state
    error[:, 1] -= [variation.sensor_bias_rad for variation in batch.twin.variations]
    assert error.std(axis=0) == pytest.approx([0.005, 0.005, 0.05, 0.05], rel=0.12)
    batch.step(np.zeros(600))
    assert set(np.rint(batch.sample.time_s * 1000)) == {48, 49, 50, 51, 52}


def test_evaluation_repeats_and_counts_every_episode():
    def run(seed):
        contract = Contract(episode_length_s=0.2)
        return evaluate(lambda seen: seen[:, :1], contract, RigParams(), 260, seed)

    assert run(1) == run(1) != run(2)
    assert (run(1).episodes, run(1).upright_fraction) == (260, 0)


def flawed_twin(**flaws):
    rig = TwinRig(
        Contract(domain_randomization=False), RigParams(**flaws), np.random.default_rng(0)
    )
    rig.place(np.zeros(4))
    rig.engage()
    return rig


@pytest.mark.parametrize(
    ("flaws", "end_deg"),
    [({"coasting": True}, 115), ({"arm_start_deg": 60}, 135), ({"motor_torque_nm": 0}, 0)],
)
def test_the_step_count_goes_on_where_the_arm_cannot_follow(flaws, end_deg):
    rig = flawed_twin(**flaws)
    for _ in range(80):
        rig.move_to(2.0)
        counted_rad = rig.sample().motor_pos[0]
    assert counted_rad == pytest.approx(2.0, abs=0.01)
    assert math.degrees(rig.state[0]) == pytest.approx(end_deg, abs=4)


@pytest.mark.parametrize("is_off", [False, True])
def test_a_coasting_arm_slides_uncounted_while_its_driver_is_off(is_off):
    rig = flawed_twin(coasting=True)
    rig.place(np.array([0, 3.0, 0, 0]))
    if is_off:
        rig.disengage()
    counted, true = np.abs([(rig.sample().motor_pos[0], rig.state[0]) for _ in range(150)]).max(0)
    assert counted == 0 and (math.degrees(true) > 2) == is_off
