"""Facts about pools."""

from math import prod

from tidlcheck.tidl.nodes.kernel import (
    HEIGHT,
    SAME,
    WIDTH,
    auto_pad,
    kernel_sides,
    output_side,
    side,
    written_pad,
    written_sides,
)
from tidlcheck.tidl.nodes.operands import entry
from tidlcheck.tidl.nodes.views import NodeView
from tidlcheck.tidl.rulebook.facts.registry import by, fact


@fact("it is an average pool whose kernel is the whole input")
def kernel_covers_input(node: NodeView) -> bool:
    if node.node.op == "AVERAGE_POOL_2D":
        return kernel_sides(node) == (side(node, HEIGHT), side(node, WIDTH))
    # TIDL swaps height and width here.
    return node.node.op == "AveragePool" and bool(
        node.attribute("kernel_shape") == (side(node, WIDTH), side(node, HEIGHT))
    )


@fact("TIDL takes it for a global pool")
def global_pool(node: NodeView) -> bool:
    is_average = node.node.op == "AveragePool"
    return (
        node.node.op in ("GlobalAveragePool", "MEAN")
        or len(node.attribute("kernel_shape", ())) > 2
        or (kernel_covers_input(node) and not (node.target.is_standalone and is_average))
    )


@fact("why a pool with a small kernel counts as global")
def why_global(node: NodeView) -> str:
    is_3d = len(node.attribute("kernel_shape", ())) > 2
    return " It takes any 3-D pool for a global one." if is_3d else ""


@fact("the number of elements pooled in each channel")
def plane(node: NodeView) -> int:
    channels_last = node.graph.format == "tflite" and len(node.x.shape) == 4
    return prod(node.x.sizes(slice(1, 3) if channels_last else slice(2, None)))


@fact("the larger padding of each axis")
def pool_pads(node: NodeView) -> str:
    if auto_pad(node) == "NOTSET":
        return by(written_pad(node, HEIGHT), written_pad(node, WIDTH))
    return by(1, 1) if auto_pad(node) in SAME else by(0, 0)


@fact("rounding up changes the output's size")
def rounding_changes_size(node: NodeView) -> bool:
    return auto_pad(node) not in SAME and any(
        output_side(node, axis, side(node, axis), sum(written_sides(node, axis)))
        != entry(node.output_shape, axis - 2)
        for axis in (HEIGHT, WIDTH)
    )
