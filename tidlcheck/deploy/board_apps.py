"""param.yaml, by which TI's on-board apps (edgeai-gst-apps) load a model."""

from collections.abc import Sequence
from typing import Any

import yaml

from tidlcheck.diagnose.analysis import Analysis
from tidlcheck.execute.frames import FrameSource, inputs_of
from tidlcheck.graph import Graph, Tensor
from tidlcheck.targets.options import META_ARCH_TYPE
from tidlcheck.targets.rule_files import table


def parameters(
    analysis: Analysis, model: str, source: FrameSource | None
) -> tuple[str | None, str]:
    """The file's text, or None if the apps cannot use the model; and a remark for the user."""
    graph, inputs = analysis.graph, inputs_of(analysis.graph)
    axis = inputs[0].channel_axis if len(inputs) == 1 else None
    if axis is None or inputs[0].shape[axis] != 3 or inputs[0].shape[0] != 1:
        return None, "TI's on-board apps feed one colour picture, so there is no param.yaml."
    if (task := _task(analysis)) is None:
        return None, "TI's on-board apps cannot draw these outputs, so there is no param.yaml."
    if graph.format == "onnx" and analysis.target.ort_opt != "basic":
        return (
            None,
            "TI's on-board apps leave ONNX Runtime's optimisations on, so there is no param.yaml.",
        )
    shape, layout = inputs[0].shape, "NCHW" if axis == 1 else "NHWC"
    size = list(shape[2:] if axis == 1 else shape[1:3])
    is_known = source is not None and source.has_pictures
    mean, scale = (source.mean, source.scale) if source else ((), ())
    is_raw = (is_known or inputs[0].dtype == "uint8") and not (mean or scale)
    content = {
        "task_type": task[0],
        "session": {
            "session_name": "onnxrt" if graph.format == "onnx" else "tflitert",
            "model_path": model,
            "artifacts_folder": "artifacts",
            "input_optimization": is_raw,
            "input_mean": None if is_raw else _three(mean or (0,)),
            "input_scale": None if is_raw else _three(scale or (1,)),
            "input_data_layout": layout,
            "input_details": _details(graph, graph.fed_inputs),
            "output_details": _details(graph, graph.outputs),
        },
        "preprocess": {
            "resize": size,
            "crop": list(size),
            "data_layout": layout,
            "reverse_channels": False,
        },
        "postprocess": task[1],
    }
    doubt = (
        ""
        if is_raw or is_known
        else "Set input_mean and input_scale in param.yaml: no pictures showed them."
    )
    return (f"# {doubt}\n" if doubt else "") + yaml.safe_dump(content, sort_keys=False), doubt


def _three(numbers: Sequence[float]) -> list[float]:
    return [float(number) for number in numbers] * (3 // len(numbers))


def _details(graph: Graph, names: Sequence[str]) -> list[dict[str, Any]]:
    def kind(tensor: Tensor) -> str:
        plain = tensor.dtype or "float32"
        return f"tensor({plain.replace('float32', 'float')})" if graph.format == "onnx" else plain

    tensors = (graph.tensors[name] for name in names)
    return [
        {"name": t.file_name or t.name, "shape": list(t.shape or ()), "type": kind(t)}
        for t in tensors
    ]


def _task(analysis: Analysis) -> tuple[str, dict[str, Any]] | None:
    graph = analysis.graph
    if analysis.partition.context.detector.heads:
        if len(graph.outputs) > 2:  # boxes from 0 to 1, classes and scores
            return "detection", {"normalized_detections": True}
        is_ssd = analysis.target.options.number(META_ARCH_TYPE) == table("detector-types")["SSD"]
        swap = {"formatter": {"src_indices": [5, 4], "dst_indices": [4, 5]}}
        return None if is_ssd and len(graph.outputs) == 1 else ("detection", swap)
    if len(graph.outputs) != 1:
        return None
    output = graph.tensors[graph.outputs[0]]
    long_sides = sum(size > 1 for size in output.shape or ())
    if long_sides == 2 and "int" in (output.dtype or "") and not output.has_scale:
        return "segmentation", {}
    return ("classification", {}) if long_sides == 1 else None
