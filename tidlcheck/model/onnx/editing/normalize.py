"""Brings a model into the form in which TIDL will see it, with real weights and every shape stored.

Rewrites are drafted on that form, and ONNX Runtime then finds nothing more to move. This runs in
the helper process.
"""

from collections.abc import Collection

from onnx import ModelProto, ValueInfoProto, inliner

from tidlcheck.model.onnx import protos, shapes
from tidlcheck.model.onnx.editing.tidying import name_nodes, prune
from tidlcheck.model.onnx.editing.weight_store import WeightStore
from tidlcheck.model.onnx.reading import ort_disabled
from tidlcheck.model.onnx.request import Request
from tidlcheck.model.onnx.stripped import SAVED


def normalize(
    source: ModelProto, store: WeightStore, request: Request, kept: Collection[str]
) -> ModelProto:
    """The model with constants folded and shapes stored. The tensors in `kept` keep their names."""
    model = _tidied(source, kept)
    # Weights that are listed as inputs do not fold.
    protos.replace_all(model.graph.input, protos.fed_inputs(model.graph))
    return _rewritten(model, store, request, kept)


def as_compiled(source: ModelProto, store: WeightStore, request: Request) -> ModelProto:
    loaded = ort_disabled.load_unoptimised(source, copy_shared_dq=request.copy_shared_dq)
    model = _tidied(source if request.optimise else loaded, ())
    # In an older version, to list a weight as an input means nothing.
    if source.ir_version < ort_disabled.FIRST_IR_WITH_FREE_INITIALIZERS:
        protos.replace_all(model.graph.input, protos.fed_inputs(model.graph))
    if request.optimise:
        model = _rewritten(model, store, request, ())
    protos.replace_all(model.graph.input, protos.fed_inputs(model.graph))
    return model


def _tidied(source: ModelProto, kept: Collection[str]) -> ModelProto:
    model = inliner.inline_local_functions(source) if source.functions else protos.copy_of(source)
    model.ir_version = max(model.ir_version, ort_disabled.FIRST_IR_WITH_FREE_INITIALIZERS)
    graph = model.graph
    ort_disabled.store_constants(model)
    if not protos.is_sorted(graph):
        ort_disabled.sort_nodes(graph)
    prune(graph, kept)
    name_nodes(graph.node)
    for info in (*graph.value_info, *graph.output):
        for dim in info.type.tensor_type.shape.dim:
            if dim.dim_value < 0:
                dim.Clear()
    return model


def _rewritten(
    model: ModelProto, store: WeightStore, request: Request, kept: Collection[str]
) -> ModelProto:
    prune(model.graph, kept)
    model = inferred(model)
    _take_rewrites(model, store, request, kept)
    prune(model.graph, kept)
    name_nodes(model.graph.node)
    return inferred(model)


def inferred(model: ModelProto, propagate: bool = True) -> ModelProto:
    try:
        return shapes.infer(model, propagate=propagate)
    except shapes.InferenceFailed:  # the check has said so
        return model


def _take_rewrites(
    model: ModelProto, store: WeightStore, request: Request, kept: Collection[str]
) -> None:
    """Replaces the graph's contents by ONNX Runtime's rewrite of them. The metadata stays."""
    from tidlcheck.model.onnx.reading import ort_basic  # only the helper loads ONNX Runtime
    from tidlcheck.model.onnx.runtime import RuntimeRefused

    if ort_basic.obstacle(model):
        return
    graph = model.graph
    pinned = protos.copy_of(model)
    outputs = [output.name for output in graph.output]
    # As an output, a DequantizeLinear would get one use more, and with it a copy.
    produced = {name for n in graph.node if n.op_type != "DequantizeLinear" for name in n.output}
    infos = protos.infos_of(graph)
    for name in sorted(produced.intersection(kept).difference(outputs)):
        pinned.graph.output.append(infos.get(name, ValueInfoProto(name=name)))
    try:
        saved = ort_basic.optimise_as_1_15(
            pinned,
            store.folder,
            copy_shared_dq=request.copy_shared_dq,
            only_folding=not request.optimise,
        )
    except RuntimeRefused:  # the check has said so, and judged the model as it is
        return
    store.add_folded_weights(saved, store.folder / SAVED)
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
