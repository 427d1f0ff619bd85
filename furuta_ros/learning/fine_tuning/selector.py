"""Deciding, from single noisy episodes, which policy is best and when learning has gone wrong."""

import enum
import math

from furuta_ros.contract import Contract
from furuta_ros.learning.fine_tuning.run import BestScore

SUCCESS_BONUS = 0.1
MARGIN = 0.06  # Scores this close are within what one episode's luck explains.
CLEAR_TWIN_LEAD = 0.015  # More than one of the twin's episodes accounts for.
DECISIVE_TWIN_LEAD = 0.2  # With it, even a failed trial only has to come near the best.
FAILURES_TO_ROLL_BACK = 3


def trial_score(contract: Contract, mean_reward: float, success: bool, hard_stop: bool) -> float:
    """Near -0.7 for hanging and 0.3 for a good episode, with the contract's default weights."""
    span = contract.reward_theta_weight * math.pi**2 + contract.reward_upright_alive_weight
    score = (mean_reward - contract.reward_alive_offset) / (span or 1.0)
    return score + SUCCESS_BONUS * success - hard_stop


class Decision(enum.Enum):
    """What a challenger's trial came to."""

    PROMOTE = "new best"
    KEEP = "best kept"
    ROLL_BACK = "worse than the best, rolled back"


class PolicySelector:
    """The judge of trials: episodes without exploration, of the best policy or its challenger.

    The original policy was chosen on thousands of episodes, so only a clear win displaces it. The
    mark to beat is the mean of the best policy's trials, and no challenger ever lowers it.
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
        total, trials = self.best.best_score_sum + score, self.best.best_trials + 1
        self.best = self.best.replace(best_score_sum=total, best_trials=trials)
        self.wants_best_tried = False

    def judge(self, score: float, success: bool, twin_lead: float | None = None) -> Decision:
        """Weigh a trial of the challenger.

        `twin_lead` is by how much it beat the best policy in many episodes of the rig's twin. That
        decides, unless the trial clearly says otherwise.
        """
        best, lead = self.best, score - self.best_score
        is_clear_win = lead > MARGIN * (1 + 1 / max(1, best.best_trials))
        if twin_lead is not None:
            allowance = MARGIN * (twin_lead > (CLEAR_TWIN_LEAD if success else DECISIVE_TWIN_LEAD))
            wins = is_clear_win or (twin_lead > 0 and lead > -allowance)
        else:
            wins = is_clear_win if best.best_is_original else lead > 0
        self._failures = 0 if wins or success or lead > -2 * MARGIN else self._failures + 1
        if wins:
            mark = max(score, self.best_score)
            self.best = best.replace(best_score_sum=mark, best_trials=1, best_is_original=False)
            return Decision.PROMOTE
        if self._failures == FAILURES_TO_ROLL_BACK:
            self._failures, self.wants_best_tried = 0, True
            return Decision.ROLL_BACK
        # A good policy that lost may only have met the best one's lucky day.
        self.wants_best_tried = success and twin_lead is None
        return Decision.KEEP
