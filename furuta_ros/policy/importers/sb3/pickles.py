"""Reading a pickle, and the tensors that `torch.save` wrote with one, without running it.

Unpickling runs whatever the file asks for. Here its opcodes are only listed. Where one would import
or call something, its name and arguments are noted as plain data, and nothing else happens.
"""

import math
import pickletools
import zipfile
from dataclasses import dataclass
from typing import Any

import numpy as np

from furuta_ros.contract import Array
from furuta_ros.errors import UserError

_LITERALS = {"BININT", "BININT1", "BININT2", "LONG1", "BINFLOAT", "GLOBAL", "NONE"}
_LITERALS |= {"BINUNICODE", "SHORT_BINUNICODE", "BINBYTES", "SHORT_BINBYTES", "BYTEARRAY8"}
_TUPLE_SIZES = {"EMPTY_TUPLE": 0, "TUPLE1": 1, "TUPLE2": 2, "TUPLE3": 3}
_IGNORED = {"PROTO", "FRAME", "BINPERSID", "READONLY_BUFFER", "STOP"}
MAX_INDEX_BYTES = 1 << 20
MAX_TENSOR_BYTES = 48 << 20  # Of all that are read, so that the saved policy can be loaded.
_DTYPES = {"torch FloatStorage": "<f4", "torch DoubleStorage": "<f8", "torch HalfStorage": "<f2"}


@dataclass
class Call:
    """An object that the pickle would have made by calling `function`, named as "module name"."""

    function: str
    arguments: tuple[Any, ...]
    state: Any = None
    """What it would then have been given. For most classes, that is a dictionary of attributes."""


def describe(pickled: bytes) -> Any:
    """What a pickle would build, with a `Call` in place of each object."""
    stack: list[Any] = []
    marks: list[int] = []
    memo: dict[int, Any] = {}

    def take(count: int | None) -> tuple[Any, ...]:
        """So many of the last items, or all since the last mark."""
        start = marks.pop() if count is None else len(stack) - count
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
            stack.append(take(_TUPLE_SIZES.get(name)))
        elif name in ("EMPTY_DICT", "EMPTY_LIST"):
            stack.append({} if name == "EMPTY_DICT" else [])
        elif name in ("SETITEM", "SETITEMS"):
            items = take(2 if name == "SETITEM" else None)
            stack[-1].update(zip(map(str.__str__, items[::2]), items[1::2], strict=True))
        elif name in ("APPEND", "APPENDS"):
            items = take(1 if name == "APPEND" else None)
            stack[-1].extend(items)
        elif name == "STACK_GLOBAL":
            stack.append(" ".join(take(2)))
        elif name in ("REDUCE", "NEWOBJ"):
            call = Call(*take(2))
            stack.append({} if call.function == "collections OrderedDict" else call)
        elif name == "BUILD":
            state = stack.pop()
            if isinstance(stack[-1], Call):
                stack[-1].state = state
        elif name in ("BINPUT", "LONG_BINPUT", "MEMOIZE"):
            memo[len(memo) if argument is None else int(argument)] = stack[-1]
        elif name in ("BINGET", "LONG_BINGET"):
            stack.append(memo[int(str(argument))])
        elif name not in _IGNORED:
            raise UserError(f"it holds more than plain data (pickle opcode {name})")
    return stack[-1]


def as_array(call: Call) -> Array:
    """The NumPy array of floats that `call` would have made, in double precision."""
    if call.function.endswith(" _frombuffer"):
        content, dtype, shape, *_ = call.arguments
    else:
        _, shape, dtype, _, content = call.state
    kind = {"f4": "<f4", "f8": "<f8"}[dtype.arguments[0]]
    return np.frombuffer(content, kind).reshape(shape).astype(np.float64)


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
