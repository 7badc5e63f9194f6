"""A model's findings counted by operator, so that an export that renames its nodes still matches."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field

from tidlcheck.base.terms import SEVERITIES, Severity
from tidlcheck.findings.analysis import Analysis
from tidlcheck.findings.finding import Finding
from tidlcheck.targets.rule_files import table

_SHARE_MARGIN = 0.01


@dataclass(frozen=True)
class BaselineEntry:
    subgraphs: int
    macs: int
    cpu_macs: int
    severities: Mapping[str, Severity] = field(default_factory=dict)  # by rule
    operators: Mapping[str, Mapping[str, int]] = field(default_factory=dict)  # by rule
    weight_bytes: int | None = None  # a baseline of version 1 has none
    # Those that cost time, with a list as its length. A baseline before version 3 has none.
    options: Mapping[str, int] = field(default_factory=dict)
    ms: float | None = None  # only shown, since a refit moves it. None before version 3

    @classmethod
    def of(cls, analysis: Analysis) -> "BaselineEntry":
        severities: dict[str, Severity] = {}
        operators: dict[str, Counter[str]] = {}
        for finding in analysis.findings:  # the most severe come first
            if finding.severity != "note":
                severities.setdefault(finding.rule, finding.severity)
                operators.setdefault(finding.rule, Counter()).update(_subjects(finding))
        tally = analysis.tally
        given = analysis.target.options
        options = {
            name: len(analysis.partition.context.listed(name))
            if cost == "names"
            else given.number(name)
            for name, cost in table("options-that-cost-time").items()
        }
        sizes = tally.subgraphs, tally.macs, tally.cpu_macs
        ms = None if tally.ms is None else float(f"{tally.ms:.2g}")
        return cls(*sizes, severities, operators, tally.weight_bytes, options, ms)

    def lost_macs_since(self, before: "BaselineEntry") -> bool:
        """Whether the CPU has more to compute, and a clearly larger share of the model."""
        new, old = (s.cpu_macs / max(s.macs, 1) for s in (self, before))
        return self.cpu_macs > before.cpu_macs and new > old + _SHARE_MARGIN

    def covers(self, finding: Finding, now: "BaselineEntry") -> bool:
        """Whether the finding was there before, as severe and on as many nodes of each operator."""
        rule = finding.rule
        known = self.operators.get(finding.rule, {})
        return (
            rule in self.severities
            and SEVERITIES.index(self.severities[rule]) <= SEVERITIES.index(finding.severity)
            and all(now.operators[rule][op] <= known.get(op, 0) for op in _subjects(finding))
        )


def _subjects(finding: Finding) -> list[str]:
    return [node.op for node in finding.nodes] or ["(model)"] * max(len(finding.details), 1)
