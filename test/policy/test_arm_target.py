import numpy as np
import pytest

from furuta_ros.contract import RigParams
from furuta_ros.contract.frame import UPRIGHT_RAD
from furuta_ros.errors import UserError
from furuta_ros.policy import Aimed, choose_policy
from furuta_ros.policy.choice import config_keys
from furuta_ros.sim.batch import TwinBatch


@pytest.mark.long
@pytest.mark.parametrize("name", ["adaptive", pytest.param("robust", marks=pytest.mark.long)])
def test_the_arm_follows_steps_of_one_radian_with_the_pendulum_up(name):
    policy = Aimed(choose_policy(name, RigParams(), config_keys(name)))
    batch, errors = TwinBatch(policy.policy.contract, RigParams(), 32, np.random.default_rng(0)), []
    for policy.target_rad in (0, 1, 0, -1, 0):
        states = []
        for _ in range(400):
            batch.step(policy(batch.observation))
            states.append((batch.sample.motor_pos, batch.sample.theta))
        arm, theta = np.transpose(states, (1, 0, 2))
        error = np.abs(arm[-100:] - policy.target_rad).mean(axis=0)
        errors.append(np.where(np.abs(theta).max(axis=0) < UPRIGHT_RAD, error, np.inf))
    print(f"{name}: mean error {np.mean(errors[1:]):.3f}, worst {np.max(errors[1:]):.3f}")
    assert (np.max(errors[1:], axis=0) < 0.15).sum() >= 30  # Rounding varies with the processor.


def test_a_fallen_pendulum_is_swung_up_about_the_centre():
    seen = []
    policy = choose_policy("none", RigParams(), config_keys("none"))
    aimed = Aimed(type(policy)(policy.contract, lambda values: seen.append(values[0, -6])), 1.5)
    for cos in [1] * 200 + [0] * 25:
        aimed(np.tile([0, 0, cos, 0, 0, 0], (1, 4)).astype("f4"))
    assert seen[20] == 0 and seen[199] == pytest.approx(-1.5) and seen[-1] == 0
    aimed.target_rad = float("nan")
    with pytest.raises(UserError, match=r"within ±1\.5"):
        aimed(np.zeros((1, 24)))
