"""A finding: one cause, with the nodes that it touches."""

from collections.abc import Iterable
from dataclasses import dataclass

from tidlcheck.cost.tally import Tally
from tidlcheck.graph import Node
from tidlcheck.partition.results import Problem
from tidlcheck.rulebook.rows import SEVERITIES
from tidlcheck.targets.catalogue import catalogue


@dataclass(frozen=True)
class Gain:
    """The partition that a change would give, found by partitioning again."""

    supposing: str
    tally: Tally


@dataclass(frozen=True, eq=False)
class Finding:
    rule: str
    severity: str
    title: str
    details: tuple[str, ...]
    remedy: str
    nodes: tuple[Node, ...] = ()
    uncertain: bool = False
    stops: bool = False  # the compile stops, or its result cannot run
    on_cpu: bool = False  # it is why its nodes are on the CPU
    harm: float = 0.0  # orders findings of one severity
    gain: Gain | None = None
    fixable: int = 0  # how many of its nodes `tidlcheck fix` has a rewrite for, if that was counted
    denial: str = ""  # how to deny its nodes, where that is a way out
    command: str = ""  # a tidlcheck command that helps, without the model and the target

    @property
    def message(self) -> str:
        return " ".join((f"{self.title}.", *self.details))


def findings_from(problems: Iterable[Problem]) -> list[Finding]:
    """One finding for each rule, at the highest severity met."""
    by_rule: dict[str, list[Problem]] = {}
    for problem in problems:
        by_rule.setdefault(problem.reason.rule, []).append(problem)
    findings = []
    for rule, met in by_rule.items():
        severity = min(map(_severity, met), key=SEVERITIES.index)
        met = [problem for problem in met if _severity(problem) == severity]
        findings.append(
            Finding(
                rule=rule,
                severity=severity,
                title=catalogue()[rule].summary,
                details=tuple(dict.fromkeys(problem.reason.text for problem in met)),
                remedy=met[0].reason.remedy or catalogue()[rule].remedy,
                nodes=tuple(dict.fromkeys(node for problem in met for node in problem.nodes)),
                uncertain=all(problem.reason.uncertain for problem in met),
                stops=severity == "error",
            )
        )
    return findings


def _severity(problem: Problem) -> str:
    return "error" if problem.reason.effect == "stop" else problem.reason.effect
