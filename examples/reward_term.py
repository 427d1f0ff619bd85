"""A reward term of your own: `furuta train --reward-term examples/reward_term.py:gentle`."""

import numpy as np

from furuta_ros.policy import Observations


def gentle(state: Observations, action: np.ndarray) -> np.ndarray:
    """A cost for arm speeds above 3 rad/s. It takes N rigs at once, and gives N numbers."""
    return -0.1 * np.maximum(np.abs(state.motor_vel) - 3, 0) ** 2
