"""A finding: one cause, with the nodes that it touches."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal

from tidlcheck.cost.tally import Tally
from tidlcheck.graph import Node
from tidlcheck.partition.results import Problem
from tidlcheck.severity import SEVERITIES, Severity
from tidlcheck.targets.catalogue import Rule, catalogue


@dataclass(frozen=True)
class Gain:
    """The partition that a change would give, found by partitioning again."""

    supposing: str
    tally: Tally


@dataclass(frozen=True)
class Command:
    """A tidlcheck command that helps, without the model and the target."""

    name: Literal["fix", "meta-arch"]
    flags: str = ""


FIX = Command("fix")


@dataclass(frozen=True, eq=False)
class Finding:
    rule: str
    severity: Severity
    title: str
    details: tuple[str, ...]
    remedy: str
    nodes: tuple[Node, ...] = ()
    uncertain: bool = False
    stops: bool = False  # the compile stops, or its result cannot run
    on_cpu: bool = False  # it is why its nodes are on the CPU
    harm: float = 0.0  # orders findings of one severity
    gain: Gain | None = None
    rewritable: int = 0  # how many of its nodes `fix` has a rewrite for, if not all
    denial: str = ""  # how to deny its nodes, where that is a way out
    command: Command | None = None

    @property
    def entry(self) -> Rule:
        return catalogue()[self.rule]

    @property
    def fixable(self) -> bool:
        return self.command is not None and self.command.name == "fix"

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
                stops=severity == "error" and catalogue()[rule].stops,
            )
        )
    return findings


def _severity(problem: Problem) -> Severity:
    return problem.reason.severity or "warning"
