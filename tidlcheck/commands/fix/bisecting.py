"""Finds the rewrites that change a model's outputs, so that each costs only itself."""

from bisect import bisect_left
from collections import Counter

from tidlcheck.base.words import some
from tidlcheck.commands.fix.candidate import Candidate, Model
from tidlcheck.commands.fix.evaluator import Evaluator, Tester
from tidlcheck.commands.fix.search import Progress, best_from
from tidlcheck.model.equality.comparison import Comparison

# After so many of its nodes have failed, a rewrite is dropped for all the others too.
_MOST_FAILURES = 3


def equal_result(
    start: Candidate[Model], evaluator: Evaluator[Model], tester: Tester[Model], progress: Progress
) -> tuple[Candidate[Model], Comparison | None, list[str]]:
    """The best result that passes the test, its comparison, and what the user should know."""
    dropped: dict[str, list[str]] = {}  # the labels of nodes, by the summary of their rewrite
    failures: Counter[str] = Counter()

    def attempt(excluded: frozenset[str]) -> tuple[Candidate[Model], Comparison | None, list[str]]:
        evaluator.excluded = excluded
        best, obstacles = best_from(start, evaluator, progress)
        if not best.changes:
            return best, None, obstacles
        progress("running both models")
        return best, tester.compare(best.model), obstacles

    excluded: frozenset[str] = frozenset()
    while True:
        best, comparison, obstacles = attempt(excluded)
        steps = [
            (c.summary, *pair)
            for c in best.changes
            for pair in zip(c.node_ids, c.nodes, strict=True)
        ]
        if comparison is None or comparison.equal or not steps:
            return best, comparison, [*obstacles, *map(_about, dropped.items())]
        progress("looking for the rewrite that changes the outputs")
        ids = [node_id for _, node_id, _ in steps]

        def fails_with_first(
            count: int, excluded: frozenset[str] = excluded, ids: list[str] = ids
        ) -> bool:
            found = attempt(excluded.union(ids[count:]))[1]
            return found is not None and not found.equal

        summary, node_id, _ = steps[bisect_left(range(1, len(steps)), True, key=fails_with_first)]
        failures[summary] += 1
        for kind, other, label in steps:
            if other == node_id or (kind == summary and failures[summary] >= _MOST_FAILURES):
                excluded |= {other}
                dropped.setdefault(kind, []).append(label)


def _about(dropped: tuple[str, list[str]]) -> str:
    summary, labels = dropped
    return f'A rewrite ("{summary}") changed the outputs in the test, and was dropped for {some(labels, 2)}.'
