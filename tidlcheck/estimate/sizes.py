"""Counts of values, bytes and multiply-accumulates. A size that is not known counts as 1."""

from collections.abc import Sequence
from math import prod

from tidlcheck.base.terms import Shape
from tidlcheck.model.graph import Graph, Node, Tensor, bits_of, per_graph
from tidlcheck.targets.rule_files import table


def values_in(tensor: Tensor) -> int:
    return 0 if tensor.is_empty else prod(sized(tensor))


@per_graph
def weight_bytes(graph: Graph) -> int:
    """The size of the constants that nodes read, in the model's own types."""
    read = {name for node in graph.nodes for name in node.inputs if name}
    return sum(size_in_bytes(tensor) for name in read if (tensor := graph.tensors[name]).stored)


def size_in_bytes(tensor: Tensor) -> int:
    return (values_in(tensor) * bits_of(tensor.dtype or "float32") + 7) // 8


@per_graph
def macs_by_node(graph: Graph) -> Sequence[int]:
    """The multiply-accumulates of each convolution and matrix product."""
    return [_macs(graph, node) for node in graph.nodes]


def hides_macs(node: Node) -> bool:
    """Whether it holds products that are not counted, in a body or by a formula that is not known."""
    uncounted = table("operators-with-uncounted-macs")
    return node.op in uncounted or not node.inner_operators.isdisjoint((*_COUNTED, *uncounted))


@per_graph
def macs_are_exact(graph: Graph) -> bool:
    counted = (node for node in graph.nodes if node.op in (*_WEIGHT_INPUT, *_CONTRACTIONS))
    return all(graph.tensors[name].is_static for n in counted for name in n.outputs[:1] if name)


_CONVOLUTIONS = dict.fromkeys(("Conv", "DeformConv", "ConvInteger", "FusedConv", "CONV_2D"), 1)
_CONVOLUTIONS["QLinearConv"] = 3
_PRODUCTS = dict.fromkeys(("MatMul", "MatMulInteger", "FusedMatMul", "BATCH_MATMUL"), 1)
_PRODUCTS |= {"Gemm": 1, "FusedGemm": 1, "QLinearMatMul": 3}
_RECURRENT = {"LSTM": 1, "GRU": 1, "RNN": 1}
_WEIGHT_INPUT = {
    **_CONVOLUTIONS,
    **_PRODUCTS,
    **dict.fromkeys(("ConvTranspose", "TRANSPOSE_CONV", "DEPTHWISE_CONV_2D", "FULLY_CONNECTED"), 1),
}
_CONTRACTIONS = ("Einsum", "Attention")
_COUNTED = (*_WEIGHT_INPUT, *_RECURRENT, *_CONTRACTIONS)


def sized(tensor: Tensor | None) -> Shape:
    shape = (tensor.shape if tensor else None) or ()
    return shape if min(shape, default=1) > 0 else tuple(max(size, 1) for size in shape)


def _macs(graph: Graph, node: Node) -> int:
    def shape(names: tuple[str, ...], position: int) -> Shape:
        return sized(graph.tensors.get(names[position]) if position < len(names) else None)

    op = node.op
    if op in _RECURRENT and node.code is None:
        weights = prod(shape(node.inputs, 1)) + prod(shape(node.inputs, 2))
        return prod(shape(node.inputs, 0)[:2]) * weights
    if op == "Einsum":
        shapes = [shape(node.inputs, position) for position in range(len(node.inputs))]
        return _einsum_macs(str(node.attributes.get("equation", "")), shapes)
    if op == "Attention" and len(node.inputs) > 2:
        query, key, past_key = (shape(node.inputs, position) for position in (0, 1, 4))
        return _attention_macs(query, key, past_key, shape(node.outputs, 0))
    if op not in _WEIGHT_INPUT:
        return 0
    weight = shape(node.inputs, _WEIGHT_INPUT[op])
    results = prod(shape(node.outputs, 0))
    if op in _PRODUCTS:
        transposed = node.attributes.get("transB") or node.attributes.get("adj_y")
        return results * prod(weight[-1:] if transposed or len(weight) < 2 else weight[-2:-1])
    if op == "ConvTranspose":
        return prod(shape(node.inputs, 0)) * prod(weight[1:])
    if op == "TRANSPOSE_CONV":
        return prod(shape(node.inputs, 2)) * prod(weight[:-1])
    return results * prod(weight[1:3] if op == "DEPTHWISE_CONV_2D" else weight[1:])


def _einsum_macs(equation: str, shapes: Sequence[Shape]) -> int:
    """The MACs if operands are multiplied from the left, and each index is summed once it can be."""
    left, arrow, output = equation.replace(" ", "").partition("->")
    operands = [
        _index_sizes(term, shape) for term, shape in zip(left.split(","), shapes, strict=False)
    ]
    kept = set(output) if arrow else {index for index in left if left.count(index) == 1}
    macs = 0
    held = operands[0] if operands else {}
    for place, operand in enumerate(operands[1:], start=2):
        sizes = {i: max(held.get(i, 1), operand.get(i, 1)) for i in held.keys() | operand.keys()}
        needed = kept.union(".", *operands[place:])
        # Without a sum it is a plain Mul, which has no MACs either.
        macs += prod(sizes.values()) if sizes.keys() - needed else 0
        held = {index: size for index, size in sizes.items() if index in needed}
    return macs


def _index_sizes(term: str, shape: Shape) -> dict[str, int]:
    """The size of each index. All the axes of an ellipsis count as one, a dot."""
    before, _, after = term.partition("...")
    sizes = dict(zip(before, shape, strict=False))
    sizes.update(zip(reversed(after), reversed(shape), strict=False))
    return {**sizes, ".": prod(shape[len(before) : len(shape) - len(after)])}


def _attention_macs(query: Shape, key: Shape, past_key: Shape, output: Shape) -> int:
    """The MACs of the two products, in which each value meets every position of the keys."""
    if len(key) < 3:  # ONNX Runtime's own Attention, whose second input is the weight of Q, K and V
        return prod(query[:-1]) * prod(key) + 2 * prod(output) * prod(query[-2:-1])
    positions = key[-2] + (past_key[-2] if len(past_key) > 1 else 0)
    return (prod(query) + prod(output)) * positions
