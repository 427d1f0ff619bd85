"""The reward: a sum of named terms."""

import operator
from functools import reduce

from furuta_ros.contract.frame import Array, Sample, is_balanced
from furuta_ros.contract.settings import Contract


def reward_terms(
    contract: Contract, after: Sample, action: Array, at_stop: Array
) -> dict[str, Array]:
    """The weighted terms, each (N,), for the clipped `action` and the state that it led to.

    `at_stop` masks the arms that have met a hard stop.
    """
    theta = after.theta
    return {
        "alive": contract.reward_alive_offset + 0 * theta,
        "theta": -contract.reward_theta_weight * theta**2,
        "pendulum_vel": -contract.reward_pendulum_vel_weight * after.pendulum_vel**2,
        "motor_pos": -contract.reward_motor_pos_weight * after.motor_pos**2,
        "motor_vel": -contract.reward_motor_vel_weight * after.motor_vel**2,
        "action": -contract.reward_action_weight * action**2,
        "upright": contract.reward_upright_alive_weight * is_balanced(theta, after.pendulum_vel),
        "hard_stop": -contract.reward_hard_stop_penalty * at_stop,
    }


def reward(contract: Contract, after: Sample, action: Array, at_stop: Array) -> Array:
    """The reward (N,): the sum of `reward_terms`."""
    return total(reward_terms(contract, after, action, at_stop))


def total(terms: dict[str, Array]) -> Array:
    """The reward that these terms add up to."""
    return reduce(operator.add, terms.values())
