"""What a rig's motion shows of it, by least squares, in a few milliseconds.

With the arm's angle α measured, the pendulum's equation is linear in what is unknown:

    φ'' - α'² sin φ cos φ = -coupling · α'' cos φ - ω² sin(φ - zero) - friction · φ'

The runner's guards fit it tick by tick, and the doctor and the verdict fit it to a whole recording.
It is good to a few percent. `furuta identify` is more exact, and takes seconds.
"""

import math
import statistics
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from furuta_ros.contract import Array, Sample
from furuta_ros.contract.rig_file import GRAVITY_M_S2

STEP_S = 0.004
# Smoothing every term alike removes the noise of the derivatives, and keeps the equation true.
_WINDOW = np.hanning(31) / np.hanning(31).sum()
_STRIDE = 10  # Smoothed rows that are this far apart are nearly independent.
_MOST_S, _LEAST_ROWS = 120.0, 12
_MOST_MISFIT, _LEAST_SIGNAL, _MOST_CORRELATION = 0.55, 8.0, 0.995
_LEAST_PUSH_RAD_S2 = 8.0  # Gentler ones drown in the arm's whole steps.
_STUCK_RAD_S = 0.1
_DELAYS_S = STEP_S * np.arange(40)
_LEAST_DELAY_FIT = 0.25  # The share of the arm's acceleration that its commands must explain.


class Regression:
    """A linear least-squares fit, from rows that each hold the terms and then their sum."""

    def __init__(self, terms: int) -> None:
        self.weights: Array = np.zeros(terms)
        """What multiplies each term."""
        self._products, self._count = np.zeros((terms + 1, terms + 1)), 0.0
        self._ridge = 1e-9 * np.eye(terms)
        self._inverse: Array = np.eye(terms)

    def add(self, rows: Array, trust: Array | float = 1.0, kept: float = 1.0) -> "Regression":
        """Take in rows (T, terms + 1), each with a `trust`. Earlier ones count `kept` as much."""
        self._products = kept * self._products + (trust * rows.T) @ rows
        self._count = kept * self._count + float(np.sum(trust * np.ones(len(rows))))
        self._inverse = np.linalg.inv(self._products[:-1, :-1] + self._ridge)
        self.weights = self._inverse @ self._products[:-1, -1]
        return self

    def residuals(self, rows: Array) -> Array:
        """What the fit leaves unexplained of each row."""
        residuals: Array = rows[..., -1] - rows[..., :-1] @ self.weights
        return residuals

    @property
    def misfit(self) -> float:
        """The size of the residuals, as a share of that of the sums."""
        explained = self.weights @ self._products[:-1, -1] / max(self._products[-1, -1], 1e-12)
        return math.sqrt(max(1 - float(explained), 0))

    def std(self, least_noise: float = 0.0) -> Array:
        """The standard deviation of each weight, if a row's noise is at least `least_noise`."""
        freedom = max(self._count - len(self.weights), 1)
        variance = max(self.misfit**2 * self._products[-1, -1] / freedom, least_noise**2)
        std: Array = np.sqrt(variance * np.abs(np.diag(self._inverse)))
        return std


def noise_of(residuals: Array, least: float) -> float:
    """Their standard deviation, by the median, which a few large ones do not move."""
    return max(1.5 * statistics.median(np.abs(residuals).tolist() or [0.0]), least)


def robust_fit(rows: Array, least_noise: float) -> Regression:
    """A fit in which large misses count for less, since pushes and hard stops obey no equation."""
    fit = Regression(rows.shape[1] - 1).add(rows)
    for _ in range(5):
        residuals = fit.residuals(rows)
        fit.add(rows, 1 / (1 + (residuals / (2 * noise_of(residuals, least_noise))) ** 2), kept=0)
    return fit


def equation_rows(time_s: Array, arm: Array, pendulum: Array) -> Array:
    """The equation around each of T samples but the first and last, as changes of speed.

    Returns:
        Rows (T - 2, 5), in rad/s: the terms of the coupling, of ω² cos(zero), of the friction and
        of ω² sin(zero), and then the change of the pendulum's speed that they add up to.
    """
    ticks_s = np.diff(time_s)
    arm_speed, speed = np.diff(arm) / ticks_s, np.diff(pendulum) / ticks_s
    span_s = (ticks_s[1:] + ticks_s[:-1]) / 2
    sin, cos = np.sin(pendulum[1:-1]), np.cos(pendulum[1:-1])
    change = np.diff(speed) - arm_speed[1:] * arm_speed[:-1] * sin * cos * span_s
    friction = -(speed[1:] + speed[:-1]) / 2 * span_s
    return np.array((-np.diff(arm_speed) * cos, -sin * span_s, friction, cos * span_s, change)).T


class Motion(NamedTuple):
    """The fitted equation. A value that the motion does not show clearly is NaN."""

    swing_freq_rad_s: float = math.nan
    """ω, the frequency of small swings."""
    coupling: float = math.nan
    """Pendulum acceleration per unit of arm acceleration. Reversed wiring makes it negative."""
    zero_rad: float = math.nan
    """What the pendulum's angle reads when it hangs."""
    misfit: float = 1.0
    """The share of the pendulum's acceleration that the equation does not explain."""

    @property
    def arm_length_m(self) -> float:
        """The arm that swings any pendulum so. A wrong `steps_per_rev` scales it."""
        return abs(self.coupling) * GRAVITY_M_S2 / self.swing_freq_rad_s**2


def fit_motion(runs: Sequence[Sample]) -> Motion:
    """The equation that best explains the first two minutes of some unbroken runs of samples."""
    tables = []
    for samples, time_s in _grids(runs):
        angles = samples.motor_pos, np.unwrap(samples.pendulum_pos)
        rows = equation_rows(time_s, *(np.interp(time_s, samples.time_s, each) for each in angles))
        tables.append(np.transpose([_smoothed(term)[::_STRIDE] for term in rows.T]) / STEP_S)
    if sum(map(len, tables)) < _LEAST_ROWS:
        return Motion()
    fit = robust_fit(rows := np.vstack(tables), least_noise=0.4)
    # In a steady shaking at one frequency, the arm's push cannot be told from gravity.
    push, pull = rows[:, :2].T - rows[:, :2].mean(axis=0)[:, None]
    are_alike = (push @ pull) ** 2 > _MOST_CORRELATION**2 * (push @ push) * (pull @ pull)
    if fit.misfit > _MOST_MISFIT or are_alike:
        return Motion()
    (coupling, along, _, across), least = fit.weights.tolist(), _LEAST_SIGNAL * fit.std()
    gravity = math.hypot(along, across)
    swings = gravity > math.hypot(least[1], least[3]) and np.ptp(rows[:, 1]) > 0.02
    is_pushed = np.percentile(np.abs(rows[:, 0]), 98) > _LEAST_PUSH_RAD_S2
    return Motion(
        math.sqrt(gravity) if swings else math.nan,
        coupling if is_pushed and abs(coupling) > max(least[0], 0.05) else math.nan,
        math.atan2(across, along) if swings else math.nan,
        float(np.linalg.norm(fit.residuals(rows)) / np.linalg.norm(rows[:, -1])),
    )


def fit_small_move(samples: Sample) -> Motion:
    """The equation that best explains a second or two in which the arm makes a few small steps.

    Accelerations so small drown in noise, so the equation is integrated twice, which gives angles.
    """
    time_s, arm, pendulum, arm_speed, _ = samples
    changes, turn = equation_rows(time_s, arm, pendulum), pendulum[2:] - pendulum[:-2]
    # In so small a swing, dry friction counts too. It can even hold the pendulum against gravity.
    is_stuck = np.abs(turn) < _STUCK_RAD_S * (time_s[2:] - time_s[:-2])
    dry = np.sign(turn) * ~is_stuck * np.diff(time_s)[1:]
    changes = np.column_stack((dry, changes[:, 1] * is_stuck, changes))
    angles = np.cumsum(np.cumsum(changes, axis=0) * np.diff(time_s)[1:, None], axis=0)
    # The angle and the speed at the start are unknown, and so is how far the motor trails.
    unknowns = np.ones(len(angles)), time_s[2:] - time_s[0], arm_speed[2:]
    rows = np.column_stack((angles[:, :-1], *unknowns, angles[:, -1]))
    fit = Regression(rows.shape[1] - 1).add(rows)
    _, _, coupling, along, _, across, *_ = fit.weights.tolist()
    return Motion(
        math.sqrt(math.hypot(along, across)),
        coupling if abs(coupling) > _LEAST_SIGNAL * fit.std()[2] else math.nan,
        math.atan2(across, along),
        float(np.std(fit.residuals(rows))) / max(float(np.std(pendulum)), 1e-9),
    )


def fit_delay(runs: Sequence[Sample], commands: Sequence[Array]) -> float:
    """The delay in s at which commanded accelerations best explain the arm's, or else NaN."""
    fits = [Regression(1) for _ in _DELAYS_S]
    for (samples, time_s), accel in zip(_grids(runs), commands, strict=False):
        if len(time_s) < 2 * len(_WINDOW):
            continue
        commanded = np.append(0, np.cumsum(accel[:-1] * np.diff(samples.time_s)))
        speed = np.gradient(np.interp(time_s, samples.time_s, samples.motor_pos), STEP_S)
        # At its speed cap the arm ignores commands, and those rows would only blur the fit.
        is_free = _smoothed(np.abs(speed) > 0.9 * np.percentile(np.abs(speed), 99.5)) < 0.02
        for fit, delay_s in zip(fits, _DELAYS_S, strict=True):
            speeds = np.interp(time_s - delay_s, samples.time_s, commanded), speed
            fit.add(np.transpose([_smoothed(np.gradient(each))[is_free] for each in speeds]))
    shares = np.array([1 - fit.misfit**2 if fit.weights[0] > 0 else 0 for fit in fits])
    return float(_DELAYS_S[shares.argmax()]) if shares.max() > _LEAST_DELAY_FIT else math.nan


def _grids(runs: Sequence[Sample]) -> Iterator[tuple[Sample, Array]]:
    """Each run with evenly spaced times across it, until two minutes are covered."""
    left_s = _MOST_S
    for samples in runs:
        start_s, end_s = samples.time_s[[0, -1]]
        time_s = np.arange(start_s, min(end_s, start_s + left_s), STEP_S)
        left_s -= STEP_S * len(time_s)
        yield samples, time_s


def _smoothed(values: Array) -> Array:
    """A running mean, without the ends that it does not cover."""
    return np.convolve(values, _WINDOW, "valid") if len(values) > 2 * len(_WINDOW) else values[:0]
