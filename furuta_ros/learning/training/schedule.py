"""The pace of learning in the twins, and where in it a run stands."""

from dataclasses import dataclass

TWINS, ROWS_PER_ROUND = 64, 512
FINAL_RATE_SHARE = 0.05
MAX_CALMING = 2.0


@dataclass
class TrainingProgress:
    """How far learning has come. It goes in passes, in each of which the learning rate falls."""

    passes_done: int = 0
    round: int = 0
    """Rounds done in this pass."""
    rounds: int = 0
    """The length of this pass."""
    steps: int = 0
    best_merit: float = -1.0
    calming: float = 0.0
    """By how much the cost of chatter near upright has been raised."""

    @property
    def rate_share(self) -> float:
        """This round's learning rate, as a share of that at the start of the pass."""
        return min(1.0, max(FINAL_RATE_SHARE, 2 * (1 - self.round / self.rounds)))
