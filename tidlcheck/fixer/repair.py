"""Removes the faults that a change has made, and finds the options for those that no change cures."""

from collections.abc import Callable, Iterable, Sequence
from functools import partial

from tidlcheck.diagnose.finding import Finding
from tidlcheck.diagnose.plan import distinct, replacements_for
from tidlcheck.fixer.candidate import Candidate
from tidlcheck.fixer.evaluator import Evaluator
from tidlcheck.targets.options import DENIED_NAMES, is_listable

_MOST_ROUNDS = 4


def repaired(candidate: Candidate, evaluator: Evaluator) -> Candidate:
    """By further rewrites; failing that, by TI's options, where a result may need them."""
    for _ in range(_MOST_ROUNDS):
        found = replacements_for(
            candidate.analysis.partition,
            evaluator.new_faults(candidate),
            partial(evaluator.may_rewrite, candidate),
        )
        if not found:
            break
        candidate = evaluator.rewritten(candidate, distinct(found.values()))
    return with_options_for_new_faults(candidate, evaluator)


def with_options_for_new_faults(candidate: Candidate, evaluator: Evaluator) -> Candidate:
    faults = evaluator.new_faults(candidate) if evaluator.may_need_options else ()
    return with_options_of(candidate, faults, evaluator)


def without_new_faults(candidate: Candidate, evaluator: Evaluator) -> Candidate:
    """The last resort: the nodes that would go wrong stay on the CPU."""
    if not (evaluator.may_need_options or candidate.options):
        return candidate
    return _with_denied(candidate, evaluator.new_faults, evaluator)


def without_faults(candidate: Candidate, evaluator: Evaluator) -> Candidate:
    """Also those that the original had."""
    return _with_denied(
        candidate, lambda each: [f for f in each.faults if f.severity != "note"], evaluator
    )


def _with_denied(
    candidate: Candidate, faults_of: Callable[[Candidate], list[Finding]], evaluator: Evaluator
) -> Candidate:
    for _ in range(_MOST_ROUNDS):
        faults = faults_of(candidate)
        if not any(fault.nodes for fault in faults):
            break
        candidate = _denying(candidate, faults, evaluator)
    return candidate


def with_cures(best: Candidate, evaluator: Evaluator) -> Candidate:
    """With the options that its remaining findings need, and no others."""
    for rule in dict.fromkeys(fault.rule for fault in best.faults):
        for cure in (with_options_of, _denying):
            faults = [f for f in best.faults if f.rule == rule and f.severity != "note"]
            if cure is _denying:  # a warning alone is not worth a cut
                faults = [f for f in faults if f.severity == "error" or f.entry.no_layer]
            candidate = without_new_faults(cure(best, faults, evaluator), evaluator)
            best = candidate if evaluator.is_better(candidate, best) else best
    for name in list(best.options):
        fewer = evaluator.with_options(best, {k: v for k, v in best.options.items() if k != name})
        if not evaluator.new_faults(fewer) and evaluator.score(fewer) <= evaluator.score(best):
            best = fewer
    for _ in range(_MOST_ROUNDS):  # each list of names includes the one before
        best = with_options_of(
            best, (f for f in best.analysis.findings if f.needs_16_bits), evaluator
        )
    return best


def with_options_of(
    candidate: Candidate, findings: Iterable[Finding], evaluator: Evaluator
) -> Candidate:
    options = {**candidate.options, **{k: v for f in findings for k, v in f.options.items()}}
    return candidate if options == candidate.options else evaluator.with_options(candidate, options)


def _denying(candidate: Candidate, faults: Sequence[Finding], evaluator: Evaluator) -> Candidate:
    analysis = candidate.analysis
    names = [n.label for f in faults for n in f.nodes if analysis.subgraph_of(n) is not None]
    names = list(filter(is_listable, names))
    if not names:
        return candidate
    denied = dict.fromkeys((*analysis.target.options.items(DENIED_NAMES, "onnx"), *names))
    return evaluator.with_options(candidate, {**candidate.options, DENIED_NAMES: ",".join(denied)})
