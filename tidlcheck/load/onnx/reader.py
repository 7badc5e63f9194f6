"""The graph that TI's compiler is handed, from an ONNX file."""

import contextlib
from pathlib import Path

from onnx import GraphProto, ModelProto

from tidlcheck.graph import Caveat, Graph
from tidlcheck.load.onnx import convert, protos, shapes, skeleton
from tidlcheck.load.onnx.plain_runtime import load_plainly
from tidlcheck.load.onnx.skeleton import Skeleton
from tidlcheck.load.onnx.weights import Weight
from tidlcheck.load.request import Request
from tidlcheck.words import first_line


def read(source: Path | Skeleton, request: Request, scratch: Path) -> Graph:
    file = skeleton.read(source) if isinstance(source, Path) else source
    caveats = list(file.caveats)
    shapes.set_input_shapes(file.model, request.input_shapes)
    try:
        model = shapes.infer(file.model)
    except shapes.InferenceFailed as error:
        model = file.model
        text = f"Shape inference failed, so only the stored shapes count: {first_line(error)}"
        caveats.append(Caveat("model.shape-inference", text))
    rewritten = _rewrite(model, request, scratch, caveats) if request.optimise else None
    seen = rewritten or load_plainly(model, copy_shared_dq=request.copy_shared_dq)
    weights = _weights_by_name(file)
    if rewritten:
        weights = _folded_values(rewritten, weights, scratch)
    return Graph(
        format="onnx",
        nodes=convert.nodes_of(seen.graph),
        tensors=convert.tensors_of(seen.graph, _with_true_shapes(seen), weights),
        inputs=tuple(info.name for info in seen.graph.input if info.name),
        outputs=tuple(info.name for info in seen.graph.output),
        opset=protos.opset_of(model),
        ir_version=model.ir_version,
        rewritten=rewritten is not None,
        shapes_missing=shapes.adds_shapes(file.model, model),
        caveats=tuple(caveats),
    )


def _rewrite(
    model: ModelProto, request: Request, scratch: Path, caveats: list[Caveat]
) -> ModelProto | None:
    from tidlcheck.load.onnx import basic_runtime  # onnxruntime is slow to import
    from tidlcheck.load.onnx.session import RuntimeRefused

    obstacle = basic_runtime.obstacle(model)
    if obstacle is None:
        try:
            if request.has_newer_rewrites and basic_runtime.newer_rewrites_apply(model, scratch):
                text = "This release's ONNX Runtime may fuse or move nodes that are judged here as they are."
                caveats.append(Caveat("model.folding-unknown", text))
            rewritten = basic_runtime.rewrite(model, scratch, copy_shared_dq=request.copy_shared_dq)
        except RuntimeRefused as error:
            obstacle = f"The installed ONNX Runtime refuses the model ({error})"
        else:
            if 0 < (opset := protos.opset_of(model)) == request.opset_without_kernels:
                text = f"At opset {opset} TI's ONNX Runtime folds fewer constants than is predicted here."
                caveats.append(Caveat("model.folding-unknown", text))
            return rewritten
    text = f"{obstacle}, so the graph is judged without ONNX Runtime's rewrites."
    caveats.append(Caveat("model.rewrites-unknown", text))
    return None


def _weights_by_name(file: Skeleton) -> dict[str, Weight]:
    constants = protos.constants_of(file.model.graph).items()
    keys = {name: skeleton.weight_key(tensor) for name, tensor in constants}
    return {name: file.weights[key] for name, key in keys.items() if key and key in file.weights}


def _folded_values(
    rewritten: ModelProto, weights: dict[str, Weight], scratch: Path
) -> dict[str, Weight]:
    """Fetch the large folded constants that a rule reads, while the runtime's file is there."""
    asked = {node.input[0] for node in rewritten.graph.node if node.op_type == "ScatterND"}
    for tensor in rewritten.graph.initializer:
        if tensor.name in asked - weights.keys() and tensor.external_data:
            weight = skeleton.locate(tensor, scratch / skeleton.SAVED)
            if weight and weight.header is None:
                tensor.CopyFrom(weight.tensor())
    return weights


def _with_true_shapes(model: ModelProto) -> GraphProto:
    """The graph with the shapes that the runtime lost or plain inference missed."""
    infos = protos.infos_of(model.graph)
    produced = (name for node in model.graph.node for name in node.output if name)
    if not all(
        name in infos and protos.is_static(protos.shape_of(infos[name])) for name in produced
    ):
        with contextlib.suppress(shapes.InferenceFailed):
            return shapes.infer(model, propagate=True).graph
    return model.graph
