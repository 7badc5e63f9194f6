"""Traces nodes that are refused for their shapes back to the one cause that they share."""

from dataclasses import replace
from functools import cached_property
from typing import NamedTuple

from tidlcheck.model.graph import Node
from tidlcheck.targets.catalogue import catalogue
from tidlcheck.tidl.nodes.operands import DEQUANTIZE, QUANTIZE
from tidlcheck.tidl.nodes.views import NodeView
from tidlcheck.tidl.partition.engine import assess
from tidlcheck.tidl.partition.results import Assessment, Partition
from tidlcheck.tidl.rulebook.facts.node import unshaped


class Origin(NamedTuple):
    kind: str
    node: Node | None = None  # where sizes stop being known


DYNAMIC_INPUT = Origin("dynamic-input")
DUPLICATES = Origin("duplicates")
ARITHMETIC = Origin("arithmetic")
LOST_SHAPES = Origin("lost-shapes")
EMPTY = Origin("empty")
UNSORTED = Origin("unsorted")
DATA_DEPENDENT = "data-dependent"


def unsorted_symptoms(partition: Partition) -> list[Node]:
    """The nodes whose shapes inference misses because the file lists them out of order."""
    if not partition.graph.unsorted or partition.graph.dynamic_inputs:
        return []
    refused_as = partition.context.placement.refused_as
    return [node for node in partition.on_cpu if refused_as[node.index] == "shape.unknown"]


class Origins:
    def __init__(self, partition: Partition) -> None:
        self._partition = partition
        self._graph = partition.graph

    def of(self, node: Node) -> Origin | None:
        """The origin of a node's missing shapes; None if its own deciding rule is the cause."""
        rule = self._partition.verdicts[node.index].reasons[0].rule
        if (
            self._graph.format != "onnx"
            or catalogue()[rule].chosen
            or catalogue()[rule].subject == "grouping"
        ):
            return None
        if node in self._unsorted:
            return UNSORTED
        if self._reads_duplicate(node):
            own = self.with_true_shapes.verdicts[node.index].reasons
            if rule not in [reason.rule for reason in own]:
                return DUPLICATES
        if node.index in self.arithmetic:
            dynamic = node.index in self._after_dynamic_input
            return DYNAMIC_INPUT if dynamic else self._inherited(node) or ARITHMETIC
        if rule == "shape.unknown":
            return self._unknown_because[node.index]
        feeders = self._graph.feeders(node)
        if rule == "input.not-constant" and any(f.index in self.arithmetic for f in feeders):
            return DYNAMIC_INPUT if node.index in self._after_dynamic_input else ARITHMETIC
        return None

    @cached_property
    def with_true_shapes(self) -> Assessment:
        """The verdicts if the file stored each shape once, as inference finds it."""
        tensors = {
            name: t._replace(read_shape=t.shape, written_shape=t.shape) if t.shape else t
            for name, t in self._graph.tensors.items()
        }
        return assess(replace(self._graph, tensors=tensors), self._partition.target)

    @cached_property
    def arithmetic(self) -> set[int]:
        """The nodes that compute only on shapes and constants, and so could be folded."""
        graph = self._graph
        random = graph.downstream(node for node in graph.nodes if node.op.startswith("Random"))
        kept = {node.index for node in graph.nodes if node.op in (QUANTIZE, DEQUANTIZE)}
        return set(range(len(graph.nodes))) - graph.data_nodes - random - kept

    @cached_property
    def _unsorted(self) -> set[Node]:
        return set(unsorted_symptoms(self._partition))

    @cached_property
    def _after_dynamic_input(self) -> set[int]:
        graph = self._graph
        return graph.downstream(n for t in graph.dynamic_inputs for n in graph.consumers(t.name))

    def _reads_duplicate(self, node: Node) -> bool:
        names = filter(None, (*node.inputs, *node.outputs))
        return any(self._graph.tensors[name].listings > 1 for name in names)

    def _inherited(self, node: Node) -> Origin | None:
        origin = self._unknown_because[node.index]
        return origin if origin and origin.kind == DATA_DEPENDENT else None

    @cached_property
    def _unknown_because(self) -> list[Origin | None]:
        """For each node, why sizes around it are unknown; passed on from node to node."""
        graph = self._graph
        origins: list[Origin | None] = [None] * len(graph.nodes)
        for node in graph.in_flow_order:
            lacking = unshaped(NodeView(self._partition.context, node))
            unknown = [t for t in lacking if t.name and t.shape != ()]
            upstream = [origin for f in graph.feeders(node) if (origin := origins[f.index])]
            if not unknown and not (node.index in self.arithmetic or (lacking and upstream)):
                continue
            if node.index in self._after_dynamic_input:
                origins[node.index] = DYNAMIC_INPUT
            elif any(tensor.is_empty for tensor in unknown):
                origins[node.index] = EMPTY
            elif upstream:
                origins[node.index] = min(
                    upstream, key=lambda origin: origin.kind != DATA_DEPENDENT
                )
            elif node.index in self.arithmetic:
                origins[node.index] = ARITHMETIC
            elif graph.rewritten and all(tensor.is_static for tensor in unknown):
                origins[node.index] = LOST_SHAPES
            else:
                origins[node.index] = Origin(DATA_DEPENDENT, node)
        return origins
