"""How a node's axes change when a Transpose moves from before it to behind it."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from onnx import NodeProto, TensorProto, helper

from tidlcheck.model.onnx import protos

_DEFAULT_AXIS = {"Concat": None, "Split": 0, "Softmax": -1, "LogSoftmax": -1}
_AXES_INPUT = {"Slice": 3, "Squeeze": 1, "Unsqueeze": 1}
# 1.15 moves past these too. They are left, and the report says that it may.
_NOT_FOLLOWED = ("ArgMax", "ArgMin", "DequantizeLinear", "Pad", "QuantizeLinear", "Resize", "Tile")


class Move(NamedTuple):
    data_inputs: int  # so many of the first inputs are transposed
    order: Sequence[int]  # of the Transpose behind the node
    attribute: str = ""
    value: int | list[int] = 0
    position: int = 0  # of the input that holds the value, if the attribute does not

    def apply(self, node: NodeProto, store: Callable[[str, NDArray[Any]], str]) -> None:
        if self.position:
            node.input[self.position] = store(
                node.input[self.position], np.array(self.value, "int64")
            )
        elif self.attribute:
            others = [each for each in node.attribute if each.name != self.attribute]
            changed = helper.make_attribute(self.attribute, self.value)
            protos.replace_all(node.attribute, [*others, changed])


def move_of(
    node: NodeProto, order: Sequence[int], opset: int, constants: Mapping[str, TensorProto]
) -> Move | None:
    """None if the node's axes cannot be read, or the move is not worked out."""
    op, rank = node.op_type, len(order)
    if (
        op in _NOT_FOLLOWED
        or sorted(order) != list(range(rank))
        or ("Softmax" in op and opset < 13)
    ):
        return None
    if op in _DEFAULT_AXIS:
        axis = protos.attribute_of(node, "axis", _DEFAULT_AXIS[op])
        if axis is None or not -rank <= axis < rank:
            return None
        return Move(len(node.input) if op == "Concat" else 1, order, "axis", order[axis])
    if op not in _AXES_INPUT and not op.startswith("Reduce"):
        return Move(len(node.input), order)
    position = _AXES_INPUT.get(op, 1)
    axes = list(protos.attribute_of(node, "axes", ()))
    if axes:
        position = 0
    elif len(node.input) > position and (stored := constants.get(node.input[position])):
        values = protos.values_of(stored) if stored.data_type == TensorProto.INT64 else None
        axes = [] if values is None else values.ravel().tolist()
    full = rank + len(axes) * (op == "Unsqueeze")
    if not axes or not all(-full <= axis < full for axis in axes):
        return None
    axes = [axis % full for axis in axes]
    if op == "Unsqueeze":
        old = [axis for axis in range(full) if axis not in axes]
        moved = dict(zip(old, (old[axis] for axis in order), strict=False))
        return Move(1, [moved.get(axis, axis) for axis in range(full)])
    axes = [order[axis] for axis in axes]
    if op == "Squeeze" or not protos.attribute_of(node, "keepdims", 1):
        left = [axis for axis in order if axis not in axes]
        order = [sorted(left).index(axis) for axis in left]
    return Move(1, order, "axes", axes, position)
