"""The geometry of convolutions and pools, in NCHW for ONNX and NHWC for TFLite."""

from tidlcheck.base.terms import Shape
from tidlcheck.tidl.nodes.operands import entry, pair
from tidlcheck.tidl.nodes.views import NodeView

SAME = ("SAME_UPPER", "SAME_LOWER", "SAME")
HEIGHT, WIDTH = 0, 1


def weight_dims(node: NodeView) -> Shape:
    weight = node.input(1)
    return (weight.source.shape or ()) if weight.source else weight.sizes()


def _by_axis(node: NodeView, onnx_name: str, tflite_pattern: str) -> tuple[int, int]:
    if node.graph.format == "tflite":
        return pair([node.attribute(tflite_pattern.format(axis), 1) for axis in "hw"])
    return pair(node.attribute(onnx_name, (1, 1)))


def stride_pair(node: NodeView) -> tuple[int, int]:
    return _by_axis(node, "strides", "stride_{}")


def dilation_pair(node: NodeView) -> tuple[int, int]:
    return _by_axis(node, "dilations", "dilation_{}_factor")


def kernel_sides(node: NodeView) -> tuple[int, int]:
    if "filter_height" in node.node.attributes:
        return node.attribute("filter_height"), node.attribute("filter_width")
    if node.graph.format == "tflite":
        return pair(weight_dims(node)[1:])
    if node.node.op in ("Conv", "DeformConv") or "kernel_shape" not in node.node.attributes:
        return pair(weight_dims(node)[2:])
    return pair(node.attribute("kernel_shape"))


def extent(node: NodeView, axis: int) -> int:
    """The kernel's side with its dilation."""
    return (kernel_sides(node)[axis] - 1) * dilation_pair(node)[axis] + 1


def auto_pad(node: NodeView) -> str:
    return str(node.attribute("padding" if node.graph.format == "tflite" else "auto_pad", "NOTSET"))


def side(node: NodeView, axis: int) -> int:
    """The input's height or width."""
    return node.x.size(1 + axis if node.graph.format == "tflite" else axis - 2)


def written_sides(node: NodeView, axis: int) -> tuple[int, int]:
    """The padding before and after. TIDL reads the first four entries, whatever the rank."""
    pads = node.attribute("pads", (0, 0, 0, 0))
    return entry(pads, axis), entry(pads, axis + 2)


def written_pad(node: NodeView, axis: int) -> int:
    return max(written_sides(node, axis))


def own_sides(node: NodeView, axis: int) -> tuple[int, int]:
    """The padding before and after, as ONNX means it."""
    if auto_pad(node) not in SAME:
        return written_sides(node, axis) if auto_pad(node) == "NOTSET" else (0, 0)
    stride = stride_pair(node)[axis]
    total = max(0, extent(node, axis) - (side(node, axis) % stride or stride))
    larger, smaller = total - total // 2, total // 2
    return (larger, smaller) if auto_pad(node) == "SAME_LOWER" else (smaller, larger)


def output_side(node: NodeView, axis: int, length: int, padding: int) -> int:
    """The size of the result, for an input of this length and this padding on both sides together."""
    return (length + padding - extent(node, axis)) // stride_pair(node)[axis] + 1


def depthwise(node: NodeView) -> bool:
    """Whether TIDL takes a convolution for depthwise."""
    weight = weight_dims(node)
    if node.node.op == "DEPTHWISE_CONV_2D":
        return bool(node.attribute("depth_multiplier") == 1)
    if node.graph.format == "tflite":
        return entry(weight, 0) == entry(weight, 3) == 1
    group = node.attribute("group", 1)
    return entry(weight, 0) == group and entry(weight, 1) in (1, group)
