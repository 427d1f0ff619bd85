"""Learning curves, for TensorBoard and as a CSV file."""

import math
import os
import time
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from tensorboard.compat.proto.event_pb2 import Event
from tensorboard.compat.proto.summary_pb2 import Summary
from tensorboard.plugins.hparams import metadata, plugin_data_pb2
from tensorboard.summary.writer.record_writer import RecordWriter

from furuta_ros.learning.training.folder import CURVE_COLUMNS, CURVES_FILE, read_curves
from furuta_ros.storage import write_atomically


class TensorBoardLog:
    """One event file in a run's `tensorboard` folder."""

    def __init__(self, run: Path) -> None:
        self._path = run / "tensorboard" / f"events.out.tfevents.{int(time.time())}.{os.getpid()}"
        self._path.parent.mkdir(parents=True, exist_ok=True)
        self._append(Event(wall_time=time.time(), file_version="brain.Event:2"))

    def add(self, step: int, values: Mapping[str, float | None]) -> None:
        """Add a point to each named curve. None adds nothing."""
        points = [Summary.Value(tag=k, simple_value=v) for k, v in values.items() if v is not None]
        self._append(Event(wall_time=time.time(), step=step, summary=Summary(value=points)))

    def _append(self, event: Event) -> None:
        with self._path.open("ab") as file:
            RecordWriter(file).write(event.SerializeToString())


class TrainingLog(TensorBoardLog):
    """It also gives TensorBoard the settings, and writes the two main curves to a CSV file."""

    def __init__(self, run: Path, settings: Mapping[str, Any], steps: int) -> None:
        """`steps` were done before. Points beyond them are of work that a kill has undone."""
        super().__init__(run)
        start = plugin_data_pb2.SessionStartInfo()
        for key, value in settings.items():
            is_number = isinstance(value, int | float) and not isinstance(value, bool)
            kind = "number_value" if is_number else "string_value"
            setattr(start.hparams[key], kind, value if is_number else str(value))
        data = plugin_data_pb2.HParamsPluginData(session_start_info=start)
        about = metadata.create_summary_metadata(data)
        value = Summary.Value(tag=metadata.SESSION_START_INFO_TAG, metadata=about)
        self._append(Event(wall_time=time.time(), summary=Summary(value=[value])))

        self._table, kept = run / CURVES_FILE, [row for row in read_curves(run) if row[0] <= steps]
        self.started_s = time.monotonic() - (kept[-1][1] if kept else 0.0)
        """Move it on by any time that was not spent on training."""
        write_atomically(
            self._table, "".join([",".join(CURVE_COLUMNS) + "\n", *map(_line, kept)]).encode()
        )

    def add(self, step: int, values: Mapping[str, float | None]) -> None:
        super().add(step, values)
        points = [values.get(name) for name in ("train/return", "check/success_rate")]
        if points != [None, None]:
            with self._table.open("a") as file:
                file.write(_line([step, round(time.monotonic() - self.started_s, 2), *points]))


def _line(row: Iterable[float | None]) -> str:
    return ",".join("" if v is None or math.isnan(v) else f"{v:.10g}" for v in row) + "\n"
