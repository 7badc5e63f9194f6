"""What is particular to TFLite files, beyond the recorded suite."""

import zipfile

import pytest

from helpers import AM62A, SAMPLES, check, findings, rules
from sample_models.tflite_builder import Lite

SAMPLE = SAMPLES / "classifier.tflite"


def test_the_format_is_told_from_the_content_and_metadata_may_follow(tmp_path):
    path = tmp_path / "misnamed.onnx"
    path.write_bytes(SAMPLE.read_bytes())
    with zipfile.ZipFile(path, "a") as archive:
        archive.writestr("labels.txt", "cat\ndog\n")
    assert {**check(path), "path": str(SAMPLE)} == check(SAMPLE)


@pytest.mark.parametrize(
    ("more", "rule"),
    [({"code": 9000}, "tflite.op-version"), ({"custom": "FlexErf"}, "tflite.custom-op")],
)
def test_an_operator_that_ti_lacks_stops_the_compile(more, rule):
    lite = Lite()
    lite.op("CUSTOM", [lite.conv(lite.input(1, 8, 8, 3), 4)], (1, 8, 8, 4), **more)
    report = check(lite)
    assert not report["compiles"] and findings(report, rule)[0]["nodes"] == ["1"]


@pytest.mark.parametrize(
    ("op", "name", "shown"),
    [
        ("ABS", "block;" * 20 + "last", ";last\n"),
        ("ABS", "model/size_1/Abs;model/other/Abs", "  1:ABS size_1\n"),
        ("RELU6", "model_1/block_1/act_1/Relu6", "  1:RELU6 block_1/act_1\n"),
    ],
)
def test_a_node_is_shown_by_index_operator_and_keras_layer(cli, tmp_path, op, name, shown):
    lite = Lite()
    lite.op(op, [lite.conv(lite.input(1, 8, 8, 3), 4)], (1, 8, 8, 4), name=name)
    assert shown in cli(lite.save(tmp_path / "m.tflite"), *AM62A)[1]


def test_the_remedy_points_to_onnx_where_that_has_the_operator():
    def remedy(tidl):
        lite = Lite()
        lite.op("ABS", [lite.conv(lite.input(1, 8, 8, 3), 4)], (1, 8, 8, 4))
        return findings(check(lite, tidl=tidl), "op.unsupported")[0]["remedy"]

    assert "(Abs)" in remedy("11.2") and "(Abs)" not in remedy("9.2")


def test_a_dynamic_batch_is_one_cause_that_names_the_input():
    lite = Lite()
    x = lite.conv(lite.input(1, 8, 8, 3, name="image", signature=[-1, 8, 8, 3]), 4)
    bounds = [lite.constant([number], "int32") for number in (0, 1, 1)]
    batch = lite.op("STRIDED_SLICE", [lite.op("SHAPE", [x], (4,)), *bounds], ())
    shape = lite.op("PACK", [batch, lite.constant(256, "int32")], (2,))
    lite.op("RESHAPE", [x, shape], (1, 256))
    report = check(lite)
    (stop,) = findings(report, "tflite.dynamic-tensor")
    assert "image is [-1, 8, 8, 3]" in stop["message"] and "1" in stop["nodes"]
    assert not findings(report, "op.unsupported")


def test_the_oldest_releases_limit_the_rank_only_for_onnx():
    lite = Lite()
    wide = lite.op(
        "RESHAPE",
        [lite.input(1, 8, 8, 4), lite.constant([1, 2, 4, 8, 4], "int32")],
        (1, 2, 4, 8, 4),
    )
    lite.op("RELU", [wide], (1, 2, 4, 8, 4))
    assert "shape.rank" not in rules(check(lite, tidl="9.0"))


def test_a_cause_at_a_node_comes_before_the_limit_that_it_overruns():
    lite = Lite()
    x = lite.input(1, 8, 8, 4)
    for _ in range(3):
        stored = lite.constant([[[[1] * 4]]] * 4, "float16")
        weight = lite.op("DEQUANTIZE", [stored], (4, 1, 1, 4), name="long/" * 40)
        x = lite.op("CONV_2D", [x, weight, lite.constant([0] * 4)], (1, 8, 8, 4))
    first, second, *_ = findings(check(lite, limits={"TIDL_MAX_ALG_OUT_BUFS": 2}))
    assert (first["rule"], second["rule"]) == ("weights.dequantized", "subgraph.too-many-outputs")
    assert "long/" * 20 not in second["message"]
