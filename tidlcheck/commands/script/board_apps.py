"""param.yaml, by which TI's on-board apps (edgeai-gst-apps) load a model."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import yaml

from tidlcheck.findings.analysis import Analysis
from tidlcheck.model.frames.inputs import Input, PixelMap, inputs_of
from tidlcheck.model.frames.preprocessing import WHITE
from tidlcheck.model.frames.sets import Frames
from tidlcheck.model.graph import Graph, Tensor
from tidlcheck.targets.options import META_ARCH_TYPE
from tidlcheck.targets.rule_files import table

# Text in place of a number stops the apps, where a guess would feed the model wrongly.
_UNKNOWN = "SET_THIS"


def parameters(analysis: Analysis, model: str, frames: Frames | None) -> tuple[str | None, str]:
    """The file's text, or None if the apps cannot use the model; and a remark for the user."""
    graph = analysis.graph
    inputs = inputs_of(analysis.graph)
    wanted = inputs[0] if len(inputs) == 1 and inputs[0].channel_axis else None
    if analysis.target.is_for_pc:
        return None, ""
    if wanted is None or wanted.picture_shape[-1] != 3 or wanted.shape[0] != 1:
        return _none("feed one colour picture")
    if (task := _task(analysis)) is None:
        return _none("cannot draw these outputs")
    if graph.runtime.has_ort_levels and analysis.target.ort_opt != "basic":
        return _none("leave ONNX Runtime's optimisations on")
    mapping = frames.pixel_map if frames else None
    # Arrays that were ready do not show how a picture becomes one. Eight bits mostly hold pixels.
    is_unknown = mapping is None and frames is not None and wanted.dtype not in ("int8", "uint8")
    mapping = mapping or PixelMap((128.0 * (wanted.dtype == "int8"),) * 3, (1.0,) * 3, bgr=False)
    if not _apps_can_apply(mapping, wanted):
        return _none("cannot apply this mean and scale")
    is_raw = not is_unknown and (set(mapping.mean), set(mapping.scale)) == ({0}, {1})
    mean = _UNKNOWN if is_unknown else [min(max(m, 0.0), float(WHITE)) for m in mapping.mean]
    scale = _UNKNOWN if is_unknown else [min(s, 1.0) for s in mapping.scale]
    layout = "NCHW" if wanted.channel_axis == 1 else "NHWC"
    size = list(wanted.picture_shape[:2])
    content = {
        "task_type": task[0],
        "session": {
            "session_name": graph.runtime.session_name,
            "model_path": model,
            "artifacts_folder": "artifacts",
            "input_optimization": is_raw,
            "input_mean": None if is_raw else mean,
            "input_scale": None if is_raw else scale,
            "input_data_layout": layout,
            "input_details": _details(graph, graph.fed_inputs),
            "output_details": _details(graph, graph.outputs),
        },
        "preprocess": {
            "resize": size,
            "crop": list(size),
            "data_layout": layout,
            "reverse_channels": mapping.bgr,
        },
        "postprocess": task[1],
    }
    text = yaml.safe_dump(content, sort_keys=False)
    if not is_unknown:
        return text, ""
    remark = "Set input_mean and input_scale in param.yaml: no pictures showed them."
    return f"# {remark}\n{text}", remark


def _none(why: str) -> tuple[None, str]:
    return None, f"TI's on-board apps {why}, so there is no param.yaml."


def _apps_can_apply(mapping: PixelMap, wanted: Input) -> bool:
    """Whether the mean is within 0 to 255, the scale within 0 to 1, and no integer wraps around.

    A quantiser's scale is rounded, so a miss of less than one step is no obstacle.
    """
    values = mapping.of_every_pixel()
    limits = np.iinfo(wanted.dtype) if wanted.is_integer else None
    return (
        all(-1 < mean < WHITE + 1 for mean in mapping.mean)
        and all(0 < scale < 1 + 1 / WHITE for scale in mapping.scale)
        and (limits is None or limits.min - 1 < values.min() <= values.max() < limits.max + 1)
    )


def _details(graph: Graph, names: Sequence[str]) -> list[dict[str, Any]]:
    def kind(tensor: Tensor) -> str:
        plain = tensor.dtype or "float32"
        return graph.runtime.type_name.format(plain.replace("float32", graph.runtime.float_name))

    tensors = (graph.tensors[name] for name in names)
    return [
        {
            "name": t.file_name or t.name,
            "shape": [size or -1 for size in t.shape or ()],
            "type": kind(t),
        }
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
