"""The `.npz` logs that `furuta tune` and the owners of LowLevelServer rigs record."""

import io
import tokenize
import zipfile
import zlib
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from furuta_ros.contract import Array, Contract
from furuta_ros.contract.rig_file import WIRING_KEYS
from furuta_ros.errors import UserError
from furuta_ros.recordings.checks import whole_rows, without_wraps
from furuta_ros.recordings.notes import WIRING_PREFIX, decode_notes, encode_notes, with_notes
from furuta_ros.recordings.recording import MAX_SAMPLES, QUANTITIES, Recording, require_sample_count
from furuta_ros.storage import write_atomically

_STATE = ("time_us", "motor_pos_rad", "pendulum_pos_rad", "motor_vel_rad_s", "pendulum_vel_rad_s")
# The array of each quantity. Those that only this package writes have its name in front.
_ARRAYS = {name: f"furuta_{name}" for name in (*QUANTITIES, "episode")}
_ARRAYS |= dict(zip(QUANTITIES, _STATE, strict=False), action="action", accel="accel_cmd_rad_s2")
_NOTES = "furuta_notes"
_WIRING = [WIRING_PREFIX + key for key in WIRING_KEYS]  # Version 1 stored these, and no notes.
# What another program's log may say of its actions, under the contract's own names.
_ACTION_KEYS = ("control_freq_hz", "max_action_delta_rad", "max_velocity_rad_s", "max_accel_rad_s2")
_MODE = "action_mode"
_DAMAGE = (
    *(zipfile.BadZipFile, zlib.error, EOFError, RuntimeError),  # From the archive,
    *(ValueError, MemoryError, SyntaxError, tokenize.TokenError),  # and from an array's header.
)


def read_log(path: Path) -> Recording:
    """Row i's action answers row i's state. Another program's log is one episode."""
    arrays = _read_arrays(path)
    if missing := [name for name in _STATE if name not in arrays]:
        raise UserError(f"it has no array {missing[0]}; a log holds {', '.join(_STATE)}")
    notes = {name: arrays[name].sum() for name in _WIRING if name in arrays}
    notes |= decode_notes(arrays.get(_NOTES, np.zeros(0)).astype(np.uint8).tobytes())
    count = len(arrays["time_us"])
    table = {key: arrays[name] for key, name in _ARRAYS.items() if name in arrays}
    for key, column in table.items():
        if len(column) != count:
            raise UserError(f"{_ARRAYS[key]} has {len(column)} rows, but time_us has {count}")
    # A logger that stops early leaves the rest of its preallocated rows at zero.
    rows = np.arange(len(np.trim_zeros(table["time"], "b")))
    is_whole = np.isfinite(table["time"] + table["arm"] + table["pendulum"])[rows]
    first_missing = f"row {np.argmin(is_whole) if len(is_whole) else 0}"
    rows = rows[whole_rows(table["time"][rows] / 1e6, is_whole, first_missing)]
    if len(rows) < 2:
        raise UserError("it holds fewer than two samples")
    ticks_us = _ticks_us(table["time"][rows])
    is_new = np.append(True, ticks_us > 0)
    table.setdefault("episode", np.ones(count))
    table = {key: column[rows[is_new]] for key, column in table.items()}
    table["time"] = np.cumsum(np.append(0, ticks_us))[is_new] / 1e6
    if not (recording := with_notes(Recording(path.name), notes).with_table(table)).episodes:
        raise UserError("it holds no episode")
    if _MODE not in arrays or recording.contract:
        return recording
    keys = {key: arrays[key].item(0) for key in (_MODE, *_ACTION_KEYS) if len(arrays.get(key, ()))}
    contract = Contract.parse(keys, "its settings")
    if contract.action_mode != "accel":  # Then that array holds another kind of command.
        recording = recording.transformed(lambda e: e._replace(accel_rad_s2=np.nan * e.actions))
    return replace(recording, contract=contract)


def _ticks_us(time_us: Array) -> Array:
    ticks_us = np.round(np.diff(without_wraps(time_us / 1e6, 1e-6)) * 1e6, 3)
    if (ticks_us < 0).any():
        raise UserError(
            f"time_us runs backwards at row {np.argmax(ticks_us < 0) + 1}: the clock restarted, or "
            "logs were joined end to end. Keep each run in a file of its own"
        )
    if not ticks_us.any():
        raise UserError("time_us never advances")
    return ticks_us


def write_log(path: Path, recording: Recording) -> None:
    """Save a recording as a log."""
    table = recording.table()
    notes = encode_notes(recording.with_endings_from(table["time"][0]))
    table["time"] = np.rint(table["time"] * 1e6)
    arrays: dict[str, Any] = {_ARRAYS[key]: column for key, column in table.items()}
    arrays[_NOTES] = np.frombuffer(notes.encode(), np.uint8)
    np.savez_compressed(content := io.BytesIO(), **arrays)
    write_atomically(path, content.getvalue())


def _read_arrays(path: Path) -> dict[str, Array]:
    arrays = {}
    try:
        with zipfile.ZipFile(path) as archive:
            for name in (*_ARRAYS.values(), *_WIRING, _NOTES, _MODE, *_ACTION_KEYS):
                if f"{name}.npy" not in archive.namelist():
                    continue
                require_sample_count(archive.getinfo(f"{name}.npy").file_size // 8 - 64)
                with archive.open(f"{name}.npy") as file:
                    array = np.lib.format.read_array(file, allow_pickle=False)
                if name == _MODE:
                    arrays[name] = array.ravel()[:1].astype(str)
                    continue
                if array.dtype.kind not in "fiu" or array.size > MAX_SAMPLES:
                    raise UserError(f"{name} should hold up to {MAX_SAMPLES:,} plain numbers")
                arrays[name] = array.astype(np.float64).ravel()
    except UserError:
        raise
    except _DAMAGE as error:
        raise UserError(f"it is not a whole .npz file of numbers ({str(error)[:100]})") from None
    return arrays
