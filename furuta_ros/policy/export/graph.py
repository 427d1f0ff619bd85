"""An ONNX graph under construction, in which every value is a table with one row a rig."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from onnx import NodeProto, TensorProto, helper, numpy_helper

from furuta_ros.contract import Array


@dataclass
class Cell:
    """The memory of an array. Writing to the array puts a new value of the graph here."""

    value: str
    width: int


class OnnxGraph:
    """The operations so far. A value is known by its name, and nothing is computed twice."""

    def __init__(self, dtype: type[np.floating[Any]], rows_like: str) -> None:
        """It computes in `dtype`, for as many rigs as the float32 input `rows_like` has rows."""
        self.dtype, self.element_type = dtype, helper.np_dtype_to_tensor_dtype(np.dtype(dtype))
        self.state: list[Cell] = []
        """What a controller remembers from one call to the next."""
        self._nodes: dict[str, NodeProto] = {}
        self._constants: dict[str, TensorProto] = {}
        self._names: dict[object, str] = {}
        first = self.columns(self.op("Cast", rows_like, to=self.element_type), np.array([0]))
        self._zero_column = self.op("Sub", first, first)

    def op(self, kind: str, *inputs: str, **attributes: Any) -> str:
        """The result of one of ONNX's standard operators."""
        name = self._name((kind, inputs, repr(attributes)))
        self._nodes.setdefault(name, helper.make_node(kind, inputs, [name], **attributes))
        return name

    def constant(self, values: Any, dtype: Any = None) -> str:
        array = np.array(values, dtype or self.dtype, order="C")
        name = self._name((array.dtype, array.shape, array.tobytes()))
        self._constants.setdefault(name, numpy_helper.from_array(array, name))
        return name

    def for_each_rig(self, values: Any) -> str:
        """Constants as a table with a row for each rig."""
        return self.op("Add", self._zero_column, self.constant(np.ravel(values)))

    def columns(self, value: str, index: Array) -> str:
        return self.op("Gather", value, self.constant(index, np.int64), axis=1)

    def new_state(self, width: int) -> Cell:
        """Memory that lasts from call to call. It is zero after a reset."""
        self.state.append(Cell("", width))
        self.recall(self.state[-1])
        return self.state[-1]

    def recall(self, cell: Cell) -> None:
        """Give a cell of `state` the value that the call before left in it."""
        place = next(index for index, each in enumerate(self.state) if each is cell)
        start = sum(each.width for each in self.state[:place])
        cell.value = self.columns("state", start + np.arange(cell.width))

    def name(self, value: str, name: str) -> None:
        """Make a value known by a name that users see, or that was used before it was defined."""
        self._nodes[name] = helper.make_node("Identity", [value], [name])

    def needed_for(self, outputs: list[str]) -> tuple[list[NodeProto], list[TensorProto]]:
        """The operations that the outputs depend on, each after its inputs, and their constants."""
        done: dict[str, None] = {}
        pending = list(outputs)
        while pending:
            node = self._nodes.get(pending[-1])
            if missing := [name for name in (node.input if node else ()) if name not in done]:
                pending += missing
            else:
                done[pending.pop()] = None
        nodes = [self._nodes[name] for name in done if name in self._nodes]
        return nodes, [self._constants[name] for name in done if name in self._constants]

    def _name(self, key: object) -> str:
        return self._names.setdefault(key, f"v{len(self._names)}")
