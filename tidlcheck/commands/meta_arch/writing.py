"""Writes the meta-architecture file of a recognised detector."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from google.protobuf import text_format

from tidlcheck.base.words import counted, listed
from tidlcheck.errors import ModelError, UsageError
from tidlcheck.model.detectors.decoding import ordered_outputs
from tidlcheck.model.detectors.families import Found, recognise
from tidlcheck.model.detectors.reading import Anchors, anchors_of, thresholds_of
from tidlcheck.model.detectors.walks import map_of, tensor_of
from tidlcheck.model.graph import Graph
from tidlcheck.model.prototxt import FRAMEWORK, new_message
from tidlcheck.targets.rule_files import table

Numbers = Sequence[float]
_NO_SIZE = "the size of the image is not in the model: give --input-shape"
_FAMILY_FLAGS = {
    "YOLOv3": ("anchors",),
    "YOLOv5": ("anchors",),
    "SSD": ("prior_sizes", "aspect_ratios", "steps", "variances", "background"),
    "RetinaNet": ("aspect_ratios", "variances", "octave_base_scale"),
}


@dataclass(frozen=True)
class Given:
    """What the user says of the detector. Each list of lists has one entry for each scale."""

    thresholds: Mapping[str, float] = field(default_factory=dict)
    anchors: Sequence[Numbers] = ()
    prior_sizes: Sequence[Numbers] = ()
    aspect_ratios: Sequence[Numbers] = ()
    steps: Numbers = ()
    variances: Numbers = ()
    background: int | None = None
    octave_base_scale: float | None = None


class Written(NamedTuple):
    found: Found
    text: str
    remarks: Sequence[str]
    is_doubtful: bool  # it may not give the model's own boxes


def write_prototxt(graph: Graph, given: Given) -> Written:
    found = recognise(graph)
    if found is None and not all(graph.tensors[name].is_static for name in graph.fed_inputs):
        raise UsageError(_NO_SIZE)
    if found is None:
        raise ModelError(
            f"it is not recognised as {listed(table('detector-types'), 'or')} with its decoding in the graph"
        )
    if found.obstacle:
        raise ModelError(
            f"no prototxt suits this {found.name} detector ({found.class_count} classes): "
            f"{found.obstacle}. Cut it at its heads instead: tidlcheck cut --at heads"
        )
    if any(node.op == "CUSTOM" for node in graph.nodes):
        raise ModelError(
            f"this {found.name} ends in TFLite's own post-processing, which TIDL reads without a prototxt"
        )
    if len(graph.outputs) > (most := table("detector-outputs")):
        raise ModelError(
            f"it has {len(graph.outputs)} outputs, and TIDL's detection layer takes {most}"
        )
    for name, value in vars(given).items():
        taken = name in ("thresholds", *_FAMILY_FLAGS.get(found.family, ()))
        if not taken and value not in (None, (), []):
            raise UsageError(f"--{name.replace('_', '-')} is not for {found.name}, which this is")
    writer = _Writer(graph, found, given)
    text = text_format.MessageToString(writer.file, as_utf8=True)
    return Written(found, text, writer.remarks, writer.is_doubtful)


class _Writer:
    def __init__(self, graph: Graph, found: Found, given: Given) -> None:
        self._graph = graph
        self._found = found
        self._given = given
        self.remarks: list[str] = []
        self.is_doubtful = False
        self.file = new_message()
        self.file.name = found.family.lower()
        self._height, self._width = self._input_size()
        section = {"YOLOv8": self._yolov8, "SSD": self._ssd, "RetinaNet": self._retinanet}.get(
            found.family, self._yolo
        )()
        section.name = self.file.name
        section.in_width = self._width
        section.in_height = self._height
        self._fill_outputs(section)
        self._fill_output(section.detection_output_param)

    def _fill_outputs(self, section: Any) -> None:
        counts = table("detector-layer-outputs")
        outputs = ordered_outputs(self._graph)
        section.output.extend(outputs)
        wanted = counts.get(str(self._found.meta_arch_type))
        if wanted is None or len(outputs) == counts[FRAMEWORK]:
            section.framework = FRAMEWORK
            wanted = counts[FRAMEWORK]
        if wanted != len(outputs):
            self.is_doubtful = True
            self.remarks.append(
                f"The model has {counted(len(outputs), 'output')}, and TIDL's layer gives {wanted}: export it "
                "with just those before you use this file, or cut it at its heads with `tidlcheck cut`."
            )
        elif not section.framework and self._found.family == "SSD":
            self.remarks.append(
                "TIDL's boxes run from 0 to 1, and it does not limit a prior to the image."
            )

    def _input_size(self) -> tuple[int, int]:
        shapes = (self._graph.tensors[name].shape or () for name in self._graph.fed_inputs)
        shape = next((shape for shape in shapes if len(shape) in (3, 4)), ())
        height, width = (shape[-3:-1] if shape[-1] <= 4 else shape[-2:]) if shape else (0, 0)
        if min(height, width) <= 0:
            raise UsageError(_NO_SIZE)
        return height, width

    def _strides(self) -> list[float]:
        return [self._width / map_of(self._graph, scale.box)[2] for scale in self._found.scales]

    def _for_each_scale(self, values: Sequence[Any], flag: str, what: str) -> Sequence[Any]:
        if len(values) != len(self._found.scales):
            count = counted(len(self._found.scales), "scale")
            raise UsageError(
                f"{self._found.name}: give {flag} {what} for each of the {count}, the finest first"
            )
        return values

    def _yolo(self) -> Any:
        section = self.file.tidl_yolo.add()
        scales = list(zip(self._found.scales, self._anchors(), strict=True))
        for scale, anchors in scales[::-1] if self._found.family == "YOLOv3" else scales:
            widths, heights = zip(*anchors, strict=True)
            section.yolo_param.add(
                input=tensor_of(scale.box), anchor_width=widths, anchor_height=heights
            )
        return section

    def _anchors(self) -> list[Anchors]:
        scales = self._found.scales
        if self._found.family == "YOLOX":
            return [[(stride, stride)] for stride in self._strides()]
        read = [anchors for scale in scales if (anchors := anchors_of(self._graph, scale))]
        if len(read) == len(scales) and not self._given.anchors:
            if max(side for anchors in read for pair in anchors for side in pair) <= 1:
                self.is_doubtful = True
                self.remarks.append(
                    "No anchor in the model is larger than 1, but TIDL takes them for pixels; --anchors overrules them."
                )
            return read
        given = self._for_each_scale(self._given.anchors, "--anchors", "W,H,W,H,... in pixels")
        if any(len(sides) != 2 * scale.anchors for sides, scale in zip(given, scales, strict=True)):
            raise UsageError(
                f"each --anchors must hold {scales[0].anchors} pairs of a width and a height"
            )
        return [list(zip(sides[::2], sides[1::2], strict=True)) for sides in given]

    def _paired(self, sections: Any) -> Any:
        boxes = [tensor_of(scale.box) for scale in self._found.scales]
        return sections.add(
            box_input=boxes,
            class_input=[tensor_of(s.classes) for s in self._found.scales if s.classes],
        )

    def _yolov8(self) -> Any:
        section = self._paired(self.file.caffe_ssd)
        for name in (*section.class_input, *section.box_input):
            section.head_param.add(input=name)
        section.score_converter = "SIGMOID"
        return section

    def _variances(self) -> Numbers:
        if len(self._given.variances) != 4:
            raise UsageError(
                f"{self._found.name}: give --variances X,Y,W,H, by which the decoding scales the offsets"
            )
        return self._given.variances

    def _ssd(self) -> Any:
        given = self._given
        section = self._paired(self.file.caffe_ssd)
        sizes = self._for_each_scale(given.prior_sizes, "--prior-sizes", "MIN[,MAX] in pixels")
        ratios = self._for_each_scale(given.aspect_ratios, "--aspect-ratios", "such as 2,3")
        steps = self._for_each_scale(given.steps or self._strides(), "--steps", "with one number")
        if not given.steps:
            self.remarks.append(
                "Each step is taken to be the image's width over the head's; --steps overrules that."
            )
        for scale, size, ratio, step in zip(self._found.scales, sizes, ratios, steps, strict=True):
            others = [number for number in ratio if number != 1]
            if len(size) > 2 or len(size) + 2 * len(others) != scale.anchors:
                raise UsageError(
                    f"the head {tensor_of(scale.box)} has {scale.anchors} boxes a cell: "
                    "one for each prior size, and two for each aspect ratio"
                )
            section.prior_box_param.add(
                min_size=size[:1],
                max_size=size[1:],
                aspect_ratio=others,
                flip=True,
                clip=False,
                variance=self._variances(),
                step=step,
            )
        section.score_converter = "SOFTMAX" if self._found.has_softmax else "SIGMOID"
        if given.background is None or not -1 <= given.background < self._found.class_count:
            raise UsageError(
                "SSD: give --background, the index of the background class (often 0; -1 for none)"
            )
        return section

    def _retinanet(self) -> Any:
        given = self._given
        section = self._paired(self.file.tidl_retinanet)
        anchors = self._found.scales[0].anchors
        if (
            len(given.aspect_ratios) != 1
            or anchors % len(given.aspect_ratios[0])
            or given.octave_base_scale is None
        ):
            raise UsageError(
                f"RetinaNet: give --octave-base-scale, and one --aspect-ratios "
                f"whose number divides the {anchors} anchors of a cell "
                "(torchvision: --octave-base-scale 4 --aspect-ratios 0.5,1,2 --variances 1,1,1,1)"
            )
        section.anchor_param.aspect_ratio.extend(given.aspect_ratios[0])
        section.anchor_param.octave_base_scale = given.octave_base_scale
        section.anchor_param.scales_per_octave = anchors // len(given.aspect_ratios[0])
        section.x_scale, section.y_scale, section.width_scale, section.height_scale = (
            1 / v for v in self._variances()
        )
        section.score_converter = "SIGMOID"
        return section

    def _fill_output(self, output: Any) -> None:
        usual = table("detector-thresholds")
        read, compared = thresholds_of(self._graph, self._found)
        if compared and "confidence_threshold" not in self._given.thresholds:
            self.remarks.append(
                f"Before suppression the model compares with {listed(f'{n:g}' for n in compared)}. The lowest "
                f"score is taken to be {read['confidence_threshold']:g}; --confidence-threshold overrules that."
            )
        known = {**read, **self._given.thresholds}
        if assumed := [
            f"--{name.replace('_', '-')} {value}"
            for name, value in usual.items()
            if name not in known
        ]:
            self.remarks.append(
                f"The model does not hold these, so they are as in TI's files: {' '.join(assumed)}."
            )
        values = {**usual, **known}
        output.num_classes = self._found.class_count
        output.share_location = True
        output.background_label_id = (
            -1 if self._given.background is None else self._given.background
        )
        output.nms_param.nms_threshold = values["nms_threshold"]
        output.nms_param.top_k = int(values["top_k"])
        output.code_type = table("detector-code-types")[self._found.family]
        output.keep_top_k = int(values["keep_top_k"])
        output.confidence_threshold = values["confidence_threshold"]
