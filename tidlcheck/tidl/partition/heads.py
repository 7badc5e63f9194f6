"""A detector's heads, from its meta-architecture file, and the nodes that they let TIDL absorb."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from tidlcheck.base.files import read_bytes
from tidlcheck.base.words import listed, nearest
from tidlcheck.errors import UsageError
from tidlcheck.model.graph import Graph, Node
from tidlcheck.targets.options import META_ARCH_FILE, META_ARCH_TYPE
from tidlcheck.targets.rule_files import table
from tidlcheck.targets.target import Target
from tidlcheck.tidl.nodes.context import Detector
from tidlcheck.tidl.partition.results import Problem
from tidlcheck.tidl.rulebook.judge import Reason

if TYPE_CHECKING:
    from tidlcheck.model.prototxt import MetaArch

_NO_TYPE = -1
_TYPE_MEANT_FOR_TFLITE = -2
_TENSORFLOW_SSD = 1
_DETECTOR_OPERATORS = {
    "onnx": ("NonMaxSuppression", "TopK"),
    "tflite": ("CUSTOM", "NON_MAX_SUPPRESSION_V4", "NON_MAX_SUPPRESSION_V5"),
}


def is_detector(graph: Graph, target: Target) -> bool:
    return (
        any(node.op in _DETECTOR_OPERATORS[graph.format] for node in graph.nodes)
        or target.options.text("model_type") == "OD"
        or (graph.format == "onnx" and target.options.number(META_ARCH_TYPE) != _NO_TYPE)
    )


def meta_arch_types(graph: Graph, target: Target) -> Sequence[int]:
    is_onnx = graph.format == "onnx"
    return target.release.meta_arch_types if is_onnx else tuple(table("tflite-meta-arch-types"))


def find_detector(graph: Graph, target: Target) -> tuple[Detector, list[Problem]]:
    if not is_detector(graph, target):
        return Detector(), []
    reasons: list[Reason] = []
    detector = Detector(recognised=True, has_file=bool(target.options.text(META_ARCH_FILE)))
    file = _read(graph, target, reasons) if detector.has_file else None
    if file is not None:
        heads = tuple(name for name in file.heads if _head_node(graph, name))
        reasons += _misfits(graph, file)
        detector = replace(detector, heads=heads, file=file, first_output=file.first_output)
        detector = replace(detector, missing_fields=file.missing_fields)
    nodes = [graph.producers[name] for name in detector.heads]
    detector = replace(detector, absorbed=absorbed_beyond(nodes, graph, target))
    return detector, [Problem(reason) for reason in reasons]


def absorbed_beyond(heads: Sequence[Node], graph: Graph, target: Target) -> frozenset[int]:
    """Every node outside the backbone, if there is a backbone."""
    ends = list(heads)
    if graph.format == "onnx" and target.release.strays_in_backbone:
        beyond = graph.downstream(heads)
        last = (node for node in graph.nodes if graph.output_set.intersection(node.outputs[:1]))
        ends += [node for node in last if node.index not in beyond]
    return frozenset(range(len(graph.nodes))) - graph.upstream(ends) if ends else frozenset()


def _head_node(graph: Graph, name: str) -> Node | None:
    node = graph.producers.get(name)
    return node if node and (graph.format == "tflite" or node.outputs[0] == name) else None


def _read(graph: Graph, target: Target, reasons: list[Reason]) -> "MetaArch | None":
    from tidlcheck.model import prototxt as meta_arch  # protobuf is slow to import

    path = target.options.text(META_ARCH_FILE)
    kind = target.options.number(META_ARCH_TYPE)
    is_onnx = graph.format == "onnx"
    unchecked = is_onnx and kind == _TYPE_MEANT_FOR_TFLITE
    try:
        data = read_bytes(Path(path))
    except UsageError as error:
        if not isinstance(error.__cause__, OSError | ValueError):
            raise
        if not unchecked:
            reasons.append(Reason("detection.prototxt-missing", f"{error}.", "error"))
        return None
    kinds = meta_arch_types(graph, target)
    if kind not in kinds and not unchecked:
        given = "not given" if kind == _NO_TYPE else kind
        text = f"meta_arch_type is {given}; for this format and release TIDL takes {listed(kinds, 'or')}."
        reasons.append(Reason("detection.meta-arch-type", text, "error"))
    is_pipeline = not is_onnx and kind == _TENSORFLOW_SSD
    try:
        return (meta_arch.parse_pipeline if is_pipeline else meta_arch.parse_meta_arch)(data)
    except meta_arch.PrototxtSyntaxError as error:
        if not reasons:
            reasons.append(Reason("detection.prototxt-syntax", f"{path}: {error}", "error"))
        return None


def _misfits(graph: Graph, file: "MetaArch") -> Iterator[Reason]:
    if file.has_byte_order_mark:
        text = "It begins with a byte order mark, which protobuf's C++ parser does not skip."
        remedy = "Save it as UTF-8 without a byte order mark."
        yield Reason("detection.prototxt-syntax", text, "warning", remedy, uncertain=True)
    if graph.format == "onnx":
        count = len(graph.outputs)
        what = "outputs"
    else:
        count = sum(not graph.readers(node) for node in graph.nodes)
        what = "nodes that nothing reads"
    for outputs in file.outputs:
        if len(outputs) != count:
            text = f"The number of `output` entries is {len(outputs)}; the model's number of {what} is {count}."
            yield Reason("detection.output-count", text, "error")
        elif count > (most := table("detector-outputs")):
            text = f"It lists {count} outputs, which overrun TIDL's buffer for {most}."
            remedy = "Export the detector with fewer outputs."
            yield Reason("detection.output-count", text, "warning", remedy, uncertain=True)
    if not file.heads:
        text = (
            "The file names no head that TIDL reads, so the post-processing is judged node by node."
        )
        remedy = (
            "Name the heads, with as many class inputs as box inputs; `tidlcheck meta-arch` does."
        )
        yield Reason("detection.head-mismatch", text, "warning", remedy)
    for name in file.heads:
        if not _head_node(graph, name):
            text = f"No node produces the head {name}{_hint(graph, name)}."
            yield Reason("detection.head-not-found", text, "error")
    for name, channels, why in file.channels if graph.format == "onnx" else ():
        shape = graph.tensors[name].shape if _head_node(graph, name) else None
        if shape and len(shape) == 4 and shape[1] not in (0, channels):
            text = f"The head {name} has {shape[1]} channels; the file's {why} need {channels}."
            yield Reason("detection.head-mismatch", text, "warning")


def _hint(graph: Graph, name: str) -> str:
    for node in graph.nodes:
        if name and node.name == name and node.outputs:
            return f": that is a node's name, and its output is {node.outputs[0]}"
    close = nearest(name, (node.outputs[0] for node in graph.nodes if node.outputs), cutoff=0.9)
    fused = ", or ONNX Runtime fused it away" if graph.rewritten else ""
    return f"{fused} (the nearest name is {close})" if close else fused
