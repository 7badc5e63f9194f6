"""The amounts by which a Pad node pads."""

from tidlcheck.tidl.nodes.operands import Undetermined, entry
from tidlcheck.tidl.nodes.views import NodeView

_AXES_OF_NHWC = (-4, -2, -1, -3)


def sides_by_axis(node: NodeView) -> dict[int, tuple[int, int]]:
    """The padding before and after each axis that is named; height is -2 and width -1."""
    pads = node.attribute("pads") or node.input(1).integers()
    count = len(pads) // 2
    if node.graph.format == "tflite":
        if len(pads) != 2 * len(_AXES_OF_NHWC):
            raise Undetermined
        return {axis: (pads[2 * i], pads[2 * i + 1]) for i, axis in enumerate(_AXES_OF_NHWC)}
    axes = list(range(-count, 0))
    if node.input(3).readable:
        axes = [a if a < 0 else a - len(node.x.shape) for a in node.input(3).integers()]
    return {axis: (entry(pads, i), entry(pads, i + count)) for i, axis in enumerate(axes)}


def pad_sides(node: NodeView) -> tuple[int, int, int, int]:
    """The padding at the top, left, bottom and right."""
    sides = sides_by_axis(node)
    (top, bottom), (left, right) = sides.get(-2, (0, 0)), sides.get(-1, (0, 0))
    return top, left, bottom, right
