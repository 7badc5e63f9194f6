"""Facts about operators that rearrange a tensor."""

from itertools import pairwise
from math import prod

from tidlcheck.tidl.nodes.axes import axis, permutation
from tidlcheck.tidl.nodes.operands import Undetermined, known
from tidlcheck.tidl.nodes.views import NodeView
from tidlcheck.tidl.rulebook.facts.registry import fact

# TIDL's slot for each TFLite axis, counted from the last: batch, dim1, dim2, C, H, W are 0 to 5.
_SLOT_OF_AXIS = (3, 5, 4, 2, 1, 0)
_SLOTS = len(_SLOT_OF_AXIS)


@fact("the new shape has a -1, or a 0 that copies a size")
def shape_needs_input(node: NodeView) -> bool:
    sizes = node.input(1).numbers()
    return -1 in sizes or (0 in sizes and not node.attribute("allowzero"))


@fact("input and output have as many elements")
def volume_kept(node: NodeView) -> bool:
    if node.attribute("allowzero") == 1 and 0 in node.input(1).numbers():
        return False
    return node.input(0).elements == prod(node.output_shape)


@fact("the number of repeated axes")
def tiled_axes(node: NodeView) -> int:
    return sum(count != 1 for count in node.input(1).numbers())


@fact("of its two variable inputs, one is a model input whose place is not below the node count")
def feeder_out_of_range(node: NodeView) -> bool:
    graph = node.graph
    fed = [name for name in node.node.inputs if name in graph.input_set or name in graph.producers]
    return len(fed) == 2 and any(name in fed for name in graph.inputs[len(graph.nodes) :])


@fact("the input is 4-D, and the blocks divide it")
def blocks_fit(node: NodeView) -> bool:
    if len(node.x.shape) != 4:
        return False
    block = known(node.attribute("blocksize"))
    if node.node.op == "DepthToSpace":
        return not node.x.size(1) % block**2
    return not node.x.size(2) % block and not node.x.size(3) % block


fact("the permutation")(permutation)


def _in_slots(node: NodeView) -> list[int]:
    """A TFLite permutation as TIDL enters it."""
    order = permutation(node)
    rank = len(order)
    if rank > _SLOTS or sorted(order) != list(range(rank)):
        raise Undetermined
    slots = [*range(_SLOTS - rank), *(_SLOT_OF_AXIS[rank - 1 - axis] for axis in order)]
    slots.insert(3, slots.pop())
    return slots


@fact("it moves the last axis in front of the last four, and breaks up the others")
def moves_width_outward(node: NodeView) -> bool:
    order = _in_slots(node) if node.graph.format == "tflite" else list(permutation(node))
    pairs = sum(after == before + 1 for before, after in pairwise(order))
    if len(order) == 5:
        return order[0] == 4 and not pairs
    return len(order) == 6 and 5 in order[:2] and pairs + (order[0] == 0) < 2


@fact("it moves the last axis of batched data, or the first of six")
def moves_batched_axes(node: NodeView) -> bool:
    if node.graph.format == "tflite":
        slots = _in_slots(node)
        shape = node.x.shape
        leading = (shape[0], shape[3]) if len(shape) == 4 else shape[:2]
        return slots[0] != 0 or (slots[5] != 5 and any(size != 1 for size in leading))
    order = permutation(node)
    rank = len(order)
    if rank == 6 and order[0] != 0:
        return True
    return rank > 4 and order[-1] != rank - 1 and prod(node.x.sizes(slice(rank - 4))) != 1


@fact("ONNX normalises over more than the one axis that TIDL takes")
def softmax_spans_axes(node: NodeView) -> bool:
    if "axis" not in node.node.attributes:
        return prod(node.x.sizes(slice(1, -1))) > 1
    return axis(node) != -1 and prod(node.x.sizes(slice(axis(node) + 1, None))) > 1
