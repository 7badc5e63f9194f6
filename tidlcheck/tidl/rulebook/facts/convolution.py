"""Facts about kernels and convolutions, in NCHW for ONNX and NHWC for TFLite."""

from tidlcheck.base.terms import Shape
from tidlcheck.base.words import dims
from tidlcheck.tidl.nodes.kernel import (
    HEIGHT,
    SAME,
    WIDTH,
    auto_pad,
    depthwise,
    dilation_pair,
    extent,
    kernel_sides,
    own_sides,
    side,
    stride_pair,
    weight_dims,
    written_pad,
)
from tidlcheck.tidl.nodes.operands import DEQUANTIZE, entry
from tidlcheck.tidl.nodes.views import NodeView
from tidlcheck.tidl.rulebook.facts.registry import by, fact, of_node

fact("the kernel's sides")(kernel_sides)
fact("TIDL takes it for depthwise")(depthwise)

of_node("kernel", "the kernel", lambda node: by(*kernel_sides(node)))
of_node("shorter_kernel_side", "the kernel's shorter side", lambda node: min(kernel_sides(node)))
of_node("strides", "the stride", lambda node: by(*stride_pair(node)))
of_node("strides_equal", "the two strides are equal", lambda node: len(set(stride_pair(node))) == 1)
of_node("dilations", "the dilation", lambda node: by(*dilation_pair(node)))
of_node("weight_shape", "the weight's shape", lambda node: dims(weight_dims(node)))


@fact("it is dilated")
def dilated(node: NodeView) -> bool:
    return dilation_pair(node) != (1, 1)


@fact("the input's width")
def width(node: NodeView) -> int:
    return side(node, WIDTH)


@fact("the attribute kernel_shape has a height and a width, and only 1s after them")
def kernel_shape_is_planar(node: NodeView) -> bool:
    sizes = node.attribute("kernel_shape", (1, 1))
    return len(sizes) != 1 and all(size == 1 for size in sizes[2:])


@fact("the weight is not 1-D, and kernel_shape has at most two entries")
def kernel_is_2d(node: NodeView) -> bool:
    return len(weight_dims(node)) != 3 and len(node.attribute("kernel_shape", ())) <= 2


@fact("the attribute kernel_shape agrees with the weight")
def kernel_shape_fits_weight(node: NodeView) -> bool:
    sizes = node.attribute("kernel_shape")
    return sizes is None or tuple(sizes[:2]) == weight_dims(node)[2:4]


@fact("why a convolution of one channel counts as depthwise")
def why_depthwise(node: NodeView) -> str:
    if node.node.op == "DEPTHWISE_CONV_2D" or entry(weight_dims(node), 0) != 1:
        return ""
    return (
        " TIDL takes one input and one output channel for depthwise; a second output avoids that."
    )


@fact("the padding of the width")
def pad_width(node: NodeView) -> int:
    if node.graph.format == "tflite" and auto_pad(node) in SAME:  # TIDL ignores the stride here
        return (extent(node, WIDTH) - 1) // 2
    return max(own_sides(node, WIDTH))


@fact("the padding exceeds the input's width")
def pad_exceeds_width(node: NodeView) -> bool:
    return pad_width(node) > 0 and pad_width(node) > width(node)


@fact("the side of a square kernel that equals its stride")
def patch_size(node: NodeView) -> int:
    sizes = {*kernel_sides(node), *stride_pair(node)}
    return sizes.pop() if len(sizes) == 1 else 0


@fact("it is an ungrouped, unpadded, undilated convolution whose patches tile the input")
def patch_embedding(node: NodeView) -> bool:
    size = patch_size(node)
    mode = auto_pad(node)
    if not size or dilated(node) or node.attribute("group", 1) != 1:
        return False
    if node.graph.format == "tflite":
        plain = mode == "VALID" and (node.node.op == "CONV_2D" or node.x.size(3) == 1)
    elif mode == "NOTSET":
        plain = not any(node.attribute("pads", ())[:4])
    else:
        plain = mode == "VALID" or mode in SAME  # SAME adds nothing where the patches tile
    return plain and not side(node, HEIGHT) % size and not side(node, WIDTH) % size


@fact("the length of output_shape")
def output_shape_entries(node: NodeView) -> int | str:
    sizes = node.attribute("output_shape")
    return "omitted" if sizes is None else len(sizes)


@fact("the larger padding of each axis")
def deconv_pads(node: NodeView) -> str:
    wanted = node.attribute("output_shape")
    mode = auto_pad(node)
    if wanted is not None or mode in SAME:
        return by(*(_deconv_crop(node, axis, wanted) for axis in (HEIGHT, WIDTH)))
    if mode != "NOTSET":
        return by(0, 0) if mode == "VALID" else f"auto_pad '{mode}'"
    if "pads" not in node.node.attributes:
        return "undefined"
    return by(written_pad(node, HEIGHT), written_pad(node, WIDTH))


def _deconv_crop(node: NodeView, axis: int, wanted: Shape | None) -> int:
    size = side(node, axis)
    stride = stride_pair(node)[axis]
    added = int(entry(node.attribute("output_padding", (0, 0)), axis))
    full = (size - 1) * stride + added + extent(node, axis)
    return (max(0, full - (size * stride if wanted is None else entry(wanted, axis))) + 1) // 2


@fact("a DequantizeLinear of its subgraph gives it a constant")
def dequantized_weight(node: NodeView) -> bool:
    placed = node.context.placement.subgraph_of
    feeders = (node.graph.producers.get(operand.tensor.name) for operand in node.constants)
    places = (placed.get(feeder.index) for feeder in feeders if feeder and feeder.op == DEQUANTIZE)
    return placed.get(node.node.index) in places


@fact("it has an output_padding or an output_shape")
def sets_output_size(node: NodeView) -> bool:
    return any(node.attribute("output_padding", ())) or "output_shape" in node.node.attributes
