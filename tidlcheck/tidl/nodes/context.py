"""What the partitioner has found so far, for the rows that depend on it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING

from tidlcheck.model.graph import Graph, Node
from tidlcheck.targets.target import Target
from tidlcheck.tidl.nodes.operands import Operand, classify

if TYPE_CHECKING:
    from tidlcheck.model.prototxt import MetaArch


@dataclass(frozen=True)
class Detector:
    recognised: bool = False  # TIDL takes the model for a detector
    has_file: bool = False
    heads: tuple[str, ...] = ()  # the head tensors that exist
    absorbed: frozenset[int] = frozenset()  # post-processing that the detection layer replaces
    first_output: str | None = None  # the detection layer attaches to its producer
    missing_fields: tuple[str, ...] = ()
    file: "MetaArch | None" = None
    ssd_pattern: frozenset[int] = frozenset()  # TFLite's SSD tail, with its head convolutions


@dataclass(frozen=True)
class Subgraph:
    index: int
    nodes: tuple[Node, ...]
    inputs: tuple[str, ...]
    outputs: tuple[str, ...]


@dataclass(frozen=True)
class Placement:
    subgraphs: tuple[Subgraph, ...] = ()
    fused: frozenset[int] = frozenset()
    matches: Sequence[Sequence[Node]] = ()  # the fused patterns, where the release groups by them
    layernorm_parts: frozenset[int] = frozenset()  # in a LayerNorm's shape, whatever its constants
    refused_as: Mapping[int, str] = field(default_factory=dict)

    @cached_property
    def subgraph_of(self) -> Mapping[int, int]:
        return {
            node.index: subgraph.index for subgraph in self.subgraphs for node in subgraph.nodes
        }


@dataclass(frozen=True, eq=False)
class Context:
    graph: Graph
    target: Target
    detector: Detector = field(default_factory=Detector)
    placement: Placement = field(default_factory=Placement)
    operands: dict[str, Operand] = field(default_factory=dict, repr=False)  # classified so far

    def listed(self, option: str) -> tuple[str, ...]:
        """The items of one of TI's lists, as this format's importer reads them."""
        return self.target.options.items(option, self.graph.format)

    def operand(self, name: str) -> Operand:
        if name not in self.operands:
            self.operands[name] = classify(self.graph, name)
        return self.operands[name]
