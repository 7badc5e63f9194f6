"""How a model stands, without the names of its nodes, so that two exports can be held together."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field

from tidlcheck.diagnose.analysis import Analysis
from tidlcheck.diagnose.finding import Finding
from tidlcheck.rulebook.rows import SEVERITIES


@dataclass(frozen=True)
class Standing:
    subgraphs: int
    severities: Mapping[str, str] = field(default_factory=dict)  # by rule
    operators: Mapping[str, Mapping[str, int]] = field(default_factory=dict)  # by rule

    @classmethod
    def of(cls, analysis: Analysis) -> "Standing":
        severities: dict[str, str] = {}
        operators: dict[str, Counter[str]] = {}
        for finding in analysis.findings:  # the most severe come first
            if finding.severity != "note":
                severities.setdefault(finding.rule, finding.severity)
                operators.setdefault(finding.rule, Counter()).update(n.op for n in finding.nodes)
        return cls(analysis.tally.subgraphs, severities, operators)

    def covers(self, finding: Finding, now: "Standing") -> bool:
        """Whether the finding was there before, as severe and on as many nodes of each operator."""
        rule, known = finding.rule, self.operators.get(finding.rule, {})
        return (
            rule in self.severities
            and SEVERITIES.index(self.severities[rule]) <= SEVERITIES.index(finding.severity)
            and all(now.operators[rule][node.op] <= known.get(node.op, 0) for node in finding.nodes)
        )
