"""The graph that TI's compiler is handed, from an ONNX file."""

import contextlib
from pathlib import Path

from onnx import GraphProto, ModelProto, defs

from tidlcheck.base.words import first_line, listed, some
from tidlcheck.model.graph import Caveat, Graph
from tidlcheck.model.onnx import protos, shapes, stripped, wire
from tidlcheck.model.onnx.reading import convert
from tidlcheck.model.onnx.reading.folding import true_values, with_true_operands
from tidlcheck.model.onnx.reading.ort_disabled import load_unoptimised
from tidlcheck.model.onnx.reading.sources import exporter_of
from tidlcheck.model.onnx.reading.transposes import uncancelled_transposes
from tidlcheck.model.onnx.request import Request
from tidlcheck.model.onnx.stripped import StrippedModel
from tidlcheck.model.onnx.validation import checked_attributes
from tidlcheck.model.onnx.weights import Weight
from tidlcheck.targets.rule_files import table


def read(source: Path | StrippedModel, request: Request, scratch: Path) -> Graph:
    file = stripped.read(source) if isinstance(source, Path) else source
    caveats = list(file.caveats)
    for node in file.model.graph.node:
        checked_attributes(node)  # before inference, the runtime or our own passes act on them
    shapes.set_input_shapes(file.model, request.input_shapes)
    model, is_sound = _inferred(file.model, caveats)
    if unknown := _unknown_operators(model):
        text = f"ONNX Runtime knows no {listed(unknown, 'or')}, and so cannot load the model."
        caveats.append(Caveat("model.unknown-operator", text, "error"))
    weights = _weights_by_name(file)
    rewritten = None
    invented = set[str]()
    if request.optimise and not unknown:
        folding = with_true_operands(model, weights, scratch)
        rewritten, invented = _rewrite(folding.model, request, scratch, caveats)
        invented = invented | folding.invented if rewritten else set()
        if folding.misleads:
            text = "Constants are computed from weights that are missing or too large to read."
            caveats.append(Caveat("model.values-missing", text))
    seen = rewritten or load_unoptimised(model, copy_shared_dq=request.copy_shared_dq)
    inferred = _with_true_shapes(seen)
    ran = request.optimise and not any(c.rule == "model.rewrites-unknown" for c in caveats)
    if ran and not request.has_newer_rewrites and (left := uncancelled_transposes(inferred)):
        names = some([node.name or node.output[0] for node in left], 2)
        text = f"TI's ONNX Runtime may move Transposes that the installed one leaves ({names})."
        caveats.append(Caveat("model.folding-unknown", text, "note"))
    values = true_values(seen.graph, model.graph, weights, invented, scratch)
    tensors = convert.tensors_of(seen.graph, inferred, values)
    for name in _integers_not_raw(file.model) & tensors.keys():
        tensors[name] = tensors[name]._replace(in_int32_data=True)
    return Graph(
        format="onnx",
        nodes=convert.nodes_of(seen, file.model, is_sound=is_sound),
        tensors=tensors,
        inputs=tuple(info.name for info in seen.graph.input if info.name),
        outputs=tuple(info.name for info in seen.graph.output),
        opset=protos.opset_of(model),
        ir_version=model.ir_version,
        rewritten=rewritten is not None,
        shapes_missing=shapes.adds_shapes(file.model, model),
        unsorted=not protos.is_sorted(file.model.graph),
        caveats=tuple(caveats),
        data_files=file.data_files,
        exporter=exporter_of(file.model),
    )


def _inferred(model: ModelProto, caveats: list[Caveat]) -> tuple[ModelProto, bool]:
    """The model with its shapes, and whether they fit every node."""
    with contextlib.suppress(shapes.InferenceFailed):
        return shapes.infer(model, strict=True), True
    try:
        return shapes.infer(model), False
    except shapes.InferenceFailed as error:
        text = f"Shape inference failed, so only the stored shapes count: {first_line(error)}"
        caveats.append(Caveat("model.shape-inference", text))
        return model, False


def _unknown_operators(model: ModelProto) -> list[str]:
    """The operators of ONNX's own domain that it does not define. Other domains may be plug-ins."""
    nodes = (node for graph in protos.all_graphs(model.graph) for node in graph.node)
    used = {node.op_type for node in nodes if node.domain in protos.DEFAULT_DOMAINS}
    used -= {*table("runtime-operators"), *(function.name for function in model.functions)}
    too_new = protos.opset_of(model) > defs.onnx_opset_version()
    return [] if too_new else sorted(op for op in used if not defs.has(op))


def _rewrite(
    model: ModelProto, request: Request, scratch: Path, caveats: list[Caveat]
) -> tuple[ModelProto | None, set[str]]:
    """The rewritten model if there is one, and its weights whose values are out of date."""
    from tidlcheck.model.onnx.reading import ort_basic  # onnxruntime is slow to import
    from tidlcheck.model.onnx.runtime import RuntimeRefused

    obstacle = ort_basic.obstacle(model)
    if obstacle is None:
        try:
            if request.has_newer_rewrites and ort_basic.newer_rewrites_apply(model, scratch):
                text = "This release's ONNX Runtime may fuse or move nodes that are judged here as they are."
                caveats.append(Caveat("model.folding-unknown", text, "note"))
            rewritten = ort_basic.rewrite(model, scratch, copy_shared_dq=request.copy_shared_dq)
        except RuntimeRefused as error:
            obstacle = f"The installed ONNX Runtime refuses the model ({error})"
        else:
            if 0 < (opset := protos.opset_of(model)) == request.opset_without_kernels:
                text = f"At opset {opset} TI's ONNX Runtime folds fewer constants than is predicted here."
                caveats.append(Caveat("model.folding-unknown", text, "note"))
            return rewritten
    text = f"{obstacle}, so the graph is judged without ONNX Runtime's rewrites."
    caveats.append(Caveat("model.rewrites-unknown", text))
    return None, set()


def _integers_not_raw(model: ModelProto) -> set[str]:
    """The quantised weights in int32_data. A newer runtime would save them as raw data."""
    read = {
        n for node in model.graph.node if node.op_type == "DequantizeLinear" for n in node.input[:1]
    }
    constants = protos.constants_of(model.graph) if read else {}
    return {name for name in read & constants.keys() if wire.is_in_int32_data(constants[name])}


def _weights_by_name(file: StrippedModel) -> dict[str, Weight]:
    constants = protos.constants_of(file.model.graph).items()
    keys = {name: stripped.weight_key(tensor) for name, tensor in constants}
    return {name: file.weights[key] for name, key in keys.items() if key and key in file.weights}


def _with_true_shapes(model: ModelProto) -> GraphProto:
    """The graph with the shapes that the runtime lost or plain inference missed."""
    infos = protos.infos_of(model.graph)
    produced = (name for node in model.graph.node for name in node.output[:] if name)
    if not all(
        name in infos and protos.is_static(protos.shape_of(infos[name])) for name in produced
    ):
        with contextlib.suppress(shapes.InferenceFailed):
            return shapes.infer(model, propagate=True).graph
    return model.graph
