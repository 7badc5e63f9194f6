"""Facts about layers that the import handles alone, but not in combination."""

from itertools import pairwise
from math import prod

from tidlcheck.base.terms import Shape
from tidlcheck.base.words import dims
from tidlcheck.tidl.network.layer import Layer
from tidlcheck.tidl.network.provisional import aligned
from tidlcheck.tidl.network.views import BoundaryView, LayerView
from tidlcheck.tidl.nodes.operands import entry, known
from tidlcheck.tidl.rulebook.facts.registry import fact, of_layer

_CHANNELS, _HEIGHT, _WIDTH = -3, -2, -1
_KEEP_THE_LAYOUT = ("elementwise", "table", "affine", "layernorm")

of_layer(
    "split_axis", "the axis of that Split", lambda view: known(known(_feeder(view, "Split")).axis)
)


def _feeder(view: LayerView, *functions: str, of: Layer | None = None) -> Layer | None:
    """The layer that makes its data, unless that is a part of a pattern."""
    return view.feeder((of or view.layer).data, *functions)


def _is_row(shape: Shape) -> bool:
    return prod(shape[:-1]) == 1


@fact("the number of uses of its input")
def input_uses(view: LayerView) -> int:
    return view.parsed.uses(view.layer.data)


@fact("its input is an output of the subgraph")
def input_leaves(view: LayerView) -> bool:
    return view.layer.data in view.parsed.leaving


@fact("its result is an output of the subgraph")
def output_leaves(view: LayerView) -> bool:
    return entry(view.layer.outputs, 0) in view.parsed.leaving


def _picks_consecutive(gather: Layer) -> bool:
    return all(b - a == 1 for a, b in pairwise(gather.operand(1).integers()))


def _cut_axis(layer: Layer) -> int | None:
    """The axis of a Slice, a Split, or a Gather of a constant list of consecutive indices."""
    if layer.function == "Gather":
        indices = layer.operand(1)
        if indices.kind != "constant" or len(indices.shape) != 1 or not _picks_consecutive(layer):
            return None
    return known(layer.axis)


@fact("it cuts the height of a cut of the width, or the reverse")
def crosses_cut(view: LayerView) -> bool:
    first = _feeder(view, "Slice", "Split", "Gather")
    return first is not None and {_cut_axis(first), _cut_axis(view.layer)} == {_HEIGHT, _WIDTH}


@fact("there are only 1s before its last squeezed axis")
def squeezes_leading_ones(view: LayerView) -> bool:
    shape = view.layer.x.shape
    squeezed = [axis if axis >= 0 else axis + len(shape) for axis in known(view.layer.axes)]
    squeezed = squeezed or [axis for axis, size in enumerate(shape) if size == 1]
    return prod(shape[: max(squeezed, default=0)]) == 1


@fact("its input and output are each one row")
def flattens_row(view: LayerView) -> bool:
    return _is_row(view.layer.x.shape) and _is_row(view.layer.output_shape)


@fact("it reads an output of a Split other than the first")
def reads_later_part(view: LayerView) -> bool:
    split = _feeder(view, "Split")
    return split is not None and view.layer.data != split.results[0].name


@fact("its indices are constant, and not consecutive")
def picks_scattered(view: LayerView) -> bool:
    return view.layer.operand(1).kind == "constant" and not _picks_consecutive(view.layer)


@fact("its parts have the same sizes when read backwards")
def parts_mirror(view: LayerView) -> bool:
    shapes = [result.written_shape for result in view.layer.results]
    return shapes == shapes[::-1]


@fact("the operator whose only use it is")
def sole_feeder(view: LayerView) -> str:
    feeder = _feeder(view)
    return feeder.function if feeder and input_uses(view) == 1 else "none"


@fact("the import would delete the Flatten although the shape matters")
def flatten_matters(view: LayerView) -> bool:
    flatten = view.layer
    feeder = known(_feeder(view))
    shape = aligned(flatten.output_shape)
    if shape == aligned(flatten.x.shape) or view.parsed.only_use(flatten, "Reshape"):
        return False
    if feeder.function == "Reshape":
        if shape == aligned(feeder.x.shape):
            return False
    elif known(feeder.axis) != _WIDTH and prod(feeder.x.shape[: feeder.axis]) == 1:
        return False
    is_reshaped_again = any(
        reader.function in ("Gemm", "Softmax")
        or (reader.function == "MatMul" and reader.operand(1).kind == "constant")
        for reader in view.parsed.followers(flatten)
    )
    return not (is_reshaped_again and sum(size > 1 for size in flatten.x.shape) == 1)


@fact("what alone takes its result, if it is a 1x1 Conv of several filters on a global pool")
def pooled_conv_use(view: LayerView) -> str:
    conv = view.layer
    if sole_feeder(view) != "GlobalAveragePool" or known(conv.window).kernel != (1, 1):
        return "none"
    last = view.parsed.only_use(conv, "Relu", "Clip") or conv
    if conv.weight_shape[0] == 1 or view.parsed.uses(entry(last.outputs, 0)) != 1:
        return "none"
    return reader.function if (reader := view.parsed.only_use(last)) else "output"


@fact("the Transpose that it reads")
def transpose_before(view: LayerView) -> str:
    """The Transpose before it, through what changes only leading 1s. Any other use makes it shared."""
    current = view.layer
    is_shared = False
    while feeder := _feeder(view, "Transpose", "Reshape", "Squeeze", "Unsqueeze", of=current):
        is_shared |= view.parsed.uses(current.data) > 1
        if feeder.function == "Transpose":
            if aligned(feeder.output_shape) == aligned(view.layer.x.shape):
                return "shared" if is_shared else "unshared"
            break
        if feeder.function != "Reshape" and aligned(feeder.x.shape) != aligned(feeder.output_shape):
            break
        current = feeder
    return "none"


@fact("it moves nothing")
def keeps_order(view: LayerView) -> bool:
    order = known(view.layer.permutation)
    return list(order) == sorted(order)


@fact("a Conv reads it, and a Transpose does so through nodes that keep its layout")
def read_by_conv_and_transpose(view: BoundaryView) -> bool:
    parsed = view.imported.parsed
    pending = list(parsed.readers(view.tensor.name))
    if all(layer.function != "Conv" for layer in pending):
        return False
    seen: set[Layer] = set()
    while pending:
        layer = pending.pop()
        if layer.function == "Transpose" and not view.imported.in_pattern(layer.main):
            return True
        passes = layer.kind in _KEEP_THE_LAYOUT or layer.function in ("Slice", "BatchNormalization")
        if passes and layer not in seen:
            seen.add(layer)
            pending += parsed.followers(layer)
    return False


def _provisional(view: LayerView) -> Shape | None:
    """The wrong shape that the import first gives the data, or a MatMul's second operand."""
    layer = view.layer
    wrong = view.imported.wrong_shapes
    is_product = layer.function == "MatMul"
    name = view.parsed.source(layer.operand(1).tensor.name) if is_product else layer.data
    return known(wrong[name]) if name in wrong else None


@fact("the shape that the import first gives its input")
def provisional_shape(view: LayerView) -> str:
    shape = known(_provisional(view))
    while len(shape) > len(view.layer.x.shape) and shape[0] == 1:
        shape = shape[1:]
    return dims(shape)


@fact("it keeps something that it worked out from a wrong provisional shape")
def keeps_stale_shape(view: LayerView) -> bool:
    layer = view.layer
    function = view.layer.function
    if (guess := _provisional(view)) is None:
        return False
    true = aligned((layer.operand(1) if function == "MatMul" else layer.x).shape)
    if function in ("ReduceMean", "ReduceSum"):
        return True
    if function == "BatchNormalization":
        return len(layer.x.shape) != 4
    if function == "MatMul":
        return guess[_WIDTH] != true[_WIDTH]
    if function == "AveragePool":
        return known(layer.window).kernel == guess[_HEIGHT:]
    if function in ("Slice", "Split"):
        axis = known(layer.axis)
        span = known(layer.span) if function == "Slice" else (0, entry(layer.output_shape, axis))
        return len({slice(*span).indices(entry(shape, axis)) for shape in (guess, true)}) > 1
    is_per_channel = layer.is_step and layer.constants[0].elements > 1
    return (function == "Conv" or is_per_channel) and guess[_CHANNELS] != true[_CHANNELS]
