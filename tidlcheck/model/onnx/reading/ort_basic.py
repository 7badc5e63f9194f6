"""The graph that TI's ONNX Runtime 1.15 makes at its basic level, from a current runtime.

Newer runtimes rewrite more, so they are held back: some rewrites are switched off, some operators
are disguised, and fences keep the rest from reaching where 1.15 does not.
"""

from collections import Counter, defaultdict
from collections.abc import Mapping
from math import prod
from pathlib import Path

import numpy as np
from onnx import GraphProto, ModelProto, NodeProto, TensorProto, helper

from tidlcheck.model.onnx import protos
from tidlcheck.model.onnx.reading import fences, forks
from tidlcheck.model.onnx.reading.batch_norms import without_batch_norms
from tidlcheck.model.onnx.reading.ort_disabled import fixed_constants, rejoin_dequantizers
from tidlcheck.model.onnx.reading.session import optimise
from tidlcheck.targets.rule_files import table

_NEWER_REWRITES = (
    "PreShapeNodeElimination",
    "Pad_Fusion",
    "MatMul_BatchNormalization_Fusion",
    "LabelEncoderFusion",
    "GeluFusionL1",
    "LayerNormFusionL1",
    "WeightBiasQuantization",
    "WhereDummyDq",
    "SliceConcatToSpaceToDepthFusion",
)
# Without these a run only folds constants, and renames nothing.
_RENAMING_REWRITES = (
    "DoubleQDQPairsRemover",
    "QDQPropagationTransformer",
    "Level1_RuleBasedTransformer",
    "CommonSubexpressionElimination",
    "TransposeOptimizer",
    "MatMulAddFusion",
)
# Each of these sorts the whole graph, so it is left out where it would find nothing.
_PAIR = tuple(table("pair-operators"))
_ACT_ON = {
    "DoubleQDQPairsRemover": _PAIR,
    "EnsureUniqueDQForNodeUnit": _PAIR,
    "MatMulAddFusion": ("MatMul",),
    "QDQPropagationTransformer": _PAIR,
    "TransposeOptimizer": ("Transpose", *_PAIR),
}
# The CPU provider expands these, which TI's runtime does only after partitioning.
_EXPANDED = ("HardSwish", "Mish", "Swish")
_DISGUISE = "tidlcheck.disguised:"
# 1.15 pools equal constants up to this size, and so counts any graph with one as changed.
_POOLED_ELEMENTS = 8
_POOLED_TYPES = ("float16", "float32", "float64", "int32", "int64")


def rewrite(
    source: ModelProto, scratch: Path, *, copy_shared_dq: bool
) -> tuple[ModelProto | None, set[str]]:
    """The rewritten model, or None if 1.15 would leave it as it is; and its outdated weights."""
    model, stale = without_batch_norms(source)
    saved = optimise_as_1_15(model, scratch, copy_shared_dq=copy_shared_dq)
    changed = _reads_pooled_constant(source) or _wiring(saved.graph) != _wiring(source.graph)
    return saved if changed else None, stale


def newer_rewrites_apply(source: ModelProto, scratch: Path) -> bool:
    """Whether the installed runtime, left to itself, ends with other operators than 1.15."""
    source, _ = without_batch_norms(source)
    free = protos.copy_of(source)
    disguised = _disguise(free.graph)
    free = optimise(free, (), scratch)
    _undisguise(free.graph, disguised)
    held = optimise_as_1_15(source, scratch, copy_shared_dq=True)
    ours, newer = (sorted(node.op_type for node in model.graph.node) for model in (held, free))
    return ours != newer


def optimise_as_1_15(
    source: ModelProto, scratch: Path, *, copy_shared_dq: bool, only_folding: bool = False
) -> ModelProto:
    model = protos.copy_of(source)
    used = {node.op_type for graph in protos.all_graphs(model.graph) for node in graph.node}
    disabled = [*_NEWER_REWRITES, *(name for name, ops in _ACT_ON.items() if used.isdisjoint(ops))]
    if only_folding:
        disabled += _RENAMING_REWRITES
    inputs = protos.fed_inputs(model.graph)
    if all(protos.is_static(protos.shape_of(info)) for info in inputs):
        disabled.append("ReshapeFusion")
    disguised = _disguise(model.graph)
    if not only_folding:
        _drop_clips_before_quantizers(model.graph)
    if inputs:  # removing it makes the runtime save the graph in its changed form
        model.graph.node.append(
            helper.make_node("Identity", [inputs[0].name], ["tidlcheck.unread"])
        )
    if not only_folding and fences.may_be_needed(model.graph):
        folded = optimise(model, [*disabled, *_RENAMING_REWRITES], scratch)
        fences.insert(model.graph, folded.graph)
    if not used.isdisjoint(_PAIR) and not only_folding:
        fences.stop_copies_of_pairs(model.graph)
    saved = optimise(model, disabled, scratch)
    fences.remove(saved.graph)
    _undisguise(saved.graph, disguised)
    if not only_folding:
        forks.move_past_forks(saved)
    if not copy_shared_dq:  # the runtime cannot be told to leave this out
        rejoin_dequantizers(saved.graph, {name for n in source.graph.node for name in n.output})
    protos.replace_all(
        saved.graph.node, [n for n in saved.graph.node if "tidlcheck.unread" not in n.output]
    )
    return saved


def obstacle(model: ModelProto) -> str | None:
    """Why the runtime's saved graph would hold changes that come only after partitioning."""
    called = {(node.domain, node.op_type) for node in model.graph.node}
    if any((function.domain, function.name) in called for function in model.functions):
        return "The model calls functions of its own"
    types = [info.type.tensor_type.elem_type for info in protos.infos_of(model.graph).values()]
    return "The model computes in float16" if TensorProto.FLOAT16 in types else None


def _disguise(graph: GraphProto) -> list[NodeProto]:
    originals: list[NodeProto] = []
    for node in graph.node:
        if node.op_type in _EXPANDED and node.domain in protos.DEFAULT_DOMAINS:
            originals.append(NodeProto(op_type=node.op_type, attribute=node.attribute))
            node.op_type = "Softsign"
            node.doc_string = f"{_DISGUISE}{len(originals) - 1}"
            del node.attribute[:]
        elif str(node.doc_string).startswith("tidlcheck."):
            node.doc_string = ""  # a model's own text must not pass for one of our marks
    return originals


def _undisguise(graph: GraphProto, originals: list[NodeProto]) -> None:
    for node in graph.node:
        if str(node.doc_string).startswith(_DISGUISE):
            node.MergeFrom(originals[int(node.doc_string.removeprefix(_DISGUISE))])
            node.ClearField("doc_string")


def _drop_clips_before_quantizers(graph: GraphProto) -> None:
    """Removes, as 1.15 does, a Relu or Clip that the next QuantizeLinear makes redundant."""
    if not any(node.op_type == "QuantizeLinear" for node in graph.node):
        return
    constants = protos.constants_of(graph)
    readers = defaultdict(list)
    for node in graph.node:
        for name in (*node.input, *protos.captured_by(node)):
            readers[name].append(node)
    outputs = {output.name for output in graph.output}
    for node in graph.node:
        if node.op_type not in ("Relu", "Clip") or outputs.intersection(node.output):
            continue
        following = [reader for name in node.output for reader in readers[name]]
        if [reader.op_type for reader in following] != ["QuantizeLinear"]:
            continue
        kept = _clip_range(node, constants)
        held = _quantized_range(following[0], constants)
        slack = np.finfo(np.float32).eps
        if kept and held and kept[0] - held[0] <= slack and held[1] - kept[1] <= slack:
            node.op_type = "Identity"
            del node.input[1:], node.attribute[:]


def _single(name: str, constants: Mapping[str, TensorProto]) -> np.generic | None:
    values = protos.values_of(constants[name]) if name in constants else None
    return values.flat[0] if values is not None and values.size == 1 else None


def _clip_range(node: NodeProto, constants: Mapping[str, TensorProto]) -> list[float] | None:
    if node.op_type == "Relu":
        return [0.0, np.inf]
    limits = [protos.attribute_of(node, "min", -np.inf), protos.attribute_of(node, "max", np.inf)]
    for position, name in enumerate(node.input[1:3]):
        if name:
            limits[position] = _single(name, constants)
    return limits if all(isinstance(limit, float | np.number) for limit in limits) else None


def _quantized_range(node: NodeProto, constants: Mapping[str, TensorProto]) -> list[float] | None:
    if len(node.input) != 3:
        return None
    scale, zero = _single(node.input[1], constants), _single(node.input[2], constants)
    if not isinstance(scale, np.floating) or not isinstance(zero, np.integer):
        return None
    levels = np.iinfo(zero.dtype)
    return [float(scale * np.float32(level - int(zero))) for level in (levels.min, levels.max)]


def _wiring(graph: GraphProto) -> Counter[tuple[str, ...]]:
    nodes = (node for node in graph.node if node.op_type != "Constant")
    return Counter((node.op_type, *node.input[:], "->", *node.output[:]) for node in nodes)


def _reads_pooled_constant(model: ModelProto) -> bool:
    graph = model.graph
    read = {name for node in graph.node for name in node.input[:]}
    read -= {output.name for output in graph.output}
    return any(
        name in read
        and 1 <= prod(tensor.dims) <= _POOLED_ELEMENTS
        and protos.type_name(tensor.data_type) in _POOLED_TYPES
        for name, tensor in fixed_constants(model).items()
    )
