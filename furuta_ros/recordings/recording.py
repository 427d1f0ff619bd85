"""A recorded run, whatever it was stored as."""

import math
from collections import deque
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from furuta_ros.contract import Array, Contract, Fault, RigParams, Sample, Scores
from furuta_ros.contract.scores import FELL, EpisodeStats, summarize
from furuta_ros.errors import UserError
from furuta_ros.model.regression import Motion, fit_motion
from furuta_ros.policy.setup import Setup
from furuta_ros.sim.envelope import Envelope

MAX_SAMPLES = 1_000_000  # Over five hours at 50 Hz.
MAX_ENDINGS = 1000
# With the motor off, a wider swing than this can drag the arm, which its step count does not show.
_DRAGGING_RAD = 0.7
_SHORTEST_SWING_S, _SMALLEST_SWING_RAD = 0.5, 0.1
# A trajectory's quantities, in the order of its fields.
QUANTITIES: tuple[str, ...] = ("time", "arm", "pendulum", "arm_speed", "pendulum_speed")
QUANTITIES += ("action", "latency", "accel", "arm_target", "motor_on", "voltage")

Table = dict[str, Array]
"""Columns of one length, by name."""


class Trajectory(NamedTuple):
    """T samples in order of time. All arrays are (T,), and NaN stands for "not recorded"."""

    samples: Sample
    actions: Array
    """The action that answered each sample."""
    latency_s: Array
    """From each sample to its command."""
    accel_rad_s2: Array
    """The acceleration commanded in answer to each sample, which only a log gives."""
    arm_target_rad: Array
    motor_on: Array
    """1 or 0."""
    voltage_v: Array
    """A DC motor's voltage in answer to each sample, which only a log gives."""

    @classmethod
    def of(cls, table: Mapping[str, Array]) -> "Trajectory":
        """From a column for each of the `QUANTITIES` that was recorded."""
        columns = [table.get(name, np.full(len(table["time"]), np.nan)) for name in QUANTITIES]
        return cls(Sample(*columns[:5]), *columns[5:])

    @property
    def moving_target_rad(self) -> Array:
        """The arm's target if it changes, from which its offset then counts. Otherwise zeros."""
        targets_rad: Array = np.nan_to_num(self.arm_target_rad)
        known = self.arm_target_rad[np.isfinite(self.arm_target_rad)]
        return targets_rad * bool(len(known) and np.ptp(known))

    def table(self) -> Table:
        return dict(zip(QUANTITIES, (*self.samples, *self[1:]), strict=True))

    def rows(self, rows: slice | Array) -> "Trajectory":
        """Some of the samples."""
        return Trajectory.of({name: column[rows] for name, column in self.table().items()})


class Ending(NamedTuple):
    """Something that ended an episode early, or kept one from starting."""

    time_s: float
    kind: str
    """`fault`, `hard stop`, `spinning`, `fell` or `interrupted`."""
    reason: str

    @property
    def fault(self) -> Fault | None:
        """Bags of earlier releases give late ticks no label."""
        return Fault.LATE_TICKS if "too busy" in self.reason else Fault.of_reason(self.reason)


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
        is_standing = (
            is_fault or ended or reason == self._standing_reason
        )  # Parking may come between.
        self._standing_reason = reason if is_standing else ""


@dataclass(frozen=True)
class Recording:
    """All that happened in a run on one rig. Only this package's own files hold every part."""

    name: str
    episodes: list[Trajectory] = field(default_factory=list)
    """Each has two samples or more. A recording that was read has at least one."""
    pauses: list[Trajectory] = field(default_factory=list)
    """The time between the episodes: resets, stops and parking."""
    endings: list[Ending] = field(default_factory=list)
    missed_ticks: int | None = None
    contract_id: str = ""
    """`Contract.identity` of the run, which any bag of the graph gives."""
    contract: Contract | None = None
    wiring: dict[str, Any] = field(default_factory=dict)
    """The `RigParams.wiring` that it was recorded with."""
    policy: str = ""
    """The name of the policy that ran."""
    made_for: Envelope | None = None
    """The rigs that this policy was made for."""
    named_rig: RigParams | None = None
    """What the user says of the rig, for a recording that has no `wiring`. It is not stored."""

    @classmethod
    def of_setup(cls, setup: Setup) -> "Recording":
        """One that says what is about to run, and has no samples yet."""
        name, contract, rig = setup.policy_name, setup.contract, setup.rig
        made_for = Envelope.of_policy(name, rig) if name else None
        notes: Any = {"wiring": rig.wiring, "policy": name, "made_for": made_for}
        return cls("the run", contract_id=contract.identity, contract=contract, **notes)

    def table(self) -> Table:
        """All samples in order of time. `episode` counts up from 1, and for pauses down from -1."""
        numbered = [*enumerate(self.episodes, 1)]
        numbered += [(-number, each) for number, each in enumerate(self.pauses, 1)]
        numbered.sort(key=lambda pair: pair[1].samples.time_s[0])
        tables = [each.table() | {"episode": np.full(len(each.actions), n)} for n, each in numbered]
        return {name: np.concatenate([each[name] for each in tables]) for name in tables[0]}

    def with_table(self, table: Table) -> "Recording":
        """The same with other samples, as `table` gives them. Missing speeds are worked out."""
        whole, episodes, pauses = Trajectory.of(table), list[Trajectory](), list[Trajectory]()
        for rows in runs_of(table["episode"]):
            if len(rows) > 1:
                part = with_speeds(whole.rows(rows))
                (pauses if table["episode"][rows[0]] < 0 else episodes).append(part)
        return replace(self, episodes=episodes, pauses=pauses)

    def with_endings_from(self, start_s: float) -> "Recording":
        """The same with the times of its endings counted from `start_s`."""
        return replace(self, endings=[e._replace(time_s=e.time_s - start_s) for e in self.endings])

    def transformed(self, change: Callable[[Trajectory], Trajectory]) -> "Recording":
        """The same with `change` applied to each episode and each pause."""
        episodes, pauses = (list(map(change, each)) for each in (self.episodes, self.pauses))
        return replace(self, episodes=episodes, pauses=pauses)

    @property
    def free_swings(self) -> list[Trajectory]:
        """The parts of the pauses in which the pendulum swings, and the arm stands still."""
        swings = []
        for pause in self.pauses:
            time_s, arm_rad, angle, *_ = pause.samples
            may_drag = (np.cos(angle) < math.cos(_DRAGGING_RAD)) & (pause.motor_on == 0)
            for rows in runs_of(arm_rad):
                rows = rows[rows > rows[may_drag[rows]].max(initial=-1)]
                is_long = len(rows) and np.ptp(time_s[rows]) >= _SHORTEST_SWING_S
                if is_long and np.ptp(angle[rows]) >= _SMALLEST_SWING_RAD:
                    swings.append(pause.rows(rows)._replace(actions=np.zeros(len(rows))))
        return swings

    @property
    def is_ours(self) -> bool:
        """This package made it, so its zeros, its signs and its rig's stops are known."""
        return bool(self.wiring or self.contract_id)

    @property
    def rig(self) -> RigParams:
        """What the recording says of its rig. A log of voltages is of a DC motor."""
        rig = RigParams.parse(self.wiring) if self.wiring or not self.named_rig else self.named_rig
        if not (self.is_ours or self.named_rig):
            rig = rig.replace(arm_limit_deg=None)
        volts = np.concatenate([[np.nan], *(each.voltage_v for each in self.episodes)])
        if self.wiring or not rig.has_stepper or np.isnan(volts).all():
            return rig
        return rig.replace(motor="dc", supply_v=np.nanmax(np.abs(volts)).clip(1, 60))

    @property
    def was_driven(self) -> bool:
        """False if it is known that the motor had no power in any episode."""
        return any((e.motor_on != 0).any() and (e.voltage_v != 0).any() for e in self.episodes)

    @property
    def faults(self) -> list[Ending]:
        return [each for each in self.endings if each.kind == "fault"]

    def motion(self) -> Motion:
        """What a quick fit of the episodes shows of the rig."""
        return fit_motion([each.samples for each in self.episodes])

    def scores(self) -> Scores:
        """Compute the scores over all episodes. The pauses between them do not count."""
        return summarize(self.episode_stats())

    def episode_stats(self) -> list[EpisodeStats]:
        """The totals of each episode."""
        stop_rad, found = self.rig.hard_stop_rad, []
        falls_s = np.array([each.time_s for each in self.endings if each.kind == FELL])
        for each in self.episodes:
            found.append(
                EpisodeStats(stop_rad).add(each.samples, each.actions, each.moving_target_rad)
            )
            found[-1].was_dropped = bool((abs(falls_s - each.samples.time_s[-1]) < 0.1).any())
        return found

    def ticks_s(self) -> Array:
        """The time from each sample to the next of its episode."""
        return np.concatenate([np.diff(each.samples.time_s) for each in self.episodes])

    def timing(self) -> dict[str, float | None]:
        """Compute the statistics of the ticks and of the latency.

        Returns:
            The figures by name, with their units in the names. One that was not recorded is None.
        """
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
    measures: dict[str, Any] = {"min": np.min, "median": np.median}
    measures |= {"p99": partial(np.percentile, q=99), "max": np.max, "std": np.std}
    return {
        f"{name}_{key}_ms": round(1000 * float(measure(values_s)), 3) if len(values_s) else None
        for key, measure in measures.items()
    }


def runs_of(values: Array) -> list[Array]:
    """The row numbers of each run of equal values."""
    return np.split(np.arange(len(values)), np.flatnonzero(np.diff(values)) + 1)


def with_speeds(trajectory: Trajectory) -> Trajectory:
    """The same, with each speed that was not recorded taken from the angles around it."""
    time_s, *state = trajectory.samples
    angles, speeds = np.array(state[:2]), np.array(state[2:])
    differences = np.gradient(np.unwrap(angles), time_s, axis=1)
    speeds = np.where(np.isfinite(speeds), speeds, differences)
    return trajectory._replace(samples=Sample(time_s, *angles, *speeds))


def require_sample_count(count: int) -> None:
    """Refuse a recording that is too long, before it fills the memory."""
    if count > MAX_SAMPLES:
        raise UserError(f"it has over {MAX_SAMPLES:,} samples, which is the limit; split it")
