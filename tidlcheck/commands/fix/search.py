"""Looks for the changes that make a model better, and keeps only those."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial

from tidlcheck.advice.plan import Plan, distinct, plan, replacements_for
from tidlcheck.advice.rewrites.site import Replacement
from tidlcheck.base.words import counted
from tidlcheck.commands.fix.candidate import Candidate, Model
from tidlcheck.commands.fix.evaluator import Evaluator
from tidlcheck.commands.fix.repair import repaired, with_cures, without_faults, without_new_faults
from tidlcheck.findings.causes import SUBGRAPH_LIMIT
from tidlcheck.targets.options import is_listable

Progress = Callable[[str], None]
_MOST_WEIGHED = 200
_MOST_SINGLE_TRIALS = 3  # of each rewrite
_MOST_RETRIES = 3


def best_from(
    best: Candidate[Model], evaluator: Evaluator[Model], progress: Progress
) -> tuple[Candidate[Model], list[str]]:
    """Searches until a whole round changes nothing, so that `fix` leaves its own output alone."""
    while True:
        forms, obstacles = evaluator.forms(best)
        before = best
        for form in forms:
            result = _improved(form, evaluator, progress)
            best = result if evaluator.is_better(result, best) else best
        if best is before:
            best = _cured_in_either_order(_as_the_runtime_leaves_it(best, evaluator), evaluator)
            return evaluator.finished(best), obstacles


def plan_for(base: Candidate[Model], evaluator: Evaluator[Model]) -> Plan:
    analysis = base.analysis
    # A note that the model came with is no reason to change it.
    findings = [f for f in analysis.findings if f.severity != "note" or f.on_cpu]
    findings += evaluator.new_faults(base.analysis)
    found = replacements_for(analysis.partition, findings, partial(evaluator.may_rewrite, base))
    most = evaluator.most_cpu_nodes
    return plan(analysis.partition, findings, analysis.tally, found, most, _MOST_WEIGHED)


def _improved(
    best: Candidate[Model], evaluator: Evaluator[Model], progress: Progress
) -> Candidate[Model]:
    """Applies rewrites for as long as they lower the score."""
    if best.is_perfect:
        return best
    progress("folding constants and storing shapes")
    base = evaluator.mended(evaluator.normalized(best))
    sound = without_new_faults(repaired(base, evaluator), evaluator)
    if evaluator.new_faults(best.analysis) or evaluator.is_better(sound, best):
        best = sound
    while True:
        for replacements in _trials(plan_for(base, evaluator)):
            progress(f"trying rewrites of {counted(len(replacements), 'node')}")
            candidate = _attempt(base, replacements, evaluator)
            if evaluator.is_better(candidate, best):
                best = base = candidate
                break
        else:
            return best


def _trials(planned: Plan) -> Iterator[Sequence[Replacement]]:
    """The sets of replacements to try: all that are planned, those of each rewrite, and single ones."""
    by_rewrite: dict[str, list[Replacement]] = {}
    for replacement in distinct(planned.found.values()):
        by_rewrite.setdefault(replacement.rewrite.name, []).append(replacement)
    chosen = {replacement.node for replacement in planned.chosen}
    # Where a rewrite fails on its first few nodes, it mostly fails on the others too.
    firsts = (
        [r for r in alike if r.node in chosen][:_MOST_SINGLE_TRIALS]
        for alike in by_rewrite.values()
    )
    singles = [[replacement] for few in firsts for replacement in few]
    tried: set[frozenset[str]] = {frozenset()}
    for trial in (planned.chosen, *by_rewrite.values(), *singles):
        if (nodes := frozenset(replacement.node.id for replacement in trial)) not in tried:
            tried.add(nodes)
            yield trial


def _attempt(
    base: Candidate[Model], trial: Sequence[Replacement], evaluator: Evaluator[Model]
) -> Candidate[Model]:
    """Applies the replacements, leaving out those whose own nodes would go wrong beyond repair."""
    for _ in range(_MOST_RETRIES):
        candidate = evaluator.mended(evaluator.rewritten(base, trial))
        candidate = repaired(candidate, evaluator)
        faulty = {
            node.id for fault in evaluator.new_faults(candidate.analysis) for node in fault.nodes
        }
        sound = [r for r in trial if faulty.isdisjoint((r.node.id, *(s.id for s in r.steps)))]
        if len(sound) == len(trial):
            return without_new_faults(candidate, evaluator)
        if not (trial := sound):
            break
    return candidate


def _as_the_runtime_leaves_it(
    best: Candidate[Model], evaluator: Evaluator[Model]
) -> Candidate[Model]:
    """A changed model in the form whose verdict is the same at either level of optimisation."""
    if not (best.changes and best.analysis.graph.rewritten) or best.is_normalized:
        return best
    saved = evaluator.normalized(best)
    is_as_good = evaluator.score(saved) <= evaluator.score(best) and evaluator.keeps_names(saved)
    return saved if is_as_good and not evaluator.is_worse(saved) else best


def _cured_in_either_order(best: Candidate[Model], evaluator: Evaluator[Model]) -> Candidate[Model]:
    """With the options that it needs.

    Past the limit of subgraphs, the order of the nodes decides which are kept, and normalizing changes
    it. One order may avoid a fault only by leaving the convolutions on the CPU, so try the next too.
    """
    cured = with_cures(best, evaluator)
    # Normalizing also gives nodes names that a deny list can hold.
    has_odd_names = not all(
        is_listable(node.label) for f in cured.analysis.serious_faults for node in f.nodes
    )
    if not has_odd_names and all(f.rule != SUBGRAPH_LIMIT for f in cured.analysis.findings):
        return cured
    base = evaluator.normalized(best)
    other = with_cures(without_faults(base), evaluator)
    return other if evaluator.is_better(other, cured) else cured
