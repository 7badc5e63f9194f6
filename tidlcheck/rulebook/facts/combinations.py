"""Facts about nodes that the import handles alone, but not in combination."""

from itertools import pairwise
from math import prod

from tidlcheck.graph import Node, Shape
from tidlcheck.layers.affine import has_channel_constant
from tidlcheck.layers.imported import import_around, import_of
from tidlcheck.layers.lowering import layer_rule
from tidlcheck.layers.provisional import aligned
from tidlcheck.nodes.axes import axes, axis, permutation, slice_range
from tidlcheck.nodes.kernel import kernel_sides, weight_dims
from tidlcheck.nodes.operands import entry, known
from tidlcheck.nodes.views import BoundaryView, NodeView
from tidlcheck.rulebook.facts.registry import fact
from tidlcheck.words import dims

_CHANNELS, _HEIGHT, _WIDTH = -3, -2, -1


def _feeder(node: NodeView, *operators: str) -> NodeView | None:
    """The node that makes its data, unless that is a part of a pattern."""
    imported = import_around(node)
    feeder = imported.wiring.producer(imported.wiring.data(node.node), *operators)
    return node.of(feeder) if feeder and not imported.in_pattern(feeder) else None


def _only_use(node: NodeView, *operators: str) -> NodeView | None:
    reader = import_around(node).wiring.only_use(node.node, *operators)
    return node.of(reader) if reader else None


def _is_row(shape: Shape) -> bool:
    return prod(shape[:-1]) == 1


@fact("the number of uses of its input")
def input_uses(node: NodeView) -> int:
    wiring = import_around(node).wiring
    return wiring.uses(wiring.data(node.node))


@fact("its input is an output of the subgraph")
def input_leaves(node: NodeView) -> bool:
    wiring = import_around(node).wiring
    return wiring.leaves(wiring.data(node.node))


@fact("its result is an output of the subgraph")
def output_leaves(node: NodeView) -> bool:
    return import_around(node).wiring.leaves(node.output.name)


def _picks_consecutive(gather: NodeView) -> bool:
    return all(b - a == 1 for a, b in pairwise(gather.input(1).integers()))


def _cut_axis(node: NodeView) -> int | None:
    """That of a Slice, a Split, or a Gather of a constant list of consecutive indices."""
    if node.node.op == "Gather":
        indices = node.input(1)
        if indices.kind != "constant" or len(indices.shape) != 1 or not _picks_consecutive(node):
            return None
    return axis(node)


@fact("it cuts the height of a cut of the width, or the reverse")
def crosses_cut(node: NodeView) -> bool:
    first = _feeder(node, "Slice", "Split", "Gather")
    return first is not None and {_cut_axis(first), _cut_axis(node)} == {_HEIGHT, _WIDTH}


@fact("there are only 1s before its last squeezed axis")
def squeezes_leading_ones(node: NodeView) -> bool:
    shape = node.x.shape
    squeezed = [a if a >= 0 else a + len(shape) for a in axes(node)]
    squeezed = squeezed or [a for a, size in enumerate(shape) if size == 1]
    return prod(shape[: max(squeezed, default=0)]) == 1


@fact("its input and output are each one row")
def flattens_row(node: NodeView) -> bool:
    return _is_row(node.x.shape) and _is_row(node.output_shape)


@fact("it reads an output of a Split other than the first")
def reads_later_part(node: NodeView) -> bool:
    split = _feeder(node, "Split")
    return split is not None and import_around(node).wiring.data(node.node) != split.node.outputs[0]


@fact("the axis of that Split")
def split_axis(node: NodeView) -> int:
    return axis(known(_feeder(node, "Split")))


@fact("its indices are constant, and not consecutive")
def picks_scattered(node: NodeView) -> bool:
    return node.input(1).kind == "constant" and not _picks_consecutive(node)


@fact("its parts have the same sizes when read backwards")
def parts_mirror(node: NodeView) -> bool:
    shapes = [output.written_shape for output in node.outputs]
    return shapes == shapes[::-1]


@fact("the operator whose only use it is")
def sole_feeder(node: NodeView) -> str:
    feeder = _feeder(node)
    return feeder.node.op if feeder and input_uses(node) == 1 else "none"


@fact("the import would delete the Flatten although the shape matters")
def flatten_matters(node: NodeView) -> bool:
    feeder, wiring = known(_feeder(node)), import_around(node).wiring
    shape = aligned(node.output_shape)
    if shape == aligned(node.x.shape) or _only_use(node, "Reshape"):
        return False
    if feeder.node.op == "Reshape":
        if shape == aligned(feeder.x.shape):
            return False
    elif axis(feeder) != _WIDTH and prod(feeder.x.shape[: axis(feeder)]) == 1:
        return False
    readers = [node.of(reader) for reader in wiring.readers(node.output.name)]
    reshaped_again = any(
        r.node.op in ("Gemm", "Softmax")
        or (r.node.op == "MatMul" and r.input(1).kind == "constant")
        for r in readers
    )
    return not (reshaped_again and sum(size > 1 for size in node.x.shape) == 1)


@fact("what alone takes its result, if it is a 1x1 Conv of several filters on a global pool")
def pooled_conv_use(conv: NodeView) -> str:
    if sole_feeder(conv) != "GlobalAveragePool" or kernel_sides(conv) != (1, 1):
        return "none"
    last, wiring = _only_use(conv, "Relu", "Clip") or conv, import_around(conv).wiring
    if entry(weight_dims(conv), 0) == 1 or wiring.uses(last.output.name) != 1:
        return "none"
    return reader.node.op if (reader := _only_use(last)) else "output"


def _transpose_before(node: NodeView) -> tuple[NodeView, bool] | None:
    """Through Reshapes that together change nothing; and whether anything else uses it on the way."""
    current, shared = node, False
    while feeder := _feeder(current, "Transpose", "Reshape"):
        shared |= input_uses(current) > 1
        if feeder.node.op == "Transpose":
            return (
                (feeder, shared) if aligned(feeder.output_shape) == aligned(node.x.shape) else None
            )
        current = feeder
    return None


@fact("the Transpose that it reads")
def transpose_before(node: NodeView) -> str:
    found = _transpose_before(node)
    return "none" if found is None else "shared" if found[1] else "unshared"


@fact("it moves nothing")
def keeps_order(node: NodeView) -> bool:
    return list(permutation(node)) == sorted(permutation(node))


@fact("a Conv reads it, and a Transpose does so through nodes that keep its layout")
def read_by_conv_and_transpose(view: BoundaryView) -> bool:
    imported, kinds = import_of(view.context, view.subgraph), layer_rule("kinds")
    passing = {*kinds["elementwise"], *kinds["table"], *kinds["affine"], "Slice"}
    passing |= {"BatchNormalization", "InstanceNormalization", "LayerNormalization"}
    pending = list(imported.wiring.readers(view.tensor.name))
    if all(node.op != "Conv" for node in pending):
        return False
    seen: set[Node] = set()
    while pending:
        node = pending.pop()
        if node.op == "Transpose" and not imported.in_pattern(node):
            return True
        if node.op in passing and node not in seen:
            seen.add(node)
            pending += imported.wiring.readers(node.id)
    return False


def _provisional(node: NodeView, position: int | None = None) -> Shape | None:
    """The wrong shape that the import first gives an input, by default the data; or None."""
    imported = import_around(node)
    name = (node.x if position is None else node.input(position)).tensor.name
    name = imported.wiring.source(name)
    return known(imported.wrong_shapes[name]) if name in imported.wrong_shapes else None


@fact("the shape that the import first gives its input")
def provisional_shape(node: NodeView) -> str:
    shape = known(_provisional(node, 1 if node.node.op == "MatMul" else None))
    while len(shape) > len(node.x.shape) and shape[0] == 1:
        shape = shape[1:]
    return dims(shape)


@fact("it keeps something that it worked out from a wrong provisional shape")
def keeps_stale_shape(node: NodeView) -> bool:
    op = node.node.op
    if not import_around(node).wrong_shapes or not node.variables:
        return False
    guess = _provisional(node, 1 if op == "MatMul" else None)
    if guess is None:
        return False
    true = aligned((node.input(1) if op == "MatMul" else node.x).shape)
    if op in ("ReduceMean", "ReduceSum"):
        return True
    if op == "BatchNormalization":
        return len(node.x.shape) != 4
    if op == "MatMul":
        return guess[_WIDTH] != true[_WIDTH]
    if op == "AveragePool":
        return kernel_sides(node) == guess[_HEIGHT:]
    if op in ("Slice", "Split"):
        sizes = entry(guess, axis(node)), entry(true, axis(node))
        bounds = slice_range(node) if op == "Slice" else (0, entry(node.output_shape, axis(node)))
        return len({slice(*bounds).indices(size) for size in sizes}) > 1
    per_channel = (
        len(node.constants) == 1 and node.constant(0).elements > 1 and has_channel_constant(node)
    )
    return (op == "Conv" or per_channel) and guess[_CHANNELS] != true[_CHANNELS]
