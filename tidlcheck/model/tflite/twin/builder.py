"""Writes the ONNX nodes that stand for one TFLite operator."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
from onnx import NodeProto, TensorProto, helper, numpy_helper

from tidlcheck.base.terms import Shape
from tidlcheck.model.graph import Graph, Node

CHANNELS_FIRST = (0, 3, 1, 2)
CHANNELS_LAST = (0, 2, 3, 1)


class NoTwin(Exception):
    """The operator has a form that is not translated."""


def twin_shape(shape: Shape) -> Shape:
    return tuple(shape[axis] for axis in CHANNELS_FIRST) if len(shape) == 4 else shape


def twin_axis(axis: int, rank: int) -> int:
    return CHANNELS_FIRST.index(axis % 4) if rank == 4 else axis % rank


class Builder:
    """Each of the file's tensors keeps its name. One of rank 4 has its channels first."""

    def __init__(self, graph: Graph, node: Node, prefix: str) -> None:
        self.node = node
        self.nodes: list[NodeProto] = []
        self.constants: list[TensorProto] = []
        self.main: NodeProto | None = None  # it has the operands of TIDL's layer, in their order
        self._graph = graph
        self._prefix = f"{prefix}{node.index}"

    def attribute(self, name: str, default: Any = 0) -> Any:
        return self.node.attributes.get(name, default)

    def has(self, position: int) -> bool:
        return any(self.node.inputs[position : position + 1])

    def shape(self, position: int = 0) -> Shape:
        return self._graph.tensors[self._input(position)].shape or ()

    def result_shape(self, position: int = 0) -> Shape:
        return self._graph.tensors[self.node.outputs[position]].shape or ()

    @property
    def result_type(self) -> int:
        tensor = self._graph.tensors[self.node.outputs[0]]
        if tensor.dtype not in np.sctypeDict:
            raise NoTwin
        return helper.np_dtype_to_tensor_dtype(
            np.dtype("float32" if tensor.holds_reals else tensor.dtype)
        )

    def stored(self, position: int) -> NDArray[Any]:
        tensor = self._graph.tensors[self._input(position)]
        values = tensor.reals() if tensor.stored and tensor.has_scaled_integers else tensor.values()
        if values is None:
            raise NoTwin
        return values

    def operand(self, position: int = 0, rank: int = 0) -> str:
        """An input in the twin's layout. `rank` is that of a result to which it is broadcast."""
        name, shape = self._input(position), self.shape(position)
        if rank > 4:
            return self.as_in_file(position)
        padded = (1,) * (4 - len(shape)) + shape if rank == 4 else shape
        if self._graph.tensors[name].stored:
            values = self.stored(position).reshape(padded)
            return self.constant(values.transpose(CHANNELS_FIRST) if len(padded) == 4 else values)
        return name if padded == shape else self.from_file(self.reshaped(name, padded), padded)

    def as_in_file(self, position: int = 0) -> str:
        name = self.operand(position)
        is_map = len(self.shape(position)) == 4
        return self.emit("Transpose", name, perm=CHANNELS_LAST) if is_map else name

    def from_file(self, name: str, shape: Shape) -> str:
        return self.emit("Transpose", name, perm=CHANNELS_FIRST) if len(shape) == 4 else name

    def as_result(self, name: str, position: int = 0) -> str:
        """The result from values that lie in the file's order, whatever their shape."""
        shape = self.result_shape(position)
        return self.from_file(self.reshaped(name, shape), shape)

    def reshaped(self, name: str, shape: Sequence[int]) -> str:
        return self.emit("Reshape", name, self.constant(shape, np.int64))

    def constant(self, values: ArrayLike, dtype: Any = None) -> str:
        name = f"{self._prefix}/constant{len(self.constants)}"
        self.constants.append(numpy_helper.from_array(np.array(values, dtype, order="C"), name))
        return name

    def emit(self, op: str, *inputs: str | float, **attributes: Any) -> str:
        names = [
            each if isinstance(each, str) else self.constant(each, np.float32) for each in inputs
        ]
        name = f"{self._prefix}/{len(self.nodes)}"
        self.nodes.append(helper.make_node(op, names, [name], **attributes))
        return name

    def emit_main(self, op: str, *inputs: str | float, **attributes: Any) -> str:
        name = self.emit(op, *inputs, **attributes)
        self.main = self.nodes[-1]
        return name

    def _input(self, position: int) -> str:
        if not self.has(position):
            raise NoTwin
        return self.node.inputs[position]
