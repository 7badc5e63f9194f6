"""The Python interface, with models in memory."""

import io
import tempfile
from types import SimpleNamespace

import numpy as np
import onnx
import pytest

import tidlcheck
import wrong_value_cases
from helpers import SAMPLES, check
from sample_models.onnx_builder import Net

CUT = SAMPLES / "cut_in_two.onnx"


@pytest.mark.parametrize(
    "given",
    [
        lambda data: data,
        io.BytesIO,
        onnx.load_from_string,
        lambda data: SimpleNamespace(model_proto=onnx.load_from_string(data)),
    ],
)
def test_a_model_in_memory_gets_the_report_of_its_file(given, tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    report = tidlcheck.check(given(CUT.read_bytes()), "am62a", "11.2")
    assert list(tmp_path.iterdir()) == []
    assert report.to_dict() == check(CUT) | {"path": "<memory>"}
    assert str(report).endswith("next: tidlcheck.fix(model, ...), with the same arguments")


def test_tflite_bytes():
    path = SAMPLES / "classifier.tflite"
    assert (
        tidlcheck.check(path.read_bytes(), "am62a", "11.2").to_dict()["nodes"]
        == check(path)["nodes"]
    )


@pytest.mark.parametrize("function", [tidlcheck.check, tidlcheck.fix])
@pytest.mark.parametrize(
    ("model", "words"),
    [
        (None, "dynamo=False"),
        (SimpleNamespace(state_dict=dict), "export it first"),
        (b"", "^<memory>: the file is empty"),
        (onnx.ModelProto(ir_version=8), "^<memory>: "),
    ],
)
def test_what_is_no_model_is_refused(function, model, words):
    with pytest.raises(tidlcheck.TidlcheckError, match=words):
        function(model, "am62a")


def test_fix_returns_a_model_and_leaves_the_given_one():
    model = onnx.load(CUT)
    before = model.SerializeToString()
    result = tidlcheck.fix(model, "am62a", options={"tensor_bits": 16})
    assert model.SerializeToString() == before and result.options == {"tensor_bits": 16}
    again = tidlcheck.check(result.model, "am62a", options=result.options)
    assert again.to_dict() == result.report.to_dict()
    again.assert_passes(max_cpu_nodes=0)
    assert len(repr(result)) < 240


def test_fix_returns_the_options_that_the_model_needs():
    net = Net()
    wrong_value_cases.boxes_and_scores(net, net.input(1, 4, 8, 8))
    assert list(tidlcheck.fix(net.model(), "am62a").options) == [
        "advanced_options:output_feature_16bit_names_list"
    ]


def test_fix_takes_inputs_in_memory():
    (info,) = onnx.load(CUT).graph.input
    frame = np.ones([d.dim_value for d in info.type.tensor_type.shape.dim], np.float32)
    for inputs in (frame, {info.name: frame}, [frame, frame]):
        assert tidlcheck.fix(CUT, "am62a", inputs=inputs).report.compiles
    for inputs, words in (
        (frame[..., 1:], "the model takes"),
        ([], "no frame"),
        (print, "numbers"),
    ):
        with pytest.raises(tidlcheck.UsageError, match=words):
            tidlcheck.fix(CUT, "am62a", inputs=inputs)


def test_a_failure_holds_the_whole_report():
    report = tidlcheck.check(CUT, "am62a")
    report.assert_passes(max_ms=1000)
    for gates in (
        {"max_ms": 1},
        {"max_cpu_nodes": 0},
        {"max_subgraphs": 1},
        {"fail_on": "warning"},
    ):
        with pytest.raises(AssertionError, match=r"(?s)pool\.kernel-stride.*failed: "):
            report.assert_passes(**gates)
    with pytest.raises(AssertionError, match="wrong values"):
        tidlcheck.check(SAMPLES / "lost_scale.onnx", "am62a").assert_passes()


def test_a_report_shows_itself():
    report = tidlcheck.check(CUT.read_bytes(), "am62a")
    assert "pool.kernel-stride" in repr(report) and len(repr(report)) < 240
    assert "&lt;memory&gt;" in report._repr_html_() and "MaxPool" in report._repr_html_()


def test_the_suggested_command_keeps_the_whole_target():
    report = tidlcheck.check(
        SAMPLES / "cut_in_two.onnx", "am62a", "10.1", {"tensor_bits": 16}, "disable"
    )
    assert "--tidl 10_01_04_00 --ort-opt disable -O tensor_bits=16 -o " in str(report)


def test_a_budget_that_is_no_number_is_refused():
    with pytest.raises(tidlcheck.TidlcheckError, match="max-ms"):
        tidlcheck.check(SAMPLES / "classifier.onnx", "am62a").assert_passes(max_ms=float("nan"))
