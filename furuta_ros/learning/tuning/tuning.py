"""Tuning a policy for one rig: record its episodes, fit the twin to them, and practise there.

`furuta tune` and the learner node both do this between their trials on the rig.
"""

import contextlib
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

from furuta_ros.analysis.identification.commands import Run
from furuta_ros.analysis.identification.rig_fit import RigFit, fit_rig
from furuta_ros.contract import Contract, RigParams
from furuta_ros.contract.training_settings import TrainingSettings
from furuta_ros.errors import UserError
from furuta_ros.learning.sac.recipe import practice_recipe
from furuta_ros.learning.training.task import fresh_seed
from furuta_ros.learning.training.trainer import Trainer
from furuta_ros.learning.training.twins import Twins
from furuta_ros.learning.tuning.practice import PracticeTask, merit
from furuta_ros.model.motor_probe import MotorModel
from furuta_ros.policy.adaptive.controller import ADAPTIVE_LABEL
from furuta_ros.policy.saved import read_policy_tensors
from furuta_ros.policy.tensor_file import Tensors

THOROUGH_PRACTICES = 2
_WARM_UP_ROWS = 1536


class Tuning:
    """Call `start_from`, add to `runs`, `fit`, and `practise`."""

    def __init__(self, contract: Contract, rig: RigParams, seed: int) -> None:
        """`rig` is what is known beforehand. Its wiring stays as it is."""
        self._contract, self._rig, self._seed = contract, rig, seed
        self._rng, self._practices = np.random.default_rng([seed, 2]), 0
        self.runs: list[Run] = []
        """What the twin is fitted to."""
        self.fitted: RigParams | None = None
        self._is_in_doubt = False

    def start_from(self, tensors: Tensors, from_nothing: bool = False) -> Trainer:
        """Take the policy that is to learn. Give the trainer the rig's own episodes."""
        recipe = practice_recipe(self._contract, ADAPTIVE_LABEL.keys() <= tensors.keys())
        rng = np.random.default_rng([self._seed, 3])
        self.trainer = Trainer(self._contract, recipe, tensors, rng, from_nothing)
        return self.trainer

    def fit(self, motor: MotorModel | None = None) -> RigFit:
        """Fit the twin to `runs`. Raises `UserError` if they determine nothing.

        `motor` is what the servo has measured, for a rig whose file does not describe its motor.
        """
        fit = fit_rig(self.runs, self._rig, is_tuning=True)
        if motor and (rig := fit.calibration.rig).missing_constants:
            fit.calibration.rig = rig.replace(**motor.constants(rig))
        self.fitted, self._is_in_doubt = fit.calibration.rig, bool(fit.doubt)
        return fit

    def practise(self, went_well: bool = False) -> Iterator[float]:
        """Practise, and keep the best pass unless the start was better. Yields a pass's share."""
        trainer, task = self.trainer, self._new_task(self.trainer.recipe)
        # A fit may hold faults of its own, which no policy masters. The rig has the last word.
        task.went_well = went_well
        task.is_settled = went_well and self._practices >= THOROUGH_PRACTICES
        self._practices += 1
        twins, before = Twins(task, [fresh_seed(self._rng)]), trainer.policy_tensors()
        for _ in range(0 if len(trainer.rollouts) else 2):
            trainer.rollouts.add(twins.collect(trainer.sac.current_actor(), _WARM_UP_ROWS))
        trainer.best = trainer.latest = start = task.assess(before, task.score(before), True, True)
        self._start = start
        trainer.progress.best_merit, trainer.doubts_twins = start.merit, self._is_in_doubt
        with contextlib.suppress(UserError):  # It has diverged.
            yield from (each.round / each.rounds for each in trainer.run(task, twins))
        best = trainer.best
        if best is not trainer.latest or trainer.sac.has_diverged():  # A pass can make it worse.
            trainer.restart_from(best.tensors)
        self.result = trainer.latest = best
        """The policy that practice has left, with its scores."""

    def lead_over(self, tensors: Tensors) -> float:
        """How much more merit the `result` has than another policy, on the same twin episodes."""
        start = self._start.tensors
        is_start = all(np.array_equal(each, start.get(name, ())) for name, each in tensors.items())
        scores = self._start.scores if is_start else self._task.score(tensors)
        return merit(self.result.scores) - merit(scores)

    def best_of(self, folders: Sequence[Path], episodes: int = 24) -> Path:
        """The saved policy that does best in the twin."""
        task = self._new_task(practice_recipe(self._contract, False))
        return max(folders, key=lambda each: merit(task.score(read_policy_tensors(each), episodes)))

    def _new_task(self, recipe: TrainingSettings) -> PracticeTask:
        assert self.fitted
        self._task = PracticeTask(self._contract, recipe, self.fitted, fresh_seed(self._rng))
        return self._task
