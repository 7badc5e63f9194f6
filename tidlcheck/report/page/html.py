"""Fills page.html with the pictures and the data that page.js shows."""

import html
import json
from importlib import resources
from string import Template
from typing import Any

from tidlcheck.cost.latency import Cost
from tidlcheck.cost.sizes import macs_are_exact, macs_by_node
from tidlcheck.diagnose.analysis import Analysis
from tidlcheck.diagnose.finding import Finding
from tidlcheck.graph import Graph, Node
from tidlcheck.report import phrases, timing
from tidlcheck.report.picture.dot import Drawing
from tidlcheck.report.picture.svg import drawn
from tidlcheck.rulebook.conditions import wording
from tidlcheck.targets.catalogue import catalogue
from tidlcheck.words import dims, printable, scaled, shortened, two_digits
from tidlcheck.workflow.outcome import Outcome


def render(outcome: Outcome) -> str:
    analysis = outcome.analysis
    drawing, pictures = drawn(analysis, _sources)
    runs = [box for box in drawing.boxes if box.is_run]
    run_of = {node.index: box.id for box in runs for node in box.nodes}
    data = {
        "path": analysis.path,
        "target": phrases.target_line(analysis.target),
        "verdict": phrases.verdict(analysis),
        "time": timing.time_line(analysis.tally),
        "costliest": [_cost(analysis, cost) for cost in timing.costliest(analysis)],
        "passed": outcome.passed,
        "cautions": [f"Uncertain: {line}" for line in phrases.caution_lines(analysis)]
        + [f"Failed: {gate}" for gate in outcome.failed_gates],
        "commands": phrases.commands(outcome),
        "findings": [_finding(outcome, drawing, finding) for finding in analysis.findings],
        "nodes": [{**_node(analysis, n), "run": run_of.get(n.index)} for n in analysis.graph.nodes],
    }
    names = ["whole", *(box.id for box in runs)]
    files = resources.files("tidlcheck.report.page")
    return Template((files / "page.html").read_text("utf-8")).substitute(
        title=html.escape(printable(analysis.path)),
        style=(files / "page.css").read_text("utf-8"),
        script=(files / "page.js").read_text("utf-8"),
        data=json.dumps(_all_printable(data)).replace("<", "\\u003c"),
        pictures="\n".join(
            f'<template id="picture-{name}">{svg[svg.index("<svg") :]}</template>'
            for name, svg in zip(names, pictures, strict=True)
        ),
    )


def _sources(drawing: Drawing) -> list[str]:
    runs = (box for box in drawing.boxes if box.is_run)
    return [drawing.whole(with_legend=False), *map(drawing.opened, runs)]


def _all_printable(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _all_printable(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_all_printable(item) for item in value]
    return printable(value) if isinstance(value, str) else value


def _finding(outcome: Outcome, drawing: Drawing, finding: Finding) -> dict[str, Any]:
    suppressed = (
        f" (suppressed: {outcome.suppressed[finding]})" if finding in outcome.suppressed else ""
    )
    return {
        "number": drawing.number(finding),
        "rule": finding.rule,
        "severity": finding.severity,
        "title": phrases.title(finding) + suppressed,
        "details": list(finding.details[:6]),
        "remedy": phrases.remedy(finding),
        "gain": phrases.cost_line(outcome.analysis, finding),
        "nodes": [node.index for node in finding.nodes],
    }


def _cost(analysis: Analysis, cost: Cost) -> dict[str, Any]:
    node = cost.node or analysis.graph.producers.get(cost.tensor)
    name, what = timing.subject(analysis, cost)
    return {
        "name": name,
        "text": f"{two_digits(cost.ms)} ms: {what}; bound by {cost.bound}",
        "share": cost.ms / analysis.tally.latency.ms,
        "node": node.index if node else None,
    }


def _node_time(analysis: Analysis, node: Node) -> str | None:
    cost = analysis.tally.latency.by_node.get(node.index)
    if cost is None or analysis.tally.ms is None:
        return None
    return f"an estimated {two_digits(cost.ms)} ms, bound by {cost.bound}"


def _node(analysis: Analysis, node: Node) -> dict[str, Any]:
    graph, subgraph = analysis.graph, analysis.subgraph_of(node)
    place = "On the CPU" if subgraph is None else f"On the C7x, in subgraph {subgraph}"
    place += (
        ", in the detection layer"
        if node.index in analysis.partition.context.detector.absorbed
        else ""
    )
    place += ", in a fused pattern" if node.index in analysis.partition.assessment.fused else ""
    macs = macs_by_node(graph)[node.index]
    return {
        "title": f"{node.index}:{node.op}",
        "name": node.label,
        "place": place + (" (uncertain)" if node.index in analysis.uncertain_nodes else ""),
        "macs": scaled(macs, "MACs") if macs and macs_are_exact(graph) else None,
        "time": _node_time(analysis, node),
        "reasons": [
            [reason.rule, reason.text, reason.remedy or catalogue()[reason.rule].remedy]
            for reason in analysis.partition.verdicts[node.index].reasons
        ],
        "inputs": [_tensor(graph, name) for name in node.inputs if name],
        "outputs": [_tensor(graph, name) for name in node.outputs if name],
        "attributes": [
            [name, shortened(wording(value), 200)] for name, value in node.attributes.items()
        ],
    }


def _tensor(graph: Graph, name: str) -> list[str]:
    tensor = graph.tensors[name]
    return [
        name,
        f"{dims(tensor.shape)} {tensor.dtype or ''}{(', stored' if tensor.stored else '')}",
    ]
