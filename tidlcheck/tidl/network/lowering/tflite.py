"""A TFLite operator as a layer: its tensors and weights turned into ONNX's order."""

import math
from dataclasses import replace
from functools import partial
from typing import Any

from tidlcheck.base.terms import Shape
from tidlcheck.model.graph import Tensor
from tidlcheck.tidl.network.layer import Activation, Layer, function_of
from tidlcheck.tidl.network.lowering import common
from tidlcheck.tidl.nodes import axes, kernel
from tidlcheck.tidl.nodes.operands import Operand
from tidlcheck.tidl.nodes.views import NodeView

_CHANNELS_FIRST = (0, 3, 1, 2)
_INPUT_CHANNELS_FIRST = (3, 0, 1, 2)  # of a depthwise or a transposed kernel
_FUSED = {
    "RELU": Activation(0, math.inf, is_clip=False),
    "RELU6": Activation(0, 6, is_clip=True),
    "RELU_N1_TO_1": Activation(-1, 1, is_clip=True),
}


def lower(node: NodeView) -> Layer:
    op = node.node.op
    given = node.inputs
    if op == "TRANSPOSE_CONV":  # its first input is the size of its result
        given = [node.input(2), node.input(1), *given[3:]]
    rank = max((len(each.tensor.shape or ()) for each in given), default=0)
    operands = []
    for position, operand in enumerate(given):
        is_turned = position == 1 and op in ("DEPTHWISE_CONV_2D", "TRANSPOSE_CONV")
        order = _INPUT_CHANNELS_FIRST if is_turned else _CHANNELS_FIRST
        operands.append(
            _operand(operand, order, rank if function_of(node.node) in common.ARITHMETIC else 0)
        )
    parameters: dict[str, Any] = {"is_step": common.is_arithmetic_step(node, -1)}
    result = next(iter(node.outputs), Tensor(""))
    if result.is_8_bit:  # its range takes the place of any activation, and stops every merge
        parameters["holds_integers"] = True
        parameters["activation"] = Activation(*result.real_range, is_clip=True)
    elif activation := _FUSED.get(node.attribute("fused_activation_function")):
        parameters["activation"] = activation
    shape = common.weight_shape(operands)
    if op == "FULLY_CONNECTED":
        parameters["weight_shape"] = (math.prod(shape[1:]), shape[0])
        parameters["permutation"] = (1, 0)
    elif op in ("CONV_2D", "DEPTHWISE_CONV_2D", "TRANSPOSE_CONV") and len(shape) == 4:
        channels = (given[0].tensor.shape or (1,))[-1]
        groups = {"CONV_2D": max(channels // shape[1], 1), "DEPTHWISE_CONV_2D": shape[0]}
        parameters["weight_shape"] = shape
        parameters["groups"] = groups.get(op, 1)
        parameters["is_step"] = (
            op == "DEPTHWISE_CONV_2D"
            and shape == (channels, 1, 1, 1)
            and kernel.stride_pair(node) == (1, 1)
        )
    elif op == "STRIDED_SLICE" and given and rank == 4:
        sizes = zip(
            operands[0].tensor.shape or (), channels_first(result).shape or (), strict=False
        )
        cut = (axis - 4 for axis, (before, after) in enumerate(sizes) if before != after)
        parameters["axis"] = next(cut, -4)
    elif op in ("CONCATENATION", "SOFTMAX"):
        axis = -1 if op == "SOFTMAX" else common.if_known(axes.axis, node)
        is_moved = rank == 4 and axis is not None and axis >= -4
        parameters["axis"] = _CHANNELS_FIRST.index(axis % 4) - 4 if is_moved and axis else axis
    return common.layer_of(node, operands, list(map(channels_first, node.outputs)), **parameters)


def channels_first(tensor: Tensor, order: Shape = _CHANNELS_FIRST, rank: int = 0) -> Tensor:
    """Transposes a tensor of rank 4, or one that broadcasts to that `rank`. Any other stays as it is."""
    padded = (1,) * (rank - len(tensor.shape or ())) + (tensor.shape or ())
    if len(padded) != 4:
        return tensor
    shape = tuple(padded[axis] for axis in order)
    data = partial(_transposed, tensor, padded, order) if tensor.stored else None
    if scales := tensor.by_channel:
        axis = min(scales.axis + 4 - len(tensor.shape or ()), 3)
        tensor = tensor._replace(by_channel=scales._replace(axis=order.index(max(axis, 0))))
    return tensor._replace(shape=shape, read_shape=shape, written_shape=shape, data=data)


def _operand(operand: Operand, order: Shape, rank: int) -> Operand:
    tensor = channels_first(operand.tensor, order, rank) if operand.named else operand.tensor
    return replace(operand, tensor=tensor, source=tensor if operand.source else None)


def _transposed(tensor: Tensor, shape: Shape, order: Shape) -> Any:
    values = tensor.values()
    return None if values is None else values.reshape(shape).transpose(order)
