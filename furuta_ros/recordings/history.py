"""The recording of a rig that is running."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from furuta_ros.recordings.recording import (
    MAX_SAMPLES,
    QUANTITIES,
    Ending,
    EndingLog,
    Recording,
    Table,
)
from furuta_ros.recordings.tick import RigState, Tick

LAST_MINUTE_S = 60.0
_COLUMNS = (*QUANTITIES, "episode", "missed_ticks")
_ACTION, _LATENCY, _EPISODE = map(_COLUMNS.index, ("action", "latency", "episode"))


class History:
    """The newest ticks of a rig, in memory that is bounded. Its time starts at zero."""

    def __init__(self, notes: Recording, period_s: float, span_s: float = math.inf) -> None:
        """Keep `span_s` seconds, or as much as a recording may hold. `notes` has no samples."""
        capacity = math.ceil(min(span_s / period_s + 1, MAX_SAMPLES))
        self._rows = np.empty((capacity, len(_COLUMNS)))  # It takes memory only as it fills.
        self._notes, self._period_s, self._log = notes, period_s, EndingLog()
        self._count, self._start_s = 0, math.nan

    @property
    def endings(self) -> Sequence[Ending]:
        return self._log.endings

    @property
    def has_forgotten(self) -> bool:
        return self._count > len(self._rows)

    def add(self, tick: Tick) -> None:
        """Note a tick. A node hears its status and its sample apart, and notes each by itself."""
        self.add_status(tick)
        self.add_sample(tick)

    def add_status(self, tick: Tick) -> None:
        is_fault = tick.state == RigState.FAULT
        self._log.add(self._own_time_s(tick), is_fault, tick.ended, tick.reason)

    def add_sample(self, tick: Tick) -> None:
        if not tick.sample:
            return
        is_running = tick.state == RigState.RUNNING
        if is_running and self._count:  # A tick tells what answered the sample before it.
            before = self._rows[(self._count - 1) % len(self._rows)]
            before[_ACTION] = tick.applied_action
            before[_LATENCY] = tick.latency_s if tick.answered else math.nan
            if tick.step == 1:
                before[_EPISODE] = tick.episode
        state = (self._own_time_s(tick), *(column[0] for column in tick.sample[1:]))
        labels = (tick.arm_target_rad, tick.engaged, math.nan, tick.episode if is_running else -1)
        row = (*state, math.nan, math.nan, math.nan, *labels, tick.missed_ticks)
        self._rows[self._count % len(self._rows)] = row
        self._count += 1

    def newest(self, span_s: float = math.inf) -> Table:
        """The last `span_s` seconds, whether an episode was running or not."""
        count = int(min(self._count, len(self._rows), 2 * span_s / self._period_s + 1))
        rows = self._rows.take(np.arange(self._count - count, self._count), axis=0, mode="wrap")
        rows = rows[rows[:, 0] >= rows[-1:, 0] - span_s]
        return dict(zip(_COLUMNS, rows.T, strict=True))

    def recording(self) -> Recording:
        """All that is kept. It may have no episode."""
        if not len((table := self.newest())["time"]):
            return replace(self._notes, endings=list(self.endings))
        episode = table["episode"]
        if self.has_forgotten and 0 < episode[0] < episode.max():  # A mere remnant is not judged.
            table["episode"] = np.where(episode == episode[0], -1, episode)
        endings = [each for each in self.endings if each.time_s >= table["time"][0]]
        missed_ticks = int(np.ptp(table["missed_ticks"]))
        notes = replace(self._notes, endings=endings, missed_ticks=missed_ticks)
        return notes.with_table(table)

    def _own_time_s(self, tick: Tick) -> float:
        if math.isnan(self._start_s):
            self._start_s = tick.time_s
        return tick.time_s - self._start_s
