"""Learning curves for TensorBoard."""

import os
import time
from collections.abc import Mapping
from pathlib import Path

from tensorboard.compat.proto.event_pb2 import Event
from tensorboard.compat.proto.summary_pb2 import Summary
from tensorboard.summary.writer.record_writer import RecordWriter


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
