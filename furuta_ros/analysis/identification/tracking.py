"""A Kalman filter for one joint, which keeps a model beside a recording.

Left to itself, a model of an upright pendulum falls within a second, however good it is. And a
plain regression on a controlled run is biased, since the controller answers the noise. So a model
is judged by how well it predicts each sample from all those before.
"""

from typing import NamedTuple

import numpy as np

from furuta_ros.contract import Array

_START_SPEED_VARIANCE = 1e5  # In units of the sensor's variance, a second squared: unknown.


class Track(NamedTuple):
    """How P versions of a model followed W windows of T samples."""

    errors: Array
    """Each sample after the first, less its prediction, in rad, (T - 1, P, W)."""
    variances: Array
    """What the filter expected of each squared error, in units of the sensor's variance."""
    path: Array
    """The model after each substep, ((T - 1)·SUBSTEPS, P, W). Each model says of what."""


class Tracker:
    """The uncertainty of an angle and its speed, in units of the sensor's variance."""

    def __init__(self, log_process_noise: Array) -> None:
        """`log_process_noise` is log₁₀ of the variance that unknown forces add to the speed."""
        self._process_noise = 10.0**log_process_noise
        one = np.ones_like(log_process_noise)
        self._covariance = one, 0 * one, _START_SPEED_VARIANCE * one

    def advance(self, tick_s: Array, stiffness: Array | float) -> Array:
        """Let a tick pass, in which angle'' = stiffness · angle. Returns the error's variance."""
        angle, both, speed = self._covariance
        keep, pull, process_noise = (
            1 + stiffness * tick_s**2 / 2,
            stiffness * tick_s,
            self._process_noise * tick_s,
        )
        row = keep * angle + tick_s * both, keep * both + tick_s * speed
        self._covariance = (
            keep * row[0] + tick_s * row[1] + process_noise * tick_s**2 / 3,
            pull * row[0] + keep * row[1] + process_noise * tick_s / 2,
            pull**2 * angle + 2 * pull * keep * both + keep**2 * speed + process_noise,
        )
        variance: Array = self._covariance[0] + 1
        return variance

    def correct(self, error: Array, seen: Array) -> tuple[Array, Array]:
        """What to add to the angle and to the speed. It is nothing where not `seen`."""
        angle, both, speed = self._covariance
        angle_gain, speed_gain = seen * angle / (angle + 1), seen * both / (angle + 1)
        self._covariance = (
            angle * (1 - angle_gain),
            both * (1 - angle_gain),
            speed - speed_gain * both,
        )
        return angle_gain * error, speed_gain * error
