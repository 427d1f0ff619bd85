"""Integral action, which brings the arm back to the centre.

A biased sensor or a tilted base adds a constant to a controller's action, which parks the arm off
centre. A trim cancels it: a sum of the arm's angle over time, which is added to the action.
"""

from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from furuta_ros.contract import Array
from furuta_ros.contract.observation import FRAME, NEWEST
from furuta_ros.model.dynamics import clip

GAIN_PER_S, LIMIT = 0.15, 0.4
NEAR_UPRIGHT_COS = 0.95
_ARM, _COS, _ACTION = (NEWEST[name] for name in ("motor_pos", "cos_theta", "prev_action"))
_UNSATURATED = 0.99


@dataclass
class Trim:
    """The trims of N rigs. Each starts from zero whenever its pendulum comes upright."""

    gain: float
    """What one unit of arm angle adds to the trim in a tick."""
    limit: float
    """The largest trim."""
    frame_width: int
    """The number of values in each frame of the observations."""
    near_upright_cos: float = NEAR_UPRIGHT_COS
    _sums: Array = field(default_factory=lambda: np.zeros(0), init=False, compare=False)

    def __call__(self, observations: Array) -> Array:
        """The trims (N, 1), after this tick's observations (N, D)."""
        if len(self._sums) != len(observations):
            self._sums = np.zeros(len(observations), like=observations)
        shift = FRAME - self.frame_width
        arm: Any
        cos: Any
        sums: Any
        if len(observations) == 1:  # In the control loop, where plain numbers are much faster.
            arm, cos = observations.item(_ARM + shift), observations.item(_COS + shift)
            sums = self._sums.item()
        else:
            arm, cos = (observations[:, index + shift].astype(float) for index in (_ARM, _COS))
            sums = self._sums
        is_upright = cos > self.near_upright_cos
        self._sums[:] = clip(sums + self.gain * arm, -self.limit, self.limit) * is_upright
        return self._sums[:, None].copy()

    def reset(self, ended: Array | None = None) -> None:
        if ended is None:
            self._sums = np.zeros(0)
        elif len(self._sums):
            self._sums = self._sums * np.logical_not(ended)


class Centring(NamedTuple):
    """The trim of policies such as `robust`, which keep no state. A missed tick disturbs it.

    The network ignores the oldest frame, so the observation also holds all that it saw a tick ago.
    The previous action, less what the network made of that, is the previous trim.
    """

    gain: float
    """What one radian of arm angle adds to the trim in a tick."""
    limit: float
    """The largest trim."""

    @staticmethod
    def tick_ago(observations: Array) -> Array:
        """The observations of the tick before, but for their oldest frame."""
        return np.concatenate((observations[:, :FRAME], observations[:, :-FRAME]), axis=1)

    def trim(self, observations: Array, mean_tick_ago: Array) -> Array:
        """The trim (N, 1). It starts from zero whenever the pendulum comes upright."""
        previous = observations[:, _ACTION]
        lowest_cos = np.minimum(observations[:, _COS], observations[:, _COS - FRAME])
        is_held = (lowest_cos > NEAR_UPRIGHT_COS) & (np.abs(previous) < _UNSATURATED)
        trim = np.arctanh(previous * is_held) - mean_tick_ago[:, 0]
        trim += self.gain * observations[:, _ARM]
        bounded: Array = np.minimum(np.maximum(trim, -self.limit), self.limit) * is_held
        return bounded[:, None]
