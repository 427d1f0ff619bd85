"""Scores with their 95% confidence intervals: how far other episodes could have moved them."""

import math
import statistics
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from furuta_ros.contract.scores import EpisodeStats, summarize

RESAMPLES = 1000
_Z = statistics.NormalDist().inv_cdf(0.975)


class Interval(NamedTuple):
    """A figure, and the ends of its interval. Each is None if the episodes do not give it."""

    value: float | None
    low: float | None = None
    high: float | None = None

    def __str__(self) -> str:
        digits = 3 if abs(self.value or 0) < 100 and not isinstance(self.value, int) else 0
        value, low, high = ("none" if each is None else f"{each:.{digits}f}" for each in self)
        return value if self.low is None else f"{value} [{low}, {high}]"


def intervals(episode_stats: Sequence[EpisodeStats]) -> dict[str, Interval]:
    """Wilson's interval for a share of the episodes, and a seeded bootstrap for the rest."""
    scores, count = summarize(episode_stats), len(episode_stats)
    found = {key: _of_share(getattr(scores, key), count) for key in ("success_rate", "held_rate")}
    # Each of these is one sum over the episodes, divided by another.
    ratios = {
        "upright_fraction": [(each.upright, each.samples) for each in episode_stats],
        "balanced_fraction": [(each.balanced, each.samples) for each in episode_stats],
        "mean_abs_action_change": [(t.action_change_sum, t.action_changes) for t in episode_stats],
        "arm_offset_rad": [(each.arm_offset_rad, 1) for each in episode_stats],
        "mean_return": [(t.total_reward or 0, t.total_reward is not None) for t in episode_stats],
    }
    draws = np.random.default_rng(0).integers(count, size=(RESAMPLES, count))
    draws[0] = np.arange(count)  # The episodes as they are.
    times_s = np.array([each.time_to_upright_s for each in episode_stats])
    resampled = {"time_to_upright_s": np.median(times_s[draws], axis=1)}
    for name, pairs in ratios.items():
        above, below = (column[draws].sum(axis=1) for column in np.array(pairs, float).T)
        resampled[name] = np.divide(above, below, out=np.full(RESAMPLES, np.nan), where=below > 0)
    for name, values in resampled.items():
        known = values[~np.isnan(values)]
        has_spread = count > 1 and len(known) > 1
        ends: Any = np.quantile(known, [0.025, 0.975], method="nearest") if has_spread else []
        found[name] = _interval([values[0], *ends])
    return found


def of_mean(name: str, runs: Sequence[Interval]) -> Interval:
    """The mean of the score `name` over a few independent runs. None if any run lacks it.

    Two things make it uncertain. Other runs would differ, which gives Student's interval. Other
    episodes would too, which gives each run's own interval; the runs share their episodes, so that
    part does not shrink with their number. On each side the two widths are added in squares, and
    the result is kept within what the score can be.
    """
    from scipy.special import stdtrit

    values, *ends = np.array(runs, dtype=float).T  # None becomes NaN.
    if len(runs) < 2 or np.isnan(values).any():
        return Interval(runs[0].value if len(runs) == 1 else None)
    between_runs = stdtrit(len(runs) - 1, 0.975) * values.std(ddof=1) / math.sqrt(len(runs))
    below, above = np.hypot(between_runs, np.mean(ends - values, axis=1))
    lowest = -math.inf if name == "mean_return" else 0.0
    highest = 1.0 if name.endswith(("_rate", "_fraction")) else math.inf
    figures = np.clip(values.mean() + np.array([0, -below, above]), lowest, highest)
    return _interval(figures)


def _interval(figures: Iterable[float]) -> Interval:
    return Interval(*(float(each) if math.isfinite(each) else None for each in figures))


def _of_share(share: float, count: int) -> Interval:
    extra = _Z**2 / count
    half = _Z * math.sqrt((share * (1 - share) + extra / 4) / count)
    low, high = ((share + extra / 2 + sign * half) / (1 + extra) for sign in (-1, 1))
    return Interval(share, min(max(low, 0.0), share), max(min(high, 1.0), share))


def as_dicts(found: Mapping[str, Interval]) -> dict[str, dict[str, float | None]]:
    """The intervals as JSON holds them."""
    return {name: each._asdict() for name, each in found.items()}
