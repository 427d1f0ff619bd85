"""The `.npz` logs that `furuta tune` and the owners of LowLevelServer rigs record."""

import io
import tokenize
import zipfile
import zlib
from pathlib import Path
from typing import Any

import numpy as np

from furuta_ros.contract import Array, Sample
from furuta_ros.contract.rig_file import WIRING_KEYS
from furuta_ros.errors import UserError
from furuta_ros.recordings import recording
from furuta_ros.recordings.checks import LONGEST_TICK_S, whole_rows
from furuta_ros.recordings.recording import Recording, Trajectory
from furuta_ros.storage import write_atomically

_STATE = ("time_us", "motor_pos_rad", "pendulum_pos_rad", "motor_vel_rad_s", "pendulum_vel_rad_s")
_COMMANDS = ("action", "accel_cmd_rad_s2")
_WIRING = {f"wiring_{key}": key for key in (*WIRING_KEYS, "format_version")}
_CLOCK_WRAP_US = 2**32
_DAMAGE = (
    *(zipfile.BadZipFile, zlib.error, EOFError, RuntimeError),  # From the archive,
    *(ValueError, MemoryError, SyntaxError, tokenize.TokenError),  # and from an array's header.
)


def read_log(path: Path) -> Recording:
    """The log as one episode. Row i's action answers row i's state."""
    arrays = _read_arrays(path)
    stored = {key: arrays.pop(name).sum() for name, key in _WIRING.items() if name in arrays}
    for name in _STATE:
        if name not in arrays:
            raise UserError(f"it has no array {name}; a log holds {', '.join(_STATE)}")
    count = len(arrays["time_us"])
    recording.require_sample_count(count)
    for name in arrays:
        if len(arrays[name]) != count:
            raise UserError(f"{name} has {len(arrays[name])} rows, but time_us has {count}")

    unknown = np.full(count, np.nan)
    actions, accel_rad_s2 = (arrays.get(name, unknown) for name in _COMMANDS)
    whole = Trajectory(Sample(*(arrays[name] for name in _STATE)), actions, unknown, accel_rad_s2)
    # A logger that stops early leaves the rest of its preallocated rows at zero.
    whole = whole.rows(slice(len(np.trim_zeros(whole.samples.time_s, "b"))))
    is_whole = np.isfinite(np.sum(whole.samples[:3], axis=0))
    first_missing = f"row {np.argmin(is_whole) if len(is_whole) else 0}"
    whole = whole.rows(whole_rows(whole.samples.time_s / 1e6, is_whole, first_missing))
    if len(whole.actions) < 2:
        raise UserError("it holds fewer than two samples")
    ticks_us = np.diff(whole.samples.time_s, prepend=whole.samples.time_s[0])
    # The board's clock wraps every 72 minutes, but then it goes back by nearly all of them.
    ticks_us[ticks_us < 1e6 * LONGEST_TICK_S - _CLOCK_WRAP_US] += _CLOCK_WRAP_US
    if (ticks_us < 0).any():
        raise UserError(
            f"time_us runs backwards at row {np.argmax(ticks_us < 0)}: the clock restarted, or "
            "logs were joined end to end. Keep each run in a file of its own"
        )
    if not ticks_us.any():
        raise UserError("time_us never advances")
    whole = whole._replace(samples=whole.samples._replace(time_s=np.cumsum(ticks_us) / 1e6))
    is_new = ticks_us > 0
    is_new[0] = True
    whole = whole.rows(is_new)
    whole = whole._replace(samples=recording.with_speeds(whole.samples))
    return Recording(path.name, [whole], wiring=recording.parse_wiring(stored))


def write_log(path: Path, episode: Trajectory, wiring: dict[str, Any]) -> None:
    """Save an episode as a log, with the wiring that it was recorded with."""
    time_s, *state = episode.samples
    columns = (np.rint(time_s * 1e6), *state, episode.actions, episode.accel_rad_s2)
    arrays: dict[str, Any] = dict(zip((*_STATE, *_COMMANDS), columns, strict=True))
    keys = wiring | {"format_version": recording.WIRING_VERSION}
    arrays |= {f"wiring_{key}": float(value) for key, value in keys.items() if value is not None}
    np.savez(content := io.BytesIO(), **arrays)
    write_atomically(path, content.getvalue())


def _read_arrays(path: Path) -> dict[str, Array]:
    arrays = {}
    try:
        with zipfile.ZipFile(path) as archive:
            for name in (*_STATE, *_COMMANDS, *_WIRING):
                if f"{name}.npy" not in archive.namelist():
                    continue
                recording.require_sample_count(archive.getinfo(f"{name}.npy").file_size // 8 - 64)
                with archive.open(f"{name}.npy") as file:
                    array = np.lib.format.read_array(file, allow_pickle=False)
                if array.dtype.kind not in "fiu" or array.size > recording.MAX_SAMPLES:
                    raise UserError(
                        f"{name} should hold up to {recording.MAX_SAMPLES:,} plain numbers"
                    )
                arrays[name] = array.astype(np.float64).ravel()
    except UserError:
        raise
    except _DAMAGE as error:
        raise UserError(f"it is not a whole .npz file of numbers ({str(error)[:100]})") from None
    return arrays
