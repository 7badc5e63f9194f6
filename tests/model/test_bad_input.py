"""What cannot be used gets one line and the status 2."""

import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper

import tidlcheck
from helpers import AM62A, SAMPLES, assert_refused, chain, check, findings
from sample_models.onnx_builder import Net
from sample_models.tflite_builder import Lite
from tidlcheck.base import bounds
from tidlcheck.model.onnx.editing.versions import CannotLower, with_opset

CLEAN = SAMPLES / "classifier.onnx"


@pytest.mark.parametrize(
    ("content", "words"),
    [
        (b"", "empty"),
        (CLEAN.read_bytes()[:5000], "cut short"),
        ((SAMPLES / "classifier.tflite").read_bytes()[:300], "cut short"),
        (b"\x89PNG\r\n\x1a\n" + bytes(100), "not an ONNX or TFLite model"),
        (b"hello, world\n", "not an ONNX or TFLite model"),
        (b"\x14\0\0\0ORTM" + bytes(100), ".ort format"),
        (b"PK\x03\x04" + bytes(100), "zip archive"),
        (b"version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 1\n", "git lfs pull"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_file_that_is_no_model(cli, tmp_path, content, words):
    (tmp_path / "m.onnx").write_bytes(content)
    assert_refused(cli("m.onnx", *AM62A), "m.onnx", words)


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["missing.onnx", *AM62A], "No such file"),
        (["fix", ".", *AM62A, "-o", "m.onnx"], "a folder"),
        ([CLEAN], "give --soc"),
        ([CLEAN, "--soc", "am62b"], "did you mean am62"),
        ([CLEAN, "--soc", "am62a", "--tidl", "7.3"], "unknown TIDL release"),
        ([CLEAN, *AM62A, "--soc", "am68a"], "more than once"),
        ([CLEAN, *AM62A, "--ort-opt", "all"], "basic or disable"),
        ([CLEAN, *AM62A, "-O", "tensor_bits"], "NAME=VALUE"),
        ([CLEAN, *AM62A, "--limit", "OUT_BUFS=64"], "unknown limit"),
        ([CLEAN, *AM62A, "--limit", "OPSET=many"], "whole number"),
        ([CLEAN, *AM62A, "--input-shape", "picture=1x3x8x8"], "this model has image"),
        ([CLEAN, *AM62A, "--input-shape", "1x3"], "has 4"),
        ([CLEAN, *AM62A, "--input-shape", "big"], "is no shape"),
        ([CLEAN, *AM62A, "--ignore", "pool.kernel"], "did you mean pool.kernel-stride"),
        ([CLEAN, *AM62A, "--format", "xml"], "--format"),
        ([CLEAN, *AM62A, "--min-offload", "nan"], "min-offload"),
        ([CLEAN, *AM62A, "--frobnicate"], "--frobnicate"),
        ([CLEAN, *AM62A, "--rules", "none.toml"], "none.toml"),
        ([SAMPLES / "classifier.tflite", *AM62A, "--input-shape", "1x8x8x3"], "fix --input-shape"),
        (["explain", "nonsense"], "unknown rule"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_an_argument_that_cannot_be_used(cli, arguments, words):
    assert_refused(cli(*arguments), words)


@pytest.mark.parametrize(
    "arguments",
    [
        {"limits": [64]},
        {"limits": {"OPSET": "19"}},
        {"limits": {7: 7}},
        {"input_shapes": [1, 3, 8, 8]},
        {"input_shapes": {"image": 8}},
        {"input_shapes": {"image": "1x3x8x8"}},
        {"options": "tensor_bits=16"},
        {"rules": 3},
        {"path": None},
    ],
    ids=str,
)
def test_the_function_raises_only_its_own_errors(arguments):
    with pytest.raises(tidlcheck.UsageError):
        tidlcheck.check(**{"path": CLEAN, "soc": "am62a", **arguments})


def test_the_other_models_are_still_reported_and_the_worst_status_wins(cli):
    status, out, err = cli("missing.onnx", CLEAN, SAMPLES / "dynamic_input.onnx", *AM62A)
    assert (status, err.count("\n")) == (2, 1)
    assert "3 files: 1 passed, 1 failed" in out


@pytest.mark.parametrize(
    ("wiring", "words"),
    [
        ([("x", "b", "a"), ("a", "a", "b")], "cycle"),
        ([("x", "x", "b"), ("x", "x", "b")], "defined twice"),
        ([("x", "nowhere", "b")], "nothing produces nowhere"),
    ],
)
def test_a_graph_that_is_not_valid(cli, tmp_path, wiring, words):
    net = Net()
    net.input(1, 4)
    net.graph.node.extend(helper.make_node("Add", names[:2], names[2:]) for names in wiring)
    net.save(tmp_path / "m.onnx")
    assert_refused(cli("m.onnx", *AM62A), words)


def test_a_size_that_the_model_cannot_run_at(cli, tmp_path):
    net = Net()
    x = net.op("Relu", net.input(1, 4, "height", "width"))
    net.op("Add", x, net.weight(4, 8, 8), name="positions")
    net.save(tmp_path / "added.onnx")
    net.op("Reshape", x, net.integers(1, 256), name="flatten")
    del net.graph.node[1]
    net.save(tmp_path / "reshaped.onnx")
    for model, node in (("added.onnx", "positions"), ("reshaped.onnx", "flatten")):
        assert_refused(cli(model, *AM62A, "--input-shape", "1x4x9x9"), "cannot run", node)
        assert cli(model, *AM62A, "--input-shape", "1x4x8x8")[0] == 0


def nested(depth):
    result = helper.make_tensor_value_info("x", TensorProto.FLOAT, [1])
    body = helper.make_graph([], "leaf", [], [result])
    for _ in range(depth - 1):
        body = helper.make_graph(
            [helper.make_node("Repeat", [], ["x"], body=body)], "", [], [result]
        )
    net = chain("Relu")
    net.op("Repeat", "x", body=body)
    return net


def test_input_past_a_limit_is_refused_and_input_at_it_is_not(cli, tmp_path):
    pairs = {
        "nest more than": (nested(bounds.MAX_BODY_DEPTH), nested(bounds.MAX_BODY_DEPTH + 1)),
        "dimensions": [chain("Relu", shape=[1] * (bounds.MAX_RANK + more)) for more in (0, 1)],
    }
    for words, (at, past) in pairs.items():
        assert cli(at.save(tmp_path / "at.onnx"), *AM62A)[0] != 2
        assert_refused(cli(past.save(tmp_path / "past.onnx"), *AM62A), words)


def test_too_many_nodes(cli, tmp_path):
    model = chain("Relu").model()
    model.graph.node.extend([onnx.NodeProto()] * bounds.MAX_NODES)
    onnx.save(model, tmp_path / "m.onnx")
    assert_refused(cli("m.onnx", *AM62A), "more than 200,000 nodes")


def test_too_large_a_text_file(cli, tmp_path):
    with (tmp_path / "rules.toml").open("wb") as file:
        file.truncate(bounds.MAX_TEXT_BYTES + 1)
    assert_refused(cli(CLEAN, *AM62A, "--rules", "rules.toml"), "larger than")


@pytest.mark.parametrize("way", ["relative", "absolute", "backslash", "detour"])
def test_external_data_outside_the_folder(cli, tmp_path, way):
    folder, secret = tmp_path / "models", tmp_path / "secret.bin"
    folder.mkdir()
    secret.write_bytes(bytes(16))
    net = Net()
    net.op("Add", net.input(4), net.constant(np.ones(4)))
    model = net.model()
    location = {
        "relative": "../secret.bin",
        "absolute": str(secret),
        "backslash": "..\\secret.bin",
        "detour": "a/../../secret.bin",
    }[way]
    tensor = model.graph.initializer[0]
    tensor.ClearField("raw_data")
    tensor.data_location = TensorProto.EXTERNAL
    tensor.external_data.add(key="location", value=location)
    (folder / "m.onnx").write_bytes(model.SerializeToString())
    assert_refused(cli(folder / "m.onnx", *AM62A), "outside the model's folder")


def test_a_model_cannot_ask_for_a_huge_constant():
    net = Net()
    huge = net.op("ConstantOfShape", net.integers(1 << 16, 1 << 16))
    net.op("Add", net.op("Relu", net.input(1, 4)), net.op("ReduceSum", huge))
    report = check(net)
    assert "ConstantOfShape" in [node["op"] for node in report["nodes"]]
    assert findings(report)


@pytest.mark.parametrize(
    ("op", "shape", "inputs", "attributes"),
    [
        ("MaxPool", (1, 4, 1 << 40, 8), [], {"kernel_shape": [5, 5]}),
        ("MaxPool", (1, 4, 8, 8), [], {"kernel_shape": [1 << 40] * 2, "pads": [1 << 39] * 4}),
        ("Resize", (1, 4, 8, 8), [None, None, [1, 4, 8, 1 << 40]], {}),
        ("Pad", (1, 4, 8, 8), [[0, 0, 0, 1 << 40, 0, 0, 0, 0]], {"mode": "edge"}),
        ("Conv", (1, 4, 8, 8), [np.ones((4, 4, 3, 3))], {"strides": [1 << 15] * 2}),
        ("Einsum", (4, 4), [np.ones((4, 4))], {}),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_node_that_no_rewrite_could_afford_or_read(op, shape, inputs, attributes):
    net = Net()
    x = net.input(*shape)
    make = {list: lambda given: net.integers(*given), np.ndarray: net.constant}
    net.op(op, x, *("" if i is None else make[type(i)](i) for i in inputs), **attributes)
    assert not check(net, ort_opt="disable")["subgraphs"]


def test_fix_refuses_an_impossible_opset_or_input_type(cli, tmp_path):
    models = {words: chain("Relu", "Neg", opset=21).model() for words in ("opset", "no type")}
    models["opset"].opset_import[0].version = 1 << 40
    models["no type"].graph.input[0].type.tensor_type.elem_type = 99
    for words, model in models.items():
        model.ir_version = 10  # so that there is a change to test
        onnx.save(model, tmp_path / "m.onnx")
        status, _, err = cli("fix", "m.onnx", *AM62A, "-o", "out.onnx")
        assert status == 2 and words in err.splitlines()[-1]


def test_a_tflite_input_that_is_no_tensor(cli, tmp_path):
    lite = Lite()
    lite.conv(lite.input(1, 8, 8, 3), 4)
    lite._inputs.append(-1)
    assert_refused(cli(lite.save(tmp_path / "m.tflite"), *AM62A), "no tensor")


@pytest.mark.parametrize("op", ["Conv", "Constant"])
@pytest.mark.parametrize("kind", ["UNDEFINED", "SPARSE_TENSOR", "STRINGS"])
def test_an_attribute_of_the_wrong_type(cli, tmp_path, op, kind):
    net = Net()
    x = net.op("Conv", net.input(1, 2, 8), net.weight(2, 2, 1), dilations=[1])
    net.op("Neg", net.op("Add", x, net.op("Constant", value_float=1.0)))
    model = net.model()
    next(node for node in model.graph.node if node.op_type == op).attribute[0].type = kind
    onnx.save(model, tmp_path / "m.onnx")
    status, _, err = cli("fix", "m.onnx", *AM62A, "--ort-opt", "disable", "-o", "out.onnx")
    assert status in (0, 1) or err.splitlines()[-1].startswith("tidlcheck: error: m.onnx")


@pytest.mark.parametrize(
    ("attributes", "words"),
    [
        ({"strides": "two"}, "strides of conv0 (Conv) is of type STRING"),
        ({"strides": [0, 0]}, "above 0"),
    ],
)
def test_a_malformed_attribute_is_named(cli, tmp_path, attributes, words):
    net = Net()
    net.conv(net.input(1, 4, 8, 8), 4, 4)
    model = net.model()
    model.graph.node[0].attribute.extend(helper.make_attribute(*a) for a in attributes.items())
    onnx.save(model, tmp_path / "m.onnx")
    assert_refused(cli("m.onnx", *AM62A), words)


def omitted_input(net):
    net.input(1, 4, 4, 8)
    net.op("GridSample", net.op("Identity", ""), net.weight(1, 3, 3, 2), padding_mode="border")


def sizes_past_int64(net):
    net.op("LogSoftmax", net.input(2**40, 2**40, 3, 2), axis=2)


def groups_that_do_not_divide(net):
    x = net.op("Mul", net.conv(net.input(1, 4, 8, 8), 4, 4), net.weight(4, 1, 1))
    net.op(
        "Conv",
        net.op("Mul", net.op("Tanh", x), net.weight(4, 1, 1)),
        net.weight(4, 1, 1, 1),
        group=3,
    )


def one_scale_for_all_axes(net):
    net.op("Resize", net.input(1), "", net.constant(3.0))


def with_stored_shape(net, output, *shape):
    """At this IR version inference does not see the weights, and so believes the file."""
    net.ir_version = 3
    net.graph.value_info.append(helper.make_tensor_value_info(output, TensorProto.FLOAT, shape))


def gemm_of_a_vector(net):
    y = net.op("Gemm", net.input(2, 12), net.weight(12), net.input(2, 1), alpha=0.5, transB=1)
    with_stored_shape(net, y, 2, 1)


def too_short_a_permutation(net):
    net.op("Transpose", net.input(1, 1, 3, 8, 3, 3), perm=[4, 0, 2, 1, 3])


def deconvolution_without_a_kernel(net):
    with_stored_shape(net, net.op("ConvTranspose", net.input(3, 16, 1, 2), net.weight(1)), 3, 16, 2)


def constant_defined_again_without_its_shape(net):
    pads = net.integers(2, 0, 2, 0)
    with_stored_shape(
        net, net.op("Pad", net.input(1, 6, 8, 4), pads, "", net.input(2, dtype="int64")), 1, 6, 8, 8
    )
    net.graph.node.append(
        helper.make_node(
            "Constant",
            [],
            [pads],
            value=TensorProto(data_type=TensorProto.INT64, raw_data=bytes(32)),
        )
    )
    net.op("Relu", net.graph.node[0].output[0])


@pytest.mark.parametrize(
    "build",
    [
        omitted_input,
        sizes_past_int64,
        groups_that_do_not_divide,
        one_scale_for_all_axes,
        gemm_of_a_vector,
        too_short_a_permutation,
        deconvolution_without_a_kernel,
        constant_defined_again_without_its_shape,
    ],
)
@pytest.mark.parametrize("tidl", ["8.6", "11.2"])
@pytest.mark.parametrize("level", ["basic", "disable"])
def test_a_malformed_node_trips_no_rewrite_or_estimate(cli, tmp_path, build, tidl, level):
    build(net := Net(opset=18))
    model = net.save(tmp_path / "m.onnx")
    status, _, err = cli(model, "--soc", "am68pa", "--tidl", tidl, "--ort-opt", level)
    assert status in (0, 1) or err.startswith(f"tidlcheck: error: {model}")


@pytest.mark.parametrize(
    ("op", "shapes"), [("ReduceLogSumExp", [(2, 1)]), ("DequantizeLinear", [])]
)
def test_a_malformed_node_is_not_lowered(op, shapes):
    net = Net(opset=21)
    net.op(op, net.input(1, 4), *(net.constant(np.zeros(shape), "int64") for shape in shapes))
    model = helper.make_model(net.graph, opset_imports=[helper.make_opsetid("", 21)])
    with pytest.raises(CannotLower, match=op):
        with_opset(model, 11)


def test_no_node_is_rewritten_where_inference_cannot_start(cli, tmp_path):
    net = Net(opset=10)
    weight = net.constant(np.ones((2, 1, 5, 5)), "float64")
    x = net.input(1, 2, 28, 20)
    net.op("Conv", x, weight, dilations=[2, 1], group=2, kernel_shape=[5, 5], strides=[1, 2])
    model = net.model()
    model.graph.value_info.append(helper.make_tensor_value_info(weight, TensorProto.FLOAT, None))
    del model.graph.output[0].type.tensor_type.shape.dim[0]
    onnx.save(model, tmp_path / "m.onnx")
    status, out, err = cli("m.onnx", "--soc", "am68pa", "--tidl", "11.2")
    assert status in (0, 1) and "can do this" not in out, err
