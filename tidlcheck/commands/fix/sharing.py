"""Finds one model for several targets, by improving it for each in turn."""

from collections.abc import Sequence
from dataclasses import replace

from tidlcheck.commands.fix import repair
from tidlcheck.commands.fix.bisecting import equal_result
from tidlcheck.commands.fix.candidate import Candidate, Model
from tidlcheck.commands.fix.evaluator import Evaluator, Tester
from tidlcheck.commands.fix.search import Progress
from tidlcheck.model.equality.comparison import Comparison
from tidlcheck.targets.releases import releases

_MOST_ROUNDS = 3


def shared_result(
    start: Candidate[Model],
    evaluators: Sequence[Evaluator[Model]],
    tester: Tester[Model],
    progress: Progress,
) -> tuple[list[Candidate[Model]], Comparison | None, list[str]]:
    """The model on each target with its options there, the comparison, and what the user should know."""
    if len(evaluators) == 1:
        only, comparison, cautions = equal_result(start, evaluators[0], tester, progress)
        return [only], comparison, cautions
    # The oldest release goes first, since it decides the opset.
    turns = sorted(evaluators, key=lambda each: list(releases()).index(each.target.release.id))
    current = start
    cautions = []
    reached = [_on_each(start, evaluators)]
    for _ in range(_MOST_ROUNDS):
        before = current
        for evaluator in turns:
            progress(f"working for {evaluator.target.name}")
            improved, comparison, more = equal_result(
                evaluator.evaluate(current.model), evaluator, tester, progress
            )
            cautions += more
            if comparison and comparison.equal:
                current = replace(improved, changes=current.changes).after(*improved.changes)
                reached.append(_on_each(current, evaluators))
        if current is before:
            break
    # What helps one target may harm another, so the last model need not be the best.
    best = min(reversed(reached), key=lambda found: _joint_score(found, evaluators))
    return best, tester.compare(best[0].model) if best[0].changes else None, cautions


def _on_each(
    candidate: Candidate[Model], evaluators: Sequence[Evaluator[Model]]
) -> list[Candidate[Model]]:
    judged = (
        (each.evaluate(candidate.model).after(*candidate.changes), each) for each in evaluators
    )
    return [
        repair.with_cures(
            repair.without_new_faults(repair.with_options_for_new_faults(found, each), each), each
        )
        for found, each in judged
    ]


def _joint_score(
    found: Sequence[Candidate[Model]], evaluators: Sequence[Evaluator[Model]]
) -> list[float]:
    """One score for all targets. A new fault on any of them outweighs every gain."""
    scores = []
    for candidate, evaluator in zip(found, evaluators, strict=True):
        faults, *others = evaluator.score(candidate)
        scores.append((evaluator.is_worse(candidate), *faults, *others))
    return [sum(column) for column in zip(*scores, strict=True)]
