"""Integral action for a policy that has no memory but its observation.

A biased sensor adds a constant to the action, which parks the arm off centre. A trim that
integrates the arm's angle cancels it. The trim needs no state. The network ignores the oldest
frame, so the observation also holds all that it saw a tick ago: the previous action, less what the
network made of that, is the previous trim.
"""

from typing import NamedTuple

import numpy as np

from furuta_ros.contract import Array
from furuta_ros.contract.observation import FRAME, NEWEST

_ARM, _COS, _ACTION = (NEWEST[name] for name in ("motor_pos", "cos_theta", "prev_action"))
_NEAR_UPRIGHT_COS = 0.95
_UNSATURATED = 0.99


class Centring(NamedTuple):
    """A trim that is added before the tanh. It needs observations of whole frames."""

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
        is_held = (lowest_cos > _NEAR_UPRIGHT_COS) & (np.abs(previous) < _UNSATURATED)
        trim = np.arctanh(previous * is_held) - mean_tick_ago[:, 0]
        trim += self.gain * observations[:, _ARM]
        bounded: Array = np.minimum(np.maximum(trim, -self.limit), self.limit) * is_held
        return bounded[:, None]
