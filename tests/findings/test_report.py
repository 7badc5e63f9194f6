"""Findings are causes, and the report says what to do about each."""

import re
import shlex

import pytest

import tidlcheck
from helpers import AM62A, SAMPLES, chain, check, findings, rules
from sample_models import build
from sample_models.onnx_builder import Net
from tidlcheck.targets.options import META_ARCH_FILE, META_ARCH_TYPE

FORUM = SAMPLES / "forum"


def test_a_clean_model_takes_five_lines(cli):
    status, out, err = cli(SAMPLES / "classifier.onnx", *AM62A)
    assert (status, len(out.splitlines()), err) == (0, 5, "")
    assert out.rstrip() == str(tidlcheck.check(SAMPLES / "classifier.onnx", "am62a", "11.2"))


def test_the_header_says_how_the_release_is_known(cli):
    def header(*tidl):
        return cli(SAMPLES / "classifier.onnx", "--soc", "am62a", *tidl)[1].splitlines()[0]

    assert "release assumed" in header()
    assert "recorded" in header("--tidl", "11.2") and "assumed" not in header("--tidl", "11.2")
    assert "rules read" in header("--tidl", "9.2")


@pytest.mark.parametrize("typed", ["9.2", "09.02", "09_02_06_00", " 09.02.06.00 ", "TIDL 9.2"])
def test_a_release_as_people_paste_it(typed):
    report = check(SAMPLES / "classifier.onnx", " TDA4VM-Q1", typed)
    assert (report["soc"], report["tidl"]) == ("am68pa", "09_02_06_00")


def test_a_dynamic_input_is_one_finding_with_a_command_that_works(cli, tmp_path):
    build.classifier("batch").save(tmp_path / "my model.onnx")
    report = check(tmp_path / "my model.onnx")
    nothing, cause = report["findings"]
    assert (nothing["rule"], nothing["severity"]) == ("partition.nothing-offloaded", "error")
    assert "image is [batch, 3, 64, 64]" in cause["message"] and report["compiles"]
    assert len(cause["nodes"]) == cause["what_if"]["summary"]["offloaded"] == len(report["nodes"])
    status, out, _ = cli("my model.onnx", *AM62A)
    assert status == 1
    assert cli(*shlex.split(out.partition("next: tidlcheck ")[2].splitlines()[0]))[0] == 0
    assert cli("my model.fixed.onnx", *AM62A, "--max-cpu-nodes", 0)[0] == 0


def test_macs_are_counted_on_each_side():
    net = Net()
    net.conv(net.conv(net.input(1, 3, 10, 10), 3, 4), 4, 2, kernel=9)
    summary = check(net)["summary"]
    assert summary["offloaded_macs"] == 10 * 10 * 4 * 3 * 3 * 3
    assert summary["macs"] - summary["offloaded_macs"] == 10 * 10 * 2 * 4 * 9 * 9
    assert summary["crossing_bytes"] == 10 * 10 * 4 * 4


def test_the_cause_that_cuts_comes_first_and_its_gain_is_a_partition():
    report = check(chain("Softsign", "Relu", "Hardmax", "Relu", "Hardmax", "Relu"))
    cutting, leading = report["findings"]
    assert "2 Hardmax nodes run on the CPU and cut the graph" in cutting["message"]
    assert [f["what_if"]["summary"]["subgraphs"] for f in (cutting, leading)] == [1, 3]
    assert (cutting["fixable"], leading["fixable"]) == (False, True)


def test_a_nodes_other_violations_follow_the_deciding_one():
    net = Net()
    net.conv(net.input(1, 4, 16, 16), 4, 4, strides=[3, 1], pads=[17] * 4)
    report = check(net)
    assert report["nodes"][0]["rules"] == ["conv.stride-mismatch", "conv.pad-exceeds-width"]
    assert "conv.pad-exceeds-width" in findings(report, "conv.stride-mismatch")[0]["message"]


def test_the_remedy_names_a_newer_release_that_offloads_the_node():
    (finding,) = findings(check(chain("Relu", "Abs"), tidl="9.2"), "op.unsupported")
    assert "TIDL 10.1 should offload it" in finding["remedy"]


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"tensor_bit": 16}, "did you mean tensor_bits"),
        ({"prequantized_model": 1}, "advanced_options:prequantized_model"),
        ({"deny_list": ["Relu"]}, "one plain string"),
        ({"deny_list": "relu"}, "write Relu"),
        ({"deny_list:layer_name": "relu0_out"}, "an output of relu0"),
        ({"advanced_options:max_num_subgraph_nodes": True}, "reads as 0"),
    ],
)
def test_an_option_that_tidl_would_misread_gets_a_warning(options, words):
    (finding,) = check(chain("Relu"), options=options)["findings"]
    assert finding["severity"] == "warning" and words in finding["message"]


def test_a_split_resize_shows_in_the_text_the_json_and_the_picture(cli, tmp_path):
    net = Net()
    net.op("Resize", net.input(1, 4, 4, 4), "", net.constant([1, 1, 8, 8]), mode="linear")
    out = cli(net.save(tmp_path / "m.onnx"), *AM62A, "--svg", "m.svg")[1]
    assert "8x as 4x, then 2x" in out
    assert check(net)["nodes"][0]["stages"] == [4, 2]
    assert "4x, 2x" in (tmp_path / "m.svg").read_text()


def test_a_sure_stop_is_not_called_uncertain(cli):
    arguments = "--soc", "am62a", "--tidl", "10.0", "--format", "markdown"
    assert "**Will not compile or run: " in cli(FORUM / "mlp_dynamic.onnx", *arguments)[1]


@pytest.mark.parametrize(
    ("faulty", "sound", "paste"),
    [(1, 1, 'layer_name to "pow0"'), (4, 0, 'deny_list "Pow"'), (4, 1, "their names")],
)
def test_no_deny_list_takes_sound_nodes_along(faulty, sound, paste):
    net = chain()
    x = "x"
    for dtype in ["int64"] * faulty + ["float32"] * sound:
        x = net.op("Pow", x, net.constant(5, dtype))
    assert paste in findings(check(net), "op.misread")[0]["remedy"]


def test_warnings_that_do_not_fit_still_name_their_operators(cli, tmp_path):
    refused = "Hardmax Softsign Softplus Round Sign Ceil Selu Celu LogSoftmax Shrink Acosh Atanh"
    others = "LpNormalization ThresholdedRelu Reciprocal MeanVarianceNormalization Trilu EyeLike"
    net = chain(*(op for name in f"{refused} {others}".split() for op in ("Relu", name)))
    out = cli(net.save(tmp_path / "m"), *AM62A)[1]
    assert re.search(r"more warnings?: op.unsupported \(1 \w+ node", out), out


def test_forum_yolov5s6():
    options = {META_ARCH_FILE: str(FORUM / "yolov5s6.prototxt"), META_ARCH_TYPE: 6}
    report = check(FORUM / "yolov5s6.onnx", "TDA4VM", options=options)
    assert report["detector"]["backbone"] == 192
    assert [report["summary"][key] for key in ("nodes", "offloaded", "subgraphs")] == [293, 293, 1]


@pytest.mark.parametrize(("tidl", "compiles"), [("10_00_08_00", False), ("11.2", True)])
def test_forum_dynamic_rows(tidl, compiles):
    target = {"tidl": tidl, "options": {"tensor_bits": 16}}
    fixed, dynamic = (check(FORUM / name, **target) for name in ("mlp.onnx", "mlp_dynamic.onnx"))
    assert (fixed["summary"]["offloaded"], fixed["summary"]["nodes"]) == (7, 7)
    assert {"input.dynamic-shape", "partition.nothing-offloaded"} <= rules(dynamic)
    assert dynamic["compiles"] == compiles


def test_forum_pad():
    (finding,) = findings(check(FORUM / "pad.tflite", "TDA4VM", "8.6"), "fault.pad-hang")
    assert finding["severity"] == "warning" and 'deny_list "34"' in finding["remedy"]
    denied = check(FORUM / "pad.tflite", "TDA4VM", "8.6", options={"deny_list": "34"})
    assert rules(denied) == {"option.denied", "values.unsigned-input"}


def test_forum_outputs():
    def serious(count, **more):
        report = check(FORUM / f"outputs_{count}.onnx", "TDA4VH", "9.0", **more)
        return [f for f in report["findings"] if f["severity"] != "note"]

    (error,), (warning,) = serious(35), serious(29)
    assert "35 outputs; TIDL takes 32 (TIDL_MAX_ALG_OUT_BUFS)" in error["message"]
    assert (error["severity"], warning["rule"]) == ("error", "fault.many-outputs")
    assert serious(21) == serious(35, limits={"TIDL_MAX_ALG_OUT_BUFS": 64}) == []
