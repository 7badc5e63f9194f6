"""Edits on an ONNX model that leave what it computes as it is."""

from collections.abc import Collection, Sequence

from onnx import ModelProto, NodeProto, helper, numpy_helper

from tidlcheck.advice.rewrites.site import Replacement
from tidlcheck.model.graph import Node
from tidlcheck.model.onnx import protos
from tidlcheck.model.onnx.editing.tidying import prune
from tidlcheck.model.onnx.editing.weight_store import WeightStore


def with_replacements(
    source: ModelProto,
    replacements: Sequence[Replacement],
    store: WeightStore,
    kept: Collection[str],
) -> ModelProto:
    """The model with each replacement in place of its node. The tensors in `kept` keep their names."""
    model = protos.copy_of(source)
    graph = model.graph
    by_output = {replacement.node.id: replacement for replacement in replacements}
    pinned = {*kept, *(output.name for output in graph.output)}
    pinned.update(name for node in graph.node for name in protos.captured_by(node))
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
        elif output in pinned or result in made:
            # TIDL takes a Reshape where it refuses an Identity.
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
