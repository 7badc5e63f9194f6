"""Operators in a team's rule file that match nothing, and so are probably misspelt."""

from collections.abc import Iterator
from functools import cache

from tidlcheck.base import isolated
from tidlcheck.base.terms import FORMATS
from tidlcheck.base.words import nearest
from tidlcheck.model.graph import Graph
from tidlcheck.model.onnx import in_helper
from tidlcheck.targets.rule_files import table
from tidlcheck.targets.target import Target
from tidlcheck.tidl.partition.results import Problem
from tidlcheck.tidl.rulebook.judge import Reason

# A name that is like no operator may be a custom one, which only some of the team's models have.
_LIKENESS_OF_A_SLIP = 0.7


def team_rule_problems(graph: Graph, target: Target) -> Iterator[Problem]:
    if not target.team.operators:
        return
    at_hand = {node.op for node in graph.nodes}.union(*(table(f"{f}-operators") for f in FORMATS))
    lowered = set(map(str.lower, at_hand))
    for name in dict.fromkeys(target.team.operators):
        if name.lower() in lowered or name.lower() in map(str.lower, _all_operators()):
            continue
        candidates = sorted(at_hand | _all_operators(), key=lambda op: (not op.isupper(), op))
        text = f"The entry for {name} has no effect on this model"
        if close := nearest(name, candidates, _LIKENESS_OF_A_SLIP):
            text += f" (did you mean {close}?)"
        yield Problem(Reason("team.unknown-operator", f"{text}.", "warning" if close else "note"))


@cache
def _all_operators() -> frozenset[str]:
    from tidlcheck.model.tflite.reader import operator_names

    of_onnx = isolated.call(in_helper.operator_names)
    return frozenset((*operator_names(), *of_onnx))
