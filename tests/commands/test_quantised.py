"""Quantised ONNX models in `check`, `fix`, `accuracy` and `script`."""

import json
from types import SimpleNamespace

import numpy as np
import onnx
import onnx.reference
import onnx.version_converter
import pytest
from onnx import helper
from onnxruntime import quantization

import tidlcheck
from helpers import AM62A, assert_refused, check, findings
from pair_cases import (
    PREQUANTISED,
    RECIPE,
    conv,
    own_dequantisers,
    pair,
    quantised,
    scaling,
    second_use_on_cpu,
    weights,
)
from sample_models.onnx_builder import Net

TYPE = "advanced_options:quantization_scale_type"
SIGNED = (0.05, 0, "int8")
FRAMES = np.random.default_rng(0).normal(size=(6, 1, 4, 8, 8)).astype("float32")


def serious(report):
    return [f["rule"] for f in report["findings"] if f["severity"] != "note"]


def three_readers(n, x):
    return [pair(n, conv(n, x)) for _ in range(3)]


def lost_relu(n, x):
    return pair(n, conv(n, pair(n, n.op("Relu", conv(n, x)), *SIGNED)))


def lost_clip_between_pairs(n, x):
    return pair(n, n.op("Clip", x, n.constant(0), n.constant(1.03)), 0.02, 0, "int8")


def lost_relu_before_pool(n, x):
    x = pair(n, n.op("Relu", conv(n, x)), *SIGNED)
    return pair(n, n.op("MaxPool", x, kernel_shape=[2, 2], strides=[2, 2]), *SIGNED)


def split_in_four(n, x):
    return [pair(n, part) for part in n.many("Split", 4, x, axis=1)]


def sliced(n, x):
    part = n.op("Slice", x, *map(n.integers, (0, 4, 3)))
    return pair(n, conv(n, part))


def flattened_table(n, x):
    return pair(n, n.op("Flatten", n.op("Tanh", x)), 0.01)


def refused_conv(n, x):
    return n.op("Conv", x, weights(n, 4, 4, 1, 1), name="denied")


@pytest.mark.parametrize("level", ["basic", "disable"])
@pytest.mark.parametrize(
    ("build", "rule"),
    [
        (three_readers, "many-readers"),
        (lambda n, x: own_dequantisers(n, conv(n, x)), "many-readers"),
        (lambda n, x: second_use_on_cpu(n, conv(n, x)), "many-readers"),
        (lost_relu, "activation-lost"),
        (lost_clip_between_pairs, "activation-lost"),
        (lost_relu_before_pool, "activation-lost"),
        (split_in_four, "split"),
        (sliced, "range-missing"),
        (flattened_table, "range-missing"),
        (refused_conv, "weights-for-cpu"),
    ],
)
def test_fix_cures_it_and_keeps_every_value(build, rule, level):
    options = {**RECIPE, TYPE: 4} | (
        {"deny_list:layer_name": "denied"} if build is refused_conv else {}
    )
    model = quantised(build, *(SIGNED if build is lost_relu_before_pool else ()))
    assert f"quantized.{rule}" in serious(check(model, options=options, ort_opt=level))
    fixed = tidlcheck.fix(model, "am62a", "11.2", options, ort_opt=level)
    assert fixed.options == options
    assert set(serious(check(fixed.model, options=options, ort_opt=level))) <= {"op.unsupported"}
    assert not [node for node in fixed.model.graph.node if "duplicated" in node.output[0]]
    feeds = {"x": FRAMES[0]}
    before, after = (
        onnx.reference.ReferenceEvaluator(onnx.version_converter.convert_version(m, 21)).run(
            None, feeds
        )
        for m in (model, fixed.model)
    )
    for expected, actual in zip(before, after, strict=True):
        np.testing.assert_allclose(actual, expected, atol=1e-6)


@pytest.mark.parametrize("zero", [0, 128])
def test_an_integer_input_is_turned_into_floats(zero):
    net = Net()
    x = net.op("DequantizeLinear", net.input(1, 4, 8, 8, dtype="uint8"), *scaling(net, 0.02, zero))
    pair(net, conv(net, x))
    assert serious(check(net, options=RECIPE)) == ["quantized.integer-boundary"]
    fixed = tidlcheck.fix(net.model(), "am62a", "11.2", RECIPE)
    assert serious(fixed.report.to_dict()) == [] and "deny_list:layer_name" not in fixed.options


@pytest.mark.parametrize("channels", [4, 64])
@pytest.mark.parametrize("level", ["basic", "disable"])
def test_weights_in_int32_data_are_found_and_stored_raw_at_any_size(channels, level):
    net = Net()
    levels = net.random.integers(-100, 100, (channels, channels, 3, 3))
    net.graph.initializer.append(
        helper.make_tensor("w", onnx.TensorProto.INT8, levels.shape, levels.ravel())
    )
    kernel = net.op("DequantizeLinear", "w", net.constant(0.001))
    pair(net, net.op("Conv", pair(net, net.input(1, channels, 8, 8)), kernel))
    assert serious(check(net, options=RECIPE, ort_opt=level)) == ["quantized.weights-not-raw"]
    fixed = tidlcheck.fix(net.model(), "am62a", "11.2", RECIPE, ort_opt=level)
    assert serious(check(fixed.model, options=RECIPE, ort_opt=level)) == []


def test_a_missing_option_gets_the_whole_recipe_and_what_lies_behind_it():
    (finding,) = findings(check(quantised(lost_relu)), "quantize.option-missing")
    assert (
        finding["options"] == {**RECIPE, TYPE: 4}
        and "activation-lost (1 node)" in finding["message"]
    )


def test_the_recipe_avoids_scale_type_4_where_it_has_a_fault():
    gated = quantised(lambda n, x: pair(n, n.op("Sigmoid", x), 1 / 255, 0))
    types = [
        findings(check(gated, soc), "quantize.option-missing")[0]["options"].get(TYPE)
        for soc in ("am62a", "am68a", "am68pa")
    ]
    assert types == [0, 4, None]


def test_conversions_that_were_left_out_are_only_an_uncertain_warning():
    model = quantised(lambda n, x: x)
    (finding,) = findings(check(model, options=PREQUANTISED))
    assert (finding["severity"], finding["uncertain"]) == ("warning", True)
    given = {**PREQUANTISED, "advanced_options:add_data_convert_ops": 0}
    assert findings(check(model, options=given))[0]["severity"] == "error"


def test_the_first_screen_says_that_the_am68pa_does_better_in_float(cli, tmp_path):
    onnx.save(quantised(lambda n, x: x), tmp_path / "q.onnx")
    said = [
        "does better with the float model" in cli("q.onnx", "--soc", soc)[1]
        for soc in ("am68pa", "am62a")
    ]
    assert said == [True, False]


def test_a_clip_that_its_pair_replaces_is_neither_unbounded_nor_lopsided():
    def clipped(n, x):
        x = pair(n, n.op("Clip", conv(n, x), n.constant(0)), 0.02, 0)
        return pair(n, n.op("Clip", conv(n, x), n.constant(-1), n.constant(4.1)), 0.02, 50)

    assert serious(check(quantised(clipped), options=RECIPE, ort_opt="disable")) == []


def test_a_gelu_with_pairs_inside_is_still_the_pattern():
    def gelu(n, x):
        erf = pair(n, n.op("Erf", pair(n, n.op("Div", x, n.constant(2**0.5)))), 0.01)
        product = n.op("Mul", x, pair(n, n.op("Add", erf, n.constant(1)), 0.01, 0))
        return pair(n, n.op("Mul", pair(n, product), n.constant(0.5)))

    assert serious(check(quantised(gelu), options={**RECIPE, TYPE: 4})) == []


@pytest.fixture
def by_the_quantiser(tmp_path):
    def quantise(**settings):
        net = Net()
        x = net.op("Relu", net.conv(net.input(1, 4, 8, 8), 4, 8))
        x = net.op("Relu", net.op("Add", x, net.conv(x, 8, 8)))
        net.conv(net.op("MaxPool", x, kernel_shape=[2, 2], strides=[2, 2]), 8, 3)
        feeds = ({"x": frame} for frame in FRAMES)
        reader = SimpleNamespace(get_next=lambda: next(feeds, None))
        paths = net.save(tmp_path / "m.onnx"), tmp_path / "q.onnx"
        quantization.quantize_static(*paths, reader, **settings)
        np.save(tmp_path / "x.npy", FRAMES)

    return quantise


def test_the_recipe_holds_from_the_quantiser_to_the_script(cli, by_the_quantiser, tmp_path):
    by_the_quantiser(per_channel=True)
    status, out, _ = cli("accuracy", "q.onnx", *AM62A, "--inputs", "x.npy", "--format", "json")
    result = json.loads(out)
    assert (
        status == 0 and result["options"] == {**RECIPE, TYPE: 4} and result["frames"]["test"] == 5
    )
    assert 25 < result["outputs"][0]["snr_db"] < 45
    assert all(layer["snr_db"] > 25 for layer in result["layers"])
    assert cli("script", "q.onnx", *AM62A, "--inputs", "x.npy", "-o", "out")[0] == 0
    script = (tmp_path / "out" / "compile.py").read_text()
    assert all(f"{name!r}: {value}" in script for name, value in result["options"].items())


def test_symmetric_activations_are_ruined_until_they_are_fixed(cli, by_the_quantiser):
    by_the_quantiser(extra_options={"ActivationSymmetric": True})
    words = (*AM62A, "--inputs", "x.npy", "--format", "json")
    status, out, _ = cli("accuracy", "q.onnx", *words)
    assert status == 1 and json.loads(out)["outputs"][0]["snr_db"] < 10
    assert cli("fix", "q.onnx", *AM62A, "-o", "fixed.onnx")[0] == 0
    status, out, _ = cli("accuracy", "fixed.onnx", *words)
    assert status == 0 and json.loads(out)["outputs"][0]["snr_db"] > 20


def test_integer_operators_cannot_be_simulated(cli, by_the_quantiser):
    by_the_quantiser(quant_format=quantization.QuantFormat.QOperator)
    assert_refused(cli("accuracy", "q.onnx", *AM62A, "--inputs", "x.npy"), "QDQ")
