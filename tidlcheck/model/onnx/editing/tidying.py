"""Edits that only tidy an ONNX graph."""

import re
from collections.abc import Collection, Iterable
from itertools import count

from onnx import GraphProto, NodeProto

from tidlcheck.model.onnx import protos


def prune(graph: GraphProto, kept: Collection[str]) -> None:
    """Remove the nodes that lead to no output, and what only they used."""
    producers = {name: index for index, node in enumerate(graph.node) for name in node.output}
    needed: set[str] = set()
    pending = [*kept, *(output.name for output in graph.output)]
    while pending:
        name = pending.pop()
        if name and name not in needed:
            needed.add(name)
            if name in producers:
                node = graph.node[producers[name]]
                pending += (*node.input, *node.output, *protos.captured_by(node))
    listed = {info.name for info in graph.input}
    protos.replace_all(
        graph.node, [node for node in graph.node if needed.intersection(node.output)]
    )
    protos.replace_all(
        graph.initializer, [t for t in graph.initializer if t.name in needed or t.name in listed]
    )
    once = {i.name: i for i in graph.value_info if i.name in needed and i.name in producers}
    protos.replace_all(graph.value_info, list(once.values()))


def name_nodes(nodes: Iterable[NodeProto]) -> None:
    """Names each unnamed node after its output, by which deny lists already know it.

    Those lists can hold no comma or white space, so these become underscores.
    """
    taken: set[str] = set()
    for node in nodes:
        wanted = node.name or next(filter(None, node.output), node.op_type)
        wanted = re.sub(r"[,\s]", "_", wanted)
        options = (f"{wanted}_{number}" if number else wanted for number in count())
        node.name = next(name for name in options if name not in taken)
        taken.add(node.name)
