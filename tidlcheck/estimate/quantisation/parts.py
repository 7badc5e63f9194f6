"""What is compared with the float model: each output, and the parts that it is made of."""

from collections.abc import Container, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tidlcheck.model.graph import Graph, Node
from tidlcheck.targets.rule_files import table
from tidlcheck.tidl.network.layer import kinds
from tidlcheck.tidl.partition.results import Partition

_DEEPEST_CONCAT = 3


@dataclass(frozen=True)
class Part:
    """The values of `tensor` that came from the tensor `name`."""

    name: str
    tensor: str
    numbers: range | None = None  # of its origins; None for all of the tensor
    origins: NDArray[Any] | None = field(default=None, compare=False)  # a number for each value

    def of(self, results: Mapping[str, Any]) -> NDArray[Any]:
        values: NDArray[Any] = np.atleast_1d(results[self.tensor])
        if self.origins is None or self.numbers is None:
            return values
        chosen = (self.origins >= self.numbers.start) & (self.origins < self.numbers.stop)
        picked: NDArray[Any] = values[chosen]
        return picked


def judged_tensors(placed: Partition, runnable: Container[str]) -> list[str]:
    """The outputs; or, where their rows cannot be paired with the float model's, their sources.

    That is the heads of a detection layer, which computes in float; and for rows that are selected,
    or whose number depends on the data, the last tensors before that. Likewise for a tensor
    that is not among the `runnable`.
    """
    graph = placed.graph
    detector = placed.context.detector
    offloaded = graph.downstream(node for subgraph in placed.subgraphs for node in subgraph.nodes)
    offloaded &= graph.data_nodes
    selected = graph.downstream(n for n in graph.nodes if n.op in table("selecting-operators"))
    judged = list(detector.heads)
    seen = set()
    pending = list(reversed(graph.outputs))
    while pending:
        name = pending.pop()
        node = graph.producers.get(name)
        if name in seen or (node and detector.heads and node.index in detector.absorbed):
            continue
        seen.add(name)
        is_comparable = graph.tensors[name].is_static and name in runnable
        if node and (node.index in selected or not is_comparable):
            pending += filter(None, reversed((*node.inputs, *node.captured)))
        elif name in graph.output_set or (node and node.index in offloaded):
            judged.append(name)
    return list(dict.fromkeys(judged))


def parts_of(graph: Graph, name: str) -> list[Part]:
    """The inputs of the Concats that make a tensor. For whole numbers, the floats that chose them."""
    if scores := _scores_behind(graph, name):
        return [Part(scores, scores)]
    tracer = _Tracer(graph)
    if not tracer.is_joined(name):
        return []
    origins = tracer.origins(name, _DEEPEST_CONCAT)
    return [Part(part, name, numbers, origins) for part, numbers in tracer.found]


def _scores_behind(graph: Graph, name: str) -> str | None:
    """What enters the ArgMax or the comparison. A cast of its result to float is looked through."""
    is_chosen = False
    while (node := graph.producers.get(name)) and node.inputs:
        is_float = graph.tensors[name].dtype in ("float32", None)
        if is_float and (is_chosen or not (node.op == "Cast" or _only_moves(node))):
            break
        is_chosen |= not is_float
        name = next((each for each in node.inputs if each in graph.producers), node.inputs[0])
    tensor = graph.tensors[name]
    return name if is_chosen and tensor.dtype == "float32" and tensor.is_static else None


def _only_moves(node: Node) -> bool:
    return node.op in ("Transpose", "Identity") or kinds().get(node.op) == "reshape"


class _Tracer:
    """Numbers the inputs of Concats, and moves the numbers as the graph moves the values."""

    def __init__(self, graph: Graph) -> None:
        self._graph = graph
        self._count = 0
        self.found: list[tuple[str, range]] = []

    def is_joined(self, name: str) -> bool:
        *_, last = self._moves(name)
        node = self._graph.producers.get(last)
        if node is None or node.op != "Concat" or len(node.inputs) < 2:
            return False
        return all(self._graph.tensors[each].is_static for each in (*node.inputs, last))

    def origins(self, name: str, depth: int) -> NDArray[Any]:
        graph = self._graph
        if not depth or not self.is_joined(name):
            self._count += 1
            return np.broadcast_to(np.int32(self._count - 1), graph.tensors[name].shape or ())
        *moved, last = self._moves(name)
        concat = graph.producers[last]
        pieces = []
        for each in concat.inputs:
            place = len(self.found)
            first = self._count
            pieces.append(self.origins(each, depth - 1))
            self.found.insert(place, (each, range(first, self._count)))
        origins = np.concatenate(pieces, concat.attributes.get("axis", 0))
        for each in reversed(moved):
            node = graph.producers[each]
            if node.op == "Transpose":
                origins = origins.transpose(node.attributes.get("perm"))
            origins = origins.reshape(graph.tensors[each].shape or ())
        return origins

    def _moves(self, name: str) -> Iterator[str]:
        """The tensor, and those before it that hold the same values."""
        yield name
        while (node := self._graph.producers.get(name)) and _only_moves(node):
            if not self._graph.tensors[name].is_static:
                return
            yield (name := node.inputs[0])
