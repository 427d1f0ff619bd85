"""A recording on the page."""

import time
from dataclasses import replace
from functools import partial

import numpy as np

from furuta_ros.analysis.verdict import judge
from furuta_ros.contract import RigParams
from furuta_ros.dashboard.page import FRAME_S, Facts, Page, Status
from furuta_ros.dashboard.plots import GAP_S, WINDOW_S
from furuta_ros.policy import Gain
from furuta_ros.recordings.history import LAST_MINUTE_S
from furuta_ros.recordings.recording import Recording, Table


class Playback:
    """It plays once somebody looks, and pauses at the end."""

    def __init__(self, recording: Recording, rig: RigParams, port: int) -> None:
        self._recording, self._table = recording, recording.table()
        self._start_s, self._end_s = (np.ceil(100 * self._table["time"][[0, -1]]) / 100).tolist()
        self._time_s, self._is_playing = self._start_s, True
        self.page = page = Page(rig, port, bool(np.isfinite(self._table["action"]).any()))
        page.add_buttons("Replay", {"Play": self._play, "Pause": self._pause})
        span = Gain(self._start_s, self._start_s, self._end_s)
        self._slider = page.add_slider("Time (s)", span, self._seek, 0.01)
        self._facts = Facts(page.gui)
        page.add_csv_button(self._last_minute)
        scores, timing = recording.scores(), recording.timing()
        self._notes = recording.name, judge(recording).text
        self._rows = {
            "Episodes": str(scores.episodes),
            "Upright": f"{scores.upright_fraction:.0%} of the time",
            "Rate": f"{timing['rate_hz']:.1f} Hz",
        }
        if timing["latency_median_ms"] is not None:
            self._rows["Latency"] = f"{timing['latency_median_ms']:.1f} ms"
        if timing["missed_ticks"] is not None:
            self._rows["Missed ticks"] = str(timing["missed_ticks"])

    def run(self) -> None:
        """Run until interrupted."""
        last_s = time.monotonic()
        while True:
            time.sleep(FRAME_S)
            passed_s, last_s = time.monotonic() - last_s, time.monotonic()
            if self._is_playing and self.page.is_watched:
                self._time_s = min(self._time_s + passed_s, self._end_s)
                self._is_playing = self._time_s < self._end_s
            self._slider.value = round(self._time_s, 2)
            past = [each.reason for each in self._recording.endings if each.time_s <= self._time_s]
            self._facts.show(self._rows, *self._notes, trouble="".join(past[-1:]))
            self.page.refresh(self._status, partial(self._before, WINDOW_S), self._time_s)

    def _status(self) -> Status:
        doing = "playing" if self._is_playing else "paused"
        text = f"A recording, {doing} at {self._time_s:.1f} s of {self._end_s:.1f} s"
        if len(self._before(GAP_S)["time"]):
            return Status(text)
        return Status(f"{text}. Nothing was recorded here.", "gap")

    def _before(self, span_s: float) -> Table:
        bounds = self._table["time"].searchsorted([self._time_s - span_s, self._time_s], "right")
        return {name: column[slice(*bounds)] for name, column in self._table.items()}

    def _last_minute(self) -> Recording:
        start_s = self._time_s - LAST_MINUTE_S
        endings = [e for e in self._recording.endings if start_s <= e.time_s <= self._time_s]
        return replace(self._recording, endings=endings).with_table(self._before(LAST_MINUTE_S))

    def _play(self) -> None:
        self._time_s = self._start_s if self._time_s >= self._end_s else self._time_s
        self._is_playing = True

    def _pause(self) -> None:
        self._is_playing = False

    def _seek(self, time_s: float) -> None:
        self._time_s, self._is_playing = time_s, False
