"""A recorded run, whatever it was stored as."""

from collections import deque
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from furuta_ros.contract import Array, Contract, RigParams, Sample, Scores
from furuta_ros.contract.keys import require_version
from furuta_ros.contract.rig_file import WIRING_KEYS
from furuta_ros.contract.scores import EpisodeStats, summarize
from furuta_ros.errors import UserError

if TYPE_CHECKING:
    from furuta_ros.sim.envelope import Envelope

MAX_SAMPLES = 1_000_000  # Over five hours at 50 Hz.
MAX_ENDINGS = 1000
WIRING_VERSION = 1


class Trajectory(NamedTuple):
    """T samples in order of time. All arrays are (T,), and NaN stands for "not recorded"."""

    samples: Sample
    actions: Array
    """The action that answered each sample."""
    latency_s: Array
    """From each sample to its command."""
    accel_rad_s2: Array
    """The acceleration commanded in answer to each sample, which only a log gives."""

    def rows(self, rows: slice | Array) -> "Trajectory":
        """Some of the samples."""
        samples = Sample(*(column[rows] for column in self.samples))
        return Trajectory(samples, *(column[rows] for column in self[1:]))


class Ending(NamedTuple):
    """Something that ended an episode early, or kept one from starting."""

    time_s: float
    kind: str
    """`fault`, `hard stop`, `spinning` or `interrupted`."""
    reason: str


class EndingLog:
    """Picks the endings out of the rig node's statuses, which repeat a fault while it lasts."""

    def __init__(self) -> None:
        self.endings: deque[Ending] = deque(maxlen=MAX_ENDINGS)
        self._standing_reason = ""

    def add(self, time_s: float, is_fault: bool, ended: str, reason: str) -> None:
        if ended not in ("", "time"):
            self.endings.append(Ending(time_s, ended, reason))
        elif is_fault and reason != self._standing_reason:
            self.endings.append(Ending(time_s, "fault", reason))
        self._standing_reason = reason if is_fault or ended else ""


@dataclass(frozen=True)
class Recording:
    """What a bag or a log holds of one rig."""

    name: str
    episodes: list[Trajectory]
    """At least one, each of two samples or more."""
    missed_ticks: int | None = None
    contract_id: str = ""
    """`Contract.identity` of the run, which a bag gives."""
    contract: Contract | None = None
    """Only this package's recorder stores it whole."""
    wiring: dict[str, Any] = field(default_factory=dict)
    """The `RigParams.wiring` that it was recorded with, if this package recorded it."""
    free_swings: list[Trajectory] = field(default_factory=list)
    """The pendulum swinging on an arm that stands still, between the episodes."""
    endings: list[Ending] = field(default_factory=list)
    """Only a bag and a live rig tell of these."""
    made_for: "Envelope | None" = None
    """The rigs that the policy was made for, if this package recorded the run."""

    def scores(self) -> Scores:
        """The contract's scores."""
        return summarize(self.episode_stats())

    def episode_stats(self) -> list[EpisodeStats]:
        """The totals of each episode."""
        return [EpisodeStats().add(each.samples, each.actions) for each in self.episodes]

    def ticks_s(self) -> Array:
        """The time from each sample to the next of its episode."""
        return np.concatenate([np.diff(each.samples.time_s) for each in self.episodes])

    def timing(self) -> dict[str, float | None]:
        """Statistics of the ticks and of the latency. Those that were not recorded are None."""
        ticks_s = self.ticks_s()
        latency_s = np.concatenate([each.latency_s for each in self.episodes])
        return {
            "samples": len(ticks_s) + len(self.episodes),
            "duration_s": float(ticks_s.sum()),
            "rate_hz": float(1 / ticks_s.mean()),
            "missed_ticks": self.missed_ticks,
            **_statistics_ms("tick", ticks_s),
            **_statistics_ms("latency", latency_s[np.isfinite(latency_s)]),
        }


def _statistics_ms(name: str, values_s: Array) -> dict[str, float | None]:
    measures: dict[str, Callable[[Array], Any]] = {
        "min": np.min,
        "median": np.median,
        "p99": lambda values: np.percentile(values, 99),
        "max": np.max,
        "std": np.std,
    }
    return {
        f"{name}_{key}_ms": round(1000 * float(measure(values_s)), 3) if len(values_s) else None
        for key, measure in measures.items()
    }


def with_speeds(samples: Sample) -> Sample:
    """The samples, with each speed that was not recorded taken from the angles around it."""
    time_s, angles, speeds = samples.time_s, np.array(samples[1:3]), np.array(samples[3:])
    differences = np.gradient(np.unwrap(angles), time_s, axis=1)
    return Sample(time_s, *angles, *np.where(np.isfinite(speeds), speeds, differences))


def require_sample_count(count: int) -> None:
    """Refuse a recording that is too long, before it fills the memory."""
    if count > MAX_SAMPLES:
        raise UserError(f"it has over {MAX_SAMPLES:,} samples, which is the limit; split it")


def parse_wiring(stored: Mapping[str, Any]) -> dict[str, Any]:
    """The checked wiring that a bag or a log stores. Raises `UserError`."""
    require_version(stored.get("format_version", WIRING_VERSION), WIRING_VERSION, Path("wiring"))
    keys = {key: stored[key] for key in WIRING_KEYS & stored.keys()}
    return RigParams.parse(keys, "its wiring").model_dump(exclude_unset=True)
