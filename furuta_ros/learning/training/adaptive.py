"""Practice for the adaptive policy: twins whose rigs keep changing, seen through its estimator."""

import math

import numpy as np

from furuta_ros.contract import Array, Contract, RigParams
from furuta_ros.contract.training_settings import TrainingSettings
from furuta_ros.learning.sac.recipe import for_learning
from furuta_ros.learning.sac.returns import Returns
from furuta_ros.learning.training.rewards import Rewards
from furuta_ros.learning.training.schedule import TWINS
from furuta_ros.policy.actor import Actor
from furuta_ros.policy.adaptive.features import RigEstimator
from furuta_ros.sim.batch import TwinBatch
from furuta_ros.sim.population import Population

# A policy is weakest at the edge of what it has met, so practice is wider than any population.
WIDEST = Population((0.027, 0.175), (0.045, 0.2), (0.0, 0.04), missed_tick_share=(0.0, 0.07))
WEAKEST = WIDEST._replace(pendulum_com_m=(0.1, 0.175), arm_length_m=(0.045, 0.09))
NEAR_STOCK = WIDEST._replace(pendulum_com_m=(0.04, 0.065), arm_length_m=(0.055, 0.075))
SHARES = {WIDEST: 0.55, WEAKEST: 0.2, NEAR_STOCK: 0.25}
EPISODE_STEPS = (75, 250)
# This share of episodes keeps its rig, and what is known of it, and starts in the upper half.
SAME_RIG_SHARE = 0.5


def draw_rig(rng: np.random.Generator) -> RigParams:
    """A rig from the ranges above. Some also get faults that no population has."""
    rig = list(SHARES)[rng.choice(len(SHARES), p=list(SHARES.values()))].draw(rng)
    inertia = rig.pivot_inertia_kg_m2
    faults = {  # For each key: the share of rigs that get it, and its largest value.
        "viscous_friction_nm_s": (0.2, 2.8 * min(rig.coupling, 1) * inertia),
        "dry_friction_nm": (0.5, 1.5 * min(rig.coupling, 1) * inertia),
        "magnet_bend_rad": (0.2, math.radians(4.5)),
        "sensor_bias_rad": (0.3, 0.05),
        "motor_lag_s": (0.7, 0.008),
        "tick_jitter_s": (0.25, 0.008),
        "ramp_skip_steps": (0.1, 1.0),
    }
    drawn = {
        key: rng.uniform(0, most) for key, (share, most) in faults.items() if rng.random() < share
    }
    return rig.model_copy(update=drawn)


class AdaptiveCollector:
    """Many twins under an exploring actor, which sees the estimator's features."""

    def __init__(
        self,
        contract: Contract,
        recipe: TrainingSettings,
        rng: np.random.Generator,
        rewards: Rewards,
        rig: RigParams | None = None,
    ) -> None:
        """Each new episode is on `rig`, or else on one that is drawn."""
        self._rewards = rewards
        self._contract, self._recipe, self._rng, self._rig = contract, recipe, rng, rig
        self._batch = TwinBatch(contract, rig or RigParams.parse({}), TWINS, rng)
        self._estimator = RigEstimator(contract, TWINS)
        self._returns = Returns(recipe.return_steps, recipe.discount)
        self._steps_left = np.zeros(TWINS, dtype=np.int64)
        self._features = np.zeros(0)
        self._restart(np.ones(TWINS, dtype=bool), same_rig_share=0.0)

    def collect(self, actor: Actor, count: int) -> Array:
        """Step the twins until they have completed so many replay rows."""
        rows: list[Array] = []
        while sum(map(len, rows)) < count:
            features, action = self._features, actor.sample(self._features, self._rng)
            self._steps_left -= 1
            step = self._batch.step(action)._replace(truncated=self._steps_left == 0)
            step = self._rewards(step, self._batch.reward_terms)
            self._features = self._estimator(self._batch.observation)
            step = step._replace(
                observation=features,
                action=action[:, 0],  # Even if it was missed: the actor should learn of that risk.
                next_observation=self._features,
            )
            rows += self._returns.push(for_learning(self._contract, self._recipe, step))
            if (ended := step.terminated | step.truncated).any():
                self._restart(ended, SAME_RIG_SHARE)
        return np.concatenate(rows)

    def _restart(self, rows: Array, same_rig_share: float) -> None:
        twin, rng = self._batch.twin, self._rng
        is_new = rows & (rng.random(TWINS) >= same_rig_share)
        states = twin.hanging_states(TWINS)
        for row in np.flatnonzero(rows).tolist():
            if is_new[row]:
                twin.change_rig(row, self._rig or draw_rig(rng))
            else:  # Near the path by which the pendulum coasts up, and off it by a nudge.
                rig, theta = twin.rigs[row], rng.normal(0, rng.choice([0.1, 1.0]))
                speed = -2 * rig.swing_freq_rad_s * math.sin(theta / 2)
                nudge = rng.normal(0, rng.choice([1.5, 5.0])) * min(rig.coupling, 1.5)
                states[row, 1:] = math.pi + theta, 0.0, speed + nudge
        self._batch.reset(rows, states[rows])
        self._estimator.forget(is_new)
        self._features = self._estimator.start_episode(rows, self._batch.observation)
        self._steps_left[rows] = rng.integers(*EPISODE_STEPS, rows.sum())
