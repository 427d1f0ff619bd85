"""Telling when the pendulum is at rest."""

import math
from collections import deque

from furuta_ros.contract import RigParams
from furuta_ros.contract.frame import ENCODER_COUNTS

REST_COUNTS = 10
REST_SWINGS = 1.2


def rest_span_rad(rig: RigParams) -> float:
    """How far a resting pendulum's readings may spread. A coarse encoder flickers by a count."""
    return math.tau * max(REST_COUNTS / ENCODER_COUNTS, 1.5 / rig.pendulum_counts_per_rev)


class RestDetector:
    """A detector of rest: within 10 counts for over a whole swing, not just a turning point."""

    def __init__(self, rig: RigParams) -> None:
        self._window_s = REST_SWINGS * math.tau / rig.swing_freq_rad_s
        self._span_rad = rest_span_rad(rig)
        self._recent: deque[tuple[float, float]] = deque()

    def update(self, time_s: float, pendulum_rad: float) -> None:
        """Take in a sample. After a gap, in which anything may have happened, start afresh."""
        recent = self._recent
        if recent and time_s - recent[-1][0] > self._window_s / 3:
            recent.clear()
        recent.append((time_s, pendulum_rad))
        while len(recent) > 1 and time_s - recent[1][0] >= self._window_s:
            recent.popleft()

    def is_at_rest(self) -> bool:
        """By the samples so far."""
        if not self._recent or self._recent[-1][0] - self._recent[0][0] < self._window_s:
            return False
        angles = [angle for _, angle in self._recent]
        return max(angles) - min(angles) <= self._span_rad
