"""The verdict on a model, in words."""

from dataclasses import dataclass

from tidlcheck.base.terms import Severity
from tidlcheck.findings.analysis import NOTHING_OFFLOADED, PC_ONLY, Analysis


@dataclass(frozen=True)
class Verdict:
    words: str
    severity: Severity | None  # None if nothing is expected to go wrong
    sure: bool

    def __str__(self) -> str:
        return self.words if self.sure else f"{self.words} (uncertain)"


def verdict_on(analysis: Analysis) -> Verdict:
    """The worst that the findings foresee. An error stays sure whatever else is in doubt."""
    serious = [f for f in analysis.findings if f.severity != "note"]
    errors = [finding for finding in serious if finding.severity == "error"]
    for words, met in (
        ("Will not compile or run", [f for f in errors if f.stops]),
        ("Computes wrong values", [f for f in errors if f.wrong_values]),
        ("Runs on the CPU, not on the C7x", [f for f in errors if f.rule == NOTHING_OFFLOADED]),
        ("Runs only on a PC, not on a board", [f for f in errors if f.rule == PC_ONLY]),
    ):
        if met:
            return Verdict(words, "error", not all(finding.uncertain for finding in met))
    if errors:  # a team's rule file may make any finding one
        return Verdict("Has errors", "error", True)
    bits = analysis.target.options.number("tensor_bits")
    for words, met in (
        ("May not compile or run", [f for f in serious if f.harms == "run"]),
        ("May compute wrong values", [f for f in serious if f.wrong_values]),
        (f"At risk at {bits} bits", [f for f in serious if f.harms == "precision"]),
    ):
        if met:
            sure = not (analysis.uncertain or all(finding.uncertain for finding in met))
            return Verdict(words, "warning", sure)
    if any(finding.wrong_values and not finding.uncertain for finding in analysis.findings):
        on_cpu = ", and with CPU nodes" if analysis.tally.cpu_nodes else ""
        return Verdict(
            f"Works, but with slightly other values{on_cpu}", None, not analysis.uncertain
        )
    words = "Works, but with CPU nodes" if analysis.tally.cpu_nodes else "Expected to work"
    return Verdict(words, None, not analysis.uncertain)
