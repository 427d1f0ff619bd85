"""Practice: SAC learns in the twin of one rig, and from that rig's own transitions beside it.

docs/fine-tuning.md gives the reasons for the values here.
"""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from itertools import cycle

import numpy as np
import torch

from furuta_ros.contract import Array, Contract, RigParams, Scores, Transitions
from furuta_ros.contract.observation import FRAME
from furuta_ros.learning.fine_tuning.online_sac import CRITIC_WARM_UP_UPDATES, REPLAY_CAPACITY
from furuta_ros.learning.fine_tuning.twins import check, harder, merit, practice_twins
from furuta_ros.learning.sac.algorithm import Sac
from furuta_ros.learning.sac.networks import generator_on
from furuta_ros.learning.sac.recipe import for_learning, has_long_memory
from furuta_ros.learning.sac.replay import Batch, ReplayBuffer
from furuta_ros.learning.sac.returns import episode_rows
from furuta_ros.learning.training import schedule
from furuta_ros.learning.training.adaptive import AdaptiveCollector
from furuta_ros.learning.training.collector import Collector
from furuta_ros.learning.training.task import AdaptiveTask, PracticeTask
from furuta_ros.policy.actor import Actor
from furuta_ros.policy.adaptive.controller import Adaptive
from furuta_ros.policy.centring import Centring, Trim
from furuta_ros.policy.saved import controller_from

ROLLOUT_CAPACITY = 60_000  # About one pass, so that rollouts of an earlier twin soon go.
PASS_ROUNDS, BRIEF_PASS_ROUNDS, MAX_PASSES = 100, 20, 3
RATE_SHARE, BRIEF_RATE_SHARE = 0.28, 0.08  # Of the rate at which training from nothing learns.
# The cost of chatter near upright: at first, and once the pendulum stands but shakes.
SMOOTHNESS, SHAKING_SMOOTHNESS, SHAKING_SHARE = 1.0, 4.0, 0.02
# The rig's transitions make up this share of a batch, once there are so many of them.
REAL_SHARE, REAL_ROWS_FOR_FULL_SHARE = 0.25, 3000
THOROUGH_PRACTICES = 2
CHECK_EPISODES = 96
GOOD_SUCCESS_RATE = 0.975
_WARM_UP_STEPS = 25
_Collector = Collector | AdaptiveCollector


class Practice:
    """A policy that practises: `add_stored` for each of the rig's episodes, then `rounds`."""

    def __init__(
        self,
        contract: Contract,
        tensors: Mapping[str, Array],
        seed: int,
        from_nothing: bool = False,
    ) -> None:
        self._contract = contract.replace(domain_randomization=True)
        self._rng, self._generator = np.random.default_rng([seed, 2]), generator_on("cpu", seed)
        self._from_nothing = from_nothing
        self.restart_from(tensors)
        inputs = self.sac.current_actor().input_scale, self._course.mirror_signs, self._generator
        self.replay = ReplayBuffer(REPLAY_CAPACITY, *inputs)
        """The rig's own transitions."""
        self._rollouts = ReplayBuffer(ROLLOUT_CAPACITY, *inputs)
        self._twins: list[RigParams] = []
        self._check_seed, self._mirrors, self._smoothness = 0, False, SMOOTHNESS
        self._practices = 0

    def restart_from(self, tensors: Mapping[str, Array]) -> None:
        """Take a saved policy's actor and critics. Fresh critics learn alone at first."""
        controller = controller_from(tensors, self._contract)
        self._adaptive = controller if isinstance(controller, Adaptive) else None
        course = AdaptiveTask if self._adaptive else PracticeTask
        self._course = course(self._contract, RigParams.parse({}))
        actor = self._adaptive.actor if self._adaptive else controller
        assert isinstance(actor, Actor)
        if isinstance(actor.centring, Centring):  # A trim with state does not mind missed ticks.
            actor = replace(actor, centring=Trim(*actor.centring, FRAME))
        self.sac, self._start = Sac(self._course.recipe, actor, self._generator), tensors
        is_ready = self.sac.load_critics(tensors) or self._from_nothing
        self._warm_up = 0 if is_ready else CRITIC_WARM_UP_UPDATES
        self.scores: Scores | None = None
        """Those of the latest policy, in the twin of the last pass."""

    def policy_tensors(self) -> Mapping[str, Array]:
        """The latest policy, as a saved policy's tensors."""
        has_learned = self.sac.updates > self._warm_up
        return self.sac.policy_tensors() | self._course.label if has_learned else self._start

    def add_stored(self, steps: Array, data: Transitions) -> None:
        """Take the true transitions of one of the rig's episodes, with their step numbers."""
        if self._adaptive:  # Its network sees what its estimator made of the episode so far.
            self._adaptive.reset()
            seen = np.concatenate((data.observation[:1], data.next_observation))
            features = np.concatenate([self._adaptive.features(row[None]) for row in seen])
            data = data._replace(observation=features[:-1], next_observation=features[1:])
        recipe = self._course.recipe
        data = for_learning(self._contract, recipe, data)
        self.replay.add(episode_rows(steps, data, recipe.return_steps, recipe.discount))

    def rounds(self, fitted: RigParams, went_well: bool = False) -> Iterator[float]:
        """Practise until the policy is good in the twin, or for `MAX_PASSES`.

        The best pass is kept. It yields the share of the pass that is done. If the last episode
        `went_well` on the rig, the first pass of a good policy is brief, and after the first
        `THOROUGH_PRACTICES` a brief one is all.
        """
        self._twins = practice_twins(fitted)
        self._mirrors = all(twin.is_symmetric for twin in self._twins)
        collectors = [self._collector(harder(twin)) for twin in self._twins]
        for collector in [] if len(self._rollouts) else collectors:
            self._rollouts.add(collector.collect(self.sac.current_actor(), _WARM_UP_STEPS))
        self._check_seed, best = int(self._rng.integers(2**32)), None
        # A fit may hold faults of its own, which no policy masters. The rig has the last word.
        is_settled = went_well and self._practices >= THOROUGH_PRACTICES
        self._practices += 1
        for _ in range(1 if is_settled else MAX_PASSES):
            yield from self._pass(collectors, is_settled or (went_well and self.is_good()))
            self.scores = self._check(self.policy_tensors())
            if self.is_good():
                return
            if self.scores.held_rate - self.scores.success_rate > SHAKING_SHARE:
                self._smoothness = SHAKING_SMOOTHNESS
            if not best or merit(self.scores) >= merit(best[1]):
                best = self.policy_tensors(), self.scores
        if best and best[1] is not self.scores:  # A pass can make a policy worse.
            self.restart_from(best[0])
            self.scores = best[1]

    def lead_over(self, tensors: Mapping[str, Array]) -> float:
        """How much more `merit` the latest policy has than another, on the same twin episodes."""
        assert self.scores
        return merit(self.scores) - merit(self._check(tensors))

    def _check(self, tensors: Mapping[str, Array]) -> Scores:
        return check(tensors, self._contract, self._twins, self._check_seed, CHECK_EPISODES)

    def is_good(self) -> bool:
        """Whether the latest policy succeeds in nearly all of the twin's episodes."""
        return self.scores is not None and self.scores.success_rate >= GOOD_SUCCESS_RATE

    def _collector(self, twin: RigParams) -> _Collector:
        if self._adaptive:
            return AdaptiveCollector(self._contract, self._course.recipe, self._rng, lambda _: twin)
        return Collector(self._contract, twin, self._rng, self._course.recipe)

    def _pass(self, collectors: list[_Collector], is_brief: bool) -> Iterator[float]:
        recipe, updates = self._course.recipe, self._course.updates_per_round
        rounds, share = (
            (BRIEF_PASS_ROUNDS, BRIEF_RATE_SHARE) if is_brief else (PASS_ROUNDS, RATE_SHARE)
        )
        if self._from_nothing and (self.scores is None or self.scores.held_rate < 0.5):
            rounds, share = self._course.first_pass_rounds, 1.0
        elif has_long_memory(self._contract) and not self._adaptive:
            recipe = replace(recipe, upright_smoothness=self._smoothness)
        self.sac.recipe = recipe
        rounds += max(0, self._warm_up - self.sac.updates) // updates
        for done, collector in zip(range(rounds), cycle(collectors)):
            self._rollouts.add(
                collector.collect(self.sac.current_actor(), schedule.STEPS_PER_ROUND)
            )
            fall = schedule.TrainingProgress(round=done, rounds=rounds).rate_share
            for _ in range(updates):
                rate = recipe.learning_rate * share * fall
                self.sac.update(self._batch(), rate, self.sac.updates < self._warm_up)
            yield (done + 1) / rounds

    def _batch(self) -> Batch:
        size, mirrors = self._course.recipe.batch_size, self._mirrors
        real = round(size * REAL_SHARE * min(1, len(self.replay) / REAL_ROWS_FOR_FULL_SHARE))
        parts = [self._rollouts.sample(size - real, mirrors)]
        parts += [self.replay.sample(real, mirrors)] if real else []
        return Batch(*(torch.cat(columns, dim=1) for columns in zip(*parts, strict=True)))
