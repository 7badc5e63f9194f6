"""An ONNX node as a layer."""

import math
from typing import Any

from tidlcheck.base.terms import DEFAULT_EPSILON
from tidlcheck.model.graph import bits_of
from tidlcheck.tidl.network.layer import GivenRange, Layer
from tidlcheck.tidl.network.lowering import common
from tidlcheck.tidl.nodes import axes
from tidlcheck.tidl.nodes.kernel import weight_dims
from tidlcheck.tidl.nodes.operands import QUANTIZE, Undetermined, entry, known
from tidlcheck.tidl.nodes.views import NodeView

_ON_AN_AXIS = ("ArgMax", "ArgMin", "Concat", "Flatten", "Gather", "Slice", "Softmax", "Split")


def lower(node: NodeView) -> Layer:
    op = node.node.op
    parameters: dict[str, Any] = {"is_step": common.is_arithmetic_step(node, -3)}
    if op in ("Conv", "ConvTranspose"):
        parameters["groups"] = node.attribute("group", 1)
        parameters["weight_shape"] = common.weight_shape(node.inputs)
        parameters["is_step"] = op == "Conv" and _only_scales(node)
    elif op in ("Gemm", "MatMul"):
        shape = common.weight_shape(node.inputs)
        matrix = shape if len(shape) > 1 else (*shape, 1)
        parameters["weight_shape"] = matrix[::-1] if node.attribute("transB") else matrix
        parameters["permutation"] = (1, 0) if node.attribute("transB") else (0, 1)
    elif op == "BatchNormalization":
        parameters["is_step"] = True
        parameters["epsilon"] = node.attribute("epsilon", DEFAULT_EPSILON)
    elif op == "Transpose":
        parameters["permutation"] = common.if_known(axes.permutation, node)
    elif op == QUANTIZE:
        parameters["given"] = common.if_known(_given_range, node)
    if op in _ON_AN_AXIS or op.startswith("Reduce"):
        parameters["axis"] = common.if_known(axes.axis, node)
    if op in ("Squeeze", "Unsqueeze") or op.startswith("Reduce"):
        parameters["axes"] = common.if_known(axes.axes, node)
    if op == "Slice":
        parameters["span"] = common.if_known(axes.slice_range, node)
    return common.layer_of(node, node.inputs, node.outputs, **parameters)


def _given_range(node: NodeView) -> GivenRange:
    step = float(entry(known(known(node.input(1).source).numbers()), 0))
    zero = known(node.input(2).source) if node.input(2).named else None
    zero_point = int(entry(known(zero.numbers()), 0)) if zero else 0
    dtype = (zero or node.output).dtype or "uint8"
    if "int" not in dtype or not 0 < step < math.inf:
        raise Undetermined
    least = 0 if dtype.startswith("u") else -(2 ** (bits_of(dtype) - 1))
    most = least + 2 ** bits_of(dtype) - 1
    return GivenRange((least - zero_point) * step, (most - zero_point) * step, step, zero_point)


def _only_scales(conv: NodeView) -> bool:
    """Whether it is 1x1 at stride 1, with a group for each channel."""
    return (
        conv.release.unit_conv_is_scale
        and conv.input(1).kind == "constant"
        and common.if_known(weight_dims, conv) == (conv.attribute("group", 1), 1, 1, 1)
        and set(conv.attribute("strides", ())) <= {1}
    )
