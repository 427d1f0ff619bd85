"""Named arrays on disk, as safetensors."""

import errno
import os
from collections.abc import Mapping
from pathlib import Path

import numpy as np
import safetensors.numpy

from furuta_ros.contract import Array
from furuta_ros.errors import UserError, reading
from furuta_ros.storage import replacing

Tensors = Mapping[str, Array]
# All but the first stand for a type that NumPy lacks.
_DAMAGE = (safetensors.SafetensorError, AttributeError, KeyError, TypeError)


def encode_tensors(tensors: Mapping[str, Array]) -> bytes:
    """The bytes of a safetensors file."""
    return safetensors.numpy.save(_contiguous(tensors))


def decode_tensors(content: bytes) -> dict[str, Array]:
    """Raises `UserError` if `content` is not whole, or holds a type that NumPy lacks."""
    try:
        return _plain(safetensors.numpy.load(content))
    except _DAMAGE as error:
        raise UserError(f"not a whole safetensors file ({error})") from None


def read_tensors(path: Path, max_mib: int) -> dict[str, Array]:
    """Raises `UserError` if the file is missing, damaged or too large."""
    try:
        with reading(path), path.open("rb") as file:
            if file.seek(0, os.SEEK_END) > max_mib << 20:
                raise UserError(f"{path} is larger than the limit of {max_mib} MiB")
            # This checks the header first, so a large file of another kind takes no memory.
            return _plain(safetensors.numpy.load_file(path))
    except _DAMAGE as error:
        raise UserError(f"{path} is damaged: not a whole safetensors file ({error})") from None


def write_tensors(path: Path, tensors: Mapping[str, Array]) -> None:
    """Save atomically, with no copy in memory."""
    with replacing(path) as (partial,):
        partial.touch()
        usual_mode = partial.stat().st_mode  # The library would let only the owner read it.
        try:
            safetensors.numpy.save_file(_contiguous(tensors), partial)
        except safetensors.SafetensorError as error:
            raise OSError(errno.EIO, str(error).partition(" at path")[0]) from None
        partial.chmod(usual_mode)


def _plain(tensors: dict[str, Array]) -> dict[str, Array]:
    """Importing onnx teaches NumPy more types, but a file must read alike with and without it."""
    if odd := [each.dtype for each in tensors.values() if each.dtype.kind not in "biuf"]:
        raise TypeError(f"data type '{odd[0]}' is not understood")
    return tensors


def _contiguous(tensors: Mapping[str, Array]) -> dict[str, Array]:
    """safetensors writes memory as it lies, whatever the strides say."""
    return {name: np.ascontiguousarray(tensor) for name, tensor in tensors.items()}
