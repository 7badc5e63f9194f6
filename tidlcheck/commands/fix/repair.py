"""Removes the faults that a change has made, and finds the options for those that no change cures."""

import math
from dataclasses import replace
from functools import partial

from tidlcheck.advice.options import Options, Proposal, curing, denying, settled
from tidlcheck.advice.plan import distinct, replacements_for
from tidlcheck.commands.fix.candidate import Candidate, Model
from tidlcheck.commands.fix.evaluator import Evaluator
from tidlcheck.findings.analysis import Analysis

_MOST_ROUNDS = 4


def repaired(candidate: Candidate[Model], evaluator: Evaluator[Model]) -> Candidate[Model]:
    """Removes new faults by further rewrites, or else by TI's options where those are allowed."""
    left = math.inf
    for _ in range(_MOST_ROUNDS):
        found = replacements_for(
            candidate.analysis.partition,
            evaluator.new_faults(candidate.analysis),
            partial(evaluator.may_rewrite, candidate),
        )
        if not found:
            break
        candidate = evaluator.rewritten(candidate, distinct(found.values()))
        # Past the limit of subgraphs, each repair may only bring the next faulty nodes in.
        if len(found) >= left:
            break
        left = len(found)
    return with_options_for_new_faults(candidate, evaluator)


def with_options_for_new_faults(
    candidate: Candidate[Model], evaluator: Evaluator[Model]
) -> Candidate[Model]:
    if not evaluator.may_need_options:
        return candidate
    return _settled(candidate, lambda analysis: curing(evaluator.new_faults(analysis)))


def without_new_faults(
    candidate: Candidate[Model], evaluator: Evaluator[Model]
) -> Candidate[Model]:
    """Denies the nodes that would newly go wrong, so that they stay on the CPU."""
    if not (evaluator.may_need_options or candidate.options):
        return candidate
    return _settled(candidate, lambda analysis: denying(analysis, evaluator.new_faults(analysis)))


def without_faults(candidate: Candidate[Model]) -> Candidate[Model]:
    """Denies every node that would go wrong."""
    return _settled(candidate, lambda analysis: denying(analysis, analysis.serious_faults))


def with_cures(best: Candidate[Model], evaluator: Evaluator[Model]) -> Candidate[Model]:
    """The candidate with the options that its remaining findings need, and no others."""
    for rule in dict.fromkeys(fault.rule for fault in best.analysis.serious_faults):
        for cure in (_by_options, _by_denial):
            candidate = without_new_faults(_settled(best, partial(cure, rule)), evaluator)
            best = candidate if evaluator.is_better(candidate, best) else best
    for name in list(best.options):
        fewer = evaluator.with_options(best, {k: v for k, v in best.options.items() if k != name})
        if not evaluator.new_faults(fewer.analysis) and evaluator.score(fewer) <= evaluator.score(
            best
        ):
            best = fewer
    return _settled(best, lambda analysis: curing(f for f in analysis.findings if f.needs_16_bits))


def _by_options(rule: str, analysis: Analysis) -> Options:
    return curing(fault for fault in analysis.serious_faults if fault.rule == rule)


def _by_denial(rule: str, analysis: Analysis) -> Options:
    """The deny list for a rule's errors. A warning alone is not worth a cut."""
    faults = (fault for fault in analysis.serious_faults if fault.rule == rule)
    return denying(analysis, (f for f in faults if f.severity == "error" or f.entry.no_layer))


def _settled(candidate: Candidate[Model], propose: Proposal) -> Candidate[Model]:
    analysis, added = settled(candidate.analysis, propose)
    return replace(candidate, analysis=analysis, options={**candidate.options, **added})
