"""The reward in training: the contract's terms and the user's own, with a mean of each."""

from collections import defaultdict
from collections.abc import Mapping, Sequence

from furuta_ros.contract import Array, Contract, Transitions
from furuta_ros.policy.user_code import UserRewardTerm


class Rewards:
    """Adds the user's terms to the twins' rewards, and keeps count of every term."""

    def __init__(self, contract: Contract, own_names: Sequence[str] = ()) -> None:
        self._own = [UserRewardTerm(name, contract) for name in own_names]
        self._sums: dict[str, float] = defaultdict(float)
        self._count = 0

    def __call__(self, step: Transitions, terms: Mapping[str, Array]) -> Transitions:
        """`step`, whose reward is the sum of `terms`, with the user's terms added."""
        own = [(f"own/{t.name}", t(step.next_observation, step.action)) for t in self._own]
        for name, values in (*terms.items(), *own):
            self._sums[name] += float(values.sum())
        self._count += len(step.reward)
        return step._replace(reward=sum((values for _, values in own), step.reward))

    def take_means(self) -> dict[str, float]:
        """Each term's mean for a step, since the last time that this was asked."""
        means = {name: total / self._count for name, total in self._sums.items()}
        self._sums.clear()
        self._count = 0
        return means
