"""A model's report as plain data. Its keys are a contract: add, but never rename or remove."""

from dataclasses import replace
from typing import Any, get_args

from tidlcheck.estimate.tally import Tally
from tidlcheck.estimate.time.latency import Place
from tidlcheck.findings.analysis import Analysis
from tidlcheck.findings.finding import Finding
from tidlcheck.formats import phrases
from tidlcheck.model.graph import Node
from tidlcheck.targets.target import TIDL_RT


def model_data(analysis: Analysis) -> dict[str, Any]:
    detector = analysis.partition.context.detector
    data: dict[str, Any] = {
        "path": analysis.path,
        "format": analysis.graph.format,
        "soc": analysis.target.chip.id,
        "tidl": analysis.target.version,
        "evidence": analysis.target.evidence,
        "verdict": phrases.verdict_line(analysis),
        "compiles": analysis.compiles,
        "wrong_values": analysis.wrong_values,
        "uncertain": analysis.uncertain,
        "summary": _summary(analysis.tally),
        "latency": _latency(analysis.tally),
        "subgraphs": [
            {
                "index": subgraph.index,
                "nodes": [node.id for node in subgraph.nodes],
                "inputs": list(subgraph.inputs),
                "outputs": list(subgraph.outputs),
            }
            for subgraph in analysis.partition.subgraphs
        ],
        "nodes": [_node(analysis, node) for node in analysis.graph.nodes],
        "findings": [finding_data(finding) for finding in analysis.findings],
    }
    if sdk := analysis.target.sdk:
        data["sdk"] = {"name": sdk.name, "firmware_patch": sdk.needs_patch(data["tidl"])}
    if advice := analysis.target.tools_advice:
        data["tools"] = advice
    if analysis.target.is_for_tidl_rt:
        data["runtime"] = TIDL_RT
    if detector.heads:
        backbone = len(analysis.graph.nodes) - len(detector.absorbed)
        data["detector"] = {"heads": list(detector.heads), "backbone": backbone}
    return data


def rounded(ms: float | None) -> float | None:
    """Four digits: more than the estimate deserves, so that parts add up and can be ranked."""
    return None if ms is None else float(f"{ms:.4g}")


def _summary(tally: Tally) -> dict[str, Any]:
    counts = ("nodes", "offloaded", "subgraphs", "macs", "offloaded_macs")
    sizes = ("crossing_bytes", "weight_bytes")
    return {
        **{name: getattr(tally, name) for name in (*counts, *sizes)},
        "ms": rounded(tally.ms),
        "layers": tally.latency.layers,
    }


def _latency(tally: Tally) -> dict[str, Any] | None:
    if tally.ms is None:
        return None
    latency = tally.latency
    return {
        "low_ms": rounded(latency.range[0]),
        "high_ms": rounded(latency.range[1]),
        **{f"{place}_ms": rounded(latency.ms_at(place)) for place in get_args(Place)},
        "untested": list(latency.untested),
    }


def _node(analysis: Analysis, node: Node) -> dict[str, Any]:
    data: dict[str, Any] = {
        "id": node.id,
        "name": node.name,
        "op": node.op,
        "subgraph": analysis.subgraph_of(node),
        "rules": [reason.rule for reason in analysis.partition.verdicts[node.index].reasons],
        "uncertain": node.index in analysis.uncertain_nodes,
        "ms": None if analysis.tally.ms is None else rounded(analysis.tally.latency.ms_of(node)),
        "source": {
            "module": node.source.module or None,
            "file": node.source.file or None,
            "line": node.source.line,
        },
    }
    if node.index in analysis.stages:
        data["stages"] = list(analysis.stages[node.index])
    return data


def finding_data(finding: Finding) -> dict[str, Any]:
    data: dict[str, Any] = {
        "rule": finding.rule,
        "severity": finding.severity,
        "message": finding.message,
        "nodes": [node.id for node in finding.nodes],
        "remedy": phrases.remedy(replace(finding, command=None)),
        "uncertain": finding.uncertain,
        "fixable": finding.fixable,
        "wrong_values": finding.wrong_values,
        "options": dict(finding.options),
    }
    if finding.edits:
        data[phrases.framework(finding).lower()] = phrases.edit_lines(finding)
    if finding.gain:
        data["what_if"] = {
            "supposing": finding.gain.supposing,
            "summary": _summary(finding.gain.tally),
        }
    return data
