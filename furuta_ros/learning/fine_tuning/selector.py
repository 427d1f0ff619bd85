"""Deciding, from single noisy episodes, which policy is best and when learning has gone wrong."""

import enum
import math

from furuta_ros.contract import Contract
from furuta_ros.learning.fine_tuning.run import BestScore

SUCCESS_BONUS = 0.1
MARGIN = 0.06  # Scores this close are within what one episode's luck explains.
FAILURES_TO_ROLL_BACK = 3


def trial_score(contract: Contract, mean_reward: float, success: bool, hard_stop: bool) -> float:
    """Near -0.7 for hanging and 0.3 for a good episode, with the contract's default weights."""
    span = contract.reward_theta_weight * math.pi**2 + contract.reward_upright_alive_weight
    score = (mean_reward - contract.reward_alive_offset) / (span or 1.0)
    return score + SUCCESS_BONUS * success - hard_stop


class Verdict(enum.Enum):
    """What a challenger's trial came to."""

    PROMOTE = "new best"
    KEEP = "best kept"
    ROLL_BACK = "worse than the best, rolled back"


class PolicySelector:
    """The judge of trials: episodes without exploration, of the best policy or its challenger.

    The original policy was chosen on thousands of episodes, so only a clear win displaces it.
    Among learned ones the later has seen more data, so a successful draw goes to the challenger.
    """

    def __init__(self, best: BestScore) -> None:
        self.best = best
        self.wants_best_tried = best.best_trials == 0
        """The next trial should be of the best policy, whose score is too uncertain."""
        self._failures = 0

    @property
    def best_score(self) -> float:
        return self.best.best_score_sum / max(1, self.best.best_trials)

    def note_best(self, score: float) -> None:
        """Count another trial of the best policy."""
        best = self.best
        self.best = best.replace(
            best_score_sum=best.best_score_sum + score, best_trials=best.best_trials + 1
        )
        self.wants_best_tried = False

    def judge(self, score: float, success: bool) -> Verdict:
        """Weigh a trial of the challenger."""
        best, lead = self.best, score - self.best_score
        if best.best_is_original:
            wins = lead > MARGIN * (1 + 1 / best.best_trials)
        else:
            wins = lead > (-2 * MARGIN if success else 0)
        self._failures = 0 if wins or success or lead > -2 * MARGIN else self._failures + 1
        if wins:
            self.best = best.replace(best_score_sum=score, best_trials=1, best_is_original=False)
            return Verdict.PROMOTE
        if self._failures == FAILURES_TO_ROLL_BACK:
            self._failures, self.wants_best_tried = 0, True
            return Verdict.ROLL_BACK
        # A good policy that the original matched may only have met the original's lucky day.
        self.wants_best_tried = best.best_is_original and success
        return Verdict.KEEP
