"""The findings that one command cures, and what that gains in all."""

from collections.abc import Sequence
from typing import Literal, NamedTuple

from tidlcheck.advice.what_if import all_accepted
from tidlcheck.findings import dynamic
from tidlcheck.findings.analysis import Analysis
from tidlcheck.findings.finding import Finding, Gain


class Cure(NamedTuple):
    command: Literal["fix", "prepare"]
    findings: Sequence[Finding]
    gain: Gain | None


def cure_of(analysis: Analysis, findings: Sequence[Finding], *, has_routes: bool) -> Cure:
    """A detector needs `prepare`, which also finds the options that a finding asks for."""

    def is_cured(finding: Finding) -> bool:
        is_whole = finding.rewritable in (0, len(finding.nodes))
        return bool((finding.command and is_whole) or (has_routes and finding.options))

    cured = [f for f in findings if f.severity != "note" and is_cured(f)]
    gain = _total_gain(analysis, cured) if cured[1:] else None
    return Cure("prepare" if has_routes else "fix", cured, gain)


def _total_gain(analysis: Analysis, cured: Sequence[Finding]) -> Gain | None:
    if any(finding.rule == dynamic.RULE for finding in cured):
        return None  # only fixed sizes show what the others cost
    freed = {node for finding in cured for node in finding.frees}
    return all_accepted(analysis, list(freed)) if freed and analysis.compiles else None
