"""Edits on an ONNX model that leave what it computes as it is."""

from collections.abc import Collection, Iterable, Sequence
from itertools import count

from onnx import GraphProto, ModelProto, NodeProto, helper, numpy_helper

from tidlcheck.execute.weight_store import WeightStore
from tidlcheck.graph import Node
from tidlcheck.load.onnx import protos
from tidlcheck.rewrites.site import Replacement


def with_replacements(
    source: ModelProto,
    replacements: Sequence[Replacement],
    store: WeightStore,
    kept: Collection[str],
) -> ModelProto:
    """The model with each replacement in place of its node. The tensors in `kept` keep their names."""
    model = protos.copy_of(source)
    graph, by_output = (
        model.graph,
        {replacement.node.id: replacement for replacement in replacements},
    )
    pinned = {
        *kept,
        *(o.name for o in graph.output),
        *(n for node in graph.node for n in protos.captured_by(node)),
    }
    nodes: list[NodeProto] = []
    bypassed: dict[str, str] = {}
    for node in graph.node:
        replacement = by_output.get(next(filter(None, node.output), ""))
        made = [node] if replacement is None else _nodes_of(replacement, node, pinned, bypassed)
        for new in made:
            new.input[:] = [bypassed.get(name, name) for name in new.input]
        nodes += made
    for name, array in (
        item for replacement in replacements for item in replacement.constants.items()
    ):
        graph.initializer.append(store.add(numpy_helper.from_array(array, name)))
    protos.replace_all(graph.node, nodes)
    prune(graph, kept)
    return model


def _nodes_of(
    replacement: Replacement, old: NodeProto, pinned: Collection[str], bypassed: dict[str, str]
) -> list[NodeProto]:
    made = {name for step in replacement.steps for name in step.outputs}
    renamed: dict[str, str] = {}
    copies = []
    for result, output in zip(replacement.results, old.output, strict=False):
        if result in made and result not in renamed:
            renamed[result] = output
        elif (
            output in pinned or result in made
        ):  # TIDL takes a Reshape where it refuses an Identity
            shape = f"{output}/shape"
            replacement.constants[shape] = replacement.shape_of(output)
            copies.append(
                helper.make_node("Reshape", [renamed.get(result, result), shape], [output])
            )
        else:
            bypassed[output] = bypassed.get(result, result)
    nodes = [*(_proto(step, renamed) for step in replacement.steps), *copies]
    for node in nodes:
        node.name = old.name if node.output[0] == old.output[0] else node.output[0]
    return nodes


def _proto(step: Node, renamed: dict[str, str]) -> NodeProto:
    inputs, outputs = (
        [renamed.get(name, name) for name in names] for names in (step.inputs, step.outputs)
    )
    return helper.make_node(step.op, inputs, outputs, **step.attributes)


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
    """An unnamed node takes its output's name, by which deny lists already know it."""
    taken: set[str] = set()
    for node in nodes:
        wanted = node.name or next(filter(None, node.output), node.op_type)
        options = (f"{wanted}_{number}" if number else wanted for number in count())
        node.name = next(name for name in options if name not in taken)
        taken.add(node.name)
