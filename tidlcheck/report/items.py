"""Results as one flat list, for the formats that CI services read."""

import os
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from tidlcheck.report import phrases
from tidlcheck.words import printable
from tidlcheck.workflow.outcome import Result, Unusable

GATE, UNUSABLE = "tidlcheck.gate", "tidlcheck.unusable"


@dataclass(frozen=True)
class Item:
    rule: str
    severity: str
    title: str
    text: str
    nodes: tuple[str, ...] = ()


def path_of(result: Result) -> str:
    """Relative to the repository if it lies in it, since that is how CI services name files."""
    given = Path(result.path if isinstance(result, Unusable) else result.analysis.path)
    path = Path(os.path.normpath(given.absolute()))
    root = next((f for f in (Path.cwd(), *Path.cwd().parents) if (f / ".git").exists()), Path.cwd())
    return (path.relative_to(root) if path.is_relative_to(root) else path).as_posix()


def items_of(result: Result) -> Iterator[Item]:
    if isinstance(result, Unusable):
        yield Item(UNUSABLE, "error", "The file could not be checked", printable(result.error))
        return
    analysis = result.analysis
    for finding in result.findings:
        yield Item(
            rule=finding.rule,
            severity=finding.severity,
            title=printable(phrases.title(finding)),
            text=printable(phrases.summary(analysis, finding)),
            nodes=tuple(printable(analysis.graph.title(node)) for node in finding.nodes),
        )
    for gate in map(printable, result.failed_gates):
        yield Item(GATE, "error", gate, gate)
    if cautions := phrases.caution_lines(analysis):
        text = printable("The prediction is uncertain. " + " ".join(cautions))
        yield Item("tidlcheck.uncertain", "note", "The prediction is uncertain", text)
