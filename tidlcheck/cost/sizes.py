"""Counts of values, bytes and multiply-accumulates. A size that is not known counts as 1."""

from collections.abc import Sequence
from functools import lru_cache
from math import prod

from tidlcheck.graph import Graph, Node, Shape, Tensor, bits_of


def values_in(tensor: Tensor) -> int:
    return 0 if tensor.is_empty else prod(sized(tensor))


@lru_cache(maxsize=4)
def weight_bytes(graph: Graph) -> int:
    """Of the constants that nodes read, in the model's own types."""
    read = {name for node in graph.nodes for name in node.inputs if name}
    return sum(size_in_bytes(tensor) for name in read if (tensor := graph.tensors[name]).stored)


def size_in_bytes(tensor: Tensor) -> int:
    return (values_in(tensor) * bits_of(tensor.dtype or "float32") + 7) // 8


@lru_cache(maxsize=4)
def macs_by_node(graph: Graph) -> Sequence[int]:
    """Of convolutions and matrix products."""
    return [_macs(graph, node) for node in graph.nodes]


def macs_are_exact(graph: Graph) -> bool:
    counted = (node for node in graph.nodes if node.op in _WEIGHT_INPUT)
    return all(graph.tensors[name].is_static for n in counted for name in n.outputs[:1] if name)


_CONVOLUTIONS = {"Conv": 1, "DeformConv": 1, "ConvInteger": 1, "QLinearConv": 3, "CONV_2D": 1}
_PRODUCTS = {"MatMul": 1, "MatMulInteger": 1, "QLinearMatMul": 3, "Gemm": 1, "BATCH_MATMUL": 1}
_RECURRENT = {"LSTM": 1, "GRU": 1, "RNN": 1}
_WEIGHT_INPUT = {
    **_CONVOLUTIONS,
    **_PRODUCTS,
    **dict.fromkeys(("ConvTranspose", "TRANSPOSE_CONV", "DEPTHWISE_CONV_2D", "FULLY_CONNECTED"), 1),
}


def sized(tensor: Tensor | None) -> Shape:
    return tuple(max(size, 1) for size in (tensor.shape if tensor else None) or ())


def _macs(graph: Graph, node: Node) -> int:
    def shape(names: tuple[str, ...], position: int) -> Shape:
        return sized(graph.tensors.get(names[position]) if position < len(names) else None)

    op = node.op
    if op in _RECURRENT and graph.format == "onnx":
        weights = prod(shape(node.inputs, 1)) + prod(shape(node.inputs, 2))
        return prod(shape(node.inputs, 0)[:2]) * weights
    if op not in _WEIGHT_INPUT:
        return 0
    weight, results = shape(node.inputs, _WEIGHT_INPUT[op]), prod(shape(node.outputs, 0))
    if op in _PRODUCTS:
        transposed = node.attributes.get("transB") or node.attributes.get("adj_y")
        return results * prod(weight[-1:] if transposed or len(weight) < 2 else weight[-2:-1])
    if op == "ConvTranspose":
        return prod(shape(node.inputs, 0)) * prod(weight[1:])
    if op == "TRANSPOSE_CONV":
        return prod(shape(node.inputs, 2)) * prod(weight[:-1])
    return results * prod(weight[1:3] if op == "DEPTHWISE_CONV_2D" else weight[1:])
