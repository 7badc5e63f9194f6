"""A model's analysis together with what the gates made of it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from tidlcheck.findings.analysis import Analysis
from tidlcheck.findings.finding import Finding
from tidlcheck.workflow.baseline_entry import BaselineEntry
from tidlcheck.workflow.invocation import Invocation


@dataclass(frozen=True)
class Outcome:
    analysis: Analysis
    failing: Sequence[Finding] = ()  # the findings that fail the check
    failed_gates: Mapping[str, str] = field(default_factory=dict)  # why, by the gate's name
    suppressed: Mapping[Finding, str] = field(default_factory=dict)  # by "ignore" or "baseline"
    invocation: Invocation = field(default_factory=Invocation)
    has_baseline: bool = False
    before: BaselineEntry | None = None  # the model's entry there

    @classmethod
    def ungated(cls, analysis: Analysis) -> "Outcome":
        errors = [finding for finding in analysis.findings if finding.severity == "error"]
        return cls(analysis, errors, invocation=Invocation.of(analysis.target))

    @property
    def passed(self) -> bool:
        return not self.failing and not self.failed_gates

    @property
    def findings(self) -> list[Finding]:
        return [finding for finding in self.analysis.findings if finding not in self.suppressed]


class Unusable(NamedTuple):
    """A file that could not be checked."""

    path: str
    error: str


Result = Outcome | Unusable


def all_passed(results: Sequence[Result]) -> bool:
    return all(isinstance(result, Outcome) and result.passed for result in results)
