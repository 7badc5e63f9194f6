"""Whether a user's prototxt makes TIDL's detection layer give the model's own results."""

from collections.abc import Iterator

from tidlcheck.base.words import counted
from tidlcheck.model.detectors.families import BOX_DISTRIBUTIONS, recognise
from tidlcheck.targets.options import META_ARCH_TYPE
from tidlcheck.targets.rule_files import table
from tidlcheck.tidl.partition.results import Partition, Problem
from tidlcheck.tidl.rulebook.judge import Reason

_RULE = "detection.wrong-decoding"


def decoding_problems(partition: Partition) -> Iterator[Problem]:
    for text, remedy in _misfits(partition):
        is_read = not partition.target.is_recorded_build
        yield Problem(Reason(_RULE, text, "warning", remedy, uncertain=is_read))


def _misfits(partition: Partition) -> Iterator[tuple[str, str | None]]:
    graph, detector, types = partition.graph, partition.context.detector, table("detector-types")
    file = detector.file
    kind = partition.target.options.number(META_ARCH_TYPE)
    if file is None or not detector.heads or graph.format != "onnx":
        return
    found = recognise(graph)
    is_yolo26 = found is not None and found.family == "YOLO26"
    is_direct = is_yolo26 and kind == types["SSD"] and file.binned_heads
    if (
        found
        and found.obstacle
        and not (file.has_key_points and kind == types["YOLOv5"])
        and not is_direct
    ):
        yield f"This is a {found.name} detector: {found.obstacle}.", None
        return
    for name in file.binned_heads if kind == types["YOLOv8"] else ():
        shape = graph.tensors[name].shape or () if name in detector.heads else ()
        if len(shape) == 4 and shape[1] not in (0, BOX_DISTRIBUTIONS):
            yield (
                f"The head {name} has {shape[1]} channels, and type {kind} always reads {BOX_DISTRIBUTIONS}.",
                None,
            )
    counts = table("detector-layer-outputs")
    if not file.framework and kind in (types["YOLOv3"], types["RetinaNet"]):
        remedy = 'Add framework: "MMDetection", and give the model two outputs: boxes with scores, and classes.'
        yield (
            f"Without a framework, type {kind} writes a raw record that the model has no output for.",
            remedy,
        )
    elif (wanted := counts.get(file.framework or str(kind))) and wanted != len(graph.outputs):
        remedy = "Export the model with just the layer's outputs, or cut it at its heads with `tidlcheck cut`."
        yield (
            f"With this file the layer gives {counted(wanted, 'output')}, and the model has {len(graph.outputs)}.",
            remedy,
        )
