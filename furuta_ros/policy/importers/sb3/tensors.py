"""The tensors of a state dict that `torch.save` wrote, read without torch and without unpickling.

The pickle's opcodes are only listed. Where one would import or call something, its name and
arguments are noted as plain data, and nothing else happens.
"""

import math
import pickletools
import zipfile
from typing import Any, NamedTuple

import numpy as np

from furuta_ros.contract import Array
from furuta_ros.errors import UserError

MAX_INDEX_BYTES = 1 << 20
MAX_TENSOR_BYTES = 48 << 20  # Of all that are read, so that the saved policy can be loaded.
_DTYPES = {"torch FloatStorage": "<f4", "torch DoubleStorage": "<f8", "torch HalfStorage": "<f2"}
_LITERALS = {"BININT", "BININT1", "BININT2", "LONG1", "BINFLOAT", "GLOBAL", "NONE"}
_LITERALS |= {"BINUNICODE", "SHORT_BINUNICODE"}
_TUPLE_SIZES = {"EMPTY_TUPLE": 0, "TUPLE1": 1, "TUPLE2": 2, "TUPLE3": 3}
_IGNORED = {"PROTO", "FRAME", "BINPERSID", "STOP"}


class _Call(NamedTuple):
    function: str
    arguments: tuple[Any, ...]


def read_state_dict(
    archive: zipfile.ZipFile, prefix: str, skipped: tuple[str, ...] = ()
) -> dict[str, Array]:
    """The tensors whose names start with `prefix`, as float32 and without it, but no `skipped`."""
    index = next((name for name in archive.namelist() if name.endswith("/data.pkl")), "data.pkl")
    folder, room = index.removesuffix("data.pkl"), MAX_TENSOR_BYTES
    tensors = {}
    for name, call in _describe(read_member(archive, index, MAX_INDEX_BYTES)).items():
        if not name.startswith(prefix) or name.startswith(skipped):
            continue
        if not isinstance(call, _Call) or call.function != "torch._utils _rebuild_tensor_v2":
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


def _describe(pickled: bytes) -> dict[str, Any]:
    """The dictionary that a pickle would build, with a `_Call` in place of each object."""
    stack: list[Any] = []
    marks: list[int] = []
    memo: dict[int, Any] = {}

    def take_from(start: int) -> tuple[Any, ...]:
        items, stack[start:] = tuple(stack[start:]), []
        return items

    for opcode, argument, _ in pickletools.genops(pickled):
        name = opcode.name
        if name in _LITERALS:
            stack.append(argument)
        elif name in ("NEWTRUE", "NEWFALSE"):
            stack.append(name == "NEWTRUE")
        elif name == "MARK":
            marks.append(len(stack))
        elif name == "TUPLE" or name in _TUPLE_SIZES:
            start = marks.pop() if name == "TUPLE" else len(stack) - _TUPLE_SIZES[name]
            stack.append(take_from(start))
        elif name == "EMPTY_DICT":
            stack.append({})
        elif name in ("SETITEM", "SETITEMS"):
            items = take_from(marks.pop() if name == "SETITEMS" else len(stack) - 2)
            stack[-1].update(zip(map(str.__str__, items[::2]), items[1::2], strict=True))
        elif name == "REDUCE":
            call = _Call(*take_from(len(stack) - 2))
            stack.append({} if call.function == "collections OrderedDict" else call)
        elif name == "BUILD":
            stack.pop()
        elif name in ("BINPUT", "LONG_BINPUT"):
            memo[int(str(argument))] = stack[-1]
        elif name in ("BINGET", "LONG_BINGET"):
            stack.append(memo[int(str(argument))])
        elif name not in _IGNORED:
            raise UserError(f"its weights are not a plain state dict (pickle opcode {name})")
    return dict(stack[-1].items())
