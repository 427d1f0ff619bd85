"""A run of `furuta train`: the trainer on this core, its twins on the others, and its folder."""

import math
import time
from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path
from typing import NamedTuple

import numpy as np
from threadpoolctl import threadpool_limits

from furuta_ros.contract import Scores
from furuta_ros.contract.scores import summarize
from furuta_ros.contract.training_settings import SETTINGS_FILE
from furuta_ros.errors import UserError
from furuta_ros.learning.training.folder import CHECKPOINT_ROWS, Checkpoint, save_settings
from furuta_ros.learning.training.schedule import ROWS_PER_ROUND, TrainingProgress
from furuta_ros.learning.training.task import Assessment, TrainingTask
from furuta_ros.learning.training.trainer import Trainer
from furuta_ros.learning.training.twins import Twins
from furuta_ros.policy.actor import Actor
from furuta_ros.policy.saved import save, save_rig
from furuta_ros.policy.tensor_file import Tensors
from furuta_ros.processes import Helper
from furuta_ros.resources import available_cores

CHECKPOINT_INTERVAL_S = 30.0
WARM_UP_ROWS = 3072
CURVE_ROUNDS, CURVE_EPISODES, _CURVE_SEED = 8, 32, 2**32


class RoundReport(NamedTuple):
    """Where training stands after a round."""

    position: TrainingProgress
    updates: int
    latest: Scores | None
    """The result of the last test."""
    best: Scores | None
    """That of the saved policy, once it has been tested."""
    pass_rate: float | None
    """The share of the last test's episodes that went well."""
    shortfall: str
    """What the policy still lacked in that test, in words."""


class TrainingRun:
    """Close it to save the checkpoint and end the twins' process."""

    def __init__(
        self,
        out: Path,
        task: TrainingTask,
        checkpoint: Checkpoint | None = None,
        best_policy: Tensors | None = None,
        has_one_core: bool = False,
    ) -> None:
        """Prepare the networks, the twins and the folder `out`.

        Args:
            checkpoint: What to go on from. Without one, learning starts from nothing.
            best_policy: The best policy so far. Only a better one replaces it.
            has_one_core: Other runs have the other cores, so the twins get no process.
        """
        self._out, self._task, contract, seed = out, task, task.contract, task.recipe.seed
        steps = checkpoint.position.steps if checkpoint else 0
        first = task.first_policy(np.random.default_rng(seed))
        with ExitStack() as cleanup:
            self._twins: Twins | Helper
            if has_one_core:
                self._twins = Twins(task, (seed, steps), 1)
            else:
                name = "furuta_ros.learning.training.twins:Twins"
                self._twins = Helper(name, task, (seed, steps), available_cores() - 1)
                cleanup.callback(self._twins.close)
            if not checkpoint:
                actor = Actor.from_tensors(first, len(first["actor.input_scale"]))
                self._twins.ask("collect", actor, WARM_UP_ROWS)
            # Imported only now, so that the twins start while TensorBoard loads.
            from furuta_ros.learning.curves import TrainingLog

            cleanup.enter_context(threadpool_limits(1))  # The products are too small to share out.
            rng = np.random.default_rng([seed, steps, 3])
            self.trainer = Trainer(contract, task.recipe, first, rng, True)
            if checkpoint:
                self._restore(checkpoint)
            else:
                self.trainer.rollouts.add(self._twins.answer())
            if best_policy:
                self._set_mark(best_policy)
            if not (out / SETTINGS_FILE).exists():
                save_rig(out, task.rig)
                save(out, contract, best_policy or first)
                save_settings(out, contract, task.recipe)  # From here, `--resume` takes the run.
            self._curves = TrainingLog(out, contract.model_dump() | task.recipe.model_dump(), steps)
            self._cleanup = cleanup.pop_all()

    def rounds(self) -> Iterator[RoundReport]:
        """Train, and save each policy that is the best so far. Stop it after any round."""
        trainer, logged, saved_s = self.trainer, None, time.monotonic()
        for position in trainer.run(self._task, self._twins):
            latest, best = trainer.latest, trainer.best
            if latest and latest is not logged:
                if latest is best:
                    self._save_best(latest)
                self._log(latest.scores)
                logged = latest
            elif position.steps % (self._task.recipe.curve_interval or math.inf) < ROWS_PER_ROUND:
                self._log(self._score_for_the_curve())
            elif position.round % CURVE_ROUNDS == 0:
                self._log(None)
            if time.monotonic() - saved_s > CHECKPOINT_INTERVAL_S:
                self._save_checkpoint()
                saved_s = time.monotonic()
            scores = latest.scores if latest else None, best.scores if best else None
            rate = self._task.pass_rate(latest.scores) if latest else None
            shortfall = latest.shortfall if latest else ""
            yield RoundReport(position, trainer.sac.updates, *scores, rate, shortfall)
        if not self._task.is_tested:
            save(self._out, self._task.contract, trainer.policy_tensors())

    def close(self) -> None:
        self._cleanup.close()
        self._save_checkpoint()

    def _restore(self, checkpoint: Checkpoint) -> None:
        trainer, rows = self.trainer, checkpoint.rows
        if rows.shape[1:] != trainer.rollouts.newest(0).shape[1:]:
            raise UserError("the checkpoint's experience does not fit config.json")
        trainer.sac.restore(checkpoint.sac)
        trainer.rollouts.add(rows)
        trainer.progress = checkpoint.position

    def _set_mark(self, tensors: Tensors) -> None:
        """Test the saved policy, so that a new one has to beat it.

        The checkpoint's score will not do alone. The policy is saved at once, and the checkpoint
        only now and then, so after a kill or a full disk that score is an older policy's.
        """
        progress = self.trainer.progress
        self.trainer.best = best = self.trainer.examine(self._task, self._twins, tensors)
        progress.best_merit = max(progress.best_merit, best.merit)

    def _save_best(self, best: Assessment) -> None:
        try:
            save(self._out, self._task.contract, best.tensors)
        except OSError:  # The checkpoint must not hold the mark of a policy that was never saved.
            self.trainer.progress.best_merit = -1.0
            raise

    def _score_for_the_curve(self) -> Scores:
        """On the same episodes each time, and off the curves' clock."""
        started_s = time.monotonic()
        stats = self._task.test(self.trainer.policy_tensors(), CURVE_EPISODES, _CURVE_SEED)
        self._curves.started_s += time.monotonic() - started_s
        return summarize(stats)

    def _log(self, scores: Scores | None) -> None:
        self._twins.ask("curves")
        curves = {f"check/{name}": v for name, v in (scores._asdict() if scores else {}).items()}
        curves |= self._twins.answer() | self.trainer.sac.curves()
        self._curves.add(self.trainer.progress.steps, curves)

    def _save_checkpoint(self) -> None:
        trainer = self.trainer
        if self._task.is_tested and not trainer.sac.has_diverged():
            save_settings(self._out, self._task.contract, self._task.recipe)
            rows = trainer.rollouts.newest(CHECKPOINT_ROWS)
            Checkpoint(trainer.progress, trainer.sac.state(), rows).save(self._out)
