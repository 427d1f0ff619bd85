"""The tensors of a state dict that `torch.save` wrote, read without torch or unpickling."""

import math
import zipfile

import numpy as np

from furuta_ros.contract import Array
from furuta_ros.errors import UserError
from furuta_ros.policy.importers.sb3.pickles import Call, describe

MAX_INDEX_BYTES = 1 << 20
MAX_TENSOR_BYTES = 48 << 20  # Of all that are read, so that the saved policy can be loaded.
_DTYPES = {"torch FloatStorage": "<f4", "torch DoubleStorage": "<f8", "torch HalfStorage": "<f2"}


def read_state_dict(
    archive: zipfile.ZipFile, prefix: str, skipped: tuple[str, ...] = ()
) -> dict[str, Array]:
    """The tensors whose names start with `prefix`, as float32 and without it, but no `skipped`."""
    index = next((name for name in archive.namelist() if name.endswith("/data.pkl")), "data.pkl")
    folder, room = index.removesuffix("data.pkl"), MAX_TENSOR_BYTES
    tensors = {}
    for name, call in describe(read_member(archive, index, MAX_INDEX_BYTES)).items():
        if not name.startswith(prefix) or name.startswith(skipped):
            continue
        if not isinstance(call, Call) or call.function != "torch._utils _rebuild_tensor_v2":
            raise UserError(f"its {name[:80]} is not a plain tensor")
        (_, storage_type, key, *_), offset, shape, strides, *_ = call.arguments
        content = read_member(archive, f"{folder}data/{key}", room)
        values = np.frombuffer(content, _DTYPES[storage_type])
        if not 0 < math.prod(map(int, shape)) <= len(values):
            raise UserError(f"its {name[:80]} does not fit its data")
        steps = [int(stride) * values.itemsize for stride in strides]
        view: Array = np.ndarray(shape, values.dtype, content, int(offset) * values.itemsize, steps)
        tensors[name.removeprefix(prefix)] = view.astype(np.float32)
        room -= 4 * len(values)
    return tensors


def read_member(archive: zipfile.ZipFile, name: str, max_bytes: int) -> bytes:
    """One file of an archive. Raises `UserError` if it is absent or too large."""
    if name not in archive.namelist():
        raise UserError(f"it has no {name[:80]!r} inside, so it is no Stable-Baselines3 checkpoint")
    size = archive.getinfo(name).file_size
    if size > max_bytes:
        raise UserError(f"its {name[:80]!r} is over the limit of {max_bytes >> 20} MiB")
    with archive.open(name) as file:
        return file.read(size)
