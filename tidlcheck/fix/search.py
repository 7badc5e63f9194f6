"""Looks for the changes that make the partition better, and keeps only those."""

from collections.abc import Callable, Iterator, Sequence

import networkx as nx

from tidlcheck.diagnose.cost import macs_by_node, tally
from tidlcheck.diagnose.remedies import rules_against
from tidlcheck.fix.bench import Bench, Candidate, Change
from tidlcheck.graph import Graph
from tidlcheck.partition.engine import regroup, subgraphs_of
from tidlcheck.rewrites import Draft, draft_for
from tidlcheck.rulebook.views import NodeView
from tidlcheck.words import counted

Progress = Callable[[str], None]
_SETTLED = {
    "basic": Change(
        "Saved the graph as ONNX Runtime rewrites it, with constants folded, nodes named and each shape stored once"
    ),
    "disable": Change("Folded constants, named the nodes and stored each shape once"),
}
_PERFECT = (0, 0, 1, 0, 0)
_MOST_CUTS_WEIGHED = 200
_MOST_SINGLE_TRIALS = 12


def improved(best: Candidate, bench: Bench, progress: Progress) -> Candidate:
    """Each round that keeps a change lowers the score, so the search ends."""
    if best.score == _PERFECT:
        return best
    progress("folding constants and storing shapes")
    base = bench.settled(best.model, best.changes).after(_SETTLED[bench.target.ort_opt])

    def is_better(candidate: Candidate) -> bool:
        return candidate.score < best.score and bench.keeps_names(candidate)

    if is_better(base):
        best = base
    while True:
        for drafts in _trials(base):
            progress(f"trying rewrites of {counted(len(drafts), 'node')}")
            candidate = bench.settled(bench.edited(base.model, drafts), base.changes)
            if is_better(candidate):
                best = base = candidate.after(*_changes(drafts, base.analysis.graph))
                break
        else:
            return best


def _trials(base: Candidate) -> Iterator[Sequence[Draft]]:
    """All that promise to help, together; failing that each rewrite, and then each node, alone."""
    drafts = _drafts(base)
    by_rewrite: dict[str, list[Draft]] = {}
    for draft in drafts:
        by_rewrite.setdefault(draft.rewrite.name, []).append(draft)
    singles = [[draft] for draft in drafts[:_MOST_SINGLE_TRIALS]]
    tried: set[frozenset[str]] = {frozenset()}
    for trial in (_promising(base, drafts), *by_rewrite.values(), *singles):
        if (nodes := frozenset(draft.node.id for draft in trial)) not in tried:
            tried.add(nodes)
            yield trial


def _drafts(base: Candidate) -> list[Draft]:
    partition = base.analysis.partition
    drafts: dict[str, Draft] = {}
    for finding in base.analysis.findings:
        for node in finding.nodes:
            troubled = finding.severity != "note" or partition.verdicts[node.index].reasons
            if troubled and node.id not in drafts and base.holds(node):
                view = NodeView(partition.context, node)
                if draft := draft_for(view, rules_against(partition, node, finding)):
                    drafts[node.id] = draft
    return list(drafts.values())


def _promising(base: Candidate, drafts: Sequence[Draft]) -> list[Draft]:
    """Leave out the cuts where the drafts gain nothing. Causes that share a cut go together."""
    partition, graph = base.analysis.partition, base.analysis.graph

    def score(accepted: set[int]) -> tuple[int, int, int]:
        groups = regroup(partition.assessment, accepted).groups
        after = tally(graph, subgraphs_of(partition.context, groups))
        return after.cpu_macs, after.subgraphs, after.cpu_nodes

    chosen = {draft.node.index for draft in drafts}
    mending = {n.index for f in base.analysis.findings if f.severity == "error" for n in f.nodes}
    on_cpu = graph.dag.subgraph(node.index for node in partition.on_cpu)
    cuts = [
        part for cut in nx.weakly_connected_components(on_cpu) if (part := cut & chosen - mending)
    ]
    best = score(chosen)
    for cut in cuts if len(cuts) <= _MOST_CUTS_WEIGHED else ():
        if (without := score(chosen - cut)) <= best:
            chosen, best = chosen - cut, without
    return [draft for draft in drafts if draft.node.index in chosen]


def _changes(drafts: Sequence[Draft], graph: Graph) -> Iterator[Change]:
    for rewrite in dict.fromkeys(draft.rewrite for draft in drafts):
        own = [draft for draft in drafts if draft.rewrite is rewrite]
        replaced = sum(macs_by_node(graph)[draft.node.index] for draft in own)
        made = sum(sum(macs_by_node(Graph("onnx", tuple(d.steps), d.tensors, (), ()))) for d in own)
        yield Change(
            rewrite.summary,
            nodes=tuple(draft.node.label for draft in own),
            added_macs=made - replaced,
            further=tuple(dict.fromkeys(r.summary for draft in own for r in draft.further)),
        )
