"""Short walks through the part of a detector that follows its last convolutions."""

from collections.abc import Collection, Iterator
from typing import Any

from tidlcheck.graph import Graph, Node, Shape

MOVES = frozenset(
    [
        "Reshape",
        "Transpose",
        "Flatten",
        "Squeeze",
        "Unsqueeze",
        "Identity",
        "QuantizeLinear",
        "DequantizeLinear",
    ]
)
PICKS = frozenset(("Slice", "Split", "Gather"))


def shape_of(graph: Graph, node: Node) -> Shape:
    return graph.tensors[node.id].shape or () if node.id in graph.tensors else ()


def last_convolutions(graph: Graph) -> list[Node]:
    """Those on a feature map that no other such convolution follows."""
    convolutions = [n for n in graph.nodes if n.op == "Conv" and len(shape_of(graph, n)) == 4]
    # YOLOv8 takes the expectation of its box distributions with a convolution.
    decoding = {n.index for c in graph.nodes if c.op == "Softmax" for n in ahead(graph, c, MOVES)}
    proper = [
        node for node in convolutions if node.index not in decoding or shape_of(graph, node)[1] > 1
    ]
    inner = graph.upstream(feeder for node in proper for feeder in graph.feeders(node))
    return [
        node for node in proper if node.index not in inner and min(shape_of(graph, node)[1:]) > 0
    ]


def ahead(graph: Graph, start: Node, through: Collection[str]) -> Iterator[Node]:
    """The nodes that read `start`, directly or through operators of the given kinds."""
    pending, seen = [start], set()
    while pending:
        for reader in graph.readers(pending.pop(0)):
            if reader not in seen:
                seen.add(reader)
                yield reader
                if reader.op in through:
                    pending.append(reader)


def constant(graph: Graph, name: str) -> Any:
    """The values of a tensor that is stored, perhaps behind an Identity or a Cast; or None."""
    while name in graph.producers and graph.producers[name].op in ("Identity", "Cast"):
        name = graph.producers[name].inputs[0]
    return graph.tensors[name].values() if name else None


def single(graph: Graph, node: Node, position: int) -> float | None:
    values = constant(graph, node.inputs[position]) if position < len(node.inputs) else None
    return float(values.item()) if values is not None and values.size == 1 else None
