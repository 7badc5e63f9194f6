"""`fix` makes nothing worse: not on TIDL, not in its values, and not in time."""

import copy
import json
from dataclasses import replace

import numpy as np
import onnx
import pytest

from helpers import AM62A, chain, check, findings
from sample_models.onnx_builder import Net
from tidlcheck.advice.rewrites import activations, ops
from tidlcheck.commands.fix.candidate import Change
from tidlcheck.commands.fix.onnx.evaluator import OnnxEvaluator
from wrong_value_cases import CASES

EVERYTHING = ("--max-cpu-nodes", 0)


@pytest.fixture
def fixed(cli, tmp_path):
    def run(net, *flags, tidl="11.2"):
        onnx.save(net if isinstance(net, onnx.ModelProto) else net.model(), tmp_path / "in.onnx")
        words = (
            *(() if "--soc" in flags else ("--soc", "am62a")),
            "--tidl",
            tidl,
            "--format",
            "json",
            "-o",
            "out.onnx",
        )
        status, out, err = cli("fix", "in.onnx", *words, *flags)
        assert status in (0, 1), err
        result = json.loads(out)
        assert status == any(f["severity"] == "error" for f in result["after"]["findings"])
        return result

    return run


def on_cpu(result):
    return [node["op"] for node in result["after"]["nodes"] if node["subgraph"] is None]


def beside_a_pool(build):
    """A model with the nodes that `build` adds, and a MaxPool that has a good rewrite."""
    net = Net()
    x = net.conv(net.input(1, 4, 16, 16), 4, 4)
    pooled = net.op("MaxPool", x, kernel_shape=[5, 5], pads=[2] * 4)
    net.conv(net.op("Add", pooled, build(net, x)), 4, 4)
    return net


@pytest.mark.parametrize(
    "case", [c for c in CASES if c.columns.get("11.2", "-") in "EWw"], ids=lambda case: case.rule
)
def test_every_known_fault_is_cured(fixed, case):
    options = (word for name, value in case.options.items() for word in ("-O", f"{name}={value}"))
    result = fixed(case.model(), "--soc", "am68a", "--ort-opt", "disable", *options)
    assert findings(result["before"], case.rule)
    if case.rule not in ("precision.wide-clip", "precision.large-mask"):
        assert not [f for f in findings(result["after"], case.rule) if f["severity"] != "note"]
    assert result["after"]["compiles"] and not result["after"]["wrong_values"]


def test_where_only_an_option_helps_it_is_returned(fixed, tmp_path):
    net = Net()
    x = net.op("Add", net.op("Tanh", net.input(1, 4, 8, 8)), net.weight(4, 1, 1))
    net.op("Conv", x, net.weight(4, 1, 3, 3), group=4, pads=[1] * 4)
    result = fixed(net)
    assert result["options"] == {"advanced_options:pre_batchnorm_fold": 0}
    assert result["after"]["findings"] == []


def test_a_fault_that_a_rewrite_makes_is_repaired_in_the_model(fixed):
    net = Net()
    x = net.op("Selu", net.conv(net.input(1, 4, 32, 32), 4, 4))
    net.op("Conv", x, net.weight(4, 1, 3, 3), group=4, pads=[1] * 4)
    result = fixed(net)
    assert (result["options"], result["after"]["findings"]) == ({}, [])


@pytest.mark.parametrize("tidl", ["9.2", "10.0"])
def test_a_bound_on_unbounded_values_is_not_taken_by_relu(fixed, tidl):
    net = Net(opset=13)
    x = net.op("Reciprocal", net.op("Add", net.input(1, 4, 8, 8), net.constant(1e-12)))
    net.conv(net.op("Min", x, net.constant(80)), 4, 4)
    assert "Relu" not in [
        node["op"] for node in fixed(net, *EVERYTHING, tidl=tidl)["after"]["nodes"]
    ]


def test_a_where_that_hides_nan_stays(fixed):
    net = Net()
    x = net.input(1, 4, 8, 8)
    shares = net.op("Div", x, net.op("ReduceSum", x, net.integers(1)))
    net.conv(net.op("Where", net.constant(np.eye(8), "bool"), shares, net.constant(0)), 4, 4)
    assert "Where" in on_cpu(fixed(net, *EVERYTHING))


def test_the_guard_stays_if_the_mask_is_an_input(fixed):
    net = Net()
    logits = net.op("MatMul", net.input(1, 2, 4, 4), net.weight(4, 4))
    scores = net.op("Softmax", net.op("Add", logits, net.input(1, 1, 4, 4)))
    guarded = net.op("Where", net.op("IsNaN", scores), net.constant(0), scores)
    net.op("MatMul", guarded, net.weight(4, 4))
    assert "Where" in on_cpu(fixed(net, *EVERYTHING))


def test_a_crop_to_the_same_size_stays(fixed):
    net = Net()
    x, region = net.conv(net.input(1, 4, 8, 8), 4, 4), net.constant([0, 0, 0, 0, 1, 1, 1, 0.99999])
    mode = {"coordinate_transformation_mode": "tf_crop_and_resize", "mode": "linear"}
    net.op("Resize", x, region, "", net.integers(1, 4, 8, 8), **mode)
    assert on_cpu(fixed(net, *EVERYTHING)) == ["Resize"]


def test_no_newer_mode_survives_in_an_older_opset(fixed, tmp_path):
    net = Net(opset=20, ir_version=9)
    x = net.conv(net.input(1, 4, 7, 7), 4, 4)
    mode = {"coordinate_transformation_mode": "half_pixel_symmetric", "mode": "linear"}
    net.op("Resize", x, "", net.constant([1, 1, 1.5, 1.5]), **mode)
    assert fixed(net)["after"]["compiles"]
    assert b"half_pixel_symmetric" not in (tmp_path / "out.onnx").read_bytes()


def test_a_wrong_rewrite_costs_only_itself(fixed, monkeypatch):
    scalar = ops.scalar
    monkeypatch.setattr(activations, "scalar", lambda site, op, x, n: scalar(site, op, x, n * 1.1))
    result = fixed(beside_a_pool(lambda net, x: net.op("Softsign", x, name="soft")))
    assert on_cpu(result) == ["Softsign"] and "dropped for soft" in result["cautions"][0]


@pytest.mark.parametrize(
    "build",
    [
        lambda net, x: net.op("Log", net.op("Add", net.op("Softplus", x), net.constant(1e-8))),
        lambda net, x: net.op("RandomNormalLike", x),
    ],
)
def test_what_is_hard_to_test_does_not_cost_the_rest(fixed, build):
    assert "MaxPool" not in on_cpu(fixed(beside_a_pool(build)))


def test_if_nothing_passes_the_test_nothing_is_written(cli, tmp_path, monkeypatch):
    def damaged(_, best):
        model = copy.deepcopy(best.model)
        model.graph.node[-1].op_type = "Tanh"
        return replace(best, model=model).after(Change("Damaged it"))

    monkeypatch.setattr(OnnxEvaluator, "finished", damaged)
    chain("Relu", "Softsign", "Relu").save(tmp_path / "in.onnx")
    status, out, _ = cli("fix", "in.onnx", *AM62A, "-o", "out.onnx")
    assert status == 1 and "not equal" in out
    assert [file.name for file in tmp_path.iterdir()] == ["in.onnx"]


def test_the_users_inputs_join_the_test(fixed, tmp_path):
    net = chain("Relu", "Softsign", "Relu")
    np.save(tmp_path / "frames.npy", np.random.default_rng(0).normal(size=(3, 4, 8, 8)))
    assert (
        fixed(net, "--inputs", "frames.npy")["test"]["inputs"] == fixed(net)["test"]["inputs"] + 3
    )


def test_a_node_that_is_faster_on_the_cpu_stays_unless_asked(fixed):
    net = Net()
    x = net.op("MatMul", net.input(1, 16), net.weight(16, 2000))
    net.op("CumSum", x, net.constant(1, "int64"))
    assert not findings(check(net), "op.unsupported")[0]["fixable"]
    result = fixed(net)
    assert on_cpu(result) == ["CumSum"] and "slower" in result["cautions"][0]
    assert on_cpu(fixed(net, *EVERYTHING)) == []


def test_the_cheaper_of_two_rewrites_is_taken(fixed):
    net = Net()
    x = net.op("AveragePool", net.conv(net.input(1, 3, 56, 56), 3, 64), kernel_shape=[2, 2])
    net.conv(x, 64, 8)
    assert "depthwise Conv" in fixed(net)["changes"][-1]["summary"]


def test_float16_becomes_float32_and_says_so(fixed):
    net = Net()
    x = net.input(1, 4, 8, 8, dtype="float16")
    net.op(
        "Relu", net.op("Conv", x, net.constant(net.random.normal(size=(16, 4, 3, 3)), "float16"))
    )
    assert findings(check(net), "const.dtype")[0]["fixable"]
    result = fixed(net)
    assert on_cpu(result) == [] and [c["exact"] for c in result["changes"]].count(False) == 1
    assert result["test"] is None  # it would be of the float32 model with itself


def test_9_2_gets_an_opset_at_which_it_reads_slices(fixed, tmp_path):
    net = Net(opset=17)
    x = net.conv(net.input(1, 4, 8, 8), 4, 8)
    net.conv(net.op("Slice", x, *map(net.integers, (0, 4, 1))), 4, 4)
    assert not findings(fixed(net, tidl="9.2")["after"], "fault.slice-opset")
    assert onnx.load(tmp_path / "out.onnx").opset_import[0].version == 13


def test_fix_is_not_named_for_an_opset_that_it_cannot_lower():
    net = Net(opset=20, ir_version=9)
    net.op("AffineGrid", net.op("Relu", net.input(1, 2, 3)), net.integers(1, 1, 4, 4))
    assert not findings(check(net), "model.opset")[0]["fixable"]


def test_a_gain_is_promised_only_for_all_of_a_nodes_obstacles():
    net = Net(opset=16)
    x = net.conv(net.input(1, 4, 8, 8), 4, 4)
    net.op("GridSample", x, net.input(1, 8, 8, 2), mode="bilinear", padding_mode="zeros")
    (finding,) = findings(check(net, tidl="10.1"), "gridsample.mode")
    assert "input.not-constant" in finding["message"] and "stored" in finding["remedy"]
    assert "all of these causes" in finding["what_if"]["supposing"]


@pytest.mark.parametrize("convolutions_first", [True, False])
def test_a_fault_is_not_avoided_by_pushing_the_convolutions_past_the_limit(
    fixed, convolutions_first
):
    net = Net()
    x = net.input(1, 16, 64, 64)

    def heavy():
        y = net.conv(net.op("Round", x), 16, 16)
        return net.op("Round", net.op("Clip", y, "", net.constant(4.0)))

    def light():
        return net.op("Round", net.op("Tanh", net.op("Round", x)))

    order = (heavy, light) if convolutions_first else (light, heavy)
    net.op("Mod", *(branch() for branch in order), fmod=1)
    net.opset = 19  # it does not load, so the result may depend on options
    result = fixed(net, "--soc", "am68pa", "-O", "max_num_subgraphs=1", tidl="9.2")
    assert "Conv" not in on_cpu(result) and not result["after"]["wrong_values"]


def batch_that_a_rewrite_would_lose():
    """The Softmax is on the CPU. Its rewrite reads the input through a Transpose."""
    net = Net()
    x = net.input(2, 8, 16, 16)
    net.conv(net.op("Add", net.conv(x, 8, 8), net.op("Softmax", x, axis=1)), 8, 8)
    return net


def test_a_right_model_is_not_made_to_depend_on_an_option(fixed, tmp_path):
    result = fixed(batch_that_a_rewrite_would_lose(), *EVERYTHING)
    assert not result["before"]["wrong_values"] and result["options"] == {}
    assert not check(tmp_path / "out.onnx")["wrong_values"]


def test_the_rewrite_is_made_once_the_user_has_that_option(fixed):
    option = ("-O", "advanced_options:add_data_convert_ops=3")
    assert on_cpu(fixed(batch_that_a_rewrite_would_lose(), *EVERYTHING, *option)) == []


def test_an_error_that_remains_is_status_1(cli, tmp_path):
    chain("Hardmax").save(tmp_path / "m.onnx")
    assert cli("fix", "m.onnx", *AM62A, "-o", "out.onnx")[0] == 1
    assert (tmp_path / "out.onnx").is_file()


@pytest.mark.parametrize("name", ["my node", "a,b"])
def test_a_node_gets_a_name_that_the_deny_list_can_hold(fixed, name):
    net = Net(13)
    net.conv(net.op("Sqrt", net.conv(net.input(1, 4, 8, 8), 4, 4), name=name), 4, 4)
    result = fixed(net, "--soc", "am68pa", tidl="9.2")
    assert result["after"]["compiles"] and on_cpu(result) == ["Sqrt"]
