"""Where the page says that the time goes."""

from collections.abc import Mapping, Sequence
from typing import Any

from tidlcheck.base.words import two_digits
from tidlcheck.estimate.time.latency import Cost
from tidlcheck.findings.analysis import Analysis
from tidlcheck.formats import timing
from tidlcheck.model.graph import Node

_MOST_LAYERS = 5
_MOST_MODULES = 4


def time_data(analysis: Analysis) -> dict[str, Any]:
    def row(name: str, what: str, cost: Cost, nodes: Sequence[Node]) -> dict[str, Any]:
        return {
            "name": name,
            "figure": f"{two_digits(cost.ms)} ms",
            "kind": _kind(cost),
            "text": f"{what}; bound by {cost.bound}",
            "share": round(cost.ms / analysis.tally.latency.ms, 4),
            "nodes": [node.index for node in nodes],
        }

    layers = timing.costliest(analysis)[:_MOST_LAYERS]
    modules = timing.costliest_modules(analysis)[:_MOST_MODULES]
    return {
        "layers": [row(*timing.subject(analysis, c), c, [_bearer(analysis, c)]) for c in layers],
        "modules": [
            row(
                name,
                "module",
                whole,
                [c.node for c in sorted(parts, key=lambda c: -c.ms) if c.node],
            )
            for name, whole, parts in modules
        ],
    }


def costs_by_node(analysis: Analysis) -> Mapping[int, Sequence[Cost]]:
    found: dict[int, list[Cost]] = {}
    for cost in analysis.tally.latency.costs if analysis.tally.ms is not None else ():
        found.setdefault(_bearer(analysis, cost).index, []).append(cost)
    return found


def time_lines(analysis: Analysis, costs: Sequence[Cost]) -> list[list[str]]:
    """A label and a text for each of a node's costs."""
    if analysis.tally.ms is None:
        return [["Time:", f"not estimated, since {analysis.tally.latency.obstacle}"]]
    lines = []
    for cost in sorted(costs, key=lambda each: each.node is None):
        estimate = f"an estimated {two_digits(cost.ms)} ms"
        if cost.node:
            lines.append(["Time:", f"{estimate}, bound by {cost.bound}"])
        else:
            name, what = timing.subject(analysis, cost)
            detail = what.removeprefix("hand-over")
            lines.append(["Hand-over:", f"{estimate} for {name}{detail}"])
    return lines or [["Time:", "none of its own, since it merges into another layer or vanishes"]]


def _kind(cost: Cost) -> str:
    if cost.place == "handover":
        return "hand-over"
    is_detection = cost.layer is not None and cost.layer.kind == "detection"
    return cost.node.op if cost.node and not is_detection else ""


def _bearer(analysis: Analysis, cost: Cost) -> Node:
    """A hand-over is shown at the node of its subgraph where the data enters or leaves."""
    if cost.node:
        return cost.node
    assert cost.subgraph is not None
    graph = analysis.graph
    ends = (graph.producers.get(cost.tensor), *graph.consumers(cost.tensor))
    inside = (node for node in ends if node and analysis.subgraph_of(node) == cost.subgraph.index)
    return next(inside, cost.subgraph.nodes[0])
