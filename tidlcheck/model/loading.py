"""Loads a model of either format as the Graph that TIDL would see."""

from dataclasses import replace
from graphlib import CycleError
from pathlib import Path
from typing import TYPE_CHECKING

from tidlcheck.base import isolated
from tidlcheck.base.files import scratch_folder
from tidlcheck.base.words import some
from tidlcheck.errors import ModelError, UsageError
from tidlcheck.model.graph import Caveat, Graph
from tidlcheck.model.onnx import in_helper
from tidlcheck.model.onnx.request import Request
from tidlcheck.model.sniff import format_of
from tidlcheck.targets.target import Target

if TYPE_CHECKING:
    from tidlcheck.model.onnx.stripped import StrippedModel


def load(path: Path, target: Target) -> Graph:
    if format_of(path) == "onnx":
        return load_onnx(path.absolute(), target)
    if target.input_shapes:
        raise UsageError(
            "a TFLite model is checked at its own size; `tidlcheck fix --input-shape` gives it another"
        )
    from tidlcheck.model.tflite.reader import read

    return _validated(read(path))


def load_onnx(source: "Path | StrippedModel", target: Target) -> Graph:
    return _validated(_read_onnx(source, request_for(target)))


def request_for(target: Target) -> Request:
    return Request(
        optimise=target.ort_opt == "basic",
        copy_shared_dq=target.release.copies_shared_dq,
        opset_without_kernels=target.release.opset_without_kernels,
        has_newer_rewrites=target.release.has_newer_rewrites,
        input_shapes=dict(target.input_shapes),
    )


def _read_onnx(source: "Path | StrippedModel", request: Request) -> Graph:
    try:
        with scratch_folder() as scratch:
            return isolated.call(in_helper.read, source, request, scratch)
    except (isolated.HelperDied, MemoryError) as error:
        if not request.optimise:
            raise ModelError("the onnx library crashes on it, so it is probably damaged") from error
    graph = _read_onnx(source, replace(request, optimise=False))
    text = "ONNX Runtime crashed on the model, so the graph is judged without its rewrites."
    return replace(graph, caveats=(*graph.caveats, Caveat("model.rewrites-unknown", text)))


def _validated(graph: Graph) -> Graph:
    defined = {name for name, t in graph.tensors.items() if t.stored} | graph.input_set
    for node in graph.nodes:
        for name in filter(None, node.outputs):
            if name in defined:
                raise ModelError(f"it is not a valid graph: {name} is defined twice")
            defined.add(name)
    if "" in graph.inputs:
        raise ModelError("it is not a valid graph: one of its inputs is no tensor")
    read = [name for node in graph.nodes for name in node.inputs if name]
    for name in (*read, *graph.outputs):
        if name not in graph.tensors:
            raise ModelError(f"it is not a valid graph: nothing produces {name or 'an output'}")
    try:
        _ = graph.in_flow_order
    except CycleError as error:
        cycle = [graph.title(graph.nodes[index]) for index in error.args[1][:-1]]
        raise ModelError(
            f"it is not a valid graph: it has a cycle through {some(cycle)}"
        ) from error
    return graph
