"""SAC's settings, and how the contract's values are presented to it."""

from dataclasses import replace
from typing import Any

import numpy as np

from furuta_ros.contract import Array, Contract, Transitions
from furuta_ros.contract.observation import FRAME, NEWEST, by_field, frame_fields
from furuta_ros.contract.training_settings import TrainingSettings
from furuta_ros.policy import centring
from furuta_ros.policy.actor import Actor, untrained_actor

REWARD_SCALE = 0.1
SOAP_UPDATES_PER_ROUND = 7
# Under other contracts a bias moves the arm further, so the trim's gain and limit are larger.
_OTHER_TRIM, _OTHER_TRIMS = (0.25, 0.6), {"position_delta": (0.2, 0.6)}
_TYPICAL_SIZE = {"motor_vel": 3.0, "pendulum_vel": 8.0}


def recipe_for(contract: Contract, **keys: Any) -> TrainingSettings:
    """`keys`, and what suits the contract. At any rate the horizons are 2 s and 60 ms."""
    rate = contract.control_freq_hz
    horizons = {"discount": 1 - 0.5 / rate, "return_steps": max(1, round(0.06 * rate))}
    is_long = has_long_memory(contract)
    gain_per_s, limit = _OTHER_TRIMS.get(contract.action_mode, _OTHER_TRIM)
    if is_long:
        gain_per_s, limit = centring.GAIN_PER_S, centring.LIMIT
    suited = {"delay_practice": is_long, "trim_gain_per_s": gain_per_s, "trim_limit": limit}
    return TrainingSettings.parse(horizons | suited | keys)


def training_recipe(contract: Contract) -> TrainingSettings:
    """For a new policy and plenty of data. docs/how-it-learns.md gives the reasons."""
    if len(frame_fields(contract)) != FRAME:  # With no speeds to see, SOAP's policies chatter.
        recipe = recipe_for(contract, batch_size=384, target_rate=0.06, average_rate=0.02)
        return recipe.replace(target_entropy=-0.3)
    recipe = recipe_for(contract, optimizer="soap", batch_size=256, actor_rate_factor=2.0)
    recipe = recipe.replace(target_rate=0.09, average_rate=0.04, initial_temperature=0.04)
    # Under these two, a higher cost of chatter leaves the arm far off centre.
    cost = 2.0 if contract.action_mode in ("position_delta", "voltage") else 4.5
    return recipe.replace(target_entropy=-0.3, smoothness=0.15, upright_smoothness=cost)


def adaptive_recipe(contract: Contract) -> TrainingSettings:
    """For the adaptive policy. docs/adaptive.md gives the reasons."""
    recipe = recipe_for(contract, hidden="96,96", batch_size=256, replay_capacity=400_000)
    # The estimator finds the balance offset, which leaves the trim little to do.
    gain_per_s = centring.GAIN_PER_S / 3
    return recipe.replace(learning_rate=4e-3, upright_smoothness=1.0, trim_gain_per_s=gain_per_s)


def practice_recipe(contract: Contract, is_adaptive: bool) -> TrainingSettings:
    """For a trained policy in a fitted twin. docs/how-it-learns.md gives the reasons."""
    if is_adaptive:
        recipe = adaptive_recipe(contract).replace(adaptive=True)
    elif len(frame_fields(contract)) == FRAME:
        recipe = recipe_for(contract, optimizer="soap", batch_size=384, updates_per_round=6)
        recipe = recipe.replace(actor_rate_factor=1.5, target_rate=0.06, average_rate=0.02)
        recipe = recipe.replace(fall_cost_s=0.3)
    else:
        recipe = recipe_for(contract, updates_per_round=44)
    # It holds about one pass, so that the experience of an earlier twin soon goes.
    return recipe.replace(replay_capacity=60_000)


def fine_tuning_recipe(contract: Contract) -> TrainingSettings:
    """For a trained policy and little data. docs/how-it-learns.md gives the reasons."""
    steps = max(1, round(0.04 * contract.control_freq_hz))
    recipe = recipe_for(contract, return_steps=steps, learning_rate=3e-3, actor_rate_factor=2.0)
    return recipe.replace(target_rate=0.05, average_rate=0.005, target_entropy=-0.3)


def has_long_memory(contract: Contract) -> bool:
    """Whether an observation holds enough of the past to tell the delay."""
    is_whole = contract.obs_include_velocities and contract.obs_include_prev_action
    is_direct = contract.action_mode == "accel" and contract.action_smooth_window == 1
    return is_whole and is_direct and contract.obs_history_len >= 4


def new_actor(
    contract: Contract, rng: np.random.Generator, recipe: TrainingSettings | None = None
) -> Actor:
    """The actor that learning starts from."""
    recipe = recipe or recipe_for(contract)
    actor = untrained_actor(input_scale(contract), recipe.layers, rng)
    if recipe.delay_practice:
        actor.input_scale[:FRAME] = 0  # Three frames do, and stored checkpoints learned no more.
    return with_trim(actor, contract, recipe)


def with_trim(actor: Actor, contract: Contract, recipe: TrainingSettings) -> Actor:
    """The same with the recipe's trim, which centres the arm."""
    gain, width = recipe.trim_gain_per_s / contract.control_freq_hz, len(frame_fields(contract))
    return replace(actor, centring=centring.Trim(gain, recipe.trim_limit, width) if gain else None)


def input_scale(contract: Contract) -> Array:
    """Brings each value of an observation to about ±1, (D,)."""
    return 1 / by_field(contract, _TYPICAL_SIZE).astype(np.float32)


def mirror_signs(contract: Contract) -> Array:
    """Turns an observation into that of the mirror-image rig, (D,)."""
    return by_field(contract, {"cos_theta": 1}, default=-1)


def for_learning(contract: Contract, recipe: TrainingSettings, step: Transitions) -> Transitions:
    """`step` with the reward as the critics see it: without the constant offset, and scaled.

    The offset changes no choice except by ending, so a terminal step pays for all that it forfeits.
    """
    offset = contract.reward_alive_offset
    forfeit = step.terminated * (offset * recipe.discount / (1 - recipe.discount))
    if recipe.fall_cost_s:
        was_up, is_up = (
            each[:, NEWEST["cos_theta"]] > centring.NEAR_UPRIGHT_COS
            for each in (step.observation, step.next_observation)
        )
        upright_per_s = contract.reward_upright_alive_weight * contract.control_freq_hz
        forfeit = forfeit + (was_up & ~is_up) * recipe.fall_cost_s * upright_per_s
    return step._replace(reward=(step.reward - offset - forfeit) * REWARD_SCALE)
