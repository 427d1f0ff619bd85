"""What a policy is trained for: which twins it meets, for how long, and when it is good enough."""

import math
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from furuta_ros.contract import Contract, RigParams, Scores
from furuta_ros.contract.observation import FRAME, frame_fields
from furuta_ros.contract.scores import EpisodeStats, summarize
from furuta_ros.contract.settings import DEFAULT_PRESET, read_settings
from furuta_ros.contract.training_settings import TrainingSettings
from furuta_ros.errors import UserError
from furuta_ros.learning.sac.recipe import (
    SOAP_UPDATES_PER_ROUND,
    adaptive_recipe,
    has_long_memory,
    new_actor,
    training_recipe,
    with_trim,
)
from furuta_ros.learning.training.rewards import Rewards
from furuta_ros.learning.training.schedule import MAX_CALMING, ROWS_PER_ROUND, TrainingProgress
from furuta_ros.policy.actor import untrained_actor
from furuta_ros.policy.adaptive.controller import ADAPTIVE_LABEL, require_adaptive_contract
from furuta_ros.policy.adaptive.features import MIRROR_SIGNS
from furuta_ros.policy.saved import controller_from
from furuta_ros.policy.tensor_file import Tensors
from furuta_ros.sim.population import EPISODE_S, POPULATIONS

if TYPE_CHECKING:
    from furuta_ros.learning.training.trainer import Trainer

GOOD_SUCCESS_RATE, BALANCING_SUCCESS_RATE = 0.985, 0.9
LATER_PASS_ROUNDS, MAX_UNRELIABLE_PASSES = 120, 4
HARDENING_ROUNDS = (70, 160)  # Between these, the task's difficulty rises to 1.
# A policy with a long memory must also be calm, and cope with a late rig.
CALM_ACTION_CHANGE, CALMING_STEP, LATE_SUCCESS_RATE = 0.075, 0.5, 0.975
# A reliable policy gains this for coping with a late rig, and again for being calm as well. It
# then outranks one that only succeeds a little more often.
GOOD_MERIT = 0.02
CENTRED_RAD, BIASED_EPISODES = 0.13, 32
# A test goes on until it is sure, or has met too many failures. A policy that fails in one episode
# of 100 passes about one such test in 25, and one that fails in 1 of 500 passes 9 in 10.
SURE_EPISODES, EPISODES_PER_FAILURE, MOST_FAILURES = 384, 176, 3
MORE_EPISODES = "a longer test"


class Assessment(NamedTuple):
    """A policy, and how it did in a test."""

    tensors: Tensors
    scores: Scores
    merit: float
    """The figure by which the best policy is chosen."""
    shortfall: str
    """What it still lacks, in words. Empty if it is good enough to stop at."""
    copes_with_delay: bool = True


class TrainingTask:
    """A new policy for one rig. MuJoCo is imported only when needed, so the trainer starts fast."""

    first_pass_rounds, test_interval, max_passes = 240, 120, 6
    brief_episodes, final_episodes, test_episode_s = 16, 128, 8.0
    first_difficulty = 0.2
    is_tested = True
    """Otherwise the last policy is the result, as in a study, which scores it afterwards."""

    def __init__(self, contract: Contract, rig: RigParams, settings: TrainingSettings) -> None:
        """`recipe` becomes `settings`, with values that suit the contract for the unset keys."""
        self.contract, self.rig, self.steps = contract, rig, settings.steps
        self.recipe = self._usual_recipe().replace(**settings.model_dump(exclude_unset=True))
        if self.recipe.optimizer == "soap" and "updates_per_round" not in settings.model_fields_set:
            self.recipe = self.recipe.replace(updates_per_round=SOAP_UPDATES_PER_ROUND)
        if self.recipe.upright_smoothness and len(frame_fields(contract)) != FRAME:
            raise UserError("upright_smoothness needs both speeds and the action in each frame")
        if self.recipe.fall_cost_s and (len(frame_fields(contract)) != FRAME or settings.adaptive):
            raise UserError("fall_cost_s needs whole frames, and a policy that is not adaptive")
        if self.recipe.delay_practice and not has_long_memory(contract):
            raise UserError(
                "delay_practice needs plain accelerations and 4 or more whole frames, so set it "
                "to false"
            )
        self.mirrors = rig.is_symmetric or settings.adaptive
        self._is_strict = self.recipe.delay_practice and not settings.adaptive

    def _usual_recipe(self) -> TrainingSettings:
        return training_recipe(self.contract)

    def first_policy(self, rng: np.random.Generator) -> Tensors:
        """The untrained policy that learning starts from."""
        return new_actor(self.contract, rng, self.recipe).to_tensors()

    def collectors(self, rng: np.random.Generator, rewards: Rewards) -> list[Any]:
        """The sources of experience, which take turns."""
        from furuta_ros.learning.training.collector import (
            FROM_NOTHING,
            SHORT_MEMORY,
            Collector,
            practice_rig,
            wider_rig,
        )

        rig = wider_rig(self.rig, self.recipe.practice_spread)
        if not has_long_memory(self.contract):
            rig = practice_rig(rig, SHORT_MEMORY)
        return [Collector(self.contract, rig, rng, self.recipe, rewards, FROM_NOTHING)]

    def passes(self, trainer: "Trainer") -> Iterator[float]:
        """Set the length of each pass in `trainer.progress`, and yield its share of the rate."""
        progress = trainer.progress
        progress.rounds = progress.rounds or self.first_pass_rounds
        if self.steps:
            progress.rounds = progress.round + math.ceil(self.steps / ROWS_PER_ROUND)
        for done in range(1, 2 if self.steps else 1 + self.max_passes):
            yield 0.5 if progress.passes_done else 1.0
            progress.passes_done += 1
            progress.round, progress.rounds = 0, LATER_PASS_ROUNDS
            if latest := trainer.latest:
                self._steer_chatter(progress, latest)
            is_reliable = trainer.best and trainer.best.scores.success_rate >= GOOD_SUCCESS_RATE
            is_hopeless = done >= MAX_UNRELIABLE_PASSES and not is_reliable
            if is_hopeless or (latest and not latest.shortfall):
                return

    def difficulty(self, progress: TrainingProgress) -> float:
        """The share of the horizon, and of the cost of chatter near upright, that counts now.

        Both start low, since the first catches are learned much sooner then.
        """
        rounds = progress.steps / ROWS_PER_ROUND
        return float(np.interp(rounds, HARDENING_ROUNDS, (self.first_difficulty, 1)))

    def test(self, tensors: Tensors, count: int, seed: int) -> list[EpisodeStats]:
        """So many episodes of a policy."""
        return self._run(tensors, [self.rig] * count, seed)

    def margins(self, tensors: Tensors, seed: int) -> tuple[bool, bool]:
        """Whether a policy succeeds on a late rig, and centres the arm under a biased sensor."""
        from furuta_ros.learning.training.collector import biased_rigs, late_rig

        if not self._is_strict:
            return True, True
        count = min(BIASED_EPISODES, self.final_episodes) // 2
        rigs = biased_rigs(self.rig) * count + [late_rig(self.rig)] * 6 * count
        stats = self._run(tensors, rigs, seed)
        offset_rad = max(summarize(stats[side : 2 * count : 2]).arm_offset_rad for side in (0, 1))
        is_centred = offset_rad <= CENTRED_RAD or not self.recipe.trim_gain_per_s
        return summarize(stats[2 * count :]).success_rate >= LATE_SUCCESS_RATE, is_centred

    def _run(self, tensors: Tensors, rigs: list[RigParams], seed: int) -> list[EpisodeStats]:
        from furuta_ros.sim.evaluation import run_episodes

        contract = self.contract.replace(episode_length_s=self.test_episode_s)
        controller = controller_from(tensors, contract)
        return run_episodes(controller, contract, rigs, seed, is_coarse=True)

    def pass_rate(self, scores: Scores) -> float:
        """The share of a test's episodes that went well."""
        return scores.success_rate

    def assess(
        self, tensors: Tensors, scores: Scores, is_final: bool, copes: bool, is_centred: bool = True
    ) -> Assessment:
        """Rank a policy by its scores. A brief test, which is not `is_final`, ends no training."""
        is_reliable, rate = scores.success_rate >= GOOD_SUCCESS_RATE, self.pass_rate(scores)
        failures = round((1 - scores.success_rate) * scores.episodes)
        is_sure = scores.episodes >= SURE_EPISODES + EPISODES_PER_FAILURE * failures
        needs = {
            "more success": not is_reliable or failures > MOST_FAILURES,
            "smoother actions": self._is_strict and _chatters(scores),
            "success with more delay": not copes,
            "an arm nearer the centre": not is_centred,
            MORE_EPISODES: not is_sure and not self.steps and self.max_passes > 1,
        }
        shortfall = next((words for words, is_lacking in needs.items() if is_lacking), "")
        # Laplace's estimate, by which a perfect short test ranks below a near-perfect long one.
        merit = (rate * scores.episodes + 1) / (scores.episodes + 2)
        if not rate:  # Below any policy that passed once, and by how near it came.
            merit = 0.01 * scores.upright_fraction
        merit += GOOD_MERIT * (
            (is_final and not shortfall) + is_reliable * (copes + is_centred) / 2
        )
        return Assessment(tensors, scores, merit, shortfall, copes)

    def _steer_chatter(self, progress: TrainingProgress, latest: Assessment) -> None:
        """Raise the cost of chatter for a restless policy, and lower it for a sluggish one."""
        if self._is_strict and latest.scores.success_rate >= BALANCING_SUCCESS_RATE:
            steps = 1 if _chatters(latest.scores) else 0 if latest.copes_with_delay else -1
            progress.calming = min(max(progress.calming + steps * CALMING_STEP, 0.0), MAX_CALMING)


class AdaptiveTask(TrainingTask):
    """A new policy for all rigs, in one long pass. docs/adaptive.md describes it."""

    first_pass_rounds, test_interval, max_passes, test_episode_s = 1500, 250, 1, EPISODE_S
    first_difficulty = 1.0

    def _usual_recipe(self) -> TrainingSettings:
        require_adaptive_contract(self.contract)
        return adaptive_recipe(self.contract)

    def first_policy(self, rng: np.random.Generator) -> Tensors:
        actor = untrained_actor(np.ones(len(MIRROR_SIGNS), np.float32), self.recipe.layers, rng)
        return with_trim(actor, self.contract, self.recipe).to_tensors() | ADAPTIVE_LABEL

    def collectors(self, rng: np.random.Generator, rewards: Rewards) -> list[Any]:
        from furuta_ros.learning.training.adaptive import AdaptiveCollector

        return [AdaptiveCollector(self.contract, self.recipe, rng, rewards)]

    def test(self, tensors: Tensors, count: int, seed: int) -> list[EpisodeStats]:
        return self._run(tensors, POPULATIONS["wide"].draw_many(count, seed), seed)

    def pass_rate(self, scores: Scores) -> float:
        return scores.held_rate


def fresh_seed(rng: np.random.Generator) -> int:
    """One above 2³² is out of `furuta eval`'s range, whose episodes are therefore always fresh."""
    return int(rng.integers(2**32, 2**63))


def task_for(contract: Contract, rig: RigParams, settings: TrainingSettings) -> TrainingTask:
    return (AdaptiveTask if settings.adaptive else TrainingTask)(contract, rig, settings)


def default_settings() -> TrainingSettings:
    """The recipe that `furuta train` follows unasked."""
    contract, settings = read_settings(DEFAULT_PRESET)
    return TrainingTask(contract, RigParams.parse({}), settings).recipe


def _chatters(scores: Scores) -> bool:
    return (scores.mean_abs_action_change or 0) > CALM_ACTION_CHANGE
