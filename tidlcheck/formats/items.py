"""Results as one flat list, for the formats that CI services read."""

import os
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from tidlcheck.base.words import printable
from tidlcheck.findings.finding import Finding
from tidlcheck.formats import phrases
from tidlcheck.formats.sources import places_of
from tidlcheck.workflow.outcome import Outcome, Result, Unusable
from tidlcheck.workflow.repository import PythonFiles, repository_root

GATE = "tidlcheck.gate"
UNUSABLE = "tidlcheck.unusable"
UNCERTAIN = "tidlcheck.uncertain"
# The summary and the remedy of each item that is no finding.
OWN_RULES = {
    GATE: ("A gate failed", "Change the model, or the gate in the settings."),
    UNUSABLE: ("The file could not be checked", "Give a whole ONNX or TFLite model."),
    UNCERTAIN: ("The prediction is uncertain", "Compile once, and run tidlcheck verify."),
}


@dataclass(frozen=True)
class Item:
    rule: str
    severity: str
    title: str
    text: str
    nodes: tuple[str, ...] = ()
    file: str = ""  # the code that made its nodes, if it is in the repository
    line: int = 1
    subject: str = ""  # tells it from others of its rule, and holds no count or size


def path_of(result: Result) -> str:
    """The path from the repository's root if it lies there, since CI services name files so."""
    given = Path(result.path if isinstance(result, Unusable) else result.analysis.path)
    path = Path(os.path.normpath(given.absolute()))
    root = repository_root()
    return (path.relative_to(root) if path.is_relative_to(root) else path).as_posix()


def with_targets(results: Sequence[Result]) -> Iterator[tuple[Result, str]]:
    """Each result, and its target if that is needed to tell it from another of the same model."""
    counts = Counter(map(path_of, results))
    for result in results:
        if isinstance(result, Outcome) and counts[path_of(result)] > 1:
            target = result.analysis.target  # by its id, since CI services follow these names
            yield result, f"{target.chip.id.upper()}, TIDL {target.version}"
        else:
            yield result, ""


def name_of(result: Result, target: str) -> str:
    return f"{path_of(result)} on {target}" if target else path_of(result)


def items_of(result: Result, code: PythonFiles | None = None, target: str = "") -> Iterator[Item]:
    """The items of the results. With `code`, a finding has one for each line that made its nodes."""
    for item in _items(result, code):
        subject = name_of(result, target) if item.file else target
        yield replace(item, text=f"{printable(subject)}: {item.text}") if subject else item


def _items(result: Result, code: PythonFiles | None) -> Iterator[Item]:
    if isinstance(result, Unusable):
        yield Item(UNUSABLE, "error", OWN_RULES[UNUSABLE][0], printable(result.error))
        return
    for finding in result.findings:
        yield from _items_of_finding(result, finding, code)
    for gate, why in result.failed_gates.items():
        yield Item(GATE, "error", printable(why), printable(why), subject=gate)
    if cautions := phrases.caution_lines(result.analysis):
        text = printable("The prediction is uncertain. " + " ".join(cautions))
        yield Item(UNCERTAIN, "note", OWN_RULES[UNCERTAIN][0], text)


def _items_of_finding(outcome: Outcome, finding: Finding, code: PythonFiles | None) -> list[Item]:
    graph = outcome.analysis.graph
    titles = {node: printable(graph.title(node)) for node in finding.nodes}
    whole = Item(
        rule=finding.rule,
        severity=finding.severity,
        title=printable(phrases.title(finding)),
        text=printable(phrases.summary(outcome.analysis, finding)),
        nodes=tuple(titles.values()),
        subject=printable(finding.nodes[0].op)
        if finding.entry.subject == "operator" and finding.nodes
        else "",
    )
    on_lines = [
        replace(whole, nodes=tuple(titles[node] for node in place.nodes), file=file, line=line)
        for place in places_of(graph, finding.culprits)
        if code and (line := place.source.line) and (file := code.find(place.source.file))
    ]
    return on_lines or [whole]
