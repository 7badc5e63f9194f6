"""Which Pad nodes fold into the layer that reads them."""

from tidlcheck.nodes.kernel import CONVOLUTIONS, kernel_sides
from tidlcheck.nodes.operands import known
from tidlcheck.nodes.padding import pad_sides
from tidlcheck.nodes.views import NodeView

_KINDS = {
    **dict.fromkeys(CONVOLUTIONS, "convolution"),
    **dict.fromkeys(("MaxPool", "MAX_POOL_2D"), "max pool"),
    **dict.fromkeys(("AveragePool", "GlobalAveragePool", "AVERAGE_POOL_2D", "MEAN"), "average"),
}


def only_reader(pad: NodeView) -> NodeView | None:
    """The only node that reads the Pad, if it is in the same subgraph. An Identity vanishes."""
    placed, node = pad.context.placement.subgraph_of, pad.node
    while True:
        readers = pad.graph.readers(node)
        if len(readers) != 1 or not pad.graph.output_set.isdisjoint(node.outputs):
            return None
        (node,) = readers
        if placed.get(node.index) != placed.get(pad.node.index):
            return None
        if node.op != "Identity":
            return pad.of(node)


def pad_reader(pad: NodeView) -> str:
    """The kind of that reader."""
    reader = only_reader(pad)
    return _KINDS.get(reader.node.op, "other") if reader else "none"


def pad_folds(pad: NodeView) -> bool:
    """Stride, dilation and groups play no part."""
    if pad_reader(pad) not in ("convolution", "max pool"):
        return pad_reader(pad) == "average"
    top, left, bottom, right = pad_sides(pad)
    height, width = kernel_sides(known(only_reader(pad)))
    return (max(top, bottom), max(left, right)) == (height // 2, width // 2)
