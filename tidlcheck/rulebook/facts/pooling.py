"""Facts about pools."""

from math import prod

from tidlcheck.nodes.views import NodeView
from tidlcheck.rulebook.facts.convolution import (
    HEIGHT,
    SAME,
    WIDTH,
    auto_pad,
    extent,
    kernel_sides,
    side,
    stride_pair,
    written_pad,
)
from tidlcheck.rulebook.facts.registry import by, fact


@fact
def kernel_covers_input(node: NodeView) -> bool:
    """It is an average pool whose kernel is the whole input."""
    if node.node.op == "AVERAGE_POOL_2D":
        return kernel_sides(node) == (side(node, HEIGHT), side(node, WIDTH))
    # TIDL swaps height and width here.
    return node.node.op == "AveragePool" and bool(
        node.attribute("kernel_shape") == (side(node, WIDTH), side(node, HEIGHT))
    )


@fact
def global_pool(node: NodeView) -> bool:
    """TIDL takes it for a global pool."""
    return (
        node.node.op in ("GlobalAveragePool", "MEAN")
        or len(node.attribute("kernel_shape", ())) > 2
        or kernel_covers_input(node)
    )


@fact
def why_global(node: NodeView) -> str:
    """Why a pool with a small kernel counts as global."""
    return (
        " It takes any 3-D pool for a global one."
        if len(node.attribute("kernel_shape", ())) > 2
        else ""
    )


@fact
def plane(node: NodeView) -> int:
    """The number of elements pooled in each channel."""
    channels_last = node.graph.format == "tflite" and len(node.x.shape) == 4
    return prod(node.x.sizes(slice(1, 3) if channels_last else slice(2, None)))


@fact
def pool_pads(node: NodeView) -> str:
    """The larger padding of each axis."""
    if auto_pad(node) == "NOTSET":
        return by(written_pad(node, HEIGHT), written_pad(node, WIDTH))
    return by(1, 1) if auto_pad(node) in SAME else by(0, 0)


@fact
def rounding_changes_size(node: NodeView) -> bool:
    """Rounding up changes the output's size."""
    pads = node.attribute("pads", (0, 0, 0, 0))
    return auto_pad(node) not in SAME and any(
        (side(node, axis) + pads[axis] + pads[axis + 2] - extent(node, axis))
        // stride_pair(node)[axis]
        + 1
        != node.output_shape[axis - 2]
        for axis in (HEIGHT, WIDTH)
    )


@fact
def averages_plane(node: NodeView) -> bool:
    """It averages the height and width of 4-D data."""
    return len(node.x.shape) == 4 and {axis % 4 for axis in node.input(1).numbers()} == {1, 2}
