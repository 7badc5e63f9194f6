"""Inputs without a fixed size, as the one cause of all that follows from them."""

from collections.abc import Sequence
from dataclasses import replace

from tidlcheck.base.words import listed
from tidlcheck.findings.finding import Finding
from tidlcheck.model.graph import Graph, Node, Tensor
from tidlcheck.targets.catalogue import catalogue
from tidlcheck.tidl.partition.results import Partition

RULE = "input.dynamic-shape"


def dynamic_input(partition: Partition, nodes: Sequence[Node], placed: str) -> Finding:
    """The finding on open input sizes. `placed` says in words that the nodes run on the CPU."""
    inputs = partition.graph.dynamic_inputs
    consequence, fails = _consequence(partition)
    one = len(inputs) == 1
    subject = f"The input '{inputs[0].name}' has" if one else f"{len(inputs)} inputs have"
    fault = "a size of 0" if all(each.is_fixed_but_empty for each in inputs) else "no fixed size"
    return Finding(
        rule=RULE,
        severity="error" if fails else "warning",
        title=f"{subject} {fault}" + (f", so {placed}" if nodes else ""),
        details=(*map(_open_dimensions, inputs), consequence),
        remedy=catalogue()[RULE].remedy,
        nodes=tuple(nodes),
        stops=fails,
        on_cpu=True,
    )


def attributed_to_batch(graph: Graph, findings: list[Finding]) -> list[Finding]:
    """Blames an open batch for the arithmetic on shapes that the TFLite converter writes for one."""
    inputs = [graph.tensors[name] for name in graph.fed_inputs]
    texts = [_open_dimensions(tensor) for tensor in inputs if -1 in (tensor.declared or ())]
    stop = next((finding for finding in findings if finding.rule == "tflite.dynamic-tensor"), None)
    if stop is None or not texts:
        return findings
    data = graph.data_nodes
    symptoms = [
        finding
        for finding in findings
        if finding.on_cpu and finding.nodes and all(n.index not in data for n in finding.nodes)
    ]
    nodes = (*stop.nodes, *(node for symptom in symptoms for node in symptom.nodes))
    cause = replace(stop, details=(*texts, *stop.details), nodes=nodes)
    return [cause if f is stop else f for f in findings if f not in symptoms]


def _consequence(partition: Partition) -> tuple[str, bool]:
    """What TIDL does, and whether that fails."""
    graph = partition.graph
    if all(tensor.is_static for tensor in graph.dynamic_inputs):  # only their signatures are open
        return "TIDL compiles for the stored size, 1, without a word.", False
    for name in (name for subgraph in partition.subgraphs for name in subgraph.inputs):
        if _lacks_size(graph.tensors[name]):
            return f"{name} enters a subgraph without a size, so the import fails.", True
    if partition.target.release.dynamic_input_fails:
        return "On this release that gave no binary (seen on an AM62A).", True
    return "TIDL offloads only nodes whose sizes are all numbers.", False


def _lacks_size(tensor: Tensor) -> bool:
    return min(tensor.read_shape, default=1) <= 0 or (not tensor.read_shape and tensor.shape != ())


def _open_dimensions(tensor: Tensor) -> str:
    if tensor.declared is None:
        return f"{tensor.name} has no shape at all."
    axes = [a for a, size in enumerate(tensor.declared) if isinstance(size, str) or size <= 0]
    which = f"dimension {axes[0]} is" if len(axes) == 1 else f"dimensions {listed(axes)} are"
    what = "0, which TIDL takes for an open size" if tensor.is_fixed_but_empty else "not fixed"
    return f"{tensor.name} is [{', '.join(map(str, tensor.declared))}]: {which} {what}."
