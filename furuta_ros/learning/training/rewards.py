"""The reward in training: the contract's terms and the user's own, with a mean of each."""

import statistics
from collections import defaultdict, deque
from collections.abc import Mapping, Sequence

import numpy as np

from furuta_ros.contract import Array, Contract, Transitions
from furuta_ros.policy.user_code import UserRewardTerm

_MOST_RETURNS = 1000


class Rewards:
    """Adds the user's terms to the twins' rewards, and keeps count of every term."""

    def __init__(self, contract: Contract, own_names: Sequence[str] = ()) -> None:
        self._own = [UserRewardTerm(name, contract) for name in own_names]
        self._sums: dict[str, float] = defaultdict(float)
        self._count = 0
        self._running: Array = np.array(np.nan)  # Each twin's first episode is cut short.
        self._returns = deque[float](maxlen=_MOST_RETURNS)

    def __call__(self, step: Transitions, terms: Mapping[str, Array]) -> Transitions:
        """`step`, whose reward is the sum of `terms`, with the user's terms added."""
        own = [(f"own/{t.name}", t(step.next_observation, step.action)) for t in self._own]
        for name, values in (*terms.items(), *own):
            self._sums[name] += float(values.sum())
        self._count += len(step.reward)
        step = step._replace(reward=sum((values for _, values in own), step.reward))
        self._running = self._running + step.reward
        if (ended := step.terminated | step.truncated).any():
            self._returns.extend(self._running[ended & ~np.isnan(self._running)].tolist())
            self._running[ended] = 0.0
        return step

    def take_curves(self) -> dict[str, float]:
        """Each term's mean for a step, and the episodes' mean return, since the last time."""
        means = {f"reward/{name}": total / self._count for name, total in self._sums.items()}
        means |= {"train/return": statistics.fmean(self._returns)} if self._returns else {}
        self._sums.clear()
        self._returns.clear()
        self._count = 0
        return means
