"""Facts about matrix products and reductions, and about what the import turns into one."""

from math import prod

from tidlcheck.base.terms import Shape
from tidlcheck.tidl.network import signs
from tidlcheck.tidl.network.layer import Layer
from tidlcheck.tidl.network.network import Certainty
from tidlcheck.tidl.network.views import LayerView
from tidlcheck.tidl.nodes.operands import known
from tidlcheck.tidl.rulebook.facts.registry import fact

_FLATTENING = ("Reshape", "Flatten", "Softmax", "MatMul", "Gemm")


def is_column(shape: Shape) -> bool:
    """Whether just one dimension is above 1, and it is not the last."""
    return sum(size > 1 for size in shape) == 1 and shape[-1] == 1


def _has_weights(layer: Layer) -> bool:
    is_product = layer.function in ("MatMul", "Gemm")
    return is_product and any(operand.kind == "constant" for operand in layer.operands[:2])


@fact("it reduces the one dimension above 1 of a column")
def reduces_column(view: LayerView) -> bool:
    layer = view.layer
    return is_column(layer.x.shape) and prod(layer.output_shape) == 1


@fact("whether it is the first reader of a column from a Reshape or a reduction")
def reads_column(view: LayerView) -> Certainty:
    def turns(layer: Layer) -> bool:
        return layer.function == "Softmax" or _has_weights(layer)

    layer = view.layer
    source = view.feeder(layer.data, "Reshape", "ReduceMean", "ReduceSum")
    if source is None or not turns(layer) or not is_column(source.output_shape):
        return "no"
    return view.parsed.meets_first(layer.data, turns)


@fact("whether it is a 1x1 Conv on a global pool, whose first reader flattens it")
def pooled_conv_flattened(view: LayerView) -> Certainty:
    conv, parsed = view.layer, view.parsed
    if conv.is_step or parsed.sole_feeder(conv, "GlobalAveragePool") is None:
        return "no"
    if known(conv.window).kernel != (1, 1):
        return "no"
    result = (parsed.only_use(conv, "Relu", "Clip") or conv).outputs[0]
    by_readers = parsed.meets_first(result, lambda layer: layer.function in _FLATTENING)
    if result in parsed.leaving and by_readers == "no":
        return "perhaps" if parsed.readers(result) else "yes"
    return by_readers


def _swaps_last_axes(layer: Layer | None) -> bool:
    order = list(known(layer.permutation)) if layer and layer.function == "Transpose" else []
    return len(order) > 1 and order == [*range(len(order) - 2), len(order) - 1, len(order) - 2]


def _positions(view: LayerView, reader: Layer, name: str) -> list[int]:
    names = (view.parsed.source(operand.tensor.name) for operand in reader.operands)
    return [position for position, operand in enumerate(names) if operand == name]


@fact("it transposes a MatMul that has absorbed a Transpose, and is read as a later input")
def transposes_product_again(view: LayerView) -> bool:
    parsed = view.parsed
    product = parsed.sole_feeder(view.layer, "MatMul")
    if (
        product is None
        or view.imported.in_pattern(product.main)
        or not _swaps_last_axes(view.layer)
    ):
        return False
    left, right = (view.feeder(product.operand(n).tensor.name, "Transpose") for n in (0, 1))
    if right is None or not _swaps_last_axes(right) or _swaps_last_axes(left):
        return False
    absorbed = right.outputs[0]
    is_absorbed = absorbed not in parsed.leaving and all(
        reader.function == "MatMul" and _positions(view, reader, absorbed) == [1]
        for reader in parsed.readers(absorbed)
    )
    others = (r for r in parsed.readers(view.node.id) if r.function != "MatMul")
    return is_absorbed and any(any(_positions(view, reader, view.node.id)) for reader in others)


def _layernorm_before(view: LayerView, layer: Layer) -> Layer | None:
    """The end of the LayerNorm, with its scale and bias, whose only use the layer is."""
    last = view.parsed.sole_feeder(layer, "LayerNormalization", "Add")
    if last is None or last.function == "LayerNormalization":
        return last
    gain = view.parsed.sole_feeder(last, "Mul")
    norm = gain and view.parsed.sole_feeder(gain, "Div")
    pattern = norm and view.imported.pattern_of(norm.main)
    if not (gain and pattern and pattern.function == "LayerNorm"):
        return None
    shapes = [constant.listed_shape for step in (gain, last) for constant in step.constants]
    return last if len(shapes) == 2 and all(prod(shape[:-1]) == 1 for shape in shapes) else None


@fact("it has transposed weights, and is the only use of a LayerNorm")
def transposed_after_layernorm(view: LayerView) -> bool:
    gemm = view.layer
    if gemm.permutation != (1, 0) or not _has_weights(gemm):
        return False
    flatten = view.parsed.sole_feeder(gemm, "Flatten")
    if flatten and prod(flatten.x.shape[:-1]) * prod(flatten.output_shape[:-1]) != 1:
        return False
    return _layernorm_before(view, flatten or gemm) is not None


@fact("it is the only use of a LayerNorm, and its only use is a dense layer")
def between_layernorm_and_dense(view: LayerView) -> bool:
    dense = view.parsed.only_use(view.layer, "Gemm", "MatMul")
    if dense is None or dense.operand(1).kind != "constant":
        return False
    is_matrix = len(dense.operand(1).shape) == 2 and prod(dense.x.shape[:-2]) == 1
    return is_matrix and _layernorm_before(view, view.layer) is not None


@fact("it cuts at 0 in a dense layer with zero points, and some use takes none")
def cuts_without_zero_point(view: LayerView) -> bool:
    network = view.imported.network
    host = network.layer_of.get(view.node)
    if host is None or known(view.layer.activation).low != 0:
        return False
    takes = view.imported.zero_point_takers
    if norm := _layernorm_before(view, view.layer):
        is_dense = norm.function == "Add" or norm.operand(2).named
    else:
        is_dense = (
            host.kind == "dense" and takes[host] and bool(host.bias or host.function == "Gemm")
        )
    return is_dense and not signs.all_uses_take(network, host, takes)
