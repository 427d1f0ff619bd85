"""The most likely parameters of a tracked model, and how well the data fix them."""

import math
from collections.abc import Callable, Mapping
from typing import NamedTuple

import numpy as np
from scipy.optimize import least_squares

from furuta_ros.analysis.identification.tracks import Track, Values
from furuta_ros.contract import Array

Model = Callable[[Values], Track]

_OUTLIER_SIGMAS = 2.5
_MIN_NOISE_RAD = 2e-4  # Below half of what the encoder's counts alone give.
_ROUNDS, _EVALUATIONS_A_ROUND = 2, 12


class Parameter(NamedTuple):
    """One unknown."""

    start: float
    low: float
    high: float
    step: float
    """A change that is small but matters, for derivatives."""
    prior: float
    """Its standard deviation about `start` before any data."""


class Estimate(NamedTuple):
    """A value and its standard deviation."""

    value: float
    sigma: float


def versions(values: Mapping[str, float], **varied: Array) -> Values:
    """`values` as a model takes them: one version, or one for each entry of the varied arrays."""
    merged: dict[str, float | Array] = {**values, **varied}
    columns = np.broadcast_arrays(*(np.reshape(value, (-1, 1)) for value in merged.values()))
    return dict(zip(merged, columns, strict=True))


def misfit(track: Track, seen: Array) -> Array:
    """Errors (P, N) at the seen samples, scaled so that the least squares are the most likely."""
    errors, variances = (np.moveaxis(each, 1, 0)[:, seen[1:]] for each in track[:2])
    typical = np.exp(np.log(variances).mean(axis=1, keepdims=True))
    scaled: Array = np.nan_to_num(errors * np.sqrt(typical / variances), nan=1.0).clip(-10, 10)
    return scaled


def typical_error(track: Track, seen: Array) -> Array:
    """The size of each version's misfit (P,) in rad, little moved by outliers."""
    size: Array = math.sqrt(math.pi / 2) * np.abs(misfit(track, seen)).mean(axis=1)
    return np.maximum(size, _MIN_NOISE_RAD)


def fit(
    model: Model, seen: Array, unknown: Mapping[str, Parameter], fixed: Mapping[str, float]
) -> dict[str, Estimate]:
    """Estimates of `unknown`, from the samples that are `seen` (T, W)."""
    start, low, high, step, prior = np.transpose(list(unknown.values()))

    def track(points: Array) -> Track:
        return model(versions(fixed, **dict(zip(unknown, points.T, strict=True))))

    def residuals(points: Array, noise_rad: float) -> Array:
        sigmas = misfit(track(points), seen) / noise_rad
        # The signed root of Huber's smooth loss: an outlier pulls no harder for being larger.
        softened = sigmas * np.sqrt(2 / (1 + np.sqrt(1 + (sigmas / _OUTLIER_SIGMAS) ** 2)))
        return np.hstack((softened, (points - start) / prior))

    def jacobian(point: Array, noise_rad: float) -> Array:
        ends = (point + np.vstack((np.diag(step), -np.diag(step)))).clip(low, high)
        above, below = np.split(residuals(ends, noise_rad), 2)
        slopes: Array = (above - below).T / np.diag(np.subtract(*np.split(ends, 2)))
        return slopes

    point = start.clip(low, high)
    noise_rad = typical_error(track(point[None]), seen)[0]
    for rounds in range(1, 2 * _ROUNDS + 1):  # The noise is known only once the model fits.
        result = least_squares(
            lambda point, noise_rad: residuals(point[None], noise_rad)[0],
            point,
            jacobian,
            bounds=(low, high),
            x_scale=step,
            ftol=0.1 / seen.sum(),
            xtol=1e-3,
            max_nfev=_EVALUATIONS_A_ROUND,
            args=(noise_rad,),
        )
        point, assumed_rad = result.x, noise_rad
        noise_rad = typical_error(track(point[None]), seen)[0]
        # A round that assumed far too much noise would make every σ far too large.
        if rounds >= _ROUNDS and noise_rad > assumed_rad / 2:
            break
    sigmas = _sigmas(result.jac * step, result.fun, np.nonzero(seen[1:])[1]) * step
    return dict(zip(unknown, map(Estimate, point.tolist(), sigmas.tolist()), strict=True))


def _sigmas(jacobian: Array, residuals: Array, window: Array) -> Array:
    """The larger of what independent errors imply, and what the windows' disagreement does."""
    covariance = np.linalg.inv(jacobian.T @ jacobian)
    pulls = np.zeros((window.max() + 1, len(covariance)))
    np.add.at(pulls, window, (jacobian * residuals[:, None])[: len(window)])
    scatter = ((pulls @ covariance) ** 2).sum(axis=0)
    sigmas: Array = np.sqrt(np.maximum(np.diag(covariance), scatter))
    return sigmas
