"""Looks for the changes that make the partition better, and keeps only those."""

from collections.abc import Callable, Iterator, Sequence

import networkx as nx

from tidlcheck.cost.tally import macs_by_node, tally
from tidlcheck.diagnose.remedies import rules_against
from tidlcheck.fixer.evaluator import Candidate, Change, Evaluator
from tidlcheck.graph import Graph
from tidlcheck.nodes.views import NodeView
from tidlcheck.partition.engine import regroup, subgraphs_of
from tidlcheck.rewrites import Replacement, find_replacement
from tidlcheck.words import counted

Progress = Callable[[str], None]
_NORMALIZED = {
    "basic": Change(
        "Saved the graph as ONNX Runtime rewrites it, with constants folded, nodes named and each shape stored once"
    ),
    "disable": Change("Folded constants, named the nodes and stored each shape once"),
}
_PERFECT = (0, 0, 1, 0, 0)
_MOST_CUTS_WEIGHED = 200
_MOST_SINGLE_TRIALS = 12


def improved(best: Candidate, evaluator: Evaluator, progress: Progress) -> Candidate:
    """Each round that keeps a change lowers the score, so the search ends."""
    if best.score == _PERFECT:
        return best
    progress("folding constants and storing shapes")
    base = evaluator.normalize(best.model, best.changes).after(
        _NORMALIZED[evaluator.target.ort_opt]
    )

    def is_better(candidate: Candidate) -> bool:
        return candidate.score < best.score and evaluator.keeps_names(candidate)

    if is_better(base):
        best = base
    while True:
        for replacements in _trials(base):
            progress(f"trying rewrites of {counted(len(replacements), 'node')}")
            candidate = evaluator.normalize(
                evaluator.edited(base.model, replacements), base.changes
            )
            if is_better(candidate):
                best = base = candidate.after(*_changes(replacements, base.analysis.graph))
                break
        else:
            return best


def _trials(base: Candidate) -> Iterator[Sequence[Replacement]]:
    """All that promise to help, together; failing that each rewrite, and then each node, alone."""
    replacements = _replacements(base)
    by_rewrite: dict[str, list[Replacement]] = {}
    for replacement in replacements:
        by_rewrite.setdefault(replacement.rewrite.name, []).append(replacement)
    singles = [[replacement] for replacement in replacements[:_MOST_SINGLE_TRIALS]]
    tried: set[frozenset[str]] = {frozenset()}
    for trial in (_promising(base, replacements), *by_rewrite.values(), *singles):
        if (nodes := frozenset(replacement.node.id for replacement in trial)) not in tried:
            tried.add(nodes)
            yield trial


def _replacements(base: Candidate) -> list[Replacement]:
    partition = base.analysis.partition
    replacements: dict[str, Replacement] = {}
    for finding in base.analysis.findings:
        for node in finding.nodes:
            troubled = finding.severity != "note" or partition.verdicts[node.index].reasons
            if troubled and node.id not in replacements and base.has_node(node):
                view = NodeView(partition.context, node)
                if replacement := find_replacement(view, rules_against(partition, node, finding)):
                    replacements[node.id] = replacement
    return list(replacements.values())


def _promising(base: Candidate, replacements: Sequence[Replacement]) -> list[Replacement]:
    """Leave out the cuts where the replacements gain nothing. Causes that share a cut go together."""
    partition, graph = base.analysis.partition, base.analysis.graph

    def score(accepted: set[int]) -> tuple[int, int, int]:
        groups = regroup(partition.assessment, accepted).groups
        after = tally(graph, subgraphs_of(partition.context, groups))
        return after.cpu_macs, after.subgraphs, after.cpu_nodes

    chosen = {replacement.node.index for replacement in replacements}
    fixing = {n.index for f in base.analysis.findings if f.severity == "error" for n in f.nodes}
    on_cpu = graph.dag.subgraph(node.index for node in partition.on_cpu)
    cuts = [
        part for cut in nx.weakly_connected_components(on_cpu) if (part := cut & chosen - fixing)
    ]
    best = score(chosen)
    for cut in cuts if len(cuts) <= _MOST_CUTS_WEIGHED else ():
        if (without := score(chosen - cut)) <= best:
            chosen, best = chosen - cut, without
    return [replacement for replacement in replacements if replacement.node.index in chosen]


def _changes(replacements: Sequence[Replacement], graph: Graph) -> Iterator[Change]:
    for rewrite in dict.fromkeys(replacement.rewrite for replacement in replacements):
        own = [replacement for replacement in replacements if replacement.rewrite is rewrite]
        replaced = sum(macs_by_node(graph)[replacement.node.index] for replacement in own)
        made = sum(sum(macs_by_node(Graph("onnx", tuple(d.steps), d.tensors, (), ()))) for d in own)
        yield Change(
            rewrite.summary,
            nodes=tuple(replacement.node.label for replacement in own),
            added_macs=made - replaced,
            further=tuple(
                dict.fromkeys(r.summary for replacement in own for r in replacement.further)
            ),
        )
