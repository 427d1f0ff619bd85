"""Training in the twin: learn on this core while a worker collects on another."""

import math
import time
from collections.abc import Iterator, Mapping
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from furuta_ros.contract import Array, Contract, RigParams, Scores
from furuta_ros.contract.training_settings import SETTINGS_FILE, TrainingSettings
from furuta_ros.errors import UserError
from furuta_ros.learning.sac.recipe import Recipe
from furuta_ros.learning.sac.returns import row_width
from furuta_ros.learning.training import schedule
from furuta_ros.learning.training.run import Checkpoint, save_settings
from furuta_ros.learning.training.task import check_seed, task_for
from furuta_ros.learning.training.worker import Worker
from furuta_ros.policy.actor import Actor
from furuta_ros.policy.saved import save, save_rig

CHECKPOINT_INTERVAL_S = 30.0


class RoundReport(NamedTuple):
    """Where training stands after a round."""

    position: schedule.TrainingProgress
    updates: int
    latest: Scores | None
    """The result of the last check."""
    best: Scores | None
    """That of the saved policy, once it has been checked."""
    pass_rate: float | None = None
    """The share of the last check's episodes that went well."""
    shortfall: str = ""
    """Why the last pass did not end the training, in words."""


class Trainer:
    """One invocation of training. Close it to save the checkpoint and end the worker."""

    def __init__(
        self,
        out: Path,
        contract: Contract,
        rig: RigParams,
        settings: TrainingSettings,
        device: str = "cpu",
        checkpoint: Checkpoint | None = None,
        best_policy: Mapping[str, Array] | None = None,
    ) -> None:
        """Prepare the networks, the worker and the folder `out`.

        Args:
            settings: They change the recipe, or ask for the adaptive policy, which ignores `rig`.
            checkpoint: What to go on from. Without one, learning starts from nothing.
            best_policy: The tensors of the best policy so far. Only a better one replaces it.
        """
        self._out, self._contract = out, contract
        self.course = course = task_for(contract, rig, settings.adaptive)
        self._settings, self._recipe = course.adopt(settings), course.recipe
        start = schedule.TrainingProgress(rounds=course.first_pass_rounds)
        self._position = checkpoint.position if checkpoint else start
        self._latest: Scores | None = None
        self._best: Scores | None = None
        self._shortfall, seed = "", settings.seed
        actor = course.new_actor(np.random.default_rng(seed))
        scale = actor.input_scale
        with ExitStack() as cleanup:
            self._worker = Worker(contract, rig, (seed, self._position.steps), self._settings)
            cleanup.callback(self._worker.close)
            if not checkpoint:
                self._worker.request_rows(actor, schedule.WARM_UP_STEPS)
            # Imported only now, so that the worker collects while torch loads.
            from furuta_ros.learning.curves import TensorBoardLog
            from furuta_ros.learning.sac.algorithm import Sac
            from furuta_ros.learning.sac.networks import generator_on, keeping_torch_settings
            from furuta_ros.learning.sac.replay import ReplayBuffer

            cleanup.enter_context(keeping_torch_settings())
            generator = generator_on(device, seed + self._position.steps)
            self.sac = Sac(self._calmed_recipe(), actor, generator)
            self._replay = ReplayBuffer(
                course.replay_capacity, scale, course.mirror_signs, generator
            )
            if checkpoint:
                if checkpoint.rows.shape[1:] != (row_width(len(scale)),):
                    raise UserError("the checkpoint's experience does not fit config.json")
                self.sac.restore(checkpoint.sac)
                self._replay.add(checkpoint.rows[checkpoint.oldest_row :])
                self._replay.add(checkpoint.rows[: checkpoint.oldest_row])
            else:
                self._replay.add(self._worker.take_rows())
            if best_policy:
                self._set_mark(Actor.from_tensors(best_policy, len(scale)))
            if not (out / SETTINGS_FILE).exists():
                save_rig(out, rig)
                save(out, contract, best_policy or self.sac.policy_tensors() | course.label)
                save_settings(out, contract, self._settings)  # From here, `--resume` takes the run.
            self._curves = TensorBoardLog(out)
            self._cleanup = cleanup.pop_all()

    def run(self, steps: int | None = None) -> Iterator[RoundReport]:
        """Train for `steps`, or until a pass ends with a good policy. Stop it after any round."""
        position, saved_s = self._position, time.monotonic()
        if steps:
            position.rounds = position.round + math.ceil(steps / schedule.ROWS_PER_ROUND)
        for earlier in range(1 if steps else self.course.max_passes):
            is_good = False
            while position.round < position.rounds:
                self._round()
                if position.round == position.rounds:
                    is_good = self._check(is_final=True)
                elif position.round % self.course.check_interval_rounds == 0:
                    self._check(is_final=False)
                if time.monotonic() - saved_s > CHECKPOINT_INTERVAL_S:
                    self._save_checkpoint()
                    saved_s = time.monotonic()
                rate = self.course.pass_rate(self._latest) if self._latest else None
                scores = self._latest, self._best
                yield RoundReport(position, self.sac.updates, *scores, rate, self._shortfall)
            position.next_pass()
            is_reliable = self._best and schedule.is_reliable(self._best)
            if is_good or (earlier + 1 >= schedule.MAX_UNRELIABLE_PASSES and not is_reliable):
                return

    def close(self) -> None:
        self._cleanup.close()
        self._save_checkpoint()

    def _round(self) -> None:
        self._worker.request_rows(self.sac.current_actor(), schedule.STEPS_PER_ROUND)
        self._learn(self.course.updates_per_round)
        rows = self._worker.take_rows()
        self._replay.add(rows)
        self._position.round += 1
        self._position.steps += len(rows)

    def _learn(self, updates: int) -> None:
        rate = self._recipe.learning_rate * self._position.rate_share
        for _ in range(updates):
            self.sac.update(self._replay.sample(self._recipe.batch_size), rate)
        if self.sac.has_diverged():
            raise UserError(
                "learning has diverged: the networks' weights are no longer finite. Lower "
                f"learning_rate or your reward's weights. What {self._out} holds is still whole"
            )

    def _check(self, is_final: bool) -> bool:
        """Score the averaged actor, and save it if it is the best so far. Is it good to stop at?"""
        episodes = schedule.FINAL_CHECK_EPISODES if is_final else schedule.CHECK_EPISODES
        candidate = self.sac.policy_tensors() | self.course.label
        self._worker.request_scores(self.sac.averaged_actor(), episodes)
        # This core has work of its own until the worker answers.
        copes = is_final and self._copes_with_delay(self.sac.averaged_actor())
        if not is_final:
            self._learn(schedule.UPDATES_PER_CHECK)
        self._latest = scores = self._worker.take_scores()
        if is_final:
            self._shortfall = self._shortfall_of(scores, copes)
            self._steer_chatter(scores, copes)
        merit = self._merit(scores, is_final, copes)
        if merit >= self._position.best_merit:
            save(self._out, self._contract, candidate)
            self._position.best_merit, self._best = merit, scores
        curves = {f"check/{name}": value for name, value in scores._asdict().items()}
        curves |= {f"reward/{name}": mean for name, mean in self._worker.reward_means().items()}
        self._curves.add(self._position.steps, curves | self.sac.curves())
        return is_final and not self._shortfall

    def _set_mark(self, saved_actor: Actor) -> None:
        """Check the saved policy, so that a new one has to beat it.

        The checkpoint's score will not do alone. The policy is saved at once, and the checkpoint
        only now and then, so after a kill or a full disk that score is an older policy's.
        """
        episodes, seed = schedule.FINAL_CHECK_EPISODES, self._check_seed(stream=2)
        self._best = scores = self.course.check(saved_actor, episodes, seed, late=False)
        copes = schedule.is_reliable(scores) and self._copes_with_delay(saved_actor)
        self._position.best_merit = max(self._position.best_merit, self._merit(scores, True, copes))

    def _merit(self, scores: Scores, is_final: bool, copes: bool) -> float:
        """The figure by which the best policy is chosen."""
        is_good = is_final and not self._shortfall_of(scores, copes)
        bonus = schedule.GOOD_MERIT * (is_good + (copes and schedule.is_reliable(scores)))
        return schedule.merit(scores, self.course.pass_rate(scores)) + bonus

    def _steer_chatter(self, scores: Scores, copes: bool) -> None:
        """Raise the cost of chatter for a restless policy, and lower it for a sluggish one."""
        if self.course.is_strict and scores.success_rate >= schedule.BALANCING_SUCCESS_RATE:
            steps = 1 if schedule.chatters(scores) else 0 if copes else -1
            calming = self._position.calming + steps * schedule.CALMING_STEP
            self._position.calming = min(max(calming, 0.0), schedule.MAX_CALMING)
            self.sac.recipe = self._calmed_recipe()

    def _calmed_recipe(self) -> Recipe:
        weight = self._recipe.upright_smoothness + self._position.calming
        return replace(self._recipe, upright_smoothness=weight)

    def _check_seed(self, stream: int) -> int:
        """The seed of a check that this process runs. Each kind of check has its own `stream`."""
        return check_seed(
            np.random.default_rng([self._settings.seed, self._position.steps, stream])
        )

    def _copes_with_delay(self, actor: Actor) -> bool:
        """Whether an actor succeeds on a late rig, if the course asks for that."""
        if not self.course.is_strict:
            return True
        episodes, seed = schedule.LATE_CHECK_EPISODES, self._check_seed(stream=1)
        scores = self.course.check(actor, episodes, seed, late=True)
        return scores.success_rate >= schedule.LATE_SUCCESS_RATE

    def _shortfall_of(self, scores: Scores, copes: bool) -> str:
        """What a policy with these scores still lacks. Empty if it is good enough to stop at."""
        if not schedule.is_reliable(scores):
            return f"{schedule.GOOD_SUCCESS_RATE:.1%} success"
        if self.course.is_strict and schedule.chatters(scores):
            return "smoother actions"
        return "" if copes else "success with more delay"

    def _save_checkpoint(self) -> None:
        if self.sac.has_diverged():
            return
        save_settings(self._out, self._contract, self._settings)
        ring = (self._replay.rows(), self._replay.oldest_row)
        Checkpoint(self._position, self.sac.state(), *ring).save(self._out)
