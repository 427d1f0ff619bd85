"""The trainer: collect in the twins, update, test, and keep the best."""

from collections.abc import Iterator
from typing import Any

from furuta_ros.errors import UserError
from furuta_ros.learning.sac.learner import Learner
from furuta_ros.learning.training.schedule import STEPS_PER_ROUND, TrainingProgress
from furuta_ros.learning.training.task import Assessment, TrainingTask
from furuta_ros.learning.training.twins import Twins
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
            smoothness = self.recipe.upright_smoothness + progress.calming
            self.sac.recipe = self.recipe.model_copy(update={"upright_smoothness": smoothness})
            while progress.round < progress.rounds:
                twins.ask("collect", self.sac.current_actor(), STEPS_PER_ROUND)
                self._learn(self.recipe.updates_per_round, rate_share)
                self.rollouts.add(rows := twins.answer())
                progress.round, progress.steps = progress.round + 1, progress.steps + len(rows)
                if progress.round == progress.rounds or progress.round % task.test_interval == 0:
                    self._test(task, twins, rate_share)
                yield progress

    def _learn(self, updates: int, rate_share: float) -> None:
        self.learn(updates, rate_share * self.progress.rate_share)
        if self.sac.has_diverged():
            raise UserError(
                "learning has diverged: the networks' weights are no longer finite. Lower "
                "learning_rate or your reward's weights. What has been saved is still whole"
            )

    def _test(self, task: TrainingTask, twins: Twins | Helper, rate_share: float) -> None:
        """Score the latest policy: briefly within a pass, and thoroughly at its end."""
        tensors, is_final = self.policy_tensors(), self.progress.round == self.progress.rounds
        twins.ask("test", tensors, task.final_episodes if is_final else task.brief_episodes)
        # This core has work of its own until the twins answer.
        copes = is_final and task.copes_with_delay(tensors, self.progress.steps)
        if not is_final:
            self._learn(UPDATES_PER_TEST, rate_share)
        self.latest = task.assess(tensors, twins.answer(), is_final, copes)
        if self.latest.merit >= self.progress.best_merit:
            self.best, self.progress.best_merit = self.latest, self.latest.merit
