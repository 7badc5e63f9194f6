"""The parameters that both formats are read for alike."""

from collections.abc import Callable, Sequence
from math import prod
from typing import Any, Literal, TypeVar

from tidlcheck.base.terms import Shape
from tidlcheck.model.graph import Tensor
from tidlcheck.tidl.network.layer import Activation, Layer, Sides, Window, function_of, kinds
from tidlcheck.tidl.nodes import kernel
from tidlcheck.tidl.nodes.clip import clip_max, clip_min
from tidlcheck.tidl.nodes.operands import Operand, Undetermined
from tidlcheck.tidl.nodes.padding import pad_sides
from tidlcheck.tidl.nodes.resize import known_stages
from tidlcheck.tidl.nodes.views import NodeView

T = TypeVar("T")
ARITHMETIC = ("Add", "Sub", "Mul", "Div")
_WINDOWED = ("convolution", "deconvolution", "average-pool", "max-pool")


def if_known(read: Callable[[NodeView], T], node: NodeView) -> T | None:
    try:
        return read(node)
    except Undetermined:  # a fact that needs it raises again
        return None


def layer_of(
    node: NodeView, operands: Sequence[Operand], results: Sequence[Tensor], **parameters: Any
) -> Layer:
    function = function_of(node.node)
    kind = kinds().get(function, "other")
    if kind in _WINDOWED:
        parameters["window"] = if_known(_window, node)
    elif function in ("Relu", "Clip") and "activation" not in parameters:
        parameters["activation"] = if_known(_activation, node)
    elif function == "Pad":
        parameters["pad_sides"] = if_known(_pad_sides, node)
    elif kind == "resize":
        parameters["stages"] = tuple(known_stages(node))
        parameters["interpolates"] = (
            node.attribute("mode") == "linear" or "BILINEAR" in node.node.op
        )
        kind = "reshape" if parameters["stages"] == (1,) else kind
    variables = dict.fromkeys(each.tensor.name for each in operands if each.kind == "variable")
    return Layer(
        kind,
        function,
        main=node.node,
        nodes=(node.node,),
        inputs=tuple(variables),
        outputs=tuple(filter(None, node.node.outputs)),
        operands=tuple(operands),
        results=tuple(results),
        **parameters,
    )


def is_arithmetic_step(node: NodeView, channel_axis: int) -> bool:
    """Whether it joins a variable with one value, or with one for each channel."""
    is_arithmetic = function_of(node.node) in ARITHMETIC
    if not (is_arithmetic and len(node.variables) == len(node.constants) == 1):
        return False
    shape = node.constants[0].listed_shape
    data = node.x.listed_shape
    has_channels = min(len(shape), len(data)) >= -channel_axis
    size = prod(shape)
    return size == 1 or (has_channels and shape[channel_axis] == data[channel_axis] == size)


def weight_shape(operands: Sequence[Operand]) -> Shape:
    """The shape of the second operand, in which a size that is not known counts as 1."""
    shape = operands[1].tensor.shape if len(operands) > 1 else None
    return tuple(max(size, 1) for size in shape or ()) or (1,)


def _window(node: NodeView) -> Window:
    mode = kernel.auto_pad(node)
    padding: Literal["given", "same", "none"] = "same" if mode in kernel.SAME else "none"
    return Window(
        kernel.kernel_sides(node),
        kernel.stride_pair(node),
        kernel.dilation_pair(node),
        if_known(_own_pads, node),
        "given" if mode == "NOTSET" else padding,
        counts_padding=bool(node.attribute("count_include_pad")),
    )


def _own_pads(node: NodeView) -> Sides:
    return kernel.own_sides(node, kernel.HEIGHT), kernel.own_sides(node, kernel.WIDTH)


def _pad_sides(node: NodeView) -> Sides:
    top, left, bottom, right = pad_sides(node)
    return (top, bottom), (left, right)


def _activation(node: NodeView) -> Activation:
    is_clip = node.node.op == "Clip"
    return Activation(clip_min(node) if is_clip else 0.0, clip_max(node), is_clip)
