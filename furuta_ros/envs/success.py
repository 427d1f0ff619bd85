"""Whether an episode was a success, for an environment's `info`."""

import math
from collections import deque

import numpy as np

from furuta_ros.contract import Array, Contract, Sample
from furuta_ros.contract.scores import FINAL_WINDOW_S, EpisodeStats


class SuccessWatch:
    """The last seconds of N rigs' episodes, which are scored only when one ends."""

    def __init__(self, contract: Contract, count: int) -> None:
        ticks = math.ceil(2 * FINAL_WINDOW_S * contract.control_freq_hz)  # Ticks vary in length.
        self._recent: deque[Array] = deque(maxlen=ticks)
        self._lengths = np.zeros(count, dtype=int)

    def restart(self, sample: Sample, rows: Array) -> None:
        """Begin episodes on the rigs that the mask picks, with no tick passing for the others."""
        if self._recent:
            self._recent.pop()
        self._recent.append(np.array(sample))
        self._lengths[rows] = 1

    def add(self, sample: Sample, began: Array | bool, ended: Array) -> Array:
        """Take a tick's samples. Returns the mask of the episodes that end here, as successes."""
        self._recent.append(np.array(sample))
        self._lengths = np.where(began, 1, self._lengths + 1)
        successes = np.zeros(len(self._lengths), dtype=bool)
        for row in np.flatnonzero(ended):
            own = np.array([each[:, row] for each in self._recent])[-self._lengths[row] :]
            successes[row] = EpisodeStats().add(Sample(*own.T), np.full(len(own), np.nan)).success
        return successes
