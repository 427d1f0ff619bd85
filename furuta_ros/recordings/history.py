"""The newest samples of a rig that is running."""

import math
from dataclasses import replace
from typing import Any

import numpy as np

from furuta_ros.analysis.verdict import Code, NextSteps, Verdict, fault_text, judge
from furuta_ros.contract import Array, Sample
from furuta_ros.graph.resolution import GraphSetup
from furuta_ros.recordings.recording import EndingLog, Recording, Trajectory
from furuta_ros.runner.runner import RigState

SPAN_S = 60.0
_ACTION, _LATENCY, _EPISODE = 5, 6, 7


class History:
    """The last minute of a rig, in memory that never grows. Its time starts at zero."""

    def __init__(self, rate_hz: float, **facts: Any) -> None:
        """`facts` are fields for the `Recording`, such as its contract."""
        self._rows = np.full((math.ceil(SPAN_S * rate_hz) + 1, 8), np.nan)
        self._facts, self._count, self._start_s = facts, 0, math.nan
        self._log = EndingLog()

    @classmethod
    def of(cls, setup: GraphSetup) -> "History":
        """An empty one that knows what the graph runs."""
        contract = setup.contract
        return cls(contract.control_freq_hz, contract=contract, made_for=setup.made_for)

    def add(self, sample: Sample, episode: int = 1) -> None:
        """Note a sample. Episode 0 is the time between episodes."""
        time_s, *state = (column[0] for column in sample)
        row = (self._own_time_s(time_s), *state, math.nan, math.nan, episode)
        self._rows[self._count % len(self._rows)] = row
        self._count += 1

    def add_tick(self, sample: Sample, tick: Any, latency_s: float = math.nan) -> None:
        """Note a sample with its `Tick` or `RigStatus`, which tells what answered the last one."""
        is_running = tick.state == RigState.RUNNING
        if is_running and self._count:
            before = self._rows[(self._count - 1) % len(self._rows)]
            before[_ACTION] = tick.applied_action
            before[_LATENCY] = latency_s if tick.answered else math.nan
            if tick.step == 1:
                before[_EPISODE] = tick.episode
        self.add(sample, tick.episode * is_running)

    def add_status(self, time_s: float, tick: Any, reason: str) -> None:
        """Note how an episode ended, if it did. A rig that has failed sends no sample."""
        self._log.add(self._own_time_s(time_s), tick.state == RigState.FAULT, tick.ended, reason)

    def newest(self, span_s: float) -> Trajectory:
        """The last `span_s` seconds, whether an episode was running or not."""
        return _trajectory(self._table(span_s))

    def recording(self, between_episodes: bool = False) -> Recording | None:
        """The episodes, or with `between_episodes` all as one. None if there is nothing yet."""
        table = self._table(SPAN_S)
        parts = np.split(table, np.flatnonzero(np.diff(table[:, _EPISODE])) + 1)
        kept = [part for part in parts if len(part) > 1 and part[0, _EPISODE]]
        if not kept and between_episodes and len(table) > 1:
            kept = [table]
        if not kept:
            return None
        endings = [each for each in self._log.endings if each.time_s >= table[0, 0]]
        return Recording(
            "the last minute", [*map(_trajectory, kept)], endings=endings, **self._facts
        )

    def verdict(self, steps: NextSteps) -> Verdict | None:
        """How the last minute went. None if no episode has run in it, and there was no fault."""
        if not (recording := self.recording()):
            faults = [each.reason for each in self._log.endings if each.kind == "fault"]
            return Verdict(Code.FAULT, fault_text(faults[-1]), steps.check) if faults else None
        first, *others = recording.episodes
        end_s = self.newest(0).samples.time_s[-1]
        if end_s <= SPAN_S:
            return judge(recording, steps)
        if others and first.samples.time_s[0] < end_s - SPAN_S + 1:  # Its start is forgotten.
            recording = replace(recording, episodes=others)
        verdict = judge(recording, steps)
        text = f"In the last minute, {verdict.text[0].lower()}{verdict.text[1:]}"
        return verdict._replace(text=text)

    def _own_time_s(self, time_s: float) -> float:
        if math.isnan(self._start_s):
            self._start_s = time_s
        return time_s - self._start_s

    def _table(self, span_s: float) -> Array:
        table = np.roll(self._rows[: self._count], -self._count, axis=0)
        return table[table[:, 0] >= table[-1, 0] - span_s] if len(table) else table


def _trajectory(table: Array) -> Trajectory:
    *samples, actions, latency_s, _ = table.T
    return Trajectory(Sample(*samples), actions, latency_s, np.full_like(actions, np.nan))
