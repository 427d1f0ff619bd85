import dataclasses

import numpy as np
import pytest

from furuta_ros.contract import Contract
from furuta_ros.contract.rig_file import RigParams
from furuta_ros.errors import UserError
from furuta_ros.learning.sac.recipe import new_actor
from furuta_ros.policy import choose_policy, load
from furuta_ros.policy.actor import Actor
from furuta_ros.policy.student import trim_gain_for
from furuta_ros.resources import bundled_policy
from furuta_ros.sim.batch import TwinBatch
from furuta_ros.sim.evaluation import evaluate

POLICY = load(bundled_policy())
ACTOR = POLICY.controller
PLAIN = dataclasses.replace(ACTOR, centring=None)
BIASED = RigParams(sensor_bias_rad=0.05, bias_spread_rad=0)


def test_the_stateless_trim_equals_an_integrator():
    batch = TwinBatch(POLICY.contract, BIASED, 1, np.random.default_rng(0))
    batch.reset(np.ones(1, bool), np.array([[0.3, np.pi, 0, 0]]))
    batch.step(PLAIN(batch.observation))
    trim, (gain, limit) = 0.0, ACTOR.centring
    for _ in range(200):
        observation = batch.observation
        trim = np.clip(trim + gain * observation[0, -6], -limit, limit)
        action = ACTOR(observation)
        assert action == pytest.approx(np.tanh(np.arctanh(PLAIN(observation)) + trim), abs=1e-3)
        batch.step(action)
    assert abs(trim) > 0.1


def test_the_trim_centres_the_arm_under_full_bias():
    trimmed, plain = (evaluate(actor, POLICY.contract, BIASED, 16, 0) for actor in (ACTOR, PLAIN))
    assert trimmed.arm_offset_rad <= 0.15 < plain.arm_offset_rad


def test_swinging_up_is_untrimmed():
    observations = np.random.default_rng(0).uniform(-0.9, 0.9, (50, 24)).astype("f4")
    np.testing.assert_allclose(ACTOR(observations), PLAIN(observations), atol=1e-5)


def test_centring_without_a_spare_frame_is_refused():
    tensors = ACTOR.to_tensors() | {"actor.input_scale": np.ones(24, "f4")}
    with pytest.raises(UserError, match="spare frame"):
        Actor.from_tensors(tensors, 24)


@pytest.mark.parametrize("sign", [-1, 1])
@pytest.mark.parametrize("kind", ["trained", "classical", "student"])
def test_every_kind_rests_near_the_centre_under_full_bias(kind, sign, student_folder):
    contract = POLICY.contract
    controller = {
        "trained": dataclasses.replace(
            ACTOR, centring=new_actor(contract, np.random.default_rng(0)).centring
        ),
        "classical": choose_policy("classical", RigParams(), contract.model_dump()),
        "student": dataclasses.replace(
            load(student_folder).controller, trim_gain=trim_gain_for(contract)
        ),
    }[kind]
    rig = BIASED.replace(
        sensor_bias_rad=sign * 0.05, missed_tick_share=0.05 * (kind != "classical")
    )
    scores = evaluate(controller, contract, rig, 64 if kind == "classical" else 16, 0)
    print(kind, sign, scores)
    assert scores.arm_offset_rad <= 0.2 and scores.held_rate >= 0.9


@pytest.mark.parametrize("keys", [{}, {"obs_history_len": 3, "obs_include_velocities": False}])
def test_a_saved_trim_sums_the_arm_s_angle_while_upright(keys):
    contract = Contract(**keys)
    fresh = new_actor(contract, np.random.default_rng(0))
    trim = Actor.from_tensors(fresh.to_tensors(), len(fresh.input_scale)).centring
    batch = TwinBatch(
        contract.replace(domain_randomization=False), RigParams(), 3, np.random.default_rng(0)
    )
    batch.reset(np.ones(3, bool), np.array([[1, np.pi, 0, 0], [-2, np.pi, 0, 0], [1, 0, 0, 0]]))
    for _ in range(100):
        trims = trim(batch.observation)
    assert trims[:, 0] == pytest.approx([0.25, -0.5, 0], abs=1e-3)
    trim.reset(np.array([True, False, False]))
    for _ in range(100):
        trims = trim(batch.observation)
    assert trims[:, 0] == pytest.approx([0.25, -0.6, 0], abs=1e-3)
