"""The replay buffer."""

from typing import NamedTuple

import numpy as np

from furuta_ros.contract import Array
from furuta_ros.learning.sac.returns import row_width


class Batch(NamedTuple):
    """B rows as columns, with observations scaled."""

    state_action: Array
    """(D + 1, B): the observation, then the action."""
    later: Array
    """(D, B): the observation that the return leads to."""
    previous_action: Array
    total: Array
    discount: Array
    """(1, B), like the two before. It is 0 after a terminal step."""


class ReplayBuffer:
    """A ring of rows. `mirror_signs` turn an observation into that of the mirror-image rig."""

    def __init__(
        self, capacity: int, input_scale: Array, mirror_signs: Array, rng: np.random.Generator
    ) -> None:
        self._rng, inputs = rng, len(input_scale)
        self._rows = np.empty((capacity, row_width(inputs)), np.float32)
        self._scale = np.r_[input_scale, 1, input_scale, 1, 1, 1].astype(np.float32)
        self._signs = np.r_[mirror_signs, -1, mirror_signs, -1, 1, 1].astype(np.float32)
        self._ends = np.cumsum([inputs + 1, inputs, 1, 1])
        self.added = 0

    def __len__(self) -> int:
        return min(self.added, len(self._rows))

    def add(self, rows: Array) -> None:
        """Store rows (N, W), over the oldest ones once the buffer is full."""
        rows = rows[-len(self._rows) :]
        self._rows[np.arange(self.added, self.added + len(rows)) % len(self._rows)] = rows
        self.added += len(rows)

    def newest(self, count: int) -> Array:
        """Up to so many rows, oldest first."""
        places = np.arange(self.added - min(count, len(self)), self.added) % len(self._rows)
        return self._rows[places]

    def sample(self, size: int, mirrors: bool = True) -> Batch:
        """A uniform draw. With `mirrors`, which suits a symmetric rig, half of it is mirrored."""
        rows = self._rows.take(self._rng.integers(len(self), size=size), axis=0) * self._scale
        rows[: size // 2 if mirrors else 0] *= self._signs
        return Batch(*np.split(rows.T.copy(), self._ends))
