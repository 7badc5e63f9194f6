"""param.yaml and dataset.yaml, by which TI's on-board apps (edgeai-gst-apps) load a model."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import yaml

from tidlcheck.base.terms import Shape
from tidlcheck.commands.script.origin import Origin, layer_places, output_shapes
from tidlcheck.findings.analysis import Analysis
from tidlcheck.model.detectors.decoding import ordered_outputs, post_process_places
from tidlcheck.model.frames.inputs import Input, PixelMap, inputs_of
from tidlcheck.model.frames.preprocessing import WHITE, Preprocessing
from tidlcheck.model.graph import Graph, Tensor
from tidlcheck.portable.pictures import Fit
from tidlcheck.targets.options import META_ARCH_TYPE
from tidlcheck.targets.rule_files import table

# Text in place of a number stops the apps, where a guess would feed the model wrongly.
_UNKNOWN = "SET_THIS"
_UNKNOWN_CLASS_COUNT = 256
Task = tuple[str, dict[str, Any]]  # its type, and its post-processing


def files(
    analysis: Analysis,
    model: str,
    origin: Origin,
    picture: tuple[PixelMap, Preprocessing] | None,
    *,
    has_tail: bool,
) -> tuple[dict[str, str], list[str]]:
    """The text of each file, and remarks for the user. run.py reads dataset.yaml too."""
    texts = {}
    task = None if has_tail else _task(analysis, origin)
    obstacle = _obstacle(analysis, task, picture and picture[0], has_tail=has_tail)
    is_usable = task and not obstacle and not analysis.target.is_for_pc
    if origin.class_names or is_usable:
        # The apps of SDK 8.6 and 9.0 stop at a class that has no name.
        names = origin.class_names or [f"class {n}" for n in range(_UNKNOWN_CLASS_COUNT)]
        categories = [{"id": number, "name": name} for number, name in enumerate(names)]
        texts["dataset.yaml"] = yaml.safe_dump({"categories": categories}, default_flow_style=None)
    if not (task and is_usable):
        is_worth_saying = obstacle and not analysis.target.is_for_pc
        return texts, [f"TI's on-board apps {obstacle}, so there is no param.yaml."] * bool(
            is_worth_saying
        )
    text = yaml.safe_dump(_parameters(analysis, model, task, picture), sort_keys=False)
    if picture is None:
        remarks = ["Set input_mean and input_scale in param.yaml: no pictures showed them."]
    else:
        remarks = list(_unlike_fits(task[0], picture[1].fit, inputs_of(analysis.graph)[0]))
    return {**texts, "param.yaml": "".join(f"# {line}\n" for line in remarks) + text}, remarks


def _obstacle(
    analysis: Analysis, task: Task | None, mapping: PixelMap | None, *, has_tail: bool
) -> str:
    wanted, *others = inputs_of(analysis.graph)
    if others or not wanted.channel_axis or wanted.picture_shape[-1] != 3 or wanted.shape[0] != 1:
        return "feed one colour picture"
    if task is None:
        return "cannot run a tail" if has_tail else "cannot draw these outputs"
    if analysis.graph.runtime.has_ort_levels and analysis.target.ort_opt != "basic":
        return "leave ONNX Runtime's optimisations on"
    return (
        "cannot apply this mean and scale"
        if mapping and not _apps_can_apply(mapping, wanted)
        else ""
    )


def _parameters(
    analysis: Analysis, model: str, task: Task, picture: tuple[PixelMap, Preprocessing] | None
) -> dict[str, Any]:
    graph = analysis.graph
    (wanted,) = inputs_of(graph)
    mapping, said = picture or (None, Preprocessing())
    is_raw = mapping is not None and (set(mapping.mean), set(mapping.scale)) == ({0}, {1})
    mean = [min(max(m, 0.0), float(WHITE)) for m in mapping.mean] if mapping else _UNKNOWN
    scale = [min(s, 1.0) for s in mapping.scale] if mapping else _UNKNOWN
    layout = "NCHW" if wanted.channel_axis == 1 else "NHWC"
    return {
        "task_type": task[0],
        "input_dataset": {"name": "dataset"},
        "session": {
            "session_name": graph.runtime.session_name,
            "model_path": model,
            "artifacts_folder": "artifacts",
            "input_optimization": is_raw,
            "input_mean": None if is_raw else mean,
            "input_scale": None if is_raw else scale,
            "input_data_layout": layout,
            "input_details": _details(graph, graph.fed_inputs, [wanted.shape]),
            "output_details": _details(graph, graph.outputs, output_shapes(analysis)),
        },
        "preprocess": {
            **_geometry(task[0], said.fit, list(wanted.picture_shape[:2])),
            "data_layout": layout,
            "reverse_channels": said.bgr,
        },
        "postprocess": task[1],
        "metric": {"label_offset_pred": 0},
    }


def _geometry(kind: str, fit: Fit, size: list[int]) -> dict[str, Any]:
    """For a classifier, the Python app scales the shorter side to the width of `resize`, and crops."""
    if kind == "classification" and fit.mode == "crop":
        return {"resize": round(max(size) * fit.zoom), "crop": size}
    # A width below the height would give black bars.
    resize = [max(size)] * 2 if kind == "classification" and size[0] > size[1] else list(size)
    geometry: dict[str, Any] = {"resize": resize, "crop": size}
    if fit.mode == "letterbox":  # only TI's tools on the PC read these
        padding = [True, "corner"] if fit.in_corner else True
        geometry |= {"resize_with_pad": padding, "pad_color": round(fit.fill)}
    return geometry


def _unlike_fits(kind: str, fit: Fit, wanted: Input) -> Iterator[str]:
    height, width = wanted.picture_shape[:2]
    own = "crop" if kind == "classification" else "stretch"
    if fit.mode != own:
        yield (
            f"TI's on-board apps {own} a picture for {kind}, and cannot {fit.mode} it as the calibration "
            f"and run.py do. For those apps, give --resize {own}."
        )
    elif own == "crop" and height != width:
        yield "TI's on-board apps may crop more of a picture than the calibration and run.py do."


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


def _details(graph: Graph, names: Sequence[str], shapes: Sequence[Shape]) -> list[dict[str, Any]]:
    def kind(tensor: Tensor) -> str:
        plain = tensor.dtype or "float32"
        return graph.runtime.type_name.format(plain.replace("float32", graph.runtime.float_name))

    tensors = (graph.tensors[name] for name in names)
    return [
        {
            "name": t.file_name or t.name,
            "shape": list(shape),
            "type": kind(t),
        }
        for t, shape in zip(tensors, shapes, strict=True)
    ]


def _task(analysis: Analysis, origin: Origin) -> Task | None:
    graph = analysis.graph
    if layer_places(analysis) or origin.decoding:
        steps = _detection_steps(analysis, origin)
        return None if steps is None else ("detection", steps)
    if len(graph.outputs) != 1:
        return None
    output = graph.tensors[graph.outputs[0]]
    long_sides = sum(size > 1 for size in output.shape or ())
    if long_sides == 2 and "int" in (output.dtype or "") and not output.has_scale:
        return "segmentation", {}
    return ("classification", {}) if long_sides == 1 else None


def _detection_steps(analysis: Analysis, origin: Origin) -> dict[str, Any] | None:
    """The apps join the outputs in the graph's order, and need x1, y1, x2, y2, class and score."""
    graph = analysis.graph
    score_last = {"formatter": {"src_indices": [5, 4], "dst_indices": [4, 5]}}
    x_first = {"formatter": {"src_indices": [1, 0, 3, 2], "dst_indices": [0, 1, 2, 3]}}
    if places := post_process_places(graph):
        steps = {**x_first, "normalized_detections": True}
    elif places := layer_places(analysis):
        is_ssd = analysis.target.options.number(META_ARCH_TYPE) == table("detector-types")["SSD"]
        if is_ssd and len(places) == 1:
            return None
        steps = {"normalized_detections": True} if len(places) > 2 else dict(score_last)
    elif origin.decoding and origin.decoding.selects and (places := _own_places(graph)):
        steps = {} if len(places) > 2 else dict(score_last)
    else:
        return None
    if len(places) != len(graph.outputs):
        return None
    return steps if list(places) == sorted(places) else {**steps, "shuffle_indices": list(places)}


def _own_places(graph: Graph) -> tuple[int, ...]:
    """Of a model that picks its boxes itself: those, and any classes and scores that they lack."""
    tensors = [graph.tensors[name] for name in ordered_outputs(graph)]
    width = (tensors[0].shape or (0,))[-1]
    has_classes = len(tensors) == 1 or "int" in (tensors[1].dtype or "")
    fits = width + len(tensors) - 1 == 6 and has_classes
    return tuple(graph.outputs.index(tensor.name) for tensor in tensors) if fits else ()
