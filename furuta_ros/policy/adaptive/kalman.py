"""Working out the pendulum: an extended Kalman filter over its motion and its constants.

A Kalman filter keeps an estimate and its covariance, which says how uncertain that is. At each tick
it predicts the readings from the equation of motion, and corrects the most uncertain values most.
"""

from typing import Any, NamedTuple

import numpy as np

from furuta_ros.contract import Array, Contract
from furuta_ros.contract.velocity import FIRMWARE_WINDOW_MS
from furuta_ros.model.dynamics import Swing, clip, maths
from furuta_ros.policy.adaptive.inputs import EstimatorInput, anywhere, columns, rig_axis, row_of

SPEED_AGE_S = FIRMWARE_WINDOW_MS / 2000


class Belief(NamedTuple):
    """What is estimated, with one array for each quantity. `dynamics` defines the first five."""

    angle: Array
    momentum: Array
    log_frequency: Array
    coupling: Array
    damping: Array
    tilt_left: Array
    """A sensor's bias looks the same, so this includes it."""
    tilt_forward: Array
    bend_sin: Array
    bend_cos: Array

    @property
    def frequency(self) -> Array:
        frequency: Array = maths(self.angle).exp(self.log_frequency)
        return frequency

    def slope(self, arm: Array) -> Array:
        """The angle from upright at which the pendulum balances, with the arm at this angle."""
        xp = maths(arm)
        slope: Array = self.tilt_left * xp.cos(arm) - self.tilt_forward * xp.sin(arm)
        return slope

    def swing(self) -> Swing:
        """The believed pendulum, ready to be moved on."""
        constants = (self.frequency, self.coupling, self.damping, 0.0)
        return Swing(self.angle, self.momentum, 0.0, *constants)


# For each of those: the first guess, its standard deviation, and that of its change in a tick.
_INITIAL_MEAN, _INITIAL_STD, _PROCESS_NOISE = np.transpose(
    [
        (0.0, 0.05, 0.001),
        (0.0, 1.0, 0.02),
        (2.4, 0.35, 0.001),
        (1.0, 1.5, 0.002),
        (0.6, 0.6, 0.004),
        (0.0, 0.04, 0.0004),
        (0.0, 0.025, 0.0),
        (0.0, 0.025, 0.0),
        (0.0, 0.025, 0.0),
    ]
)
_SIZE = len(_INITIAL_MEAN)
_LOWEST = np.array([-np.inf, -400, 1.2, -12, 0, -0.3, -0.3, -0.2, -0.2])
_HIGHEST = np.array([np.inf, 400, 3.4, 12, 30, 0.3, 0.3, 0.2, 0.2])
# Balancing hardly moves the pendulum, and the other quantities would then follow the noise.
_SEEN_WHILE_BALANCING = np.isin(Belief._fields, ("angle", "momentum", "tilt_left", "tilt_forward"))
BALANCING_COS = -0.97
# A quantity that is not being learned is taken as known. Each table has a row for balancing, and
# one for swinging: of the quantities that are learned, and of the pairs with a learned one in them.
_LEARNING = np.array([[_SEEN_WHILE_BALANCING], [np.ones(_SIZE)]])
_LEARNING_PAIRS = np.maximum(_LEARNING, _LEARNING.swapaxes(1, 2))
_MOTION_ROWS = np.eye(2, _SIZE)
_PROCESS_VARIANCES = _LEARNING[:, 0] * _PROCESS_NOISE**2
_ANGLE_NOISE_RAD, _SPEED_NOISE_RAD_S, _ARM_SPEED_NOISE_RAD_S = 0.005, 0.4, 0.25
_TICK_JITTER_S = 0.0015
_OUTLIER_SIGMAS = 3.5


class PendulumFilter:
    """The belief about N pendulums. It follows the measured arm, so the delay does not enter."""

    def __init__(self, contract: Contract, count: int, like: Any = None) -> None:
        self._period_s = 1 / contract.control_freq_hz
        self._learning_s = self._period_s * _LEARNING
        self.means = np.zeros((count, _SIZE), like=like)
        self._covariances = np.zeros((count, _SIZE, _SIZE), like=like)
        self.forget(np.ones(count, dtype=bool))
        self.variances = np.einsum("nii->ni", self._covariances)
        """The covariances' diagonals, as a view. It is (N, 9) like `means`, in `Belief`'s order."""
        rows = rig_axis(count)
        self._mean, self._covariance = self.means[rows], self._covariances[rows]
        self._variance = self.variances[rows].T
        # Both multiply matrices. The first is twice as fast, but only for a single one.
        self._times: Any = type(self.means).dot if count == 1 else np.matmul

    @property
    def belief(self) -> Belief:
        return Belief(*columns(self._mean))

    def forget(self, rows: Array) -> None:
        self.means[rows], self._covariances[rows] = _INITIAL_MEAN, np.diag(_INITIAL_STD**2)

    def guess(self, frequency_rad_s: float, coupling: float) -> None:
        """Start from these constants instead of a typical rig's, with the same doubt."""
        self.means[:, 2:4] = np.log(frequency_rad_s), coupling

    def revise(self, is_revised: Any, constants: tuple[Any, ...]) -> None:
        """For some rigs, believe other values of all but the motion, with the same doubt."""
        old = self._mean[..., 2:].T
        old += is_revised * (np.array(constants, like=self.means) - old)

    def place(self, rows: Array, reading: EstimatorInput) -> None:
        """Take the motion of the pendulums that the mask picks from their readings alone."""
        momentum = reading.speed + self.belief.coupling * reading.arm_speed * np.cos(reading.angle)
        self.means[rows, :2] = np.column_stack((reading.angle, momentum))[rows]
        self._covariances[rows, :2] = self._covariances[rows, :, :2] = 0.0
        self.variances[rows, :2] = _INITIAL_STD[:2] ** 2

    def update(self, reading: EstimatorInput) -> None:
        """Let a tick pass, and take in its readings."""
        is_swinging = 1 * (maths(reading.angle).cos(reading.angle) > BALANCING_COS)
        self._predict(reading, is_swinging)
        self._correct(reading, is_swinging)

    def _predict(self, reading: EstimatorInput, is_swinging: Array) -> None:
        belief, period_s = self.belief, self._period_s
        arm_speed, slope = (reading.arm - reading.arm_before) / period_s, belief.slope(reading.arm)
        swing = belief.swing()
        swing.advance(period_s, arm_speed, slope)
        angle, xp = swing.angle, maths(swing.angle)
        turn, kick = angle - belief.angle, swing.momentum - belief.momentum

        # How the rates of the angle and of the momentum depend on each quantity, in mid-tick.
        sin, cos, speed = xp.sin(angle - turn / 2), xp.cos(angle - turn / 2), turn / period_s
        gravity, push, zero = belief.frequency**2, belief.coupling * arm_speed, 0 * turn
        of_angle = (push * sin, zero + 1, zero, -arm_speed * cos, *[zero] * 5)
        of_momentum = (
            cos * (arm_speed**2 * cos - push * speed - gravity) - sin**2 * (arm_speed**2 + push**2),
            -push * sin - belief.damping,
            2 * gravity * (slope * cos - sin),
            arm_speed * sin * (push * cos - speed),
            -speed,
            gravity * cos,
            -gravity * cos * xp.sin(reading.arm),
            zero,
            zero,
        )
        rates = self._matrix(of_angle, of_momentum) * row_of(self._learning_s, is_swinging)
        slopes = _MOTION_ROWS + self._times(_MOTION_ROWS[:, :2] + rates[..., :2] / 2, rates)
        self._covariance[..., :2, :] = self._times(slopes, self._covariance)
        self._covariance[..., :2] = self._times(self._covariance, slopes.swapaxes(-1, -2))
        self._variance += row_of(_PROCESS_VARIANCES, is_swinging).T
        # No tick is exactly as long as it should be, and in a fast swing one step is coarse.
        self._variance[0] += (turn * _TICK_JITTER_S / period_s) ** 2
        self._variance[1] += (kick * _TICK_JITTER_S / period_s) ** 2 + turn**4 / 4
        self._mean[..., 0], self._mean[..., 1] = angle, swing.momentum

    def _correct(self, reading: EstimatorInput, is_swinging: Array) -> None:
        belief, learning, xp = self.belief, row_of(_LEARNING, is_swinging), maths(reading.angle)
        sin, cos, arm_speed = xp.sin(belief.angle), xp.cos(belief.angle), reading.arm_speed
        gravity, push, zero = belief.frequency**2, belief.coupling * arm_speed, 0 * sin
        # What the encoder should report, through its magnet's bend. Its speed is a little old.
        angle = belief.angle + belief.bend_sin * sin + belief.bend_cos * (1 - cos)
        speed = belief.momentum - push * cos - SPEED_AGE_S * sin * (arm_speed**2 * cos - gravity)
        stretch = 1 + belief.bend_sin * cos + belief.bend_cos * sin
        angle_error = (reading.angle - angle + np.pi) % (2 * np.pi) - np.pi
        errors = angle_error, reading.speed - speed * stretch
        slopes = learning * self._matrix(
            (zero + 1, *[zero] * 6, sin, 1 - cos),
            (
                push * sin + SPEED_AGE_S * gravity * cos,
                zero + 1,
                2 * SPEED_AGE_S * gravity * sin,
                -arm_speed * cos,
                *[zero] * 3,
                speed * cos,
                speed * sin,
            ),
        )
        noises = (
            _ANGLE_NOISE_RAD**2 * (1 + belief.coupling**2),
            _SPEED_NOISE_RAD_S**2 + (_ARM_SPEED_NOISE_RAD_S * belief.coupling) ** 2,
        )
        shared, (first, both, second) = self._spread(slopes, noises)
        # A reading far from its prediction is a push or a late tick. It says nothing of the rig.
        excess = (
            clip(errors[0] ** 2 - _OUTLIER_SIGMAS**2 * first, 0.0, np.inf),
            clip(errors[1] ** 2 - _OUTLIER_SIGMAS**2 * second, 0.0, np.inf),
        )
        if anywhere(excess[0] + excess[1]):
            self._variance[:2] += excess
            shared, (first, both, second) = self._spread(slopes, noises)
        size = first * second - both**2
        # One product gives the gains, and the step that they take for these errors.
        inverse = (second / size, -both / size), (-both / size, first / size)
        weighted = errors[0] * second - errors[1] * both, errors[1] * first - errors[0] * both
        step = weighted[0] / size, weighted[1] / size
        product = self._times(self._matrix(*inverse, step), shared)
        self._mean += product[..., 2, :] * learning[..., 0, :]
        np.minimum(np.maximum(self._mean, _LOWEST), _HIGHEST, out=self._mean)
        shrink = self._times(shared.swapaxes(-1, -2), product[..., :2, :])
        covariance = self._covariance - shrink * row_of(_LEARNING_PAIRS, is_swinging)
        np.multiply(covariance + covariance.swapaxes(-1, -2), 0.5, out=self._covariance)

    def _spread(
        self, slopes: Array, noises: tuple[Array, Array]
    ) -> tuple[Array, tuple[Array, ...]]:
        """The two readings' covariance with the belief (N, 2, 9), and that among themselves."""
        shared = self._times(slopes, self._covariance)
        among = self._times(shared, slopes.swapaxes(-1, -2))
        first, both, _, second = columns(among.reshape(*among.shape[:-2], 4))
        return shared, (first + noises[0], both, second + noises[1])

    def _matrix(self, *rows: tuple[Array, ...]) -> Array:
        """Each rig's matrix, (N, rows, columns), from entries that are each (N,)."""
        entries: Array = np.array(rows, like=self.means)
        return entries if entries.ndim == 2 else entries.transpose(2, 0, 1)
