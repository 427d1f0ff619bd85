"""Model-free fine-tuning: SAC on the rig's transitions alone, with a budget of updates for each."""

from collections import deque

import numpy as np

from furuta_ros.contract import Array, Contract, Transitions
from furuta_ros.learning.fine_tuning.tuner import TRIAL_INTERVAL, Plan, Session
from furuta_ros.learning.sac.learner import Learner
from furuta_ros.learning.sac.recipe import fine_tuning_recipe, for_learning, recipe_for
from furuta_ros.learning.sac.returns import Returns
from furuta_ros.policy.tensor_file import Tensors

UPDATES_PER_TRANSITION = 3
MIN_ROWS = 200
MAX_OWED_UPDATES = 20_000
# In fine-tuning, the learning rate falls to this share over so many seconds of the rig's data.
FINAL_RATE_SHARE, RATE_FALL_S = 1 / 30, 160.0


class OnlineSac(Learner):
    """A learner whose result depends on the order of transitions, not on when `work` is called."""

    uses_trim = False  # With no twin to test it in, a policy changes only by what it learns.

    def __init__(self, contract: Contract, tensors: Tensors, seed: int, from_nothing: bool) -> None:
        recipe = recipe_for(contract) if from_nothing else fine_tuning_recipe(contract)
        super().__init__(contract, recipe, tensors, np.random.default_rng([seed, 3]), from_nothing)
        self._returns = Returns(recipe.return_steps, recipe.discount)
        self._expected_step = 0
        self._queue: deque[Array] = deque()

    def add(self, step: int, transition: Transitions) -> None:
        """Take an episode's transition number `step`. No return reaches across a missing one."""
        if step != self._expected_step:
            self.break_off()
        self._expected_step = step + 1
        self._queue += self._returns.push(for_learning(self.contract, self.recipe, transition))
        # A learner that cannot keep up skips updates, never data.
        while len(self._queue) * UPDATES_PER_TRANSITION > MAX_OWED_UPDATES:
            self.replay.add(self._queue.popleft())

    def break_off(self) -> None:
        """The stream ends here, with an episode or in a gap."""
        self._queue += self._returns.flush()
        self._expected_step = 0

    def work(self) -> bool:
        """Learn for one transition. False if none is waiting."""
        if not self._queue:
            return False
        self.replay.add(self._queue.popleft())
        if len(self.replay) >= MIN_ROWS:
            data_s = 0 if self.from_nothing else self.replay.added / self.contract.control_freq_hz
            self.learn(UPDATES_PER_TRANSITION, max(FINAL_RATE_SHARE, 1 - data_s / RATE_FALL_S))
        return True


class FineTuner(Session):
    """Model-free fine-tuning: it learns from the rig's transitions alone, as they come."""

    learner: OnlineSac

    def add(self, step: int, transition: Transitions) -> None:
        super().add(step, transition)
        self.learner.add(step, transition)

    def close_episode(self) -> None:
        self.learner.break_off()
        super().close_episode()

    def work(self) -> bool:
        return self.learner.work()

    def _new_learner(self, tensors: Tensors, seed: int) -> OnlineSac:
        learner = OnlineSac(self._contract, tensors, seed, self.selector.best.from_nothing)
        learner.mirrors = self._rig.is_symmetric
        return learner

    def _plan_next(self, went_well: bool, is_last: bool) -> None:
        latest = self._latest()
        if self._since_trial < TRIAL_INTERVAL and not is_last:
            self.plan = Plan(latest, "explore")
        elif self.selector.wants_best_tried and not (is_last and self.selector.best.best_trials):
            self.plan = Plan(self._best, "trial of best")
        else:
            self.plan = Plan(latest, "trial")
