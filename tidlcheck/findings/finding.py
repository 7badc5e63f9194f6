"""A finding: one cause, with the nodes that it touches."""

from collections.abc import Hashable, Iterable, Mapping
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from tidlcheck.base.terms import SEVERITIES, Severity
from tidlcheck.estimate.tally import Tally
from tidlcheck.model.graph import Node
from tidlcheck.targets.catalogue import Harm, Rule, catalogue
from tidlcheck.tidl.partition.results import Problem


class Gain(NamedTuple):
    """The partition that a change would give, found by partitioning again."""

    supposing: str
    tally: Tally


@dataclass(frozen=True)
class Command:
    """A tidlcheck command that helps, without the model and the target."""

    name: Literal["fix", "meta-arch", "cut"]
    input_shapes: Mapping[str, str] = field(default_factory=dict)  # guesses for open sizes


@dataclass(frozen=True)
class Edit:
    """A remedy in the terms of the model's source."""

    code: str  # an expression in x, a module, or for the export its statements
    instead_of: str = ""  # empty for the export
    equal: bool = True  # otherwise the network needs training
    first: tuple[str, ...] = ()  # statements that go before the expression
    nodes: int = 0  # how many of the finding's nodes it is for, if not all
    framework: Literal["PyTorch", "Keras"] = "PyTorch"


FIX = Command("fix")
_NOT_OF_NODES = ("grouping", "subgraph", "model", "chip")


@dataclass(frozen=True, eq=False)
class Finding:
    rule: str
    severity: Severity
    title: str
    details: tuple[str, ...]
    remedy: str
    nodes: tuple[Node, ...] = ()
    also: tuple[str, ...] = ()  # the other rules that refuse the same nodes
    uncertain: bool = False
    stops: bool = False  # the compile stops, or its result cannot run
    on_cpu: bool = False  # it is why its nodes are on the CPU
    cost_ms: float = 0.0  # orders findings of one severity
    frees: tuple[Node, ...] = ()  # the nodes that would be offloaded without this cause
    is_foldable: bool = False  # its nodes compute only on shapes and constants
    gain: Gain | None = None
    rewritable: int = 0  # how many of its nodes `fix` has a rewrite for, if not all
    denial: str = ""  # how to keep its nodes from TIDL, where that is a way out
    command: Command | None = None
    options: Mapping[str, object] = field(default_factory=dict)  # TI's options that would cure it
    needs_16_bits: bool = False  # for its nodes; `options` then names them
    edits: tuple[Edit, ...] = ()
    is_surveyable: bool = False  # it is uncertain, and a survey would settle that
    is_symptom: bool = False  # its nodes only suffer from a cause elsewhere, such as an open size

    @property
    def entry(self) -> Rule:
        return catalogue()[self.rule]

    @property
    def culprits(self) -> tuple[Node, ...]:
        """The nodes whose source is worth a look."""
        is_of_the_whole = self.entry.subject in _NOT_OF_NODES or (self.command and not self.fixable)
        return () if self.is_symptom or is_of_the_whole else self.nodes

    @property
    def harms(self) -> Harm:
        return "nothing" if self.on_cpu and not self.stops else self.entry.harms

    @property
    def wrong_values(self) -> bool:
        return self.harms == "values"

    @property
    def is_fault(self) -> bool:
        """Whether it threatens the compile or the result, beyond what a 16-bit list cures."""
        if self.severity == "error":
            return True
        harmful = self.harms != "nothing" and not self.needs_16_bits
        return harmful and self.entry.is_avoided(self.severity)

    @property
    def doubts_the_whole(self) -> bool:
        doubts = self.entry.doubts
        is_unsure_error = self.severity == "error" and self.uncertain
        return is_unsure_error or doubts == "report" or (doubts == "nodes" and not self.nodes)

    @property
    def is_harmless(self) -> bool:
        """A sure note that explains no CPU node, and no fault that any release or chip has shown."""
        is_sure = not self.uncertain and self.entry.doubts == "nothing"
        is_of_fault = self.entry.is_avoided("note") or self.rule.startswith("fault.")
        return (
            self.severity == "note"
            and is_sure
            and not (is_of_fault or self.wrong_values or self.on_cpu)
        )

    @property
    def fixable(self) -> bool:
        return self.command is not None and self.command.name == "fix"

    @property
    def message(self) -> str:
        return " ".join((f"{self.title}.", *self.details, *self.also))


def findings_from(problems: Iterable[Problem]) -> list[Finding]:
    """One finding for each rule, at the highest severity met.

    Wrong values are kept apart by severity and remedy, since every such node needs attention.
    """
    groups: dict[Hashable, list[Problem]] = {}
    for problem in problems:
        reason = problem.reason
        apart = catalogue()[reason.rule].harms in ("values", "precision")
        key = (reason.rule, reason.severity, reason.remedy) if apart else reason.rule
        groups.setdefault(key, []).append(problem)
    return list(map(_finding, groups.values()))


def _finding(problems: list[Problem]) -> Finding:
    severity = min(map(_severity, problems), key=SEVERITIES.index)
    met = [problem for problem in problems if _severity(problem) == severity]
    first = met[0].reason
    entry = catalogue()[first.rule]
    return Finding(
        rule=entry.id,
        severity=severity,
        title=entry.summary,
        details=tuple(dict.fromkeys(problem.reason.text for problem in met)),
        remedy=first.remedy or entry.remedy,
        nodes=tuple(dict.fromkeys(node for problem in met for node in problem.nodes)),
        uncertain=all(problem.reason.uncertain for problem in met),
        is_surveyable=all(problem.reason.is_surveyable for problem in met),
        stops=severity == "error" and entry.harms == "run",
        options=entry.options if first.options is None else first.options,
        needs_16_bits=entry.widen and first.options is None,
    )


def _severity(problem: Problem) -> Severity:
    return problem.reason.severity or "warning"
