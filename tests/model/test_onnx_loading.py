"""The weightless reader, and the graph that ONNX Runtime hands to TIDL."""

import numpy as np
import onnx
import pytest
from hypothesis import given
from hypothesis import strategies as st
from onnx import TensorProto, helper, numpy_helper

from helpers import AM62A, SAMPLES, assert_refused, chain, check, findings, rules
from sample_models.onnx_builder import Net
from tidlcheck.model.onnx import protos, stripped, wire
from tidlcheck.model.onnx.reading.batch_norms import without_batch_norms
from tidlcheck.model.onnx.reading.ort_basic import optimise_as_1_15

TENSORS = st.tuples(
    st.sampled_from(["float32", "float16", "int8", "int64", "float64"]),
    st.sampled_from([(), (3,), (1024,), (5000,), (80, 70), (0, 9)]),
    st.sampled_from(["initializer", "constant", "body"]),
    st.booleans(),
)


def model_holding(tensors):
    net = chain("Relu")
    for number, (dtype, shape, place, raw) in enumerate(tensors):
        values = net.random.integers(1, 100, shape).astype(dtype)
        kind = helper.np_dtype_to_tensor_dtype(values.dtype)
        data = values.tobytes() if raw else values.ravel()
        tensor = helper.make_tensor(f"t{number}", kind, shape, data, raw=raw)
        if place == "initializer":
            net.graph.initializer.append(tensor)
        elif place == "constant":
            net.op("Constant", value=tensor)
        else:
            net.op("Repeat", "x", body=helper.make_graph([], "body", [], [], [tensor]))
    return net.model("relu0_out")


@given(st.lists(TENSORS, max_size=5), st.booleans())
def test_the_weightless_reader_agrees_with_onnx(tmp_path_factory, tensors, external):
    path = tmp_path_factory.mktemp("model") / "m.onnx"
    onnx.save(model_holding(tensors), path, save_as_external_data=external, convert_attribute=True)
    whole, file = onnx.load(path), stripped.read(path)
    assert file.model.ByteSize() < 1000 + 50_000 * len(tensors)
    pairs = list(zip(protos.all_tensors(whole), protos.all_tensors(file.model), strict=True))
    for expected, ours in pairs:
        key = stripped.weight_key(ours)
        assert bool(key) != wire.is_small(expected, protos.byte_size(expected))
        values = file.weights[key]() if key else protos.values_of(ours)
        np.testing.assert_array_equal(values, numpy_helper.to_array(expected), strict=True)
        assert (ours.name, ours.dims) == (expected.name, expected.dims)
        expected.Clear()
        ours.Clear()
    assert file.model == whole


def reshaped_convolution():
    net = Net()
    net.op("Reshape", net.conv(net.input(1, 16, 8, 8), 16, 16), net.integers(1, -1))
    return net.model()


@pytest.mark.parametrize(
    ("threshold", "rule", "uncertain"),
    [(1024, "model.weights-missing", False), (0, "model.values-missing", True)],
)
def test_external_data_may_be_absent(tmp_path, threshold, rule, uncertain):
    path, data = tmp_path / "m.onnx", {"location": "m.data", "size_threshold": threshold}
    onnx.save(reshaped_convolution(), path, save_as_external_data=True, **data)
    present = check(path)
    (tmp_path / "m.data").unlink()
    absent = check(path)
    assert present["findings"] == [] and present["summary"]["offloaded"] == 2
    assert rule in rules(absent) and absent["uncertain"] == uncertain
    assert uncertain or absent["subgraphs"] == present["subgraphs"]


def test_basic_is_the_default_level():
    net = chain("Relu", "Identity", "Sigmoid")
    assert [node["op"] for node in check(net)["nodes"]] == ["Relu", "Sigmoid"]
    assert "identity.not-removed" in rules(check(net, ort_opt="disable"))


def test_a_model_that_the_runtime_refuses_is_judged_as_it_is():
    net = chain("Relu", "Identity", "Frobnicate")
    net.graph.node[-1].domain = "plugin"
    report = check(net)
    assert len(report["nodes"]) == 3 and report["uncertain"]
    assert "Frobnicate" in findings(report, "model.rewrites-unknown")[0]["message"]


def test_the_runtimes_complaint_names_no_place_in_its_source():
    net = Net()
    net.op("Resize", net.input(1, 4, 8, 8), "", net.constant([1, 1, 2, 2]), mode="blurry")
    (finding,) = findings(check(net), "model.rewrites-unknown")
    assert "blurry" in finding["message"]
    assert ".h:" not in finding["message"] and ".cc:" not in finding["message"]


def test_shape_inference_that_fails_is_reported():
    model = chain("Relu", "Sigmoid").model()
    model.graph.node[1].domain = "not.imported"
    assert "model.shape-inference" in rules(check(model))


def shared_dequantizer():
    net = Net()
    scale, zero = net.constant(0.1), net.constant(0, "int8")
    levels = net.op("QuantizeLinear", net.input(1, 4, 8, 8), scale, zero)
    x = net.op("DequantizeLinear", levels, scale, zero, name="dq")
    net.op("Add", net.op("Sigmoid", x), net.op("Mul", x, net.op("Tanh", x)))
    return net


@pytest.mark.parametrize("level", ["basic", "disable"])
@pytest.mark.parametrize(("tidl", "copies"), [("9.2", 0), ("10.0", 0), ("10.1", 2), ("11.2", 2)])
def test_a_shared_dequantizer_is_copied_only_by_later_runtimes(level, tidl, copies):
    report = check(shared_dequantizer(), "am68a", tidl, ort_opt=level)
    names = [node["name"] for node in report["nodes"] if node["op"] == "DequantizeLinear"]
    assert "dq" in names and len(names) == 1 + copies
    assert report["summary"]["offloaded"] == report["summary"]["nodes"]


def test_a_newer_runtime_makes_uncertain_only_what_it_would_rewrite():
    net = Net()
    padded = net.op("Pad", net.input(1, 4, 8, 8), net.integers(0, 0, 1, 1, 0, 0, 1, 1))
    net.conv(padded, 4, 4, pads=[0] * 4)
    assert check(net, tidl="11_02_16_00")["uncertain"]
    assert not check(net, tidl="11_02_12_00")["uncertain"]
    assert not check(reshaped_convolution(), tidl="11_02_16_00")["uncertain"]


def test_float16_is_judged_without_the_rewrites():
    model = chain("Relu", "Identity").model(store_shapes=False)
    for info in (*model.graph.input, *model.graph.output):
        info.type.tensor_type.elem_type = TensorProto.FLOAT16
    assert "float16" in findings(check(model), "model.rewrites-unknown")[0]["message"]


FOLLOWERS = st.sampled_from(["Relu", "Mul", "Add", "BatchNormalization", "shortcut", "output"])


@given(st.lists(st.tuples(st.booleans(), FOLLOWERS), min_size=1, max_size=5), st.booleans())
def test_batch_norms_fold_as_the_runtime_folds_them(tmp_path_factory, layers, overridable):
    net, outputs = Net(), []
    x = net.input(1, 16, 4, 4)
    for has_bias, follower in layers:
        convolved = net.conv(x, 16, 16)
        del net.graph.node[-1].input[2 + has_bias :]
        x = net.op("BatchNormalization", convolved, *(net.weight(16) for _ in range(4)))
        if follower == "output":
            outputs.append(convolved)
        elif follower == "shortcut":
            x = net.op("Add", x, convolved)
        else:
            shapes = {"Relu": [], "BatchNormalization": [(16,)] * 4}.get(follower, [(16, 1, 1)])
            x = net.op(follower, x, *(net.weight(*shape) for shape in shapes))
    if overridable:
        net.input(16, 16, 3, 3, name=net.graph.node[0].input[1])
    scratch = tmp_path_factory.mktemp("folding")
    model = stripped.read(net.save(scratch / "m.onnx", [x, *outputs])).model
    ours, theirs = (
        [
            (node.name, node.input[0], len(node.input), *node.output)
            for node in optimise_as_1_15(source, scratch, copy_shared_dq=True).graph.node
        ]
        for source in (without_batch_norms(model)[0], model)
    )
    assert ours == theirs
    if not overridable and layers[0][1] == "Relu":
        assert len(without_batch_norms(model)[0].graph.node) < len(model.graph.node)


@pytest.mark.parametrize("level", ["basic", "disable"])
def test_an_operator_that_onnx_lacks_is_an_error_that_fix_is_not_offered_for(cli, tmp_path, level):
    model = chain("Relu", "Neg", "Softsign", "Erfc").save(tmp_path / "m.onnx")
    status, out, _ = cli(model, *AM62A, "--ort-opt", level)
    assert status == 1 and "knows no Erfc" in out and "tidlcheck fix" not in out
    assert_refused(cli("fix", model, *AM62A, "-o", "out.onnx"), "knows no Erfc")
    assert "model.unknown-operator" not in rules(check(chain("Relu", "ImageScaler"), ort_opt=level))


def test_a_supposed_size_is_stated_in_the_first_line(cli):
    out = cli(SAMPLES / "dynamic_input.onnx", *AM62A, "--input-shape", "image=1x3x64x64")[1]
    assert out.splitlines()[0].endswith("as if image were 1x3x64x64")
