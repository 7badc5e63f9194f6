"""Any anchors would give the same partition, so values are planted and then found in the file."""

import onnx
import pytest
from google.protobuf import json_format, text_format
from pytest import approx

import detectors
from helpers import SAMPLES, assert_refused, check, findings
from sample_models import build
from tidlcheck.model.prototxt import new_message
from tidlcheck.targets.options import META_ARCH_FILE, META_ARCH_TYPE

ANCHORS = [[11, 14, 17, 29], [31, 62, 63, 44], [90, 115, 155, 199]]
THRESHOLDS = (0.17, 0.62, 77)
STRIDES = (8, 16, 32)
BOXES, CLASSES = ([f"{kind}{stride}_out" for stride in STRIDES] for kind in ("box", "class"))


@pytest.fixture
def written(cli, tmp_path):
    """The file's section, once the report has suggested it and it has offloaded everything."""

    def section_of(net, family, kind, section, classes, *flags):
        model, file = net.save(tmp_path / "m.onnx"), tmp_path / "m.prototxt"
        (suggestion,) = findings(check(model), "detection.no-meta-arch")
        assert family in suggestion["message"] and f"type {kind}" in suggestion["remedy"]
        status, out, err = cli("meta-arch", model, "-o", file, *flags)
        assert (status, err) == (0, "") and f'meta_arch_type": {kind}' in out
        report = check(model, options={META_ARCH_FILE: str(file), META_ARCH_TYPE: kind})
        assert {finding["rule"] for finding in report["findings"]} <= {"detection.wrong-decoding"}
        assert report["summary"] == suggestion["what_if"]["summary"]
        assert report["summary"]["offloaded"] == report["summary"]["nodes"]
        message = text_format.Parse(file.read_text(), new_message())
        (found,) = json_format.MessageToDict(message, preserving_proto_field_name=True)[section]
        output = found["detection_output_param"]
        limits = output["confidence_threshold"], output["nms_param"]["nms_threshold"]
        assert (*limits, output["keep_top_k"]) == approx(THRESHOLDS)
        assert output["num_classes"] == classes
        return found

    return section_of


def anchors_in(section):
    return {
        entry["input"]: [
            side
            for pair in zip(entry["anchor_width"], entry["anchor_height"], strict=True)
            for side in pair
        ]
        for entry in section["yolo_param"]
    }


def code_of(section):
    return section["detection_output_param"]["code_type"]


def planted(anchors):
    return {f"head{stride}_out": sides for stride, sides in zip(STRIDES, anchors, strict=True)}


def test_yolov5(written):
    section = written(build.detector(ANCHORS, 7, THRESHOLDS), "YOLOv5", 6, "tidl_yolo", 7)
    assert anchors_in(section) == planted(ANCHORS) and code_of(section) == "CODE_TYPE_YOLO_V5"


def test_yolov3(written):
    section = written(detectors.yolov3(ANCHORS, 9, THRESHOLDS), "YOLOv3", 4, "tidl_yolo", 9)
    assert list(anchors_in(section).items()) == list(planted(ANCHORS).items())[::-1]
    assert code_of(section) == "CENTER_SIZE_EXP"
    assert (section["in_height"], section["in_width"]) == (detectors.HEIGHT, detectors.WIDTH)


def test_yolox(written):
    section = written(detectors.yolox(11, THRESHOLDS), "YOLOX", 6, "tidl_yolo", 11)
    assert anchors_in(section) == planted([[stride, stride] for stride in STRIDES])
    assert code_of(section) == "CODE_TYPE_YOLO_X"


@pytest.mark.parametrize("classes", [13, 64])
def test_yolov8(written, classes):
    section = written(detectors.yolov8(classes, THRESHOLDS), "YOLOv8", 8, "caffe_ssd", classes)
    assert (section["box_input"], section["class_input"]) == (BOXES, CLASSES)
    assert [entry["input"] for entry in section["head_param"]] == CLASSES + BOXES
    assert (section["score_converter"], code_of(section)) == ("SIGMOID", "CODE_TYPE_DIST2BBOX")


def test_ssd(written):
    flags = ["--variances", "0.1,0.1,0.2,0.2", "--background", 0]
    for size in (12, 24, 48):
        flags += ["--prior-sizes", f"{size},{2 * size}", "--aspect-ratios", 3]
    section = written(detectors.ssd(4, 21, THRESHOLDS), "SSD", 3, "caffe_ssd", 21, *flags)
    assert (section["box_input"], section["class_input"]) == (BOXES, CLASSES)
    keys = ("min_size", "max_size", "aspect_ratio", "step")
    priors = [[entry[key] for key in keys] for entry in section["prior_box_param"]]
    assert priors == [[[12], [24], [3], 8], [[24], [48], [3], 16], [[48], [96], [3], 32]]


def test_retinanet(written):
    flags = "--aspect-ratios", "0.5,1,2", "--octave-base-scale", 3, "--variances", "1,1,0.5,0.5"
    net = detectors.ssd(6, 5, THRESHOLDS, "Sigmoid")
    section = written(net, "RetinaNet", 5, "tidl_retinanet", 5, *flags)
    assert (section["box_input"], section["class_input"]) == (BOXES, CLASSES)
    anchors = {"aspect_ratio": [0.5, 1, 2], "octave_base_scale": 3, "scales_per_octave": 2}
    assert (section["anchor_param"], section["width_scale"]) == (anchors, 2)


def test_yolov5s6_gets_all_its_nodes_into_one_subgraph(cli, tmp_path):
    model = SAMPLES / "forum" / "yolov5s6.onnx"
    assert cli("meta-arch", model, "-o", "y.prototxt")[0] == 0
    report = check(model, "TDA4VM", options={META_ARCH_FILE: "y.prototxt", META_ARCH_TYPE: 6})
    assert [report["summary"][key] for key in ("nodes", "offloaded", "subgraphs")] == [293, 293, 1]


def test_what_the_graph_lacks_is_asked_for_or_named(cli, tmp_path):
    detectors.ssd(4, 21, THRESHOLDS).save(tmp_path / "ssd.onnx")
    assert_refused(cli("meta-arch", "ssd.onnx", "-o", "p"), "--prior-sizes")
    assert_refused(cli("meta-arch", SAMPLES / "classifier.onnx", "-o", "p"), "not recognised")
    assert not (tmp_path / "p").exists()
    build.detector(thresholds=None).save(tmp_path / "bare.onnx")
    out = cli("meta-arch", "bare.onnx", "-o", "p", "--nms-threshold", 0.7)[1]
    assert "--confidence-threshold 0.3" in out and "always suppresses" in out
    assert "nms_threshold: 0.7" in (tmp_path / "p").read_text()


def test_an_open_size_is_asked_for_and_may_stand_in_the_settings(cli, tmp_path):
    net = build.detector()
    for size in net.graph.input[0].type.tensor_type.shape.dim[2:]:
        size.dim_param = "side"
    net.save(tmp_path / "m.onnx")
    assert_refused(cli("meta-arch", "m.onnx", "-o", "p"), "--input-shape")
    (tmp_path / "tidlcheck.toml").write_text('input-shapes = { image = "1x3x64x64" }')
    assert cli("meta-arch", "m.onnx", "-o", "p")[0] == 0


@pytest.mark.parametrize("stride_for", ["boxes", "corners"])
def test_anchors_are_in_pixels_wherever_the_stride_is_applied(written, stride_for):
    net = detectors.yolov3(ANCHORS, 3, THRESHOLDS, stride_for)
    scales = written(net, "YOLOv3", 4, "tidl_yolo", 3)["yolo_param"]
    assert [scale["anchor_width"] for scale in scales[::-1]] == [sides[::2] for sides in ANCHORS]


def test_anchors_are_asked_for_if_a_later_factor_may_be_theirs(cli, tmp_path):
    model = detectors.yolov3(ANCHORS, 3, THRESHOLDS, "columns").save(tmp_path / "m.onnx")
    assert_refused(cli("meta-arch", model, "-o", "m.prototxt"), "give --anchors")


def test_a_flag_of_another_family_is_refused(cli, tmp_path):
    model = detectors.yolox(3, THRESHOLDS).save(tmp_path / "m.onnx")
    assert_refused(cli("meta-arch", model, "-o", "m.prototxt", "--background", 0), "not for YOLOX")


def test_a_filter_on_sizes_is_not_the_score_threshold(cli, tmp_path, monkeypatch):
    def filtered(net, boxes, scores, thresholds, suppressed=detectors.suppressed):
        widths = net.op("Slice", boxes, *map(net.integers, (2, 3, 2)))
        wide = net.op("Cast", net.op("Greater", widths, net.constant(0.5)), to=1)
        return suppressed(net, boxes, net.op("Mul", scores, wide), thresholds)

    monkeypatch.setattr(detectors, "suppressed", filtered)
    model = detectors.yolox(3, THRESHOLDS).save(tmp_path / "m.onnx")
    assert "compares with 0.5" in cli("meta-arch", model, "-o", "m.prototxt")[1]
    assert "confidence_threshold: 0.17" in (tmp_path / "m.prototxt").read_text()


def test_a_later_yolo_is_not_called_v8(cli, tmp_path):
    model = detectors.ultralytics(3).model()
    onnx.save(model, tmp_path / "v8.onnx")
    first = model.graph.input[0].name
    for node in model.graph.node:
        node.input[:] = ["attended" if name == first else name for name in node.input]
    model.graph.node.insert(0, onnx.helper.make_node("MatMul", [first, first], ["attended"]))
    onnx.save(model, tmp_path / "later.onnx")
    v8, later = (cli(name, "--soc", "am62a", "-v")[1] for name in ("v8.onnx", "later.onnx"))
    assert "YOLOv8 detector" in v8 and "YOLO11-style detector" in later and "YOLOv8" not in later
