"""The part of a graph that the standalone importer sees. It walks backwards from the outputs."""

from dataclasses import replace

from tidlcheck.base.words import did_you_mean
from tidlcheck.errors import UsageError
from tidlcheck.model.graph import Graph, Node
from tidlcheck.targets.target import Ends


def trimmed(graph: Graph, ends: Ends) -> Graph:
    starts = _tensors(graph, ends.inputs, "inDataNamesList")
    outputs = _tensors(graph, ends.outputs, "outDataNamesList") or graph.outputs
    later = tuple(node for node in graph.nodes if set(starts).isdisjoint(node.outputs))
    unfed = _with_nodes(graph, later)
    needed = unfed.needed_for(outputs)
    if len(needed) == len(graph.nodes) and outputs == graph.outputs:
        return graph
    part = _with_nodes(graph, tuple(node for node in unfed.nodes if node.index in needed))
    read = {name for node in part.nodes for name in (*node.inputs, *node.captured)}
    inner = (name for name in graph.producers if name in read and name not in part.producers)
    inputs = (*(name for name in graph.inputs if name in read), *inner)
    return replace(part, inputs=inputs, outputs=outputs)


def _with_nodes(graph: Graph, nodes: tuple[Node, ...]) -> Graph:
    return replace(graph, nodes=tuple(replace(n, index=place) for place, n in enumerate(nodes)))


def _tensors(graph: Graph, names: tuple[str, ...], key: str) -> tuple[str, ...]:
    known = {t.file_name or name: name for name, t in graph.tensors.items() if not t.stored}
    for name in names:
        if name not in known:
            raise UsageError(
                f"{key} names {name}, which the model lacks{did_you_mean(name, known)}"
            )
    return tuple(dict.fromkeys(known[name] for name in names))
