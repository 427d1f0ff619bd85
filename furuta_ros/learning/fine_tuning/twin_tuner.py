"""Fine-tuning through the twin: after each episode, fit the rig, practise, and try the result."""

from collections.abc import Iterator, Mapping

import numpy as np

from furuta_ros.analysis.identification.commands import Run
from furuta_ros.contract import Array, Transitions
from furuta_ros.errors import UserError
from furuta_ros.learning.fine_tuning.episodes import as_trajectory, joined
from furuta_ros.learning.fine_tuning.selector import trial_score
from furuta_ros.learning.fine_tuning.tuner import Outcome, Plan, Session
from furuta_ros.learning.sac.learner import Learner
from furuta_ros.learning.tuning.tuning import Tuning
from furuta_ros.policy.tensor_file import Tensors
from furuta_ros.recordings.recording import Recording

FITTED_EPISODES = 10


class TwinFineTuner(Session):
    """A session in which the twin does the exploring, so that the rig's episodes are all trials.

    The rig explores only until its twin has been fitted for the first time.
    """

    def _new_learner(self, tensors: Tensors, seed: int) -> Learner:
        self._tuning, self._fitted_episodes, self._taken = (
            Tuning(self._contract, self._rig, seed),
            0,
            0,
        )
        contract, self._episodes = self._contract, Recording("the episodes", named_rig=self._rig)
        if not contract.obs_include_velocities:  # Then the speeds are not the firmware's.
            contract = contract.replace(velocity_source="filtered")
        self._tuning.runs = [Run(self._episodes, contract)]
        return self._tuning.start_from(tensors, self.selector.best.from_nothing)

    def close_episode(self) -> None:
        if self._episode:
            steps, data = zip(*self._episode, strict=True)
            self._take_stored(np.array(steps), joined(list(data)))
        super().close_episode()

    def conclude(self, outcome: Outcome, curves: Mapping[str, float], next_is_last: bool) -> str:
        best = self.selector.best
        if best.from_nothing and not best.best_trials and self.plan.purpose == "explore":
            self.selector.note_best(trial_score(self._contract, *outcome[:3]))  # Any will beat it.
        return super().conclude(outcome, curves, next_is_last)

    def work(self) -> bool:
        self.is_planning = self.is_planning and next(self._planning, None) is not None
        return self.is_planning

    def finish(self) -> None:
        self._refit()
        super().finish()

    def _take_stored(self, steps: Array, data: Transitions) -> None:
        super()._take_stored(steps, data)
        self._episodes.episodes.append(as_trajectory(self._contract, steps, data))
        del self._episodes.episodes[:-FITTED_EPISODES]
        self._taken += 1

    def _plan_next(self, went_well: bool, is_last: bool) -> None:
        self.plan = Plan(self._best, "trial of best")
        self._planning, self.is_planning = self._prepare(went_well), True

    def _prepare(self, went_well: bool) -> Iterator[float]:
        """Make the plan, a little at a time."""
        self._refit()
        wants_best_tried = self.selector.wants_best_tried
        if self._tuning.fitted is None:
            if self.selector.best.from_nothing or not wants_best_tried:
                self.plan = Plan(self._latest(), "explore")
        elif not wants_best_tried:
            yield from self._tuning.practise(went_well)
            result = self._tuning.result
            self.plan = Plan(result.tensors, "trial", self._tuning.lead_over(self._best))
            self.news.append(f"Practised: {result.scores.success_rate:.0%} success in the twin")
        self.save()

    def _refit(self) -> None:
        """Fit the twin to the latest episodes. If that fails, the twin stays as it was."""
        if self._fitted_episodes == (count := self._taken):
            return
        self._fitted_episodes = count
        try:
            fit = self._tuning.fit()
        except UserError as error:
            self.news.append(f"No twin could be fitted to these episodes: {error}")
            return
        self._unsaved_rig = fit.calibration.to_yaml().encode()
        first = max(count - FITTED_EPISODES, 0) + 1
        self.news.append(f"Fitted the twin to episodes {first} to {count}: {fit.summary}")
        if fit.doubt:
            self.news.append(f"The rig's own transitions must make up for this: {fit.doubt}")
