"""How long training lasts, and where in it a run stands."""

from dataclasses import dataclass

from furuta_ros.contract import Scores

TWINS = 64
REPLAY_CAPACITY = 200_000
STEPS_PER_ROUND = 8
ROWS_PER_ROUND = TWINS * STEPS_PER_ROUND
UPDATES_PER_ROUND, ADAM_UPDATES_PER_ROUND = 6, 24
WARM_UP_STEPS = 50
FIRST_PASS_ROUNDS = 240
LATER_PASS_ROUNDS = 120
MAX_PASSES, MAX_UNRELIABLE_PASSES = 6, 4
FINAL_RATE_SHARE = 0.05
CHECK_INTERVAL_ROUNDS = 120
CHECK_EPISODES = 16
UPDATES_PER_CHECK = 200
FINAL_CHECK_EPISODES = 96
BALANCING_SUCCESS_RATE = 0.9
GOOD_SUCCESS_RATE = 0.985
# A policy with a long memory must also be calm, and cope with a late rig.
CALM_ACTION_CHANGE = 0.075
LATE_CHECK_EPISODES = 96
LATE_SUCCESS_RATE = 0.975
CALMING_STEP, MAX_CALMING = 0.5, 2.0
# A reliable policy gains this for coping with a late rig, and again for being calm as well. It
# then outranks one that only succeeds a little more often.
GOOD_MERIT = 0.02


def usual_updates(optimizer: str) -> int:
    """How many updates a round has, unless the user says."""
    return ADAM_UPDATES_PER_ROUND if optimizer == "adam" else UPDATES_PER_ROUND


def is_reliable(scores: Scores) -> bool:
    return scores.success_rate >= GOOD_SUCCESS_RATE


def chatters(scores: Scores) -> bool:
    return (scores.mean_abs_action_change or 0) > CALM_ACTION_CHANGE


def merit(scores: Scores, pass_rate: float) -> float:
    """How a check ranks a policy, from 0 to 1. `pass_rate` is the share that went well."""
    if not pass_rate:  # Below any policy that passed once, and by how near it came.
        return 0.01 * scores.upright_fraction
    # Laplace's estimate, by which a perfect short check ranks below a near-perfect long one.
    return (pass_rate * scores.episodes + 1) / (scores.episodes + 2)


@dataclass
class TrainingProgress:
    """How far training has come. It goes in passes, in each of which the learning rate falls."""

    passes_done: int = 0
    round: int = 0
    """Rounds done in this pass."""
    rounds: int = FIRST_PASS_ROUNDS
    """The length of this pass."""
    steps: int = 0
    best_merit: float = -1.0
    calming: float = 0.0
    """By how much the cost of chatter near upright has been raised."""

    def next_pass(self) -> None:
        self.passes_done, self.round, self.rounds = self.passes_done + 1, 0, LATER_PASS_ROUNDS

    @property
    def rate_share(self) -> float:
        """This round's learning rate, as a share of the recipe's."""
        share = min(1.0, max(FINAL_RATE_SHARE, 2 * (1 - self.round / self.rounds)))
        return share / 2 if self.passes_done else share
