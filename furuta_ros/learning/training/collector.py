"""Experience from the twins."""

from functools import partial
from typing import NamedTuple

import numpy as np

from furuta_ros.contract import Array, Contract, RigParams
from furuta_ros.contract.training_settings import TrainingSettings
from furuta_ros.learning.sac.recipe import for_learning
from furuta_ros.learning.sac.returns import Returns
from furuta_ros.learning.training.rewards import Rewards
from furuta_ros.learning.training.schedule import TWINS
from furuta_ros.policy.actor import Actor
from furuta_ros.sim.batch import StaggeredBatch
from furuta_ros.sim.randomization import fixed_delay
from furuta_ros.sim.twin import Twin

UPRIGHT_SPREAD_RAD, SWINGING_RAD_S = 0.3, 10.0
ARM_SPREAD_RAD = 0.7  # The arm may start so far off centre, so that coming back is practised too.
# A policy is weakest at the edge of what it has met, so practice is harder than evaluation.
_STOCK_LONGEST_DELAY_S = 0.022
MAX_VIBRATION_RAD = 0.001
WIDEST_COM_SPREAD = 0.9
MARGIN_DELAY_S, LONGEST_MARGIN_DELAY_S = 0.008, 0.030


class StartMix(NamedTuple):
    """How practice episodes go. Those that start in neither of the two ways start hanging."""

    episode_s: float = 3.0
    upright_share: float = 0.3
    """These start near upright, so that balancing is practised before swinging up works."""
    swinging_share: float = 0.3
    """These start at any angle and speed, so that all of a swing-up is practised at once."""
    extra_delay_s: float = 0.014
    """By how much the stock rig's longest delay is exceeded. A slower rig's is exceeded less."""
    twins: int = TWINS
    """More twins cost less for each step, but each gets less far in a round."""


REFINING = StartMix()
FROM_NOTHING = StartMix(2.0, 0.5, 0.4, extra_delay_s=0.020, twins=2 * TWINS)
# A policy that cannot tell the delay needs one way to balance under all, so its range is narrower.
SHORT_MEMORY = FROM_NOTHING._replace(extra_delay_s=0.010)


def practice_rig(rig: RigParams, mix: StartMix = REFINING) -> RigParams:
    """`rig` with a wider range of delays, for a policy that can tell them apart."""
    slower_s = max(rig.delay_s + rig.delay_above_s - _STOCK_LONGEST_DELAY_S, 0.0)
    above_s = rig.delay_above_s + max(mix.extra_delay_s - slower_s, 0.0)
    below_s = rig.delay_below_s + 0.002
    return rig.model_copy(update={"delay_below_s": below_s, "delay_above_s": above_s})


def wider_rig(rig: RigParams, factor: float) -> RigParams:
    """`rig` with wider ranges of the pendulum's length and of the sensor's bias."""
    com_spread = min(factor * rig.com_spread, WIDEST_COM_SPREAD)
    bias_rad = factor * rig.bias_spread_rad
    return rig.model_copy(update={"com_spread": com_spread, "bias_spread_rad": bias_rad})


def late_rig(rig: RigParams) -> RigParams:
    """`rig` held a little past its longest delay, and within what a policy has practised."""
    longest_s = rig.delay_s + rig.delay_above_s
    delay_s = max(longest_s, min(longest_s + MARGIN_DELAY_S, LONGEST_MARGIN_DELAY_S))
    return rig.model_copy(update=fixed_delay(delay_s))


def biased_rigs(rig: RigParams) -> list[RigParams]:
    """`rig` held at each end of the range of its sensor's bias."""
    ends = (rig.sensor_bias_rad + side * rig.bias_spread_rad for side in (-1, 1))
    return [rig.model_copy(update={"sensor_bias_rad": e, "bias_spread_rad": 0.0}) for e in ends]


def start_states(twin: Twin, count: int, mix: StartMix = REFINING) -> Array:
    """True states (count, 4) from which to practise."""
    states, rng = twin.hanging_states(count), twin.rng
    lots = rng.random(count)
    upright, swinging = lots < mix.upright_share, lots >= 1 - mix.swinging_share
    states[upright, 1] = np.pi + UPRIGHT_SPREAD_RAD * rng.uniform(-1, 1, upright.sum())
    states[lots < mix.upright_share / 2, 1] *= -1  # A cable pulls the other way from that side.
    states[swinging, 1::2] = rng.uniform(-1, 1, (swinging.sum(), 2)) * (np.pi, SWINGING_RAD_S)
    states[:, 0] = min(ARM_SPREAD_RAD, twin.motor.limit_rad / 2) * rng.uniform(-1, 1, count)
    return states


class Collector:
    """Many twins that run under an exploring actor."""

    def __init__(
        self,
        contract: Contract,
        rig: RigParams,
        rng: np.random.Generator,
        recipe: TrainingSettings,
        rewards: Rewards,
        mix: StartMix = REFINING,
    ) -> None:
        self._rewards = rewards
        self._contract = contract.replace(episode_length_s=mix.episode_s)
        self._recipe, self._rng = recipe, rng
        rig = practice_rig(rig, mix) if recipe.delay_practice else rig
        self._batch = StaggeredBatch(self._contract, rig, mix.twins, rng)
        self._batch.twin.coarsen()
        if recipe.delay_practice and contract.domain_randomization:
            shaking = self._batch.twin.vibration_rad
            np.maximum(shaking, np.linspace(0, MAX_VIBRATION_RAD, mix.twins)[:, None], out=shaking)
        self._returns = Returns(self._recipe.return_steps, self._recipe.discount)
        self._batch.begin(partial(start_states, self._batch.twin, mix=mix))

    def collect(self, actor: Actor, count: int) -> Array:
        """Step the twins until they have completed so many replay rows."""
        rows: list[Array] = []
        while sum(map(len, rows)) < count:
            step = self._batch.step(actor.sample(self._batch.observation, self._rng))
            step = self._rewards(step, self._batch.reward_terms)
            rows += self._returns.push(for_learning(self._contract, self._recipe, step))
        return np.concatenate(rows)
