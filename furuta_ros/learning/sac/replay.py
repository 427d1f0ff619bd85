"""The replay buffer."""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from furuta_ros.contract import Array
from furuta_ros.learning.sac.returns import row_width


class Batch(NamedTuple):
    """B rows as columns, with observations scaled."""

    state_action: Tensor
    """(D + 1, B): the observation, then the action."""
    later: Tensor
    """(D, B): the observation that the return leads to."""
    previous_action: Tensor
    total: Tensor
    discount: Tensor
    """(1, B), like the two before. It is 0 after a terminal step."""


class ReplayBuffer:
    """A ring of rows. `mirror_signs` turn an observation into that of the mirror-image rig."""

    def __init__(
        self, capacity: int, input_scale: Array, mirror_signs: Array, generator: torch.Generator
    ) -> None:
        self._generator, self._inputs = generator, len(input_scale)
        device = generator.device
        self._rows = torch.empty((capacity, row_width(self._inputs)), device=device)
        self._scale = torch.tensor(np.r_[input_scale, 1, input_scale, 1, 1, 1]).float().to(device)
        self._signs = self._scale.new_tensor(np.r_[mirror_signs, -1, mirror_signs, -1, 1, 1])
        self.added = 0

    def __len__(self) -> int:
        return min(self.added, len(self._rows))

    def add(self, rows: Array) -> None:
        """Store rows (N, W), over the oldest ones once the buffer is full."""
        rows = rows[-len(self._rows) :]
        places = torch.arange(self.added, self.added + len(rows)) % len(self._rows)
        self._rows[places.to(self._rows.device)] = torch.tensor(rows, device=self._rows.device)
        self.added += len(rows)

    def newest(self, count: int) -> Array:
        """Up to so many rows, oldest first."""
        places = torch.arange(self.added - min(count, len(self)), self.added) % len(self._rows)
        return self._rows[places.to(self._rows.device)].cpu().numpy()

    def sample(self, size: int, mirrors: bool = True) -> Batch:
        """A uniform draw. With `mirrors`, which suits a symmetric rig, half of it is mirrored."""
        device = self._rows.device
        picks = torch.randint(len(self), (size,), generator=self._generator, device=device)
        rows = self._rows.index_select(0, picks).mul_(self._scale)
        rows[: size // 2 if mirrors else 0].mul_(self._signs)
        return Batch(*rows.T.contiguous().split([self._inputs + 1, self._inputs, 1, 1, 1]))
