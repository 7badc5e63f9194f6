"""What the steps of partitioning hand on."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from tidlcheck.graph import Graph, Node
from tidlcheck.nodes.context import Context, Subgraph
from tidlcheck.rulebook.judge import Reason, Verdict
from tidlcheck.targets.target import Target

Group = list[Node]


@dataclass(frozen=True)
class Problem:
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

    @property
    def on_cpu(self) -> list[Node]:
        return [node for node in self.graph.nodes if self.verdicts[node.index].reasons]
