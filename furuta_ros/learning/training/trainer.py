"""The trainer: collect in the twins, update, test, and keep the best."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from furuta_ros.contract.scores import summarize
from furuta_ros.errors import UserError
from furuta_ros.learning.sac.learner import Learner
from furuta_ros.learning.training.schedule import ROWS_PER_ROUND, TrainingProgress
from furuta_ros.learning.training.task import MORE_EPISODES, Assessment, TrainingTask, fresh_seed
from furuta_ros.learning.training.twins import Twins
from furuta_ros.policy.tensor_file import Tensors
from furuta_ros.processes import Helper

UPDATES_PER_TEST = 200


class Trainer(Learner):
    """It serves `furuta train`, and the practice of `furuta tune` and of the learner node."""

    def __init__(self, *arguments: Any) -> None:
        """Takes the arguments of `Learner`."""
        super().__init__(*arguments)
        self.progress = TrainingProgress()
        self.latest: Assessment | None = None
        self.best: Assessment | None = None

    def run(self, task: TrainingTask, twins: Twins | Helper) -> Iterator[TrainingProgress]:
        """Go through the task's passes, and yield after each round. It may be stopped there."""
        progress, self.mirrors = self.progress, task.mirrors
        for rate_share in task.passes(self):
            while progress.round < progress.rounds:
                self.sac.horizon_share = share = task.difficulty(progress)
                cost = share * self.recipe.upright_smoothness + progress.calming
                self.sac.recipe = self.recipe.model_copy(update={"upright_smoothness": cost})
                twins.ask("collect", self.sac.current_actor(), ROWS_PER_ROUND)
                self._learn(self.recipe.updates_per_round, rate_share)
                self.rollouts.add(rows := twins.answer())
                progress.round, progress.steps = progress.round + 1, progress.steps + len(rows)
                is_final = progress.round == progress.rounds
                if is_final or progress.round % task.test_interval == 0:
                    self._test(task, twins, rate_share, is_final)
                yield progress

    def _learn(self, updates: int, rate_share: float) -> None:
        self.learn(updates, rate_share * self.progress.rate_share)
        if self.sac.has_diverged():
            raise UserError(
                "learning has diverged: the networks' weights are no longer finite. Lower "
                "learning_rate or your reward's weights. What has been saved is still whole"
            )

    def _test(
        self, task: TrainingTask, twins: Twins | Helper, rate_share: float, is_final: bool
    ) -> None:
        """Score the latest policy: briefly within a pass, and thoroughly at its end."""
        tensors = self.policy_tensors()
        if not task.is_tested:
            self._learn(0 if is_final else UPDATES_PER_TEST, rate_share)
            return
        if is_final:
            self.latest = self.examine(task, twins, tensors)
        else:
            twins.ask("test", tensors, task.brief_episodes, next(self._test_seeds()))
            self._learn(UPDATES_PER_TEST, rate_share)  # Until the twins answer.
            self.latest = task.assess(tensors, summarize(twins.answer()), False, False, False)
        if self.latest.merit >= self.progress.best_merit:
            self.best, self.progress.best_merit = self.latest, self.latest.merit

    def examine(self, task: TrainingTask, twins: Twins | Helper, tensors: Tensors) -> Assessment:
        """Test a policy on both cores, for only as long as the result is in doubt."""
        seeds, count = self._test_seeds(), task.final_episodes
        twins.ask("test", tensors, count, next(seeds))
        margins, stats = task.margins(tensors, next(seeds)), twins.answer()
        while (
            found := task.assess(tensors, summarize(stats), True, *margins)
        ).shortfall == MORE_EPISODES:
            twins.ask("test", tensors, count, next(seeds))
            stats += task.test(tensors, count, next(seeds)) + twins.answer()
        return found

    def _test_seeds(self) -> Iterator[int]:
        """Tests draw on no other randomness, so learning is the same with them and without."""
        rng = np.random.default_rng([self.recipe.seed, self.progress.steps, 1])
        while True:
            yield fresh_seed(rng)
