"""Brings a model into the form in which TIDL will see it, with real weights and every shape stored.

Rewrites are drafted on that form, and ONNX Runtime then finds nothing more to move. This runs in
the helper process.
"""

import contextlib
from collections.abc import Collection

from onnx import ModelProto, ValueInfoProto, inliner

from tidlcheck.fix.editing import name_nodes, prune
from tidlcheck.fix.pool import Pool
from tidlcheck.load.onnx import basic_runtime, protos, shapes
from tidlcheck.load.onnx.plain_runtime import FIRST_IR_WITH_FREE_INITIALIZERS, store_constants
from tidlcheck.load.onnx.session import RuntimeRefused
from tidlcheck.load.onnx.skeleton import SAVED
from tidlcheck.load.request import Request


def settle(source: ModelProto, pool: Pool, request: Request, kept: Collection[str]) -> ModelProto:
    """The tensors in `kept` keep their names."""
    model = inliner.inline_local_functions(source) if source.functions else protos.copy_of(source)
    model.ir_version = max(model.ir_version, FIRST_IR_WITH_FREE_INITIALIZERS)
    graph = model.graph
    store_constants(model)
    protos.replace_all(
        graph.input, protos.fed_inputs(graph)
    )  # listed as inputs, weights do not fold
    prune(graph, kept)
    name_nodes(graph.node)
    for dim in (
        d for info in (*graph.value_info, *graph.output) for d in info.type.tensor_type.shape.dim
    ):
        if dim.dim_value < 0:
            dim.Clear()
    model = _inferred(model)
    if basic_runtime.obstacle(model) is None:
        with contextlib.suppress(RuntimeRefused):
            _take_rewrites(model, pool, request, kept)
    prune(model.graph, kept)
    name_nodes(model.graph.node)
    return _inferred(model)


def _inferred(model: ModelProto) -> ModelProto:
    try:
        return shapes.infer(model, propagate=True)
    except shapes.InferenceFailed:
        return model


def _take_rewrites(model: ModelProto, pool: Pool, request: Request, kept: Collection[str]) -> None:
    """Only the graph's contents change, so the model's metadata stays."""
    graph, pinned = model.graph, protos.copy_of(model)
    outputs = [output.name for output in graph.output]
    produced = {name for node in graph.node for name in node.output}
    infos = protos.infos_of(graph)
    for name in sorted(produced.intersection(kept).difference(outputs)):
        pinned.graph.output.append(infos.get(name, ValueInfoProto(name=name)))
    saved = basic_runtime.run_held_back(
        pinned,
        pool.folder,
        copy_shared_dq=request.copy_shared_dq,
        only_folding=not request.optimise,
    )
    pool.adopt_saved(saved, pool.folder / SAVED)
    protos.replace_all(graph.node, list(saved.graph.node))
    protos.replace_all(graph.initializer, list(saved.graph.initializer))
    protos.replace_all(
        graph.value_info, [*saved.graph.value_info, *saved.graph.output[len(outputs) :]]
    )
    for output, refined in zip(graph.output, saved.graph.output, strict=False):
        if not protos.is_static(protos.shape_of(output)) and protos.is_static(
            protos.shape_of(refined)
        ):
            output.type.CopyFrom(refined.type)
    del graph.sparse_initializer[:]
    graph.sparse_initializer.extend(saved.graph.sparse_initializer)
