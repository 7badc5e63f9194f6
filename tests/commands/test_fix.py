"""`fix` as a whole; test_rewrites.py has each rewrite."""

import shlex

import numpy as np
import onnx
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import wrong_value_cases
from helpers import AM62A, SAMPLES, assert_refused, chain, check, findings, rules
from random_graphs import graphs
from sample_models import build
from sample_models.onnx_builder import Net
from tidlcheck.base.outputs import ONNX, Output
from tidlcheck.commands.fix.fixing import fix
from tidlcheck.targets.target import resolve_target


@pytest.fixture
def fixed(cli, tmp_path):
    """What the command prints, and the result's path."""

    def run(net, *flags, tidl="11.2"):
        source = tmp_path / "in.onnx"
        onnx.save(net if isinstance(net, onnx.ModelProto) else net.model(), source)
        before = source.read_bytes()
        status, out, err = cli("fix", source, "--soc", "am62a", "--tidl", tidl, *flags, "-o", "out")
        assert status == ("error[" in out), out + err
        assert source.read_bytes() == before
        return out, tmp_path / "out"

    return run


def is_whole(report):
    summary = report["summary"]
    return report["compiles"] and (summary["offloaded"], summary["subgraphs"]) == (
        summary["nodes"],
        1,
    )


def faults(report):
    return {f["rule"] for f in findings(report) if f["severity"] == "error" or f["wrong_values"]}


@settings(max_examples=25)
@given(graphs(), st.sampled_from(["9.0", "9.2", "11.2"]), st.sampled_from(["basic", "disable"]))
def test_it_never_makes_things_worse_and_leaves_its_output_alone(
    tmp_path_factory, model, tidl, level
):
    source, once, twice = (tmp_path_factory.getbasetemp() / f"{n}.onnx" for n in range(3))
    onnx.save(model, source)
    target = resolve_target("am62a", tidl, ort_opt=level)
    (result,) = fix(source, [target], Output(once, ONNX), print).results
    before = check(source, tidl=tidl, ort_opt=level)
    after = check(once, tidl=tidl, ort_opt=level, options=result.options)
    assert faults(after) <= faults(before)
    if before["compiles"]:
        assert faults(check(once, tidl=tidl, ort_opt=level)) <= faults(before)
    if not faults(before):  # or it may have paid for right values
        moved = after["summary"]["offloaded"] - after["summary"]["nodes"]
        moved -= before["summary"]["offloaded"] - before["summary"]["nodes"]
        assert after["summary"]["ms"] <= 1.1 * before["summary"]["ms"] + 0.3 * max(moved, 0)
    target = target.with_options(result.options)
    assert not fix(once, [target], Output(twice, ONNX), print).changes
    assert twice.read_bytes() == once.read_bytes()


def test_inputs_outputs_and_metadata_stay(fixed):
    model = build.cut_in_two().model()
    model.doc_string, model.producer_name = "About it", "an exporter"
    model.metadata_props.add(key="classes", value="cat,dog")
    out, path = fixed(model)
    result = onnx.load(path)
    assert "test: on 7 inputs" in out and "before TIDL quantises" in out and is_whole(check(path))
    assert (result.graph.input, result.graph.output) == (model.graph.input, model.graph.output)
    for whole in (model, result):
        whole.ClearField("graph")
    assert result == model


def test_external_data_stays_external(cli, tmp_path):
    model = build.cut_in_two().model()
    onnx.save(model, tmp_path / "in.onnx", save_as_external_data=True, location="in.data")
    assert cli("fix", "in.onnx", *AM62A, "-o", "new/out.onnx")[0] == 0
    assert_refused(cli("fix", "in.onnx", *AM62A, "-o", "in.data"), "no ONNX model")
    (tmp_path / "in.data").unlink()
    onnx.checker.check_model(tmp_path / "new" / "out.onnx")
    assert (tmp_path / "new" / "out.onnx.data").stat().st_size > 8000
    assert_refused(cli("fix", "in.onnx", *AM62A, "-o", "other.onnx"), "needs the weights")
    assert "tidlcheck fix" not in cli("in.onnx", *AM62A)[1]


def test_the_next_command_works_and_a_replaced_file_is_told(cli, tmp_path):
    words = ("fix", SAMPLES / "lost_scale.onnx", *AM62A, "-o", "out.onnx")
    _, out, err = cli(*words)
    assert "replaced" not in err and "replaced the earlier out.onnx" in cli(*words)[2]
    status, out, _ = cli(*shlex.split(out.partition("next: tidlcheck ")[2].splitlines()[0]))
    assert status == 0 and (tmp_path / "out.compile" / "compile.py").is_file()


def test_names_that_the_options_mention_stay(fixed):
    net = Net()
    x = net.op("Mul", net.conv(net.input(1, 4, 8, 8), 4, 4, name="conv"), net.constant(2))
    net.op("Relu", net.op("Softsign", x))

    def tensors(*flags):
        return {
            name for node in onnx.load(fixed(net, *flags)[1]).graph.node for name in node.output
        }

    assert "conv_out" not in tensors()
    listed = "advanced_options:output_feature_16bit_names_list=conv_out, mul1_out"
    kept = tensors("-O", listed, "-O", "tensor_bits=16")
    assert {"conv_out", "mul1_out"} <= kept and any("fix" in name for name in kept)


def test_what_it_cannot_work_on(cli):
    def run(name, output="out.onnx"):
        return cli("fix", SAMPLES / name, *AM62A, "-o", output)

    assert_refused(run("classifier.tflite"), "a model of another kind")
    assert_refused(run("dynamic_input.onnx"), "--input-shape 'image=?x3x64x64'")
    assert_refused(run("cut_in_two.onnx", SAMPLES / "cut_in_two.onnx"), "one of the inputs")


def test_shape_arithmetic_is_folded_once_the_size_is_fixed(fixed):
    net = Net()
    x = net.conv(net.input("batch", 4, 8, 8), 4, 4)
    batch = net.op("Slice", net.op("Shape", x), net.integers(0), net.integers(1))
    net.op("Relu", net.op("Reshape", x, net.op("Concat", batch, net.integers(-1), axis=0)))
    _, path = fixed(net, "--input-shape", "2x4x8x8", "--ort-opt", "disable")
    assert is_whole(check(path, ort_opt="disable"))


def test_duplicate_shapes_and_unnamed_nodes_are_fixed(fixed):
    model = chain("Relu", "Sigmoid", "Tanh").model()
    model.graph.value_info.extend(list(model.graph.value_info))
    for node in model.graph.node:
        node.name = ""
    assert "graph.duplicate-value-info" in rules(check(model))
    report = check(fixed(model)[1])
    assert is_whole(report) and all(node["name"] for node in report["nodes"])


def test_shapes_that_moved_transposes_would_lose_are_stored(fixed):
    net = Net()
    x = net.op("Transpose", net.conv(net.input(1, 4, 6, 8), 4, 4), perm=[0, 2, 3, 1])
    x = net.op("Softmax", net.op("Mul", net.op("Sigmoid", x), net.weight(4)), axis=2)
    net.conv(net.op("Transpose", x, perm=[0, 3, 1, 2]), 4, 4)
    (finding,) = findings(check(net), "shape.unknown")
    assert "moves Transposes" in finding["message"] and finding["fixable"]
    assert is_whole(check(fixed(net)[1]))


@pytest.mark.parametrize(
    ("tidl", "opset", "ir_version"), [("11.2", 18, 9), ("10.0", 18, 8), ("9.0", 11, 7)]
)
def test_the_opset_and_the_ir_version_are_lowered(fixed, tidl, opset, ir_version):
    net = Net(opset=21, ir_version=10)
    x = net.op("HardSwish", net.conv(net.input(1, 4, 8, 8), 4, 4))
    halves = net.many("Split", 2, net.op("Gelu", x), axis=1, num_outputs=2)
    mean = net.op("ReduceMean", net.op("Add", *halves), net.integers(2, 3))
    net.op("Softmax", net.op("Squeeze", mean, net.integers(2, 3)))
    assert {"model.opset", "model.ir-version"} <= rules(check(net, tidl=tidl))
    path = fixed(net, tidl=tidl)[1]
    onnx.checker.check_model(path, full_check=True)
    result = onnx.load(path)
    assert (result.opset_import[0].version, result.ir_version) == (opset, ir_version)
    assert check(path, tidl=tidl)["compiles"]


def test_an_operator_without_an_older_form_is_named(fixed):
    net = Net(opset=20, ir_version=9)
    net.op("AffineGrid", net.op("Relu", net.input(1, 2, 3)), net.integers(1, 1, 4, 4))
    assert "opset 18 has no AffineGrid" in fixed(net)[0]


def test_a_type_that_the_older_opset_lacks_is_named(fixed):
    net = Net(opset=21, ir_version=9)
    scale, zero = net.constant(0.1), net.constant(0, "int16")
    quantised = net.op("QuantizeLinear", net.input(1, 4), scale, zero)
    net.op("DequantizeLinear", quantised, scale, zero)
    assert "QuantizeLinear takes no int16" in fixed(net)[0]


def test_a_rewrite_that_gains_nothing_is_left_out(fixed):
    out, path = fixed(chain("Relu", "Hardmax", "Softsign", "Hardmax"))
    assert "is a copy" in out and "What remains" in out
    assert "Softsign" in [node.op_type for node in onnx.load(path).graph.node]


def test_a_node_that_is_offloaded_but_misread_is_rewritten(fixed):
    net = chain("Relu")
    net.op("Pow", "relu0_out", net.constant(2, "int64"))
    assert findings(check(net), "op.misread")[0]["fixable"]
    assert check(fixed(net)[1])["findings"] == []


def test_added_macs_are_shown_with_the_rewrite_that_adds_them(fixed):
    net = Net()
    net.op("Conv", net.input(1, 8, 64), net.weight(8, 8, 4), kernel_shape=[4], strides=[2])
    out = fixed(net)[0]
    assert "height of 1: conv0 (+" in out and "Within that: padded a kernel" in out
    assert out.count("an estimated") == 2


@pytest.mark.parametrize(("bits", "listed"), [(8, True), (16, False)])
def test_box_decoding_comes_with_the_16_bit_list_that_it_needs(fixed, bits, listed):
    net = Net()
    wrong_value_cases.boxes_and_scores(net, net.op("Softsign", net.input(1, 4, 8, 8)))
    out = fixed(net, "-O", f"tensor_bits={bits}")[0]
    assert "after:  Expected to work" in out and ("16bit_names_list" in out) == listed


def test_a_test_on_constant_outputs_says_that_it_shows_little(fixed):
    net = Net()
    net.op("Conv", net.input(1, 4, 8, 8), net.constant(np.zeros((4, 4, 4, 4))))
    assert "shows little" in fixed(net)[0]


@pytest.mark.parametrize("op", ["Tile", "Expand"])
def test_sizes_that_the_application_supplies_are_not_frozen(cli, tmp_path, op):
    net = Net()
    x = net.op("Relu", net.input(1, 4, 1, 1))
    net.op(op, x, net.input(4, name="sizes"))
    model = net.model()
    model.graph.input[1].type.tensor_type.elem_type = onnx.TensorProto.INT64
    model.graph.output[0].CopyFrom(
        onnx.helper.make_tensor_value_info(model.graph.output[0].name, 1, (1, 4, 2, 2))
    )
    onnx.save(model, tmp_path / "m.onnx")
    out = cli("m.onnx", *AM62A)[1]
    assert f"1 {op} node" in out and "tidlcheck fix" not in out


def test_a_dilated_pool_of_the_maps_size_is_not_global(fixed):
    net = Net()
    window = {"kernel_shape": [3, 2], "dilations": [1, 2], "strides": [3, 2]}
    net.op("MaxPool", net.input(1, 4, 3, 2), **window)
    assert "ReduceMax" not in fixed(net)[0]


@pytest.mark.parametrize("op", ["Max", "Min"])
def test_a_distant_bound_does_not_round_the_values_away(fixed, op):
    net = Net()
    bound = net.constant(-1e9 if op == "Max" else 1e9)
    net.conv(net.op(op, net.conv(net.input(1, 3, 8, 8), 3, 4), bound), 4, 4)
    assert "with a negation" in fixed(net, tidl="9.2")[0]


@pytest.mark.parametrize(("masked_keys", "removed"), [(3, True), (4, False)])
def test_a_guard_against_nan_stays_if_a_row_is_wholly_masked(fixed, masked_keys, removed):
    net, mask = Net(), np.zeros((4, 4))
    mask[0, :masked_keys] = -np.inf
    logits = net.op("MatMul", net.input(1, 2, 4, 4), net.weight(4, 4))
    scores = net.op("Softmax", net.op("Add", logits, net.constant(mask)))
    guarded = net.op("Where", net.op("IsNaN", scores), net.constant(0), scores)
    net.op("MatMul", guarded, net.weight(4, 4))
    assert ("guard against NaN" in fixed(net)[0]) == removed


@pytest.mark.parametrize(
    ("op", "attributes"),
    [
        ("MaxPool", {"kernel_shape": [2, 2], "strides": [4, 4], "ceil_mode": 1}),
        (
            "AveragePool",
            {
                "kernel_shape": [4, 4],
                "strides": [3, 3],
                "ceil_mode": 1,
                "count_include_pad": 1,
                "auto_pad": "SAME_UPPER",
            },
        ),
    ],
)
def test_a_pool_on_which_onnx_and_the_runtime_differ_is_left(fixed, op, attributes):
    net = Net()
    net.op(op, net.op("Relu", net.input(1, 4, 8, 8)), **attributes)
    assert "Turned" not in fixed(net)[0]


def test_roi_align_keeps_its_half_pixel(fixed):
    net = Net(opset=16)
    x = net.conv(net.input(1, 3, 16, 16), 3, 8)
    net.op("RoiAlign", x, net.constant([[1, 1, 9, 9]]), net.integers(0))
    assert "half a pixel" in fixed(net, tidl="9.0")[0]


def test_a_named_node_that_becomes_several_is_pointed_out(fixed):
    net = Net()
    net.conv(net.conv(net.input(1, 3, 32, 32), 3, 8), 8, 8, kernel=13, name="wide")
    out, _ = fixed(net, "-O", "advanced_options:params_16bit_names_list=wide_out")
    assert "wide is named in your options" in out


def test_shapes_are_stored_even_where_the_partition_is_whole(fixed):
    model = chain("Relu", "Sigmoid").model(store_shapes=False)
    assert rules(check(model)) == {"model.shapes-missing"}
    assert not rules(check(fixed(model)[1]))


def test_a_resize_that_lands_next_to_a_tie_is_left(fixed):
    net = Net()
    modes = {"coordinate_transformation_mode": "asymmetric", "nearest_mode": "round_prefer_ceil"}
    net.op("Resize", net.input(1, 4, 7, 18), "", "", net.integers(1, 4, 5, 20), **modes)
    assert "Turned" not in fixed(net)[0]
