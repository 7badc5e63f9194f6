"""What the page knows of each node."""

from collections.abc import Sequence
from math import prod
from typing import Any

from tidlcheck.base.words import dims, scaled, shortened
from tidlcheck.estimate.sizes import macs_are_exact, macs_by_node
from tidlcheck.estimate.time.latency import Cost
from tidlcheck.findings.analysis import Analysis
from tidlcheck.formats.page.times import time_lines
from tidlcheck.formats.sources import Place, file_and_line
from tidlcheck.model.graph import Node, Tensor
from tidlcheck.model.input_roles import input_roles
from tidlcheck.targets.catalogue import catalogue
from tidlcheck.tidl.rulebook.conditions import wording

_MOST_VALUES = 16


def node_data(analysis: Analysis, node: Node, costs: Sequence[Cost]) -> dict[str, Any]:
    graph = analysis.graph
    source = node.source
    macs = macs_by_node(graph)[node.index]
    roles = input_roles(graph, node)
    return {
        "id": node.id,
        "title": f"{node.index}:{node.op}",
        "name": node.label,
        "module": source.module,
        "line": file_and_line(source),
        "source": str(Place(source, [node])) if source.module or source.file else None,
        "place": _place(analysis, node),
        "macs": scaled(macs, "MACs") if macs and macs_are_exact(graph) else None,
        "times": time_lines(analysis, costs),
        "ms": round(
            sum(cost.ms for cost in costs if cost.node or cost.tensor), 5
        ),  # a call is no node's fault
        "reasons": [
            [reason.rule, reason.text, reason.remedy or catalogue()[reason.rule].remedy]
            for reason in analysis.partition.verdicts[node.index].reasons
        ],
        "inputs": [
            [name, _described(graph.tensors[name]), roles.get(position)]
            for position, name in enumerate(node.inputs)
            if name
        ],
        "outputs": [[name, _described(graph.tensors[name])] for name in node.outputs if name],
        "attributes": [[name, shortened(wording(v), 200)] for name, v in node.attributes.items()],
    }


def _place(analysis: Analysis, node: Node) -> str:
    subgraph = analysis.subgraph_of(node)
    place = "On the CPU" if subgraph is None else f"On the C7x, in subgraph {subgraph}"
    if node.index in analysis.partition.context.detector.absorbed:
        place += ", in the detection layer"
    if node.index in analysis.partition.assessment.fused:
        place += ", in a fused pattern"
    return place + (" (uncertain)" if node.index in analysis.uncertain_nodes else "")


def _described(tensor: Tensor) -> str:
    is_small = tensor.stored and tensor.is_static and prod(tensor.shape or ()) <= _MOST_VALUES
    numbers = tensor.numbers() if is_small else None
    if numbers is not None:
        values = wording(tuple(numbers))
        return f"{f'[{values}]' if tensor.shape else values} {tensor.dtype}"
    return f"{dims(tensor.shape)} {tensor.dtype or ''}{', stored' if tensor.stored else ''}"
