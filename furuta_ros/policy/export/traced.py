"""An array that notes what NumPy is asked to do with it, as operations of an ONNX graph.

A controller is called once with such an array, for one rig, and so its own code becomes the graph.
The array is a cell of memory, and an ordinary array of the positions of its elements in that cell.
NumPy itself then does all indexing, reshaping and broadcasting, on those positions.
"""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin
from onnx import TensorProto

from furuta_ros.contract import Array
from furuta_ros.policy.export.graph import Cell, OnnxGraph

# NumPy's functions, and the operators that do the same. True and false are 1 and 0.
_OPERATORS = {"add": "Add", "subtract": "Sub", "multiply": "Mul", "divide": "Div"}
_OPERATORS |= {"minimum": "Min", "maximum": "Max", "negative": "Neg", "absolute": "Abs"}
_OPERATORS |= {"sin": "Sin", "exp": "Exp", "log": "Log", "tanh": "Tanh", "floor": "Floor"}
_OPERATORS |= {"rint": "Round", "bitwise_and": "Mul", "greater": "Greater", "less": "Less"}
_FORMULAS: dict[str, Callable[..., Any]] = {
    "cos": lambda x: np.sin(x + math.pi / 2),
    "arctanh": lambda x: np.log((1 + x) / (1 - x)) / 2,
    "power": lambda x, exponent: math.prod([x] * (exponent - 1), start=x),
    "floor_divide": lambda x, y: np.floor(x / y),
    "remainder": lambda x, y: x - y * (x // y),
    "right_shift": lambda x, bits: x // 2**bits,
    "arctan2": lambda y, x: _arctan2(y, x),
    "matmul": lambda a, b: _matmul(a, b),
}


class Traced(NDArrayOperatorsMixin):
    """One rig's array. It offers only what the saved controllers use."""

    def __init__(self, graph: OnnxGraph, cell: Cell, positions: Any) -> None:
        self.graph, self.cell, self.positions = graph, cell, np.asarray(positions)
        self.shape, self.ndim = self.positions.shape, self.positions.ndim

    @classmethod
    def of(cls, graph: OnnxGraph, value: str, shape: tuple[int, ...]) -> "Traced":
        size = math.prod(shape)
        return cls(graph, Cell(value, size), np.arange(size).reshape(shape))

    def value(self, shape: tuple[int, ...] | None = None) -> str:
        """Its elements, broadcast to `shape`, as a table of the graph with one row a rig."""
        positions = np.broadcast_to(self.positions, self.shape if shape is None else shape).ravel()
        if np.array_equal(positions, np.arange(self.cell.width)):
            return self.cell.value
        return self.graph.columns(self.cell.value, positions)

    def __len__(self) -> int:
        return len(self.positions)

    def __bool__(self) -> bool:
        raise TypeError("a graph cannot branch on a value")

    def any(self) -> bool:
        """Any element may turn out to be true, so work that is skipped otherwise is traced."""
        return True

    def __getitem__(self, key: Any) -> "Traced":
        return self._view(self.positions[key])

    def __setitem__(self, key: Any, values: Any) -> None:
        targets, cell = np.asarray(self.positions[key]), self.cell
        written = self._lift(values).value(targets.shape)
        sources = np.arange(cell.width)
        sources[targets.ravel()] = cell.width + np.arange(targets.size)
        both = self.graph.op("Concat", cell.value, written, axis=1)
        cell.value = self.graph.columns(both, sources)

    @property
    def T(self) -> "Traced":  # noqa: N802
        return self._view(self.positions.T)

    def reshape(self, *shape: int) -> "Traced":
        return self._view(self.positions.reshape(*shape))

    def swapaxes(self, first: int, second: int) -> "Traced":
        return self._view(self.positions.swapaxes(first, second))

    def copy(self) -> "Traced":
        return Traced(self.graph, Cell(self.cell.value, self.cell.width), self.positions)

    def astype(self, _: object) -> "Traced":
        """The graph's floats hold every integer that a student computes."""
        return self.copy()

    def item(self, index: int = 0) -> "Traced":
        return self.reshape(-1)[index].copy()

    def tolist(self) -> list["Traced"]:
        return [self.item(index) for index in range(len(self))]

    def clip(self: Any, low: Any, high: Any) -> Any:
        return np.minimum(np.maximum(self, low), high)

    def dot(self, other: Any) -> Any:
        return _matmul(self, other)

    def sum(self, axis: int) -> "Traced":
        graph, last = self.graph, np.moveaxis(self.positions, axis, -1)
        terms = graph.columns(self.cell.value, last.reshape(-1, last.shape[-1]))
        total = graph.op("ReduceSum", terms, graph.constant([2], np.int64), keepdims=0)
        return Traced.of(graph, total, last.shape[:-1])

    def __array_ufunc__(
        self, ufunc: np.ufunc, method: str, *inputs: Any, out: Any = None, **_: Any
    ) -> Any:
        if ufunc.__name__ in _FORMULAS:
            result = _FORMULAS[ufunc.__name__](*inputs)
        else:
            result = self._apply(_OPERATORS[ufunc.__name__], inputs)
        if out is None:
            return result
        out[0][...] = result
        return out[0]

    def __array_function__(self, function: Any, types: Any, args: Any, kwargs: Any) -> Any:
        if function is np.zeros:  # A controller makes its state so, `like` its observations.
            shape = np.empty(args[0]).shape
            cell = self.graph.new_state(math.prod(shape))
            return Traced(self.graph, cell, np.arange(cell.width).reshape(shape))
        if function is np.array:
            return self._lift(args[0])
        if function is np.einsum:  # Only for a diagonal, which is a view.
            return self._view(np.einsum(args[0], self.positions))
        if function in (np.concatenate, np.column_stack):
            return self._join(args[0], lambda parts: function(parts, *args[1:], **kwargs))
        return NotImplemented

    def _view(self, positions: Any) -> "Traced":
        return Traced(self.graph, self.cell, positions)

    def _lift(self, values: Any) -> "Traced":
        if isinstance(values, Traced):
            return values
        if isinstance(values, tuple | list):
            return self._join(values, np.array)
        return Traced.of(self.graph, self.graph.for_each_rig(values), np.shape(values))

    def _join(self, parts: Any, arrange: Callable[[list[Array]], Array]) -> "Traced":
        values, positions, width = [], [], 0
        for part in map(self._lift, parts):
            values.append(part.value())
            positions.append(width + np.arange(part.positions.size).reshape(part.shape))
            width += part.positions.size
        cell = Cell(self.graph.op("Concat", *values, axis=1), width)
        return Traced(self.graph, cell, arrange(positions))

    def _apply(self, operator: str, inputs: tuple[Any, ...]) -> "Traced":
        graph = self.graph
        operands = [self._lift(each) if isinstance(each, tuple) else each for each in inputs]
        shape = np.broadcast_shapes(*(getattr(each, "shape", ()) for each in operands))
        values = (
            each.value(shape)
            if isinstance(each, Traced)
            else graph.constant(np.broadcast_to(each, shape).ravel())
            for each in operands
        )
        result = graph.op(operator, *values)
        if operator in ("Greater", "Less"):
            result = graph.op("Cast", result, to=graph.element_type)
        return Traced.of(graph, result, shape)


def _matmul(left: Any, right: Any) -> Any:
    if isinstance(right, np.ndarray) and right.ndim == 2 and left.positions.size == len(right):
        product = left.graph.op("MatMul", left.value(), left.graph.constant(right))
        return Traced.of(left.graph, product, (*left.shape[:-1], right.shape[1]))
    if right.ndim == 1:
        return (left * right).sum(-1)
    return (left[..., None] * right).sum(-2)


def _arctan2(y: Traced, x: Traced) -> Any:
    """Runtimes have the arctangent only in single precision, so one step of Newton's follows."""
    graph, is_left = y.graph, x < 0
    ratio = y / np.maximum(abs(x), 1e-30)
    rough = graph.op("Atan", graph.op("Cast", ratio.value(), to=TensorProto.FLOAT))
    angle: Any = Traced.of(graph, graph.op("Cast", rough, to=graph.element_type), y.shape)
    angle = angle + is_left * (math.pi * (1 - 2 * (y < 0)) - 2 * angle)
    sin, cos = np.sin(angle), np.cos(angle)
    return angle + (y * cos - x * sin) / (x * cos + y * sin)
