"""Following one episode from the samples that arrive, some of which may be missing."""

import math
from collections.abc import Callable

import numpy as np

from furuta_ros.contract import Array, Contract, Sample, Transitions
from furuta_ros.contract.frame import ONLY_ROW
from furuta_ros.contract.scores import EpisodeStats
from furuta_ros.contract.transition import TransitionBuilder

LATE_TICK_SHARE = 0.5


class EpisodeTracker:
    """One episode's observations, transitions and scores so far."""

    def __init__(self, contract: Contract, episode: int, step: int, sample: Sample) -> None:
        self.episode, self.step = episode, step
        self.stats = EpisodeStats()
        self.transitions = self.flawed = 0
        self.total_reward = 0.0
        self._period_s = 1 / contract.control_freq_hz
        self._history = contract.obs_history_len
        self._builder = TransitionBuilder(contract, 1)
        self.observation: Array = self._builder.start(ONLY_ROW, sample)
        self._sample = sample
        self._unscored: tuple[Sample, Array] | None = None
        # Joined midway, even the first frame is untrue: it lacks the action that led to it.
        self._whole_from_step = step + self._history + 1 if step else 0

    def advance(
        self, step: int, action: float, sample: Sample, send: Callable[[Array], None] | None = None
    ) -> Transitions:
        """As `TransitionBuilder.advance`, for one rig. Call `account` before the next."""
        if step != self.step + 1:
            self._whole_from_step = step + self._history
        result = self._builder.advance(np.array([action]), sample, send)
        self._unscored = (self._sample, result.action)
        self.step, self._sample, self.observation = step, sample, result.next_observation
        return result

    def account(self, result: Transitions, tick_s: float, answered: bool) -> str:
        """Score what `advance` returned. Returns the transition's flaw, if it has one."""
        assert self._unscored
        self.stats.add(*self._unscored)
        flaw = ""
        if self.step < self._whole_from_step:
            flaw = "lost"
        elif not answered or abs(tick_s / self._period_s - 1) > LATE_TICK_SHARE:
            flaw = "late"
        self.transitions += 1
        self.flawed += bool(flaw)
        self.total_reward += float(result.reward[0])
        return flaw

    def finish(self) -> EpisodeStats:
        """The stats, with the last sample, which no action answered."""
        return self.stats.add(self._sample, np.array([math.nan]))
