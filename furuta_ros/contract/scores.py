"""The scores, for evaluation, live episodes and recordings alike."""

import math
import statistics
from collections import deque
from collections.abc import Sequence
from typing import NamedTuple

from furuta_ros.contract.frame import (
    HARD_STOP_RAD,
    Array,
    Sample,
    at_hard_stop,
    is_balanced,
    is_upright,
)

STREAK_S = 1.0
FINAL_WINDOW_S = 4.0
SUCCESS_SHARE = 0.95
_STEADY_SHARE = 0.9
_SWING_UP_S = 2.0
FALLEN_RAD = math.pi / 2
FELL = "fell"  # What has ended an episode that `was_dropped`.
_EPSILON_S = 1e-6  # Rounding in timestamps must not move a sample across a boundary.


class Scores(NamedTuple):
    """The scores of one or more episodes. docs/reference.md defines them."""

    episodes: int
    success_rate: float
    upright_fraction: float
    balanced_fraction: float
    time_to_upright_s: float | None
    longest_upright_s: float
    mean_abs_action_change: float | None
    arm_offset_rad: float
    hard_stops: int
    held_rate: float
    falls: int
    recovery_time_s: float | None


class EpisodeStats:
    """Running totals of one episode. Its memory does not grow, however long the episode is."""

    def __init__(self, stop_rad: float = HARD_STOP_RAD) -> None:
        self._stop_rad = stop_rad
        self.samples = self.upright = self.balanced = self.action_changes = 0
        self.action_change_sum = self.longest_upright_s = self.duration_s = 0.0
        self.time_to_upright_s = math.inf
        self.hard_stop = self._may_fall = False
        self.was_dropped = False
        """A fall has ended the episode, as it does unless the controller has to swing up."""
        self.falls = 0
        self.total_reward: float | None = None
        """The episode's return, where its rewards are known."""
        self._longest_recovery_s = -math.inf
        self._left_upright_s: float | None = None
        self._start_s = self._last_action = math.nan
        self._streak_start_s: float | None = None
        self._final: deque[tuple[float, bool, float, bool]] = deque()

    def add(
        self, samples: Sample, actions: Array | None = None, targets_rad: Array | float = 0.0
    ) -> "EpisodeStats":
        """Count T consecutive samples, and the action that answered each, if that is known yet.

        The arm's offset is counted from `targets_rad`.
        """
        theta = samples.theta
        self.hard_stop |= bool(at_hard_stop(samples.motor_pos, self._stop_rad).any())
        gates = is_upright(theta), is_balanced(theta, samples.pendulum_vel), abs(theta) > FALLEN_RAD
        columns = [
            column.tolist() for column in (samples.time_s, *gates, samples.motor_pos - targets_rad)
        ]
        for index, row in enumerate(zip(*columns, strict=True)):
            self._add_one(*row)
            if actions is not None:
                self.add_action(actions.item(index))
        return self

    def add_action(self, action: float) -> None:
        """Count the action that answered the newest sample. NaN stands for none."""
        change, self._last_action = abs(action - self._last_action), action
        if self._streak_start_s is not None and not math.isnan(change):
            self.action_changes += 1
            self.action_change_sum += change

    def _add_one(
        self, time_s: float, upright: bool, balanced: bool, fallen: bool, arm: float
    ) -> None:
        if not self.samples:
            self._start_s = time_s
        self.samples += 1
        self.duration_s = now = time_s - self._start_s
        self._final.append((now, balanced, abs(arm), upright))
        while self._final[0][0] < now - FINAL_WINDOW_S - _EPSILON_S:
            self._final.popleft()
        if not upright:
            if self._may_fall and self._left_upright_s is None:
                self._left_upright_s = now
            if self._may_fall and fallen:
                self.falls, self._may_fall = self.falls + 1, False
            self._streak_start_s = None
            return
        self.upright += 1
        self.balanced += balanced
        if self._streak_start_s is None:
            self._streak_start_s = now
        self.longest_upright_s = max(self.longest_upright_s, now - self._streak_start_s)
        if now - self._streak_start_s >= STREAK_S - _EPSILON_S:
            self.time_to_upright_s = min(self.time_to_upright_s, self._streak_start_s)
            if self._left_upright_s is not None:
                away_s = self._streak_start_s - self._left_upright_s
                self._longest_recovery_s = max(self._longest_recovery_s, away_s)
            self._may_fall, self._left_upright_s = True, None

    @property
    def held(self) -> bool:
        """Upright for 95% of the last 4 s, however much it shook, with no hard stop."""
        upright = sum(row[3] for row in self._final)
        return not (self.hard_stop or self.was_dropped) and upright >= SUCCESS_SHARE * len(
            self._final
        )

    @property
    def recovery_time_s(self) -> float | None:
        """Its longest time away from upright, once it had stood. None if it never left."""
        if self._left_upright_s is not None:
            return math.inf
        return self._longest_recovery_s if self._longest_recovery_s >= 0 else None

    @property
    def success(self) -> bool:
        """Balanced for 95% of the last 4 s, with no hard stop."""
        balanced = sum(row[1] for row in self._final)
        return not (self.hard_stop or self.was_dropped) and balanced >= SUCCESS_SHARE * len(
            self._final
        )

    @property
    def ends_balanced(self) -> bool:
        """What the verdict calls balanced, and what passes a trial of `furuta tune`.

        It is a `success` that lasted the whole 4 s, with no fall before. A real sensor's noise
        takes a good run past the limit on speed now and then, so a little trembling is forgiven.
        """
        is_steady = self.success or (self.held and self.balanced >= _STEADY_SHARE * self.upright)
        return is_steady and not self.falls and self.duration_s >= FINAL_WINDOW_S - 0.1

    @property
    def arm_offset_rad(self) -> float:
        """Mean |α| over the last 4 s."""
        return statistics.fmean(row[2] for row in self._final)


def summarize(episode_stats: Sequence[EpisodeStats]) -> Scores:
    """The scores of episodes that each hold at least one sample."""
    samples = sum(stats.samples for stats in episode_stats)
    changes = sum(stats.action_changes for stats in episode_stats)
    change_sum = sum(stats.action_change_sum for stats in episode_stats)
    # An episode that never came upright counts as infinitely slow, rather than being left out.
    time_to_upright = statistics.median(stats.time_to_upright_s for stats in episode_stats)
    recoveries_s = [each for stats in episode_stats if (each := stats.recovery_time_s) is not None]
    recovery_s = statistics.median(recoveries_s or [math.inf])
    return Scores(
        episodes=len(episode_stats),
        success_rate=statistics.fmean(stats.success for stats in episode_stats),
        upright_fraction=sum(stats.upright for stats in episode_stats) / samples,
        balanced_fraction=sum(stats.balanced for stats in episode_stats) / samples,
        time_to_upright_s=time_to_upright if math.isfinite(time_to_upright) else None,
        longest_upright_s=max(stats.longest_upright_s for stats in episode_stats),
        mean_abs_action_change=change_sum / changes if changes else None,
        arm_offset_rad=statistics.fmean(stats.arm_offset_rad for stats in episode_stats),
        hard_stops=sum(stats.hard_stop for stats in episode_stats),
        held_rate=statistics.fmean(stats.held for stats in episode_stats),
        falls=sum(stats.falls for stats in episode_stats),
        recovery_time_s=recovery_s if math.isfinite(recovery_s) else None,
    )


def caveats(scores: Scores) -> list[str]:
    """What `success_rate` alone would hide, in words."""
    found = []
    if scores.falls:
        times = "once" if scores.falls == 1 else f"{scores.falls} times"
        found.append(f"the pendulum fell {times} after it had stood upright")
    if scores.held_rate > scores.success_rate + 1 - SUCCESS_SHARE:
        found.append("the pendulum stayed upright, but shook too fast to count as balanced")
    return found


def window_caveat(duration_s: float) -> str:
    """What episodes this short do to `success_rate`, in words. Empty if they are long enough."""
    left_s = duration_s - SUCCESS_SHARE * FINAL_WINDOW_S
    if left_s > _SWING_UP_S:
        return ""
    effect = f"only {left_s:.1f} s" if left_s > 0.25 else "no time"
    return (
        f"success means balancing through the last {FINAL_WINDOW_S:g} s, so an episode of "
        f"{duration_s:.1f} s leaves {effect} to swing up; 8 s or more give a fair success_rate"
    )


def describe_episode(number: int, ended: str, stats: EpisodeStats) -> str:
    """An episode's scores in one line."""
    scores, outcome = summarize([stats]), "success" if stats.success else "no success"
    if notes := caveats(scores):
        outcome = ("fell and recovered" if stats.held else "fell") if stats.falls else "held"
        outcome += f" ({'; '.join(notes)})"
    length = f"{stats.duration_s:.1f} s" + ("" if ended == "time" else f", {ended}")
    text = f"episode {number} ({length}): {outcome}, upright {scores.upright_fraction:.0%}"
    text += f", balanced {scores.balanced_fraction:.0%}"
    if scores.time_to_upright_s is not None:
        text += f", up after {scores.time_to_upright_s:.2f} s"
        text += f", chatter {scores.mean_abs_action_change or 0:.3f}"
    if scores.recovery_time_s is not None:
        text += f", back up after {scores.recovery_time_s:.2f} s"
    return text
