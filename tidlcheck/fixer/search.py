"""Looks for the changes that make the partition better, and keeps only those."""

from collections.abc import Callable, Iterator, Sequence

import networkx as nx

from tidlcheck.cost.objective import PERFECT, Score, score
from tidlcheck.cost.tally import tally
from tidlcheck.diagnose.remedies import rules_against
from tidlcheck.fixer.evaluator import Candidate, Change, Evaluator, changes_of
from tidlcheck.nodes.views import NodeView
from tidlcheck.partition.engine import supposing_accepted
from tidlcheck.rewrites.selection import find_replacement
from tidlcheck.rewrites.site import Replacement
from tidlcheck.words import counted

Progress = Callable[[str], None]
_NORMALIZED = {
    "basic": Change(
        "Saved the graph as ONNX Runtime rewrites it, with constants folded, nodes named and each shape stored once"
    ),
    "disable": Change("Folded constants, named the nodes and stored each shape once"),
}
_MOST_CUTS_WEIGHED = 200
_MOST_SINGLE_TRIALS = 12


def improved(best: Candidate, evaluator: Evaluator, progress: Progress) -> Candidate:
    """Each round that keeps a change lowers the score, so the search ends."""
    if best.score == PERFECT:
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
                best = base = candidate.after(*changes_of(replacements, base.analysis.graph))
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

    def score_with(accepted: set[int]) -> Score:
        return score(tally(supposing_accepted(partition.assessment, accepted)))

    chosen = {replacement.node.index for replacement in replacements}
    fixing = {n.index for f in base.analysis.findings if f.severity == "error" for n in f.nodes}
    dag = nx.from_dict_of_lists(dict(enumerate(graph.successors)))
    on_cpu = dag.subgraph(node.index for node in partition.on_cpu)
    cuts = [part for cut in nx.connected_components(on_cpu) if (part := cut & chosen - fixing)]
    best = score_with(chosen)
    for cut in cuts if len(cuts) <= _MOST_CUTS_WEIGHED else ():
        if (without := score_with(chosen - cut)) <= best:
            chosen, best = chosen - cut, without
    return [replacement for replacement in replacements if replacement.node.index in chosen]
