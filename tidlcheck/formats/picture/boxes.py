"""Decides which nodes get a box of their own, and which fold into one."""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from functools import cached_property

from tidlcheck.findings.analysis import Analysis
from tidlcheck.findings.finding import Finding
from tidlcheck.model.graph import Node

_UNFOLDED_UP_TO = 45
_MOST_BOXES = 130
_MOST_RUNS = 16  # that a long stretch is cut into, so that some structure shows
_SHORTEST_RUN = 40
# A cause with more nodes than this shows its first few; the rest fold.
_MOST_OF_A_CAUSE = 24


@dataclass(frozen=True, eq=False)
class Box:
    nodes: tuple[Node, ...]

    @property
    def is_run(self) -> bool:
        return len(self.nodes) > 1

    @property
    def id(self) -> str:
        return f"{'run' if self.is_run else 'node'}{self.nodes[0].index}"


class Folding:
    def __init__(self, analysis: Analysis) -> None:
        self._analysis = analysis
        self._graph = analysis.graph

    @cached_property
    def marked(self) -> list[Finding]:
        """The findings that the picture numbers."""
        return [f for f in self._analysis.findings if f.severity != "note" or f.on_cpu]

    @cached_property
    def marks(self) -> dict[int, list[Finding]]:
        marks: dict[int, list[Finding]] = {}
        for finding in self.marked:
            for node in finding.nodes:
                marks.setdefault(node.index, []).append(finding)
        return marks

    def boxes(self) -> list[Box]:
        """The boxes, folded until they are legible. Problems and their neighbours fold last."""
        graph = self._graph
        side = self._analysis.subgraph_of
        if len(graph.nodes) <= _UNFOLDED_UP_TO:
            return [Box((node,)) for node in graph.nodes]
        problems = {
            node.index
            for finding in self.marked
            for node in finding.nodes[: 3 if len(finding.nodes) > _MOST_OF_A_CAUSE else None]
        }.union(self._analysis.stages)
        beside = {
            neighbour.index
            for node in (graph.nodes[index] for index in problems)
            for neighbour in (*graph.feeders(node), *graph.readers(node))
            if side(neighbour) != side(node)
        }

        def cause(node: Node) -> Hashable:
            causes = [finding for finding in self.marks.get(node.index, ()) if finding.on_cpu]
            return side(node), *causes[:1]

        for alone in (problems | beside, problems, set()):
            boxes = self._fold(alone, cause)
            if len(boxes) <= _MOST_BOXES:
                return boxes
        return self._fold(set(), side)

    def by_side(self) -> list[Box]:
        sides: dict[int | None, list[Node]] = {}
        for node in self._graph.in_flow_order:
            sides.setdefault(self._analysis.subgraph_of(node), []).append(node)
        return [Box(tuple(nodes)) for nodes in sides.values()]

    def _fold(self, alone: set[int], kind_of: Callable[[Node], Hashable]) -> list[Box]:
        """Fold nodes of one kind that follow equally many changes of kind, so that no cycle arises."""
        graph = self._graph
        kinds = [node if node.index in alone else kind_of(node) for node in graph.nodes]
        depths = [0] * len(kinds)
        for node in graph.in_flow_order:
            feeders = graph.predecessors[node.index]
            steps = (depths[feeder] + (kinds[feeder] != kinds[node.index]) for feeder in feeders)
            depths[node.index] = max(steps, default=0)
        for node in reversed(graph.in_flow_order):  # a weight's own nodes go with what reads them
            if node.index not in self._fed and (readers := graph.readers(node)):
                depths[node.index] = min(
                    depths[reader.index] - (kinds[reader.index] != kinds[node.index])
                    for reader in readers
                )
        runs: dict[Hashable, list[Node]] = {}
        for node in self._late_order:
            runs.setdefault((depths[node.index], kinds[node.index]), []).append(node)
        longest = max(_SHORTEST_RUN, len(kinds) // _MOST_RUNS)
        return [Box(piece) for run in runs.values() for piece in _pieces(run, longest)]

    @cached_property
    def _fed(self) -> set[int]:
        graph = self._graph
        return graph.downstream(node for name in graph.fed_inputs for node in graph.consumers(name))

    @cached_property
    def _late_order(self) -> list[Node]:
        """Flow order, with nodes that work on constants put just before their first reader."""
        place = {node.index: (rank, rank) for rank, node in enumerate(self._graph.in_flow_order)}
        for node in reversed(self._graph.in_flow_order):
            if node.index not in self._fed and (readers := self._graph.readers(node)):
                place[node.index] = min(place[r.index][0] for r in readers), place[node.index][1]
        return sorted(self._graph.nodes, key=lambda node: place[node.index])


def _pieces(run: Sequence[Node], longest: int) -> list[tuple[Node, ...]]:
    count = -(-len(run) // longest)
    return [tuple(run[len(run) * i // count : len(run) * (i + 1) // count]) for i in range(count)]
