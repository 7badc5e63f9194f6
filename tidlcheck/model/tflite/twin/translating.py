"""Puts the twin together."""

from collections.abc import Sequence

import numpy as np
from onnx import ValueInfoProto, helper

from tidlcheck.errors import ModelError
from tidlcheck.model.graph import Graph, Node, Tensor
from tidlcheck.model.onnx.editing.weight_store import WeightStore
from tidlcheck.model.running import Runnable
from tidlcheck.model.tflite.dequantising import with_implied_activation
from tidlcheck.model.tflite.twin.builder import Builder, NoTwin, twin_shape
from tidlcheck.model.tflite.twin.operators import TRANSLATIONS, activated

_OPSET, _IR_VERSION = 20, 9


def twin_of(graph: Graph, store: WeightStore) -> Runnable:
    """It leaves out the operators that it cannot translate, and all that follows them."""
    prefix = "twin"
    while any(name.startswith(prefix) for name in graph.tensors):
        prefix += "_"
    known = {"", *graph.fed_inputs, *(name for name, t in graph.tensors.items() if t.stored)}
    twin = helper.make_graph([], "twin", [], [])
    members = {}
    for node in graph.in_flow_order:
        if known.issuperset(node.inputs) and (built := _translated(graph, node, prefix)):
            main = built.main or built.nodes[-1]
            members[node.id] = tuple(dict.fromkeys(n.output[0] for n in (main, *built.nodes)))
            twin.node.extend(built.nodes)
            twin.initializer.extend(map(store.add, built.constants))
            known.update(node.outputs)
    made = [name for node in graph.nodes if node.id in members for name in node.outputs]
    is_read_later = {n for node in graph.nodes if node.id not in members for n in node.inputs}
    ends = [name for name in graph.outputs if name in set(made)]
    ends += (name for name in made if name in is_read_later and name not in graph.output_set)
    twin.input.extend(_declared(graph.tensors[name]) for name in graph.fed_inputs)
    twin.output.extend(_declared(graph.tensors[name]) for name in dict.fromkeys(ends))
    opsets = [helper.make_opsetid("", _OPSET)]
    return Runnable(helper.make_model(twin, opset_imports=opsets, ir_version=_IR_VERSION), members)


def _translated(graph: Graph, node: Node, prefix: str) -> Builder | None:
    if node.op not in TRANSLATIONS or not _has_usual_tensors(graph, node):
        return None
    built = Builder(graph, with_implied_activation(node, graph), prefix)
    try:
        made = TRANSLATIONS[node.op](built)
        activation = built.attribute("fused_activation_function", "NONE")
        results = [activated(built, made, activation)] if isinstance(made, str) else made
    except NoTwin:
        return None
    _name_results(built, results)
    return built


def _has_usual_tensors(graph: Graph, node: Node) -> bool:
    tensors = [graph.tensors[name] for name in (*node.inputs, *node.outputs) if name]
    has_sizes = all(tensor.is_static for tensor in tensors if not tensor.stored)
    return has_sizes and any(node.inputs) and all(node.outputs) and bool(node.outputs)


def _name_results(built: Builder, results: Sequence[str]) -> None:
    makers = {node.output[0]: node for node in built.nodes}
    for result, name in zip(results, built.node.outputs, strict=False):
        makers[result].output[0] = name


def _declared(tensor: Tensor) -> ValueInfoProto:
    dtype = "float32" if tensor.has_scaled_integers else tensor.dtype
    if dtype not in np.sctypeDict:
        raise ModelError(f"{tensor.name} has the type {dtype}, which is not simulated")
    element = helper.np_dtype_to_tensor_dtype(np.dtype(dtype))
    return helper.make_tensor_value_info(tensor.name, element, twin_shape(tensor.shape or ()))
