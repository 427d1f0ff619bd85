"""Recording a run that has no graph, as it goes."""

import math
import shutil
import time
from pathlib import Path
from typing import Any

import numpy as np

from furuta_ros.contract import RigParams
from furuta_ros.contract.frame import JOINTS
from furuta_ros.recordings.bag.episodes import read_bag
from furuta_ros.recordings.bag.tables import JOINT_STATE, RIG_STATUS, typestore
from furuta_ros.recordings.bag.writer import BagWriter
from furuta_ros.recordings.csv_log import notes_file, write_csv
from furuta_ros.recordings.npz_log import write_log
from furuta_ros.recordings.recording import Recording
from furuta_ros.recordings.tick import Tick
from furuta_ros.storage import free_name, require_vacant

_TYPES = {"/joint_states": JOINT_STATE, "/arm_target": JOINT_STATE, "/rig/status": RIG_STATUS}
_WRITERS = {".csv": write_csv, ".npz": write_log}


class TickRecorder:
    """Writes ticks to a bag, as the graph's recorder would, so a kill loses under a second.

    If `path` names a CSV file or a log, the bag lies beside it and becomes that file at the end.
    """

    def __init__(self, path: Path, notes: Recording, rig: RigParams) -> None:
        self._path, self._convert = path, _WRITERS.get(path.suffix.lower())
        require_vacant(*([notes_file(path)] if self._convert is write_csv else []), path)
        folder = free_name(str(path), ".bag") if self._convert else path
        self.bag = BagWriter(folder, notes, _TYPES, rig)
        self._contract_id, self._start_ns = notes.contract_id, time.time_ns()
        self._count, self._target_rad = 0, math.nan

    def add(self, tick: Tick) -> None:
        self._count += 1
        stamp_ns = self._start_ns + round(tick.time_s * 1e9)
        status = {"sample": self._count, "contract_id": self._contract_id}
        self._write("/rig/status", stamp_ns, **status, **tick.status_fields())
        if tick.sample:
            _, *state = np.ravel(tick.sample)
            self._write_joints("/joint_states", stamp_ns, state[:2], state[2:])
        if tick.arm_target_rad != self._target_rad:
            self._target_rad = tick.arm_target_rad
            self._write_joints("/arm_target", stamp_ns, [tick.arm_target_rad], [])
        self.bag.flush()

    def close(self) -> None:
        self.bag.close()
        if self._convert and self.bag.messages:
            self._convert(self._path, read_bag(self.bag.folder, None, JOINTS))
            shutil.rmtree(self.bag.folder)

    def _write_joints(
        self, topic: str, stamp_ns: int, angles: list[float], speeds: list[float]
    ) -> None:
        values = {"position": np.array(angles), "velocity": np.array(speeds), "effort": np.zeros(0)}
        self._write(topic, stamp_ns, name=JOINTS[: len(angles)], **values)

    def _write(self, topic: str, stamp_ns: int, **fields: Any) -> None:
        store, type_name = typestore(), _TYPES[topic]
        stamp = store.types["builtin_interfaces/msg/Time"](*divmod(stamp_ns, 10**9))
        message = store.types[type_name](store.types["std_msgs/msg/Header"](stamp, ""), **fields)
        self.bag.write(topic, stamp_ns, bytes(store.serialize_cdr(message, type_name)))
