"""Facts about kernels and convolutions, in NCHW for ONNX and NHWC for TFLite."""

from tidlcheck.graph import Shape
from tidlcheck.nodes.operands import DEQUANTIZE
from tidlcheck.nodes.views import NodeView
from tidlcheck.rulebook.facts.registry import by, fact
from tidlcheck.words import dims

SAME = ("SAME_UPPER", "SAME_LOWER", "SAME")
HEIGHT, WIDTH = 0, 1


def _weight(node: NodeView) -> Shape:
    weight = node.input(1)
    return (weight.source.shape or ()) if weight.source else weight.sizes()


def _pair(node: NodeView, onnx_name: str, tflite_pattern: str) -> tuple[int, int]:
    if node.graph.format == "tflite":
        height, width = (node.attribute(tflite_pattern.format(axis), 1) for axis in "hw")
    else:
        height, width = node.attribute(onnx_name, (1, 1))[:2]
    return height, width


def stride_pair(node: NodeView) -> tuple[int, int]:
    return _pair(node, "strides", "stride_{}")


def dilation_pair(node: NodeView) -> tuple[int, int]:
    return _pair(node, "dilations", "dilation_{}_factor")


def extent(node: NodeView, axis: int) -> int:
    """The kernel's side with its dilation."""
    return (kernel_sides(node)[axis] - 1) * dilation_pair(node)[axis] + 1


def auto_pad(node: NodeView) -> str:
    return str(node.attribute("padding" if node.graph.format == "tflite" else "auto_pad", "NOTSET"))


def side(node: NodeView, axis: int) -> int:
    """The input's height or width."""
    return node.x.size(1 + axis if node.graph.format == "tflite" else axis - 2)


def written_pad(node: NodeView, axis: int) -> int:
    """The larger side. TIDL reads the first four entries, whatever the rank."""
    pads = node.attribute("pads", (0, 0, 0, 0))
    return int(max(pads[axis], pads[axis + 2]))


@fact
def kernel_sides(node: NodeView) -> tuple[int, int]:
    """The kernel's sides."""
    if "filter_height" in node.node.attributes:
        return node.attribute("filter_height"), node.attribute("filter_width")
    if node.graph.format == "tflite":
        height, width = _weight(node)[1:3]
    elif node.node.op in ("Conv", "DeformConv") or "kernel_shape" not in node.node.attributes:
        height, width = _weight(node)[2:4]
    else:
        height, width = node.attribute("kernel_shape")[:2]
    return height, width


@fact
def kernel(node: NodeView) -> str:
    """The kernel."""
    return by(*kernel_sides(node))


@fact
def shorter_kernel_side(node: NodeView) -> int:
    """The kernel's shorter side."""
    return min(kernel_sides(node))


@fact
def strides(node: NodeView) -> str:
    """The stride."""
    return by(*stride_pair(node))


@fact
def strides_equal(node: NodeView) -> bool:
    """The two strides are equal."""
    return len(set(stride_pair(node))) == 1


@fact
def dilations(node: NodeView) -> str:
    """The dilation."""
    return by(*dilation_pair(node))


@fact
def dilated(node: NodeView) -> bool:
    """It is dilated."""
    return dilation_pair(node) != (1, 1)


@fact
def width(node: NodeView) -> int:
    """The input's width."""
    return side(node, WIDTH)


@fact
def weight_shape(node: NodeView) -> str:
    """The weight's shape."""
    return dims(_weight(node))


@fact
def kernel_shape_is_planar(node: NodeView) -> bool:
    """The attribute kernel_shape has a height and a width, and only 1s after them."""
    sizes = node.attribute("kernel_shape", (1, 1))
    return len(sizes) != 1 and all(size == 1 for size in sizes[2:])


@fact
def kernel_is_2d(node: NodeView) -> bool:
    """The weight is not 1-D, and kernel_shape has at most two entries."""
    return len(_weight(node)) != 3 and len(node.attribute("kernel_shape", ())) <= 2


@fact
def kernel_shape_fits_weight(node: NodeView) -> bool:
    """The attribute kernel_shape agrees with the weight."""
    sizes = node.attribute("kernel_shape")
    return sizes is None or tuple(sizes[:2]) == _weight(node)[2:4]


@fact
def depthwise(node: NodeView) -> bool:
    """TIDL takes it for depthwise."""
    weight = _weight(node)
    if node.node.op == "DEPTHWISE_CONV_2D":
        return bool(node.attribute("depth_multiplier") == 1)
    if node.graph.format == "tflite":
        return weight[0] == weight[3] == 1
    group = node.attribute("group", 1)
    return weight[0] == group and weight[1] in (1, group)


@fact
def why_depthwise(node: NodeView) -> str:
    """Why a convolution of one channel counts as depthwise."""
    if node.node.op == "DEPTHWISE_CONV_2D" or _weight(node)[0] != 1:
        return ""
    return (
        " TIDL takes one input and one output channel for depthwise; a second output avoids that."
    )


def _same_padding(node: NodeView, axis: int) -> int:
    """Both sides together."""
    reach = extent(node, axis) - 1
    if node.graph.format == "tflite":
        return reach - reach % 2
    stride = stride_pair(node)[axis]
    return max(0, reach + 1 - (side(node, axis) % stride or stride))


@fact
def pad_width(node: NodeView) -> int:
    """The padding of the width."""
    if auto_pad(node) in SAME:
        return (_same_padding(node, WIDTH) + 1) // 2
    return written_pad(node, WIDTH) if auto_pad(node) == "NOTSET" else 0


@fact
def pad_exceeds_width(node: NodeView) -> bool:
    """The padding exceeds the input's width."""
    return pad_width(node) > 0 and pad_width(node) > width(node)


@fact
def patch_size(node: NodeView) -> int:
    """The side of a square kernel that equals its stride."""
    sizes = {*kernel_sides(node), *stride_pair(node)}
    return sizes.pop() if len(sizes) == 1 else 0


@fact
def patch_embedding(node: NodeView) -> bool:
    """It is an ungrouped, unpadded, undilated convolution whose patches tile the input."""
    size, mode = patch_size(node), auto_pad(node)
    if not size or dilated(node) or node.attribute("group", 1) != 1:
        return False
    if node.graph.format == "tflite":
        plain = mode == "VALID" and (node.node.op == "CONV_2D" or node.x.size(3) == 1)
    elif mode == "NOTSET":
        plain = not any(node.attribute("pads", ())[:4])
    else:
        plain = mode == "VALID" or mode in SAME  # SAME adds nothing where the patches tile
    return plain and not side(node, HEIGHT) % size and not side(node, WIDTH) % size


@fact
def output_shape_entries(node: NodeView) -> int | str:
    """The length of output_shape."""
    sizes = node.attribute("output_shape")
    return "omitted" if sizes is None else len(sizes)


@fact
def deconv_pads(node: NodeView) -> str:
    """The larger padding of each axis."""
    wanted, mode = node.attribute("output_shape"), auto_pad(node)
    if wanted is not None or mode in SAME:
        return by(*(_deconv_crop(node, axis, wanted) for axis in (HEIGHT, WIDTH)))
    if mode != "NOTSET":
        return by(0, 0) if mode == "VALID" else f"auto_pad '{mode}'"
    if "pads" not in node.node.attributes:
        return "undefined"
    return by(written_pad(node, HEIGHT), written_pad(node, WIDTH))


def _deconv_crop(node: NodeView, axis: int, wanted: Shape | None) -> int:
    size, stride = side(node, axis), stride_pair(node)[axis]
    added = int(node.attribute("output_padding", (0, 0))[axis])
    full = (size - 1) * stride + added + extent(node, axis)
    return (max(0, full - (size * stride if wanted is None else wanted[axis])) + 1) // 2


@fact
def dequantized_weight(node: NodeView) -> bool:
    """A DequantizeLinear of its subgraph gives it a constant."""
    placed = node.context.placement.subgraph_of
    feeders = (node.graph.producers.get(operand.tensor.name) for operand in node.constants)
    return any(
        feeder and feeder.op == DEQUANTIZE and placed.get(feeder.index) == placed[node.node.index]
        for feeder in feeders
    )
