"""Facts about Pad, and about what reads it."""

from tidlcheck.nodes.operands import Undetermined
from tidlcheck.nodes.views import NodeView
from tidlcheck.rulebook.facts import convolution
from tidlcheck.rulebook.facts.registry import fact

_READERS = {
    **dict.fromkeys(("Conv", "CONV_2D", "DEPTHWISE_CONV_2D"), "convolution"),
    **dict.fromkeys(("MaxPool", "MAX_POOL_2D"), "max pool"),
    **dict.fromkeys(("AveragePool", "GlobalAveragePool", "AVERAGE_POOL_2D", "MEAN"), "average"),
}


def _sides_by_axis(node: NodeView) -> dict[int, tuple[int, int]]:
    """Begin and end for each axis that is named; height is -2 and width -1."""
    pads = node.attribute("pads") or node.input(1).numbers()
    if node.graph.format == "tflite":
        return dict(zip((-4, -2, -1, -3), zip(pads[::2], pads[1::2], strict=True), strict=True))
    count = len(pads) // 2
    axes = list(range(-count, 0))
    if node.input(3).readable:
        axes = [a if a < 0 else a - len(node.x.shape) for a in node.input(3).numbers()]
    return {axis: (pads[place], pads[place + count]) for place, axis in enumerate(axes)}


def _reader(node: NodeView) -> NodeView | None:
    """The only node that reads the Pad, if it is in the same subgraph."""
    placed, readers = node.context.placement.subgraph_of, node.graph.readers(node.node)
    if len(readers) != 1 or node.node.outputs[0] in node.graph.output_set:
        return None
    return node.of(readers[0]) if placed.get(readers[0].index) == placed[node.node.index] else None


def _known_reader(node: NodeView) -> NodeView:
    reader = _reader(node)
    if reader is None:
        raise Undetermined
    return reader


@fact
def pads_outer_axis(node: NodeView) -> bool:
    """It pads, or names, an axis other than height and width."""
    named = node.input(3).readable
    return any(axis < -2 and (named or any(sides)) for axis, sides in _sides_by_axis(node).items())


@fact
def pad_value(node: NodeView) -> float | str:
    """The value that it pads with."""
    if "value" in node.node.attributes:
        return float(node.attribute("value"))
    if node.input(2).readable and node.input(2).numbers():
        return float(node.input(2).numbers()[0])
    return 0 if node.attribute("mode", "constant") == "constant" else "undefined"


@fact
def pad_sides(node: NodeView) -> tuple[int, ...]:
    """The padding at the top, left, bottom and right."""
    sides = _sides_by_axis(node)
    (top, bottom), (left, right) = sides.get(-2, (0, 0)), sides.get(-1, (0, 0))
    return int(top), int(left), int(bottom), int(right)


@fact
def pads_only_columns(node: NodeView) -> bool:
    """It adds as many columns on the left as on the right, and no rows."""
    top, left, bottom, right = pad_sides(node)
    return left == right > 0 >= max(top, bottom)


@fact
def pad_reader(node: NodeView) -> str:
    """Its only reader."""
    reader = _reader(node)
    return _READERS.get(reader.node.op, "other") if reader else "none"


@fact
def pad_folds(node: NodeView) -> bool:
    """It folds into its reader."""
    if pad_reader(node) not in ("convolution", "max pool"):
        return pad_reader(node) == "average"
    top, left, bottom, right = pad_sides(node)
    height, width = convolution.kernel_sides(_known_reader(node))
    return (max(top, bottom), max(left, right)) == (height // 2, width // 2)


@fact
def reader_pads_itself(node: NodeView) -> bool:
    """Its reader has padding of its own."""
    reader = _known_reader(node)
    if convolution.auto_pad(reader) in convolution.SAME:
        return convolution.kernel_sides(reader) != (1, 1)
    return any(reader.attribute("pads", ()))


@fact
def reader_strides(node: NodeView) -> str:
    """Its reader's stride."""
    return convolution.strides(_known_reader(node))


@fact
def reader_is_depthwise_1x1(node: NodeView) -> bool:
    """Its reader is a depthwise 1x1 convolution."""
    reader = _known_reader(node)
    return convolution.depthwise(reader) and convolution.kernel_sides(reader) == (1, 1)
