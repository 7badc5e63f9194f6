"""What the steps of partitioning hand on."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

from tidlcheck.model.graph import Graph, Node
from tidlcheck.targets.target import Target
from tidlcheck.tidl.network.imported import Lowering, Offload
from tidlcheck.tidl.network.views import LayerView
from tidlcheck.tidl.nodes.context import Context, Subgraph
from tidlcheck.tidl.nodes.views import NodeView
from tidlcheck.tidl.rulebook.judge import Reason, Verdict

Group = list[Node]


class Problem(NamedTuple):
    """Something to report that is not one node's verdict."""

    reason: Reason
    nodes: tuple[Node, ...] = ()


@dataclass(frozen=True)
class Assessment:
    """Each node judged by itself, before any is grouped."""

    context: Context
    verdicts: Sequence[Verdict]
    order: Sequence[Node] = ()
    matches: Sequence[Group] = ()  # fused patterns that join a group whole
    fused: frozenset[int] = frozenset()
    layernorm_parts: frozenset[int] = frozenset()
    problems: Sequence[Problem] = ()
    doubts: Sequence[str] = ()  # why the result as a whole is uncertain

    @cached_property
    def lowering(self) -> Lowering:
        return Lowering(self.context)


@dataclass(frozen=True)
class Grouping:
    groups: Sequence[Group]
    dropped: Mapping[int, Reason] = field(default_factory=dict)  # accepted, yet on the CPU
    problems: Sequence[Problem] = ()


@dataclass(frozen=True)
class Partition:
    assessment: Assessment
    context: Context  # with the placement
    verdicts: Sequence[Verdict]  # final: a node is accepted only if it is in a subgraph
    problems: Sequence[Problem]
    doubts: Sequence[str]

    @property
    def graph(self) -> Graph:
        return self.context.graph

    @property
    def target(self) -> Target:
        return self.context.target

    @property
    def subgraphs(self) -> tuple[Subgraph, ...]:
        return self.context.placement.subgraphs

    @cached_property
    def offload(self) -> Offload:
        return Offload(self.context, self.assessment.lowering)

    def view(self, node: Node) -> NodeView:
        """The node's view, which has its layer if it is offloaded."""
        index = node.index
        if (
            index in self.context.placement.subgraph_of
            and index not in self.context.detector.absorbed
        ):
            return LayerView(self.offload.around(node), node)
        return NodeView(self.context, node)

    @cached_property
    def on_cpu(self) -> list[Node]:
        return [node for node in self.graph.nodes if self.verdicts[node.index].reasons]
