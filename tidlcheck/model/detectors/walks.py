"""Short walks through the part of a detector that follows its last convolutions."""

from collections.abc import Collection, Iterator
from typing import Any

from tidlcheck.base.terms import Shape
from tidlcheck.model.graph import Graph, Node

MOVES = frozenset((
    "Reshape", "Transpose", "Flatten", "Squeeze", "Unsqueeze", "Identity", "QuantizeLinear", "DequantizeLinear",
))  # fmt: skip
PICKS = frozenset(("Slice", "Split", "Gather"))
ARITHMETIC = frozenset(("Add", "Sub", "Mul", "Div"))
# TFLite's other operators differ from ONNX's only in case.
_ONNX_NAMES = {
    "CONV_2D": "Conv", "DEPTHWISE_CONV_2D": "Conv", "CONCATENATION": "Concat", "LOGISTIC": "Sigmoid",
    "STRIDED_SLICE": "Slice", "SPLIT_V": "Split", "EXPAND_DIMS": "Unsqueeze", "QUANTIZE": "Identity",
    "DEQUANTIZE": "Identity", "FULLY_CONNECTED": "MatMul", "BATCH_MATMUL": "MatMul",
}  # fmt: skip


def op_of(node: Node) -> str:
    """The node's operator, by its name in ONNX."""
    return node.op if node.code is None else _ONNX_NAMES.get(node.op, node.op.title())


def tensor_of(node: Node) -> str:
    return next(iter(node.outputs), "")


def shape_of(graph: Graph, node: Node) -> Shape:
    return graph.tensors[name].shape or () if (name := tensor_of(node)) else ()


def map_of(graph: Graph, node: Node) -> Shape:
    """A head's channels, height and width."""
    shape = shape_of(graph, node)
    return (shape[3], *shape[1:3]) if graph.format == "tflite" else shape[1:]


def last_convolutions(graph: Graph) -> list[Node]:
    """The convolutions on a feature map that no other such convolution follows."""
    convolutions = [n for n in graph.nodes if op_of(n) == "Conv" and len(shape_of(graph, n)) == 4]
    # YOLOv8 takes the expectation of its box distributions with a convolution.
    decoding = {
        n.index for c in graph.nodes if op_of(c) == "Softmax" for n in ahead(graph, c, MOVES)
    }
    proper = [n for n in convolutions if n.index not in decoding or map_of(graph, n)[0] > 1]
    inner = graph.upstream(feeder for node in proper for feeder in graph.feeders(node))
    return [node for node in proper if node.index not in inner and min(map_of(graph, node)) > 0]


def ahead(graph: Graph, start: Node, through: Collection[str]) -> Iterator[Node]:
    """The nodes that read `start`, directly or through operators of the given kinds."""
    pending = [start]
    seen = set()
    while pending:
        for reader in graph.readers(pending.pop(0)):
            if reader not in seen:
                seen.add(reader)
                yield reader
                if op_of(reader) in through:
                    pending.append(reader)


def constant(graph: Graph, name: str) -> Any:
    """The values of a tensor that is stored, perhaps behind an Identity or a Cast; or None."""
    while name in graph.producers and graph.producers[name].op in ("Identity", "Cast"):
        name = graph.producers[name].inputs[0]
    return graph.tensors[name].values() if name else None


def single(graph: Graph, node: Node, position: int) -> float | None:
    values = constant(graph, node.inputs[position]) if position < len(node.inputs) else None
    return float(values.item()) if values is not None and values.size == 1 else None
