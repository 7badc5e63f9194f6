"""Facts about axes, slices, gathers and scatters."""

from itertools import pairwise
from math import prod

from tidlcheck.targets.rule_files import table
from tidlcheck.tidl.nodes.axes import axes, axis, written_axis
from tidlcheck.tidl.nodes.operands import entry
from tidlcheck.tidl.nodes.views import NodeView
from tidlcheck.tidl.rulebook.facts.registry import fact, of_node

fact("the axes")(axes)
fact("the axis as written")(written_axis)
fact("the axis (counted from the end)")(axis)

of_node("axis_count", "the number of axes", lambda node: len(axes(node)))
of_node("axis_from_front", "the axis", lambda node: axis(node) + len(node.x.shape))


@fact("the steps")
def steps(node: NodeView) -> tuple[int, ...]:
    given = node.input(3 if node.graph.format == "tflite" else 4)
    return tuple(given.numbers()) if given.named else ()


def slice_bounds(node: NodeView) -> list[tuple[int, int, int]]:
    """Begin, end and size for each axis of a STRIDED_SLICE, after its masks."""
    begins, ends = node.input(1).integers(), node.input(2).integers()
    begin_mask, end_mask = range_masks(node)
    bounds = []
    for i, size in enumerate(node.input(0).shape):
        begin = 0 if begin_mask >> i & 1 else entry(begins, i)
        bounds.append((begin, size if end_mask >> i & 1 else entry(ends, i), size))
    return bounds


@fact("the number of axes sliced")
def sliced_axes(node: NodeView) -> int:
    if node.graph.format == "tflite":
        return sum((begin, end) != (0, size) for begin, end, size in slice_bounds(node)[1:])
    starts = node.attribute("starts")
    return node.input(1).elements if starts is None else len(starts)


@fact("the begin and end masks")
def range_masks(node: NodeView) -> tuple[int, int]:
    return node.attribute("begin_mask", 0) & 0xFFFFFFFF, node.attribute("end_mask", 0) & 0xFFFFFFFF


@fact("the number of a Split's outputs, plus 1 if their sizes are given")
def split_entries(node: NodeView) -> int:
    explicit = "split" in node.node.attributes or node.input(1).named
    return len(node.node.outputs) + explicit if node.node.op == "Split" else 0


@fact("a dimension before the axis is not 1")
def gathers_behind_wide_axis(node: NodeView) -> bool:
    return prod(node.input(0).sizes(slice(axis(node)))) != 1


@fact("the axis has size 1, and there is one constant index")
def picks_only_entry(node: NodeView) -> bool:
    indices = node.input(1)
    return (
        indices.kind == "constant" and indices.shape in ((), (1,)) and node.x.size(axis(node)) == 1
    )


@fact("the indices are constant, and each is the one before plus 1")
def picks_a_run(node: NodeView) -> bool:
    indices = node.input(1)
    return indices.kind == "constant" and all(b - a == 1 for a, b in pairwise(indices.integers()))


@fact("the indices have the data's rank, and are nowhere larger")
def indices_fit_data(node: NodeView) -> bool:
    data, indices = node.input(0).sizes(), node.input(1).sizes()
    exempt = table("max-rank") + axis(node)  # TIDL's slot, which is the axis only at full rank
    return len(data) == len(indices) and all(
        place == exempt or count <= size
        for place, (count, size) in enumerate(zip(indices, data, strict=True))
    )


@fact("the rank of what one index addresses")
def scattered_block_rank(node: NodeView) -> int:
    return len(node.output_shape) - node.input(1).size(-1)


@fact("the data is not all zero")
def data_has_set_bit(node: NodeView) -> bool:
    values = node.input(0).array()
    # TIDL reads four bytes an element, so only the first half of int64 data.
    return bool(values.ravel().view("uint8")[: 4 * values.size].any())
