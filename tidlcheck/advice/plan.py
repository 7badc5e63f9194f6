"""Which nodes `fix` will rewrite. The report's advice and `fix` both follow this plan."""

from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

from tidlcheck.advice.rewrites.choosing import find_replacement
from tidlcheck.advice.rewrites.site import Replacement
from tidlcheck.estimate.objective import FaultCounts, Score, score, time_of, with_surcharge
from tidlcheck.estimate.tally import Tally, tally
from tidlcheck.findings.finding import Finding
from tidlcheck.model.graph import Graph, Node
from tidlcheck.tidl.partition.engine import supposing_accepted
from tidlcheck.tidl.partition.results import Partition


def _products_after(graph: Graph, erf: Node) -> list[Node]:
    """The Muls with which a GELU may end, the later first."""
    first = [product for add in graph.readers(erf) for product in graph.readers(add)]
    later = [reader for product in first for reader in graph.readers(product)]
    return [node for node in (*later, *first) if node.op == "Mul"]


def _two_nodes_on(graph: Graph, node: Node) -> list[Node]:
    return [later for reader in graph.readers(node) for later in graph.readers(reader)]


# For these faults a neighbour is rewritten, if it can be.
_NEIGHBOURS = {
    "compile.split-first": Graph.feeders,
    "values.split-gate": Graph.feeders,
    "values.pad-shifted": Graph.readers,
    "compile.sigmoid-shared": Graph.readers,
    "values.erf-series": _products_after,
    "compile.transpose": Graph.readers,
    "compile.lone-layer": _two_nodes_on,
}


class Plan(NamedTuple):
    found: Mapping[Node, Replacement]  # by the node that a finding names
    slower: Mapping[Node, float]  # the rewritten nodes that are better left, and by how many ms
    unweighed: Collection[Node]  # there were too many to tell

    @property
    def chosen(self) -> list[Replacement]:
        return [r for r in distinct(self.found.values()) if r.node not in self.slower]

    def fixes(self, node: Node) -> bool:
        found = self.found.get(node)
        return found is not None and found.node not in (*self.slower, *self.unweighed)


def distinct(replacements: Iterable[Replacement]) -> list[Replacement]:
    return list({replacement.node: replacement for replacement in replacements}.values())


def replacements_for(
    partition: Partition,
    findings: Iterable[Finding],
    is_eligible: Callable[[Node], bool],
    *,
    read_weights: bool = True,
) -> dict[Node, Replacement]:
    found: dict[Node, Replacement] = {}
    for finding in findings:
        for node in finding.nodes:
            reasons = partition.verdicts[node.index].reasons
            if node in found or not (finding.severity != "note" or reasons or finding.is_fault):
                continue
            rules = [finding.rule, *(reason.rule for reason in reasons)]
            beside = _NEIGHBOURS.get(finding.rule)
            for place in filter(
                is_eligible, (*(beside(partition.graph, node) if beside else ()), node)
            ):
                view = partition.view(place)
                if replacement := find_replacement(view, rules, read_weights=read_weights):
                    found[node] = replacement
                    break
    return found


def plan(
    partition: Partition,
    findings: Sequence[Finding],
    now: Tally,
    found: Mapping[Node, Replacement],
    most_cpu_nodes: int | None,
    most_weighed: int,
) -> Plan:
    """Weighs the rewrites, and leaves out those that gain nothing. A faulty node is always rewritten."""
    graph = partition.graph
    placed = partition.context.placement.subgraph_of
    faulty = {node for finding in findings if finding.is_fault for node in finding.nodes}
    moved = {r.node: r for r in found.values() if r.node.index not in placed}
    gone = {node: {node, *_orphans(graph, replacement)} for node, replacement in moved.items()}

    def score_with(nodes: set[Node]) -> Score:
        accepted = {each.index for node in nodes for each in gone[node]}
        offload = supposing_accepted(partition.assessment, accepted)
        supposed = tally(offload)
        there = [node for node in nodes if node.index in offload.context.placement.subgraph_of]
        # A node that stays on the CPU all the same has become several.
        added = sum(len(moved[node].steps) - 1 for node in nodes.difference(there))
        extra = sum(moved[node].ms for node in there) - time_of(there, supposed)
        is_idle = not (supposed.offloaded_macs if supposed.macs else supposed.offloaded)
        rated = score(supposed, most_cpu_nodes, FaultCounts(model_errors=is_idle))
        return rated._replace(ms=rated.ms + with_surcharge(extra, added))

    doubtful = [
        part for group in _doubtful(partition, now, moved, gone) if (part := group - faulty)
    ]
    if len(doubtful) > most_weighed:
        return Plan(found, {}, set().union(*doubtful))
    slower: dict[Node, float] = {}
    best = score_with(set(moved)) if doubtful else None
    for group in (group for group in doubtful if not group <= slower.keys()):
        without = score_with(moved.keys() - slower.keys() - group)
        if best and without <= best:
            slower.update(
                dict.fromkeys(group, best.ms - without.ms + with_surcharge(0, len(group)))
            )
            best = without
    return Plan(found, slower, ())


def _doubtful(
    partition: Partition,
    now: Tally,
    moved: Mapping[Node, Replacement],
    gone: Mapping[Node, set[Node]],
) -> Iterator[set[Node]]:
    """The cuts that would not close, and the cuts and nodes that would take longer on the C7x."""

    def takes_longer(nodes: Collection[Node]) -> bool:
        at_present = with_surcharge(time_of(list(nodes), now), len(nodes))
        return sum(moved[node].ms for node in nodes) > at_present

    graph = partition.graph
    for cut in graph.connected_parts(partition.on_cpu):
        part = cut.intersection(moved)
        left = cut.difference(*(gone[node] for node in part))
        closes = all(partition.assessment.verdicts[node.index].accepted for node in left)
        if part and (not closes or takes_longer(part)):
            yield part
        if len(part) > 1:
            yield from ({node} for node in graph.in_order(part) if takes_longer([node]))


def _orphans(graph: Graph, replacement: Replacement) -> set[Node]:
    """The nodes that only the replaced one needed."""
    needed = {*replacement.results, *(name for step in replacement.steps for name in step.inputs)}
    dead = {replacement.node}
    pending = graph.feeders(replacement.node)
    while pending:
        node = pending.pop()
        is_read = any(name in needed or name in graph.output_set for name in node.outputs)
        if node not in dead and not is_read and dead.issuperset(graph.readers(node)):
            dead.add(node)
            pending += graph.feeders(node)
    return dead - {replacement.node}
