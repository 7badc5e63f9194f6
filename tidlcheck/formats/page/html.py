"""Fills page.html with the pictures and the data that its scripts show."""

import html
import json
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from importlib import resources
from pathlib import Path
from string import Template
from typing import Any

from tidlcheck.base.files import shareable_path
from tidlcheck.base.terms import SEVERITIES
from tidlcheck.base.words import NAME_WIDTH, counted, listed, printable
from tidlcheck.findings.analysis import Analysis
from tidlcheck.findings.finding import Finding
from tidlcheck.findings.verdict import verdict_on
from tidlcheck.formats import next_steps, phrases, timing
from tidlcheck.formats.page.nodes import node_data
from tidlcheck.formats.page.times import costs_by_node, time_data
from tidlcheck.formats.picture.boxes import Box
from tidlcheck.formats.picture.dot import Drawing
from tidlcheck.formats.picture.svg import drawn
from tidlcheck.formats.sources import file_name, place_lines
from tidlcheck.workflow.outcome import Outcome
from tidlcheck.workflow.repository import within_package

_SCRIPTS = ("view.js", "panels.js", "figures.js", "page.js")


def render(
    outcome: Outcome,
    inputs: Sequence[Path],
    commands: Sequence[str] = (),
    accuracy: Mapping[str, Any] | None = None,
) -> str:
    """The page. It is passed around, so it shows none of `inputs` by its absolute path.

    `commands` take the place of the next ones that it would suggest.
    """
    analysis = outcome.analysis
    drawing, pictures = drawn(analysis, _sources)
    runs = [box for box in drawing.boxes if box.is_run]
    run_of = {node.index: box.id for box in runs for node in box.nodes}
    costs = costs_by_node(analysis)
    data = {
        "target": phrases.target_line(analysis.target),
        "verdict": phrases.verdict(analysis),
        "severity": verdict_on(analysis).severity if outcome.passed else "error",
        "time": timing.time_line(analysis.tally),
        "count": _count(outcome),
        "costliest": time_data(analysis),
        "accuracy": accuracy,
        "remarks": list(filter(None, _remarks(analysis))),
        "survey": phrases.survey_line(analysis),
        "cautions": [f"Uncertain: {line}" for line in phrases.caution_lines(analysis)]
        + [f"Failed: {gate}" for gate in outcome.failed_gates.values()],
        **({"commands": list(commands), "guess": None} if commands else _next_steps(outcome)),
        "findings": [_finding(outcome, drawing, finding) for finding in analysis.findings],
        "nodes": [
            {**node_data(analysis, n, costs.get(n.index, ())), "run": run_of.get(n.index)}
            for n in analysis.graph.nodes
        ],
        "order": [node.index for node in analysis.graph.in_flow_order],
        "runs": {box.id: _run_title(analysis, box) for box in runs},
    }
    names = ["whole", *(box.id for box in runs)]
    files = resources.files("tidlcheck.formats.page")
    return Template((files / "page.html").read_text("utf-8")).substitute(
        title=html.escape(printable(shareable_path(analysis.path))),
        style=(files / "page.css").read_text("utf-8"),
        script="\n".join((files / name).read_text("utf-8") for name in _SCRIPTS),
        data=json.dumps(_all_printable(data, _shared_names(analysis, inputs))).replace(
            "<", "\\u003c"
        ),
        pictures="\n".join(
            f'<template id="picture-{name}">{svg[svg.index("<svg") :]}</template>'
            for name, svg in zip(names, pictures, strict=True)
        ),
    )


def _remarks(analysis: Analysis) -> tuple[str, ...]:
    is_read = analysis.target.evidence == "read"
    return phrases.ONLY_READ * is_read, analysis.target.tools_advice


def _sources(drawing: Drawing) -> list[str]:
    runs = (box for box in drawing.boxes if box.is_run)
    return [drawing.whole(with_legend=False), *map(drawing.opened, runs)]


def _shared_names(analysis: Analysis, inputs: Sequence[Path]) -> dict[str, str]:
    """What to show in place of each absolute path that a text may hold, the longest first."""
    names = {str(path): shareable_path(str(path)) for path in inputs}
    for source in {node.source.file: node.source for node in analysis.graph.nodes}.values():
        if not within_package(source.file):
            names[file_name(source)] = shareable_path(source.file)
    return {old: names[old] for old in sorted(names, key=len, reverse=True) if old != names[old]}


def _all_printable(value: Any, names: Mapping[str, str]) -> Any:
    if isinstance(value, dict):
        return {key: _all_printable(item, names) for key, item in value.items()}
    if isinstance(value, list):
        return [_all_printable(item, names) for item in value]
    if not isinstance(value, str):
        return value
    for old, new in names.items():
        value = value.replace(old, new)
    return printable(value)


def _count(outcome: Outcome) -> str:
    counts = Counter(finding.severity for finding in outcome.findings)
    parts = [counted(counts[severity], severity) for severity in SEVERITIES if counts[severity]]
    return f"{listed(parts)}." if parts else "No findings."


def _next_steps(outcome: Outcome) -> dict[str, Any]:
    """The commands to run next, which for a model that needs no change is `script`."""
    model = shareable_path(outcome.analysis.path)
    invocation = outcome.invocation.shareable()
    command = next_steps.next_command(replace(outcome, invocation=invocation), model)
    if command or not outcome.analysis.passes:
        return {"commands": [command] if command else [], "guess": next_steps.hint(outcome)}
    compiling = next_steps.script_command(model, invocation, {})
    return {"commands": [compiling], "guess": next_steps.RANDOM_HINT}


def _run_title(analysis: Analysis, run: Box) -> str:
    subgraph = analysis.subgraph_of(run.nodes[0])
    side = "the CPU" if subgraph is None else f"C7x #{subgraph}"
    first, last = (analysis.graph.title(run.nodes[end], NAME_WIDTH) for end in (0, -1))
    return f"{counted(len(run.nodes), 'node')} on {side}, from {first} to {last}"


def _finding(outcome: Outcome, drawing: Drawing, finding: Finding) -> dict[str, Any]:
    why = outcome.suppressed.get(finding)
    return {
        "number": drawing.number(finding),
        "rule": finding.rule,
        "severity": finding.severity,
        "title": phrases.title(finding) + (f" (suppressed: {why})" if why else ""),
        "places": place_lines(outcome.analysis.graph, finding.culprits, 8),
        "details": phrases.details(finding, 8),
        "remedy": phrases.remedy(finding),
        "framework": phrases.framework(finding),
        "edits": phrases.edit_lines(finding),
        "gain": str(phrases.effect_of_cure(outcome.analysis, finding) or ""),
        "nodes": [node.index for node in finding.nodes],
    }
