"""Changes to the graph of a TFLite model. `writer` makes a file of the result."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import tflite
from numpy.typing import NDArray

from tidlcheck.base.terms import Shape
from tidlcheck.model.graph import Graph, Node, Tensor


def shaped(tensor: Tensor, shape: Shape) -> Tensor:
    return tensor._replace(shape=shape, read_shape=shape, written_shape=shape, declared=shape)


def holding(tensor: Tensor, values: NDArray[Any]) -> Tensor:
    """The tensor as a constant of these values."""
    constant = tensor._replace(dtype=values.dtype.name, stored=True, data=lambda: values)
    return shaped(constant, values.shape)


def unused_name(tensors: Mapping[str, Tensor], name: str) -> str:
    while name in tensors:
        name += "_"
    return name


def reshape(tensors: dict[str, Tensor], source: str, result: str) -> Node:
    """A RESHAPE between two of the tensors, to which it adds its constant."""
    name = unused_name(tensors, f"{result}/shape")
    tensors[name] = holding(Tensor(name), np.array(tensors[result].shape, np.int32))
    return Node(0, name, "", "RESHAPE", (source, name), (result,), "")


def rebuilt(
    graph: Graph, nodes: Iterable[Node], tensors: Mapping[str, Tensor], aliases: Mapping[str, str]
) -> Graph:
    """The graph with these nodes, in flow order, but for those that no output needs.

    Whatever read a tensor in `aliases` reads its source. An output keeps its name.
    """
    tensors = dict(tensors)
    nodes = list(nodes)
    sources: dict[str, str] = {}
    for alias, source in aliases.items():
        sources[alias] = sources.get(source, source)
    made = {name for node in nodes for name in node.outputs} - graph.output_set
    renamed: dict[str, str] = {}
    for output in filter(sources.__contains__, graph.outputs):
        source = sources.pop(output)
        if source in made and source not in renamed:
            renamed[source] = output
        else:
            nodes.append(reshape(tensors, source, output))

    def now(names: tuple[str, ...]) -> tuple[str, ...]:
        found = (sources.get(name, name) for name in names)
        return tuple(renamed.get(name, name) for name in found)

    needed = set(graph.outputs)
    kept = []
    for node in reversed(nodes):
        outputs = now(node.outputs)
        if not outputs or not needed.isdisjoint(outputs):  # one without outputs changes a variable
            kept.append(replace(node, inputs=now(node.inputs), outputs=outputs))
            needed.update(kept[-1].inputs, outputs)
    used = {name: tensors[name] for name in tensors if name in needed or name in graph.input_set}
    numbered = (_placed(node, index, used) for index, node in enumerate(reversed(kept)))
    has_bodies = any(node.inner_operators for node in kept)
    inner = graph.inner_nodes if has_bodies else ()
    return replace(graph, nodes=tuple(numbered), tensors=used, inner_nodes=inner)


def _placed(node: Node, index: int, tensors: Mapping[str, Tensor]) -> Node:
    """The node as it would be read from the file."""
    result = tensors[node.outputs[0]] if any(node.outputs[:1]) else Tensor("")
    label = result.file_name or result.name
    return replace(node, index=index, name=label, label=label, code=code_of(node))


def code_of(node: Node) -> int:
    return int(getattr(tflite.BuiltinOperator, node.op)) if node.code is None else node.code


def with_inputs_at_rank_4(graph: Graph, names: Iterable[str]) -> Graph:
    """Gives inputs of rank 2 or 3 further 1s after the batch, which leaves their bytes as they are."""
    tensors = dict(graph.tensors)
    first = []
    inner = {}
    for name in names:
        old = tensors[name]
        batch, *rest = old.shape or ()
        inner[name] = unused_name(tensors, f"{name}/reshaped")
        tensors[inner[name]] = old._replace(name=inner[name], file_name="")
        tensors[name] = shaped(old, (batch, *[1] * (3 - len(rest)), *rest))
        first.append(reshape(tensors, name, inner[name]))
    others = (
        node
        if node.op == "RESHAPE"
        else replace(node, inputs=tuple(inner.get(name, name) for name in node.inputs))
        for node in graph.in_flow_order
    )
    return rebuilt(graph, (*first, *others), tensors, {})
