"""What changed between two exports of a model."""

from collections import Counter, defaultdict
from collections.abc import Hashable, Sequence
from typing import NamedTuple

from tidlcheck.findings.analysis import Analysis
from tidlcheck.findings.finding import Finding
from tidlcheck.model.graph import Graph, Node
from tidlcheck.workflow.baseline_entry import BaselineEntry


class Comparison(NamedTuple):
    before: Analysis
    after: Analysis
    moved: Sequence[tuple[Node, Node]]  # the same node, on the other side
    added: Sequence[Node]
    removed: Sequence[Node]
    new_findings: Sequence[Finding]
    gone_findings: Sequence[Finding]


def compare(before: Analysis, after: Analysis) -> Comparison:
    pairs = _paired(before.graph, after.graph)
    old, new = BaselineEntry.of(before), BaselineEntry.of(after)
    kept = set(pairs.values())

    def is_moved(node: Node) -> bool:
        return (before.subgraph_of(node) is None) != (after.subgraph_of(pairs[node]) is None)

    return Comparison(
        before=before,
        after=after,
        moved=[(n, pairs[n]) for n in before.graph.nodes if n in pairs and is_moved(n)],
        added=[node for node in after.graph.nodes if node not in kept],
        removed=[node for node in before.graph.nodes if node not in pairs],
        new_findings=[f for f in after.findings if f.severity != "note" and not old.covers(f, new)],
        gone_findings=[
            f for f in before.findings if f.severity != "note" and not new.covers(f, old)
        ],
    )


def _paired(before: Graph, after: Graph) -> dict[Node, Node]:
    """Pairs the nodes of two exports: by name, and the rest in order by ever looser likeness."""
    pairs: dict[Node, Node] = {}
    for likeness in range(4):
        waiting = defaultdict(list)
        taken = set(pairs.values())
        for node in reversed(after.in_flow_order):
            if node not in taken:
                waiting[_likeness(after, node, likeness)].append(node)
        free = [node for node in before.in_flow_order if node not in pairs]
        counts = Counter(_likeness(before, node, likeness) for node in free)
        # Without a name, order is the only guide, and it misleads where the counts differ.
        sure = {key for key, count in counts.items() if len(waiting[key]) == count or likeness == 2}
        for node in free:
            key = _likeness(before, node, likeness)
            if key in sure and waiting[key]:
                pairs[node] = waiting[key].pop()
    return pairs


def _likeness(graph: Graph, node: Node, level: int) -> Hashable:
    shapes = tuple(
        graph.tensors[name].shape for name in (*node.inputs[:1], *node.outputs[:1]) if name
    )
    if level == 0:  # exporters number their nodes, so a name may have passed to another node
        return node.op, node.label, shapes
    if level == 1:
        return node.op, shapes
    return (node.op, shapes, repr(sorted(node.attributes.items()))) if level == 2 else node.op
