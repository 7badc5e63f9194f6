"""Facts about axes, slices, gathers and scatters."""

from itertools import pairwise
from math import prod

from tidlcheck.nodes.views import NodeView
from tidlcheck.rulebook.facts.registry import fact
from tidlcheck.targets.rule_files import table


@fact
def axes(node: NodeView) -> tuple[int, ...]:
    """The axes."""
    written = node.attribute("axes")
    given = node.input(3 if node.node.op == "Slice" else 1)
    return tuple(written if written is not None else given.numbers() if given.named else ())


@fact
def axis_count(node: NodeView) -> int:
    """The number of axes."""
    return len(axes(node))


@fact
def written_axis(node: NodeView) -> int:
    """The axis as written."""
    op = node.node.op
    if op == "ARG_MAX":
        return int(node.input(1).numbers()[0])
    if op == "Slice":
        return (axes(node) or (0,))[0]
    if op.startswith("Reduce"):
        return axes(node)[0]
    return int(node.attribute("axis", table("default-axis").get(op, 0)))


@fact
def axis(node: NodeView) -> int:
    """The axis (counted from the end)."""
    written = written_axis(node)
    return written if written < 0 else written - len(node.x.shape)


@fact
def axis_from_front(node: NodeView) -> int:
    """The axis."""
    return axis(node) + len(node.x.shape)


@fact
def steps(node: NodeView) -> tuple[int, ...]:
    """The steps."""
    given = node.input(3 if node.graph.format == "tflite" else 4)
    return tuple(given.numbers()) if given.named else ()


def slice_bounds(node: NodeView) -> list[tuple[int, int, int]]:
    """Begin, end and size for each axis of a STRIDED_SLICE, after its masks."""
    begins, ends = node.input(1).numbers(), node.input(2).numbers()
    begin_mask, end_mask = range_masks(node)
    return [
        (0 if begin_mask >> i & 1 else begins[i], size if end_mask >> i & 1 else ends[i], size)
        for i, size in enumerate(node.input(0).shape)
    ]


@fact
def sliced_axes(node: NodeView) -> int:
    """The number of axes sliced."""
    if node.graph.format == "tflite":
        return sum((begin, end) != (0, size) for begin, end, size in slice_bounds(node)[1:])
    starts = node.attribute("starts")
    return node.input(1).elements if starts is None else len(starts)


@fact
def range_masks(node: NodeView) -> tuple[int, int]:
    """The begin and end masks."""
    return node.attribute("begin_mask", 0) & 0xFFFFFFFF, node.attribute("end_mask", 0) & 0xFFFFFFFF


@fact
def bounds_in_range(node: NodeView) -> bool:
    """Every begin and end lies within its axis."""
    return all(begin >= 0 and 0 <= end <= size for begin, end, size in slice_bounds(node))


@fact
def split_entries(node: NodeView) -> int:
    """The number of a Split's outputs, plus 1 if their sizes are given."""
    explicit = "split" in node.node.attributes or node.input(1).named
    return len(node.node.outputs) + explicit if node.node.op == "Split" else 0


@fact
def gathers_behind_wide_axis(node: NodeView) -> bool:
    """A dimension before the axis is not 1."""
    return prod(node.input(0).sizes(slice(axis(node)))) != 1


@fact
def picks_only_entry(node: NodeView) -> bool:
    """The axis has size 1, and there is one constant index."""
    indices = node.input(1)
    return (
        indices.kind == "constant" and indices.shape in ((), (1,)) and node.x.size(axis(node)) == 1
    )


@fact
def picks_a_run(node: NodeView) -> bool:
    """The indices are constant, and each is the one before plus 1."""
    indices = node.input(1)
    return indices.kind == "constant" and all(b - a == 1 for a, b in pairwise(indices.numbers()))


@fact
def indices_fit_data(node: NodeView) -> bool:
    """The indices have the data's rank, and are nowhere larger."""
    data, indices = node.input(0).sizes(), node.input(1).sizes()
    exempt = table("max-rank") + axis(node)  # TIDL's slot, which is the axis only at full rank
    return len(data) == len(indices) and all(
        place == exempt or count <= size
        for place, (count, size) in enumerate(zip(indices, data, strict=True))
    )


@fact
def scattered_block_rank(node: NodeView) -> int:
    """The rank of what one index addresses."""
    return len(node.output_shape) - node.input(1).size(-1)


@fact
def data_has_set_bit(node: NodeView) -> bool:
    """The data is not all zero."""
    values = node.input(0).array()
    # TIDL reads four bytes an element, so only the first half of int64 data.
    return bool(values.ravel().view("uint8")[: 4 * values.size].any())
