"""Practice: a trained policy goes on learning in the twin that was fitted to one rig.

docs/how-it-learns.md gives the reasons for the values here.
"""

from collections.abc import Iterator
from typing import Any

import numpy as np

from furuta_ros.contract import Contract, RigParams, Scores
from furuta_ros.contract.scores import EpisodeStats, summarize
from furuta_ros.contract.training_settings import TrainingSettings
from furuta_ros.learning.training.adaptive import AdaptiveCollector
from furuta_ros.learning.training.collector import Collector
from furuta_ros.learning.training.rewards import Rewards
from furuta_ros.learning.training.task import Assessment, TrainingTask
from furuta_ros.learning.training.trainer import Trainer
from furuta_ros.policy.tensor_file import Tensors

PASS_ROUNDS, BRIEF_PASS_ROUNDS, FROM_NOTHING_ROUNDS = 120, 20, 240
RATE_SHARE, BRIEF_RATE_SHARE = 0.28, 0.08  # Of the rate at which training from nothing learns.
# The cost of chatter near upright: at first, and once the pendulum stands but shakes.
SMOOTHNESS, SHAKING_SMOOTHNESS, SHAKING_SHARE = 2.0, 4.0, 0.15
GOOD_PRACTICE_RATE = 0.975
EXTRA_DELAY_S, TEST_COM_SPREAD, PRACTICE_COM_SPREAD = 0.004, 0.15, 0.22
FALSE_VIBRATION_RAD = 0.0015
_DEFAULT = RigParams.parse({})
_SPREADS = {"com_spread", "delay_below_s", "delay_above_s", "lag_below_s", "lag_above_s"}
# A fit puts into these whatever it has no model for, so they may be far from the truth.
_CATCH_ALLS = {"viscous_friction_nm_s", "dry_friction_nm", "magnet_bend_rad"}
_CATCH_ALLS |= {"tilt_forward_rad", "tilt_left_rad"}


class PracticeTask(TrainingTask):
    """Small steps in a fitted twin. Every test has the same episodes, so that policies compare."""

    test_interval, max_passes, final_episodes, test_episode_s = 10**9, 5, 192, 6.5
    first_difficulty = 1.0

    def __init__(
        self, contract: Contract, recipe: TrainingSettings, fitted: RigParams, seed: int
    ) -> None:
        super().__init__(contract.replace(domain_randomization=True), fitted, recipe)
        self.recipe, self._twins, self._seed = recipe, practice_twins(fitted), seed
        self.mirrors = all(twin.is_symmetric for twin in self._twins)
        self.went_well = self.is_settled = False
        """If the rig's last episode `went_well`, a good policy's first pass is brief. If the policy
        `is_settled` too, one pass is all."""

    def collectors(self, rng: np.random.Generator, rewards: Rewards) -> list[Any]:
        """A policy is weakest at the edge of what it has met, so it practises on more pendulums."""
        spread = {"com_spread": max(self._twins[0].com_spread, PRACTICE_COM_SPREAD)}
        rigs = [twin.model_copy(update=spread) for twin in self._twins]
        if self.recipe.adaptive:
            return [AdaptiveCollector(self.contract, self.recipe, rng, rewards, r) for r in rigs]
        return [Collector(self.contract, rig, rng, self.recipe, rewards) for rig in rigs]

    def passes(self, trainer: Trainer) -> Iterator[float]:
        progress, latest = trainer.progress, trainer.latest
        for _ in range(1 if self.is_settled else self.max_passes):
            is_brief = self.went_well and latest and not latest.shortfall
            rounds = BRIEF_PASS_ROUNDS if is_brief else PASS_ROUNDS
            share = BRIEF_RATE_SHARE if is_brief else RATE_SHARE
            if trainer.from_nothing and not (latest and latest.scores.held_rate >= 0.5):
                rounds, share = FROM_NOTHING_ROUNDS, 1.0
            elif self._is_strict:
                progress.calming = max(progress.calming, SMOOTHNESS)
            warm_up = max(0, trainer.warm_up_updates - trainer.sac.updates)
            progress.round, progress.rounds = 0, rounds + warm_up // self.recipe.updates_per_round
            yield share
            if not (latest := trainer.latest) or not latest.shortfall:
                return
            if trainer.best and latest.merit < trainer.best.merit / 2:  # The pass has wrecked it.
                trainer.restart_from(trainer.best.tensors)
            shakes = latest.scores.held_rate - latest.scores.success_rate > SHAKING_SHARE
            if self._is_strict and shakes:
                progress.calming = SHAKING_SMOOTHNESS

    def test(self, tensors: Tensors, count: int, seed: int) -> list[EpisodeStats]:
        return self._run(tensors, self._twins * (count // 2), self._seed)

    def score(self, tensors: Tensors, count: int = 0) -> Scores:
        return summarize(self.test(tensors, count or self.final_episodes, self._seed))

    def margins(self, tensors: Tensors, seed: int) -> tuple[bool, bool]:
        """The twins have the rig's own delay and bias."""
        return True, True

    def assess(
        self, tensors: Tensors, scores: Scores, is_final: bool, copes: bool, is_centred: bool = True
    ) -> Assessment:
        is_good = scores.success_rate >= GOOD_PRACTICE_RATE
        return Assessment(tensors, scores, merit(scores) + is_good, "" if is_good else "success")


def merit(scores: Scores) -> float:
    """From 0 to 1. A frame that shakes can keep any policy from success, so holding counts too."""
    return (scores.success_rate + scores.held_rate) / 2


def practice_twins(fitted: RigParams) -> list[RigParams]:
    """The fitted rig, and the same with a usual bearing and magnet on a level base.

    A rig changes, so both are randomised at least as widely as the default rig.
    """
    keys = {key: max(getattr(fitted, key), getattr(_DEFAULT, key)) for key in _SPREADS}
    keys["delay_above_s"] += EXTRA_DELAY_S
    keys["com_spread"] = max(keys["com_spread"], TEST_COM_SPREAD)
    keys["friction_factor"] = _DEFAULT.friction_factor
    # Each start takes a new zero, so a bias within the usual spread is that start's luck.
    is_luck = abs(fitted.sensor_bias_rad) <= _DEFAULT.bias_spread_rad
    keys["sensor_bias_rad"] = 0.0 if is_luck else fitted.sensor_bias_rad
    keys["bias_spread_rad"] = _DEFAULT.bias_spread_rad
    # A fit to episodes that differ finds so much vibration even where there is none.
    keys["vibration_rad"] = fitted.vibration_rad * (fitted.vibration_rad > FALSE_VIBRATION_RAD)
    twin = fitted.model_copy(update=keys)
    return [twin, twin.model_copy(update=_DEFAULT.model_dump(include=_CATCH_ALLS))]
