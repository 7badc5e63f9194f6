"""Today's detectors, and `cut`."""

import numpy as np
import onnx
import onnxruntime
import pytest

import detectors
from helpers import AM62A, SAMPLES, assert_refused, check, findings
from sample_models.onnx_builder import Net
from sample_models.tflite_builder import Lite

FAMILIES = [
    ("YOLOv8", {}, 6),
    ("YOLO26", {"bins": 1}, 6),
    ("oriented", {"third": "angle"}, 9),
    ("pose", {"third": "points"}, 9),
    ("segmentation", {"third": "masks"}, 9),
]


def run(path, feeds):
    session = onnxruntime.InferenceSession(path)
    return dict(
        zip(
            (output.name for output in session.get_outputs()), session.run(None, feeds), strict=True
        )
    )


def assert_equal_in_a_row(folder, shape, name):
    feeds = {name: np.random.default_rng(0).normal(size=shape).astype("float32")}
    whole, parts = (
        run(folder / "m.onnx", feeds),
        run(folder / "o.tail.onnx", run(folder / "o.onnx", feeds)),
    )
    assert list(whole) == list(parts)
    for output, values in whole.items():
        np.testing.assert_allclose(parts[output], values, rtol=1e-3, atol=1e-3)


@pytest.mark.parametrize("classes", [1, 4, 32, 64])
@pytest.mark.parametrize(("family", "arguments", "heads"), FAMILIES)
def test_heads_get_their_roles_whatever_their_channels(
    cli, tmp_path, family, arguments, heads, classes
):
    detectors.ultralytics(classes, **arguments).save(tmp_path / "m.onnx")
    out = cli("cut", "m.onnx", "--at", "heads", "-o", "o.onnx")[1]
    assert f"{heads} tensors of this {family} detector ({classes} class" in out
    assert_equal_in_a_row(tmp_path, (1, 3, detectors.HEIGHT, detectors.WIDTH), "image")
    assert check(tmp_path / "o.onnx")["findings"] == []


@pytest.mark.parametrize(("family", "arguments", "_"), [*FAMILIES[1:], ("YOLOv8", {"bins": 8}, 6)])
def test_no_prototxt_where_the_layer_would_give_other_results(cli, tmp_path, family, arguments, _):
    detectors.ultralytics(3).save(tmp_path / "plain.onnx")
    cli("meta-arch", "plain.onnx", "-o", "plain.prototxt")
    path = detectors.ultralytics(3, **arguments).save(tmp_path / "m.onnx")
    assert_refused(cli("meta-arch", "m.onnx", "-o", "m.prototxt"), family, "tidlcheck cut")
    out = cli("m.onnx", *AM62A)[1]
    assert "next: tidlcheck prepare m.onnx" in out and "tidlcheck meta-arch" not in out
    assert findings(check(path), "detection.decoding")[0]["what_if"]["summary"]["subgraphs"] == 1
    options = {
        "object_detection:meta_arch_type": 8,
        "object_detection:meta_layers_names_list": "plain.prototxt",
    }
    assert findings(check(path, options=options), "detection.wrong-decoding")[0]["wrong_values"]
    assert not findings(check(tmp_path / "plain.onnx", options=options), "detection.wrong-decoding")


def test_type_5_gets_its_framework_and_a_file_without_is_warned_of(cli, tmp_path):
    detectors.ssd(3, 2, (0.3, 0.5, 10), "Sigmoid").save(tmp_path / "m.onnx")
    flags = ("--octave-base-scale", 4, "--aspect-ratios", "0.5,1,2", "--variances", "1,1,1,1")
    assert "layer gives 2" in cli("meta-arch", "m.onnx", *flags, "-o", "p")[1]
    text = (tmp_path / "p").read_text()
    (tmp_path / "p").write_text(text.replace('framework: "MMDetection"', ""))
    assert (
        "Without a framework" in cli("m.onnx", *AM62A, "--meta-arch", "p", "--meta-arch-type", 5)[1]
    )
    assert "MMDetection" in text


def test_a_tflite_yolo_is_recognised():
    lite, rows = Lite(), []
    x = lite.input(1, 32, 32, 3)
    for side in (16, 8):
        x = lite.conv(x, 8, stride=2)
        shape = (1, side * side * 3, 7)
        rows.append(lite.op("RESHAPE", [lite.conv(x, 21, 1), lite.constant(shape, "int32")], shape))
    lite.op("CONCATENATION", rows, (1, 960, 7), "ConcatenationOptions", Axis=1)
    assert "It has 2 classes" in findings(check(lite), "detection.no-meta-arch")[0]["message"]


def test_named_tensors_and_an_output_that_passes_through(cli, tmp_path):
    net = Net()
    x = net.conv(net.input(1, 3, 8, 8), 3, 4, name="stem")
    inner, aside = net.conv(x, 4, 4, name="inner"), net.op("Tanh", x)
    net.save(tmp_path / "m.onnx", [net.op("Add", net.op("Relu", inner), x, name="sum"), aside])

    def cut(at):
        return cli("cut", "m.onnx", "--at", at, "-o", "o.onnx")

    assert_refused(cut("inner"), "also reads stem_out")
    assert_refused(cut("iner_out"), "inner_out")
    assert_refused(cut("sum"), "nothing follows")
    assert_refused(cut("heads"), "not recognised")
    assert [file.name for file in tmp_path.iterdir()] == ["m.onnx"]
    assert cut("inner, stem_out")[0] == 0
    assert_equal_in_a_row(tmp_path, (1, 3, 8, 8), "x")
    assert "Conv" not in [node.op_type for node in onnx.load(tmp_path / "o.tail.onnx").graph.node]


def test_neither_part_replaces_the_model(cli, tmp_path):
    (tmp_path / "o.tail.onnx").write_bytes((SAMPLES / "detector.onnx").read_bytes())
    assert_refused(cli("cut", "o.tail.onnx", "--at", "heads", "-o", "o.onnx"), "one of the inputs")
