"""Following one episode from the ticks that arrive, some of which may be missing."""

from collections.abc import Callable

import numpy as np

from furuta_ros.contract import Array, Contract, Transitions
from furuta_ros.contract.frame import HARD_STOP_RAD, ONLY_ROW
from furuta_ros.contract.scores import FELL, EpisodeStats
from furuta_ros.contract.transition import TransitionBuilder
from furuta_ros.recordings.tick import Tick

LATE_TICK_SHARE = 0.5


class EpisodeTracker:
    """One episode's observations, transitions and scores so far."""

    def __init__(self, contract: Contract, first: Tick, stop_rad: float = HARD_STOP_RAD) -> None:
        assert first.sample
        self.episode, self.step, self.time_s = first.episode, first.step, first.time_s
        self.stats = EpisodeStats(stop_rad).add(first.sample)
        self.transitions = self.flawed = 0
        self.total_reward, self.flaw = 0.0, ""
        """`flaw` is that of the last transition: `lost`, `late`, or empty if it is a true one."""
        self.builder = TransitionBuilder(contract, 1, stop_rad)
        self.observation: Array = self.builder.start(ONLY_ROW, first.sample)
        self._contract = contract
        # Joined midway, even the first frame is untrue: it lacks the action that led to it.
        self._whole_from_step = first.step + contract.obs_history_len + 1 if first.step else 0

    def advance(self, tick: Tick, send: Callable[[Array], None] | None = None) -> Transitions:
        """The transition that ends at `tick`. `send` gets the new observation before all else."""
        assert tick.sample
        action = np.array([tick.applied_action])
        self.transition = result = self.builder.advance(action, tick.sample, send)
        if tick.step != self.step + 1:
            self._whole_from_step = tick.step + self._contract.obs_history_len
        self.step, self.time_s, self.observation = tick.step, tick.time_s, result.next_observation
        self.stats.add_action(tick.applied_action)
        self.stats.add(tick.sample)
        self.stats.was_dropped = tick.ended == FELL
        is_off_time = abs(tick.tick_s * self._contract.control_freq_hz - 1) > LATE_TICK_SHARE
        self.flaw = "late" if is_off_time or not tick.answered else ""
        if self.step < self._whole_from_step:
            self.flaw = "lost"
        self.transitions += 1
        self.flawed += bool(self.flaw)
        self.total_reward += float(result.reward[0])
        return result
