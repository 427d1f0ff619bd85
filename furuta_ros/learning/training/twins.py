"""The twins that a trainer learns from and tests in."""

from collections.abc import Sequence
from itertools import cycle
from typing import Any

import numpy as np

from furuta_ros.learning.training.rewards import Rewards
from furuta_ros.learning.training.task import TrainingTask
from furuta_ros.policy.actor import Actor


class Twins:
    """A task's twins. They take requests as a `Helper` does, so they may run here or in one.

    Requests come in a fixed pattern either way, so a seed repeats exactly.
    """

    def __init__(self, task: TrainingTask, seed: Sequence[int], cores: int | None = None) -> None:
        from furuta_ros.sim.physics import Physics  # A trainer with a helper starts without it.

        rewards = Rewards(task.contract, task.recipe.term_names)
        self._collectors = cycle(task.collectors(np.random.default_rng(seed), rewards))
        self.curves = rewards.take_curves
        self.test = task.test
        Physics.cores = Physics.cores if cores is None else cores

    def collect(self, actor: Actor, count: int) -> Any:
        return next(self._collectors).collect(actor, count)

    def ask(self, method: str, *arguments: Any) -> None:
        self._answer = getattr(self, method)(*arguments)

    def answer(self) -> Any:
        return self._answer
