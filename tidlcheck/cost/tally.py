"""What a partition costs: multiply-accumulates on each side, and bytes that cross between them."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from math import prod

from tidlcheck.graph import Graph, Node, Shape, Tensor, bits_of
from tidlcheck.nodes.context import Subgraph


@dataclass(frozen=True)
class Tally:
    nodes: int
    offloaded: int
    subgraphs: int
    macs: int
    offloaded_macs: int
    crossing_bytes: int  # in the model's own types, without its inputs and outputs

    @property
    def cpu_nodes(self) -> int:
        return self.nodes - self.offloaded

    @property
    def cpu_macs(self) -> int:
        return self.macs - self.offloaded_macs

    def without(self, graph: Graph, nodes: Collection[int]) -> "Tally":
        """As if these offloaded nodes were not."""
        macs = sum(macs_by_node(graph)[index] for index in nodes)
        return replace(
            self, offloaded=self.offloaded - len(nodes), offloaded_macs=self.offloaded_macs - macs
        )

    @property
    def offloaded_share(self) -> float:
        """Of the MACs, or of the nodes in a model that has no MACs."""
        part, whole = (
            (self.offloaded_macs, self.macs) if self.macs else (self.offloaded, self.nodes)
        )
        return part / whole if whole else 0.0


def tally(graph: Graph, subgraphs: Sequence[Subgraph]) -> Tally:
    macs = macs_by_node(graph)
    offloaded = [node.index for subgraph in subgraphs for node in subgraph.nodes]
    entering = [name for s in subgraphs for name in s.inputs if name not in graph.input_set]
    leaving = [name for s in subgraphs for name in s.outputs if name not in graph.output_set]
    return Tally(
        nodes=len(graph.nodes),
        offloaded=len(offloaded),
        subgraphs=len(subgraphs),
        macs=sum(macs),
        offloaded_macs=sum(macs[index] for index in offloaded),
        crossing_bytes=sum(size_in_bytes(graph.tensors[name]) for name in (*entering, *leaving)),
    )


def size_in_bytes(tensor: Tensor) -> int:
    elements = 0 if tensor.is_empty else prod(_sized(tensor))
    return (elements * bits_of(tensor.dtype or "float32") + 7) // 8


@lru_cache(maxsize=4)
def macs_by_node(graph: Graph) -> Sequence[int]:
    """Of convolutions and matrix products; a size that is not known counts as 1."""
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


def _sized(tensor: Tensor | None) -> Shape:
    return tuple(max(size, 1) for size in (tensor.shape if tensor else None) or ())


def _macs(graph: Graph, node: Node) -> int:
    def shape(names: tuple[str, ...], position: int) -> Shape:
        return _sized(graph.tensors.get(names[position]) if position < len(names) else None)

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
