"""`accuracy`. benchmarks/ holds it against TIDL."""

import json
import shlex
import zipfile
from xml.etree import ElementTree

import numpy as np
import onnx
import pytest
from hypothesis import given, settings
from PIL import Image

from helpers import HOSTILE, SAMPLES, assert_refused, check, findings
from random_graphs import graphs
from sample_models.onnx_builder import Net
from tidlcheck.commands.accuracy.assessing import assess
from tidlcheck.estimate.quantisation.grades import Output
from tidlcheck.estimate.quantisation.measuring import Noise
from tidlcheck.model.frames.sets import FrameSource
from tidlcheck.targets.target import resolve_target

TYPE = "advanced_options:quantization_scale_type"
WIDE = "advanced_options:output_feature_16bit_names_list"
PASSES = "advanced_options:calibration_iterations"
SHAPE = (1, 4, 16, 16)
RANDOM = np.random.default_rng(0)


def between_convs(build):
    net = Net()
    net.conv(build(net, net.conv(net.input(*SHAPE), 4, 8, name="first")), 8, 4, name="last")
    return net


def plain():
    return between_convs(lambda net, x: net.op("Relu", x))


@pytest.fixture
def accuracy(cli, tmp_path):
    def run(net, *flags, soc="am68a", gain=1.0, form="json"):
        net.save(tmp_path / "m.onnx")
        np.save(tmp_path / "frames.npy", gain * np.random.default_rng(0).normal(size=(8, *SHAPE)))
        words = ("--soc", soc, "--inputs", "frames.npy", "--format", form, "-O", f"{PASSES}=2")
        status, out, err = cli("accuracy", "m.onnx", *words, *flags)
        assert status in (0, 1), err
        return json.loads(out) if form == "json" else out

    return run


def test_a_plain_network_needs_no_advice_and_16_bits_add_about_48_db(accuracy):
    narrow, wide = accuracy(plain()), accuracy(plain(), "-O", "tensor_bits=16")
    assert narrow["advice"] is None and 25 < narrow["outputs"][0]["snr_db"] < 40
    assert narrow["frames"] == {"calibration": 6, "test": 2, "tested_on": "held back"}
    assert wide["outputs"][0]["snr_db"] - narrow["outputs"][0]["snr_db"] == pytest.approx(48, abs=4)
    assert "fine, over 50 dB" in accuracy(plain(), "-O", "tensor_bits=16", form="text")


def test_cpu_nodes_stay_in_float(accuracy):
    denied = accuracy(plain(), "-O", "deny_list:layer_name=last")
    assert [layer["name"] for layer in denied["layers"]] == ["relu1_out"]


@pytest.mark.parametrize(("soc", "options"), [("am68a", {TYPE: 4}), ("am68pa", {WIDE: "x"})])
def test_the_cheapest_cure_that_the_chip_has_is_advised(accuracy, soc, options):
    net = Net()
    net.op("Conv", net.input(*SHAPE), net.weight(4, 4, 3, 3))
    result = accuracy(net, soc=soc, gain=0.003)
    assert (
        result["outputs"][0]["snr_db"] < 10 and "a small input" in result["layers"][0]["causes"][0]
    )
    assert result["advice"]["options"] == options and result["advice"]["outputs"][0]["snr_db"] > 20


def test_a_wide_clip_is_named(accuracy):
    out = accuracy(between_convs(widely_clipped), form="text")
    assert "last_out: ruined" in out and "a wide Clip" in out and '"wide_out"' in out


def test_the_parts_of_an_output_are_judged_apart(accuracy):
    net = Net()
    x = net.conv(net.input(*SHAPE), 4, 4)
    scores = net.op("Sigmoid", net.conv(x, 4, 4), name="scores")
    net.op("Concat", net.op("Mul", net.op("Tanh", x), net.constant(640)), scores, axis=1)
    (output,) = accuracy(net)["outputs"]
    assert output["snr_db"] > 25 and output["verdict"] == "ruined"
    assert [part["snr_db"] < 5 for part in output["parts"]] == [False, True]


def test_the_parts_of_an_inner_concat_are_judged_too(accuracy):
    net, scales = Net(), []
    x = net.input(*SHAPE)
    for scale in "ab":
        head = net.op("Transpose", net.op("Sigmoid", net.conv(x, 4, 2)), perm=[0, 2, 3, 1])
        boxes = net.op("Mul", head, net.constant(640), name=f"boxes_{scale}")
        joined = net.op("Concat", boxes, net.op("Relu", head, name=f"scores_{scale}"), axis=3)
        scales.append(net.op("Reshape", joined, net.integers(1, 256, 4), name=scale))
    net.op("Transpose", net.op("Concat", *scales, axis=1), perm=[0, 2, 1])
    result = accuracy(net)
    (output,) = result["outputs"]
    ruined = [part["name"] for part in output["parts"] if part["snr_db"] < 5]
    assert ruined == ["scores_a_out", "scores_b_out"] and len(output["parts"]) == 6
    assert output["verdict"] == "ruined" and WIDE in result["advice"]["options"]


def widely_clipped(net, x):
    return net.op("Clip", x, net.constant(-1000), net.constant(1000), name="wide")


@pytest.mark.parametrize("is_cast", [False, True])
def test_whole_numbers_are_judged_by_the_scores_that_chose_them(accuracy, is_cast):
    net = between_convs(widely_clipped)
    chosen = net.op("ArgMax", "last_out", axis=1)
    if is_cast:
        net.op("Cast", chosen, to=onnx.TensorProto.FLOAT)
    result = accuracy(net)
    assert result["outputs"][0]["verdict"] == "ruined" and result["advice"]
    assert [part["name"] for part in result["outputs"][0]["parts"]] == ["last_out"]


def test_layers_after_a_collapse_are_not_blamed(accuracy):
    net = Net()
    x = widely_clipped(net, net.op("Mul", net.input(*SHAPE), net.constant(0.01)))
    for _ in range(5):
        x = net.op("Conv", x, net.weight(4, 4, 1, 1))
    losses = accuracy(net, form="text").partition("is lost\n")[2].partition("\n\n")[0]
    assert losses.startswith("  wide_out") and "conv" not in losses and "-0" not in losses


def test_an_offset_that_all_logits_share_does_not_pass_for_signal():
    noise = Noise()
    for logits in RANDOM.normal(-100, 1, (8, 1, 50)):
        noise.add(logits, logits + RANDOM.normal(0, 5, logits.shape))
    assert 20 < noise.decibels < 30 and Output("y", noise, {}).grade == "ruined"


@pytest.mark.parametrize("shape", [(1, 1), (1, 50), (50,), (1, 3, 8, 8), (1, 8, 8, 3), (1, 4, 64)])
def test_no_offset_passes_for_signal(shape):
    noise, offsets = Noise(), RANDOM.uniform(1e4, 1e5, shape)
    for frame in RANDOM.normal(0, 1, (8, *shape)):
        expected = frame + offsets
        noise.add(expected, expected + 20)
    assert noise.decibels > 50 and Output("y", noise, {}).grade == "ruined"


def test_a_classifier_with_a_shifted_bias_is_not_fine(accuracy):
    net = Net()
    flat = net.op("Flatten", net.conv(net.input(*SHAPE), 4, 4))
    net.op("Add", net.op("Gemm", flat, net.weight(10, 1024), transB=1), net.constant(-60))
    (output,) = accuracy(net)["outputs"]
    assert output["snr_db"] > 30 > 20 > output["varying_snr_db"]
    assert output["verdict"] in ("poor", "ruined")


def test_what_enters_suppression_is_judged_whichever_subgraph_made_it(accuracy):
    net = Net()
    x = net.op("Hardmax", net.conv(net.input(*SHAPE), 4, 4))
    x = net.conv(widely_clipped(net, net.conv(x, 4, 4)), 4, 4)
    boxes = net.op("Reshape", x, net.integers(1, 256, 4), name="boxes")
    scores = net.op("Reshape", x, net.integers(1, 4, 256), name="scores")
    net.op("NonMaxSuppression", boxes, scores, net.integers(5))
    result = accuracy(net)
    assert [(o["name"], o["verdict"]) for o in result["outputs"]] == [
        (boxes, "ruined"),
        (scores, "ruined"),
    ]


def test_rows_of_a_fixed_number_are_not_paired_after_selection(accuracy):
    net = plain()
    scores = net.op("Reshape", "last_out", net.integers(1, 1024), name="scores")
    net.many("TopK", 2, scores, net.integers(20))
    assert [(o["name"], o["snr_db"] > 25) for o in accuracy(net)["outputs"]] == [(scores, True)]


def with_batch_norm(ir_version, *, listed):
    net = Net(ir_version=ir_version)
    uneven = net.constant([30, 1, 1, 1])
    norm = (uneven, net.weight(4), net.weight(4), net.constant(np.ones(4)))
    x = net.op("BatchNormalization", net.conv(net.input(*SHAPE), 4, 4), *norm)
    net.op("Conv", x, net.constant(np.eye(4).reshape(4, 4, 1, 1) / [[[30]], [[1]], [[1]], [[1]]]))
    for tensor in net.graph.initializer if listed else ():
        net.input(*tensor.dims, name=tensor.name)
    return net


@pytest.mark.parametrize("level", ["basic", "disable"])
@pytest.mark.parametrize("ir_version", [3, 8])
def test_weights_that_are_listed_as_inputs_are_simulated(accuracy, ir_version, level):
    plain, listed = (
        accuracy(net, "--ort-opt", level)["outputs"][0]["snr_db"]
        for net in (with_batch_norm(8, listed=False), with_batch_norm(ir_version, listed=True))
    )
    assert listed == pytest.approx(plain, abs=0.5)


def test_a_layer_that_is_not_simulated_leaves_no_grade(accuracy):
    from onnxruntime.capi.onnxruntime_pybind11_state import get_all_opkernel_def

    if all(kernel.op_name != "DeformConv" for kernel in get_all_opkernel_def()):
        pytest.skip("this ONNX Runtime cannot run a DeformConv")
    net = Net(19, ir_version=9)
    x = net.conv(net.input(*SHAPE), 4, 4)
    offsets = net.conv(x, 4, 18)
    net.op(
        "DeformConv",
        x,
        net.weight(4, 4, 3, 3),
        offsets,
        net.weight(4),
        net.conv(x, 4, 9),
        kernel_shape=[3, 3],
        pads=[1] * 4,
    )
    result = accuracy(net)
    assert [(o["verdict"], o["snr_db"]) for o in result["outputs"]] == [("not judged", None)]
    assert not result["passed"] and "DeformConv" in result["warnings"][-1]


def test_one_output_that_cannot_be_judged_fails_the_whole(cli, tmp_path):
    np.save(tmp_path / "x.npy", RANDOM.normal(size=(4, *SHAPE)))
    net = Net()
    x = net.conv(net.input(*SHAPE), 4, 4)
    net.save(tmp_path / "m.onnx", [net.op("Relu", x), net.op("Mul", x, net.constant(0))])
    status, out, _ = cli("accuracy", "m.onnx", "--soc", "am62a", "--inputs", "x.npy")
    assert status == 1 and "not judged" in out and "next:" not in out


def test_the_json_has_the_warnings_of_the_text(accuracy):
    (warning,) = accuracy(plain())["warnings"]
    assert f"warning: {warning}" in accuracy(plain(), form="text")


def test_advice_names_no_tensor_that_a_list_cannot_hold(accuracy):
    def clipped(net, x):
        return net.op("Clip", x, net.constant(-1000), net.constant(1000), name="wide, clip")

    advice = accuracy(between_convs(clipped))["advice"]
    assert "wide" not in str(advice["options"]) and advice["outputs"][0]["snr_db"] > 20


def test_a_subgraph_may_read_what_the_cpu_makes_of_constants(accuracy):
    net = Net()
    made = net.op("Softsign", net.weight(*SHAPE))
    net.conv(net.op("Add", net.conv(net.input(*SHAPE), 4, 4), made), 4, 4)
    assert accuracy(net, "--ort-opt", "disable")["outputs"][0]["snr_db"] > 20


def test_a_model_of_which_nothing_can_be_judged_does_not_pass(cli, tmp_path):
    np.save(tmp_path / "x.npy", np.zeros(SHAPE))
    net = Net()
    net.op("Relu", net.input(*SHAPE))
    words = ("accuracy", net.save(tmp_path / "m.onnx"), "--soc", "am62a", "--inputs", "x.npy")
    status, out, _ = cli(*words)
    assert status == 1 and "not judged" in out and "next:" not in out
    np.save(tmp_path / "x.npy", np.full(SHAPE, np.nan))
    assert_refused(cli(*words), "x.npy", "NaN")


def test_values_that_overflow_in_float_are_passed_over(accuracy):
    net = between_convs(lambda net, x: net.op("Exp", net.op("Mul", x, net.constant(60))))
    assert "last_out: " in accuracy(net, "-O", f"{TYPE}=4", form="text")


def test_the_next_command_carries_the_advice(accuracy, cli, tmp_path):
    out = accuracy(between_convs(widely_clipped), form="text")
    assert cli(*shlex.split(out.partition("next: tidlcheck ")[2]))[0] == 0
    assert "'wide_out'" in (tmp_path / "m.compile" / "compile.py").read_text()


def test_if_nothing_helps_training_is_next(accuracy):
    net = Net()
    logits = net.op("MatMul", net.input(*SHAPE), net.weight(16, 16))
    net.op("Softmax", net.op("Add", logits, net.constant(np.triu(np.full((16, 16), -1e9), 1))))
    assert "quantisation-aware training" in accuracy(net, form="text")


def test_the_am62a_has_a_coarser_sigmoid(accuracy):
    net = Net()
    net.op("Sigmoid", net.input(*SHAPE))
    small, large = (accuracy(net, soc=soc)["outputs"][0]["snr_db"] for soc in ("am62a", "am68a"))
    assert 30 < small < 38 < large


def test_wrong_values_come_first(cli, tmp_path):
    shape = [
        d.dim_value
        for d in onnx.load(SAMPLES / "lost_scale.onnx").graph.input[0].type.tensor_type.shape.dim
    ]
    np.save(tmp_path / "x.npy", RANDOM.normal(size=shape))
    status, out, _ = cli(
        "accuracy", SAMPLES / "lost_scale.onnx", "--soc", "am62a", "--inputs", "x.npy"
    )
    assert (
        status == 1
        and out.index("values.scale-before") < out.index("At 8 bits")
        and "flatters" in out
    )


@pytest.mark.parametrize("name", HOSTILE)
def test_names_stay_text_in_the_plot(accuracy, tmp_path, name):
    accuracy(between_convs(lambda net, x: net.op("Relu", x, name=name)), "--svg", "plot.svg")
    tags = {
        element.tag.rpartition("}")[2]
        for element in ElementTree.parse(tmp_path / "plot.svg").iter()
    }
    assert tags == {"svg", "rect", "text", "line", "polyline", "circle", "title"}


@pytest.mark.parametrize(
    ("op", "soc", "options", "rule"),
    [
        ("HardSwish", "am68a", {WIDE: "first_out"}, "option.unlike-widths"),
        ("HardSigmoid", "am68a", {TYPE: 4, "tensor_bits": 16}, "option.hard-activation-16bit"),
        ("Relu", "am68pa", {TYPE: 4}, "option.asymmetric-chip"),
    ],
)
def test_a_check_warns_of_choices_that_no_simulation_shows(op, soc, options, rule):
    net = between_convs(lambda net, x: net.op(op, x))
    (finding,) = findings(check(net, soc, options=options), rule)
    assert not findings(check(net, soc, options=options | finding["options"]), rule)


def test_what_cannot_be_simulated_is_refused(cli, tmp_path):
    words = ("--soc", "am62a", "--inputs", "x.npy")
    assert_refused(cli("accuracy", SAMPLES / "dynamic_input.onnx", *words), "--input-shape")
    assert_refused(cli("accuracy", SAMPLES / "classifier.onnx", *words[:2]), "--inputs")
    assert_refused(cli("accuracy", SAMPLES / "classifier.onnx", *words), "no such file")


def save_text_as(path, member):
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr(member, "no array")


@pytest.mark.parametrize(
    "save",
    [
        lambda path: np.save(path / "a.npy", np.zeros((1, 16, 16, 4), np.float32)),
        lambda path: np.save(path / "a.npy", np.zeros(SHAPE, np.uint8)),
        lambda path: np.savez(path / "a.npz", a=np.zeros(SHAPE), b=np.zeros(SHAPE)),
        lambda path: Image.new("RGB", (8, 8)).save(path / "a.png"),
        lambda path: save_text_as(path / "a.npz", "x"),
    ],
)
def test_wrong_inputs_get_what_the_model_takes(cli, tmp_path, save):
    save(tmp_path)
    result = cli("accuracy", plain().save(tmp_path / "m.onnx"), "--soc", "am62a", "--inputs", ".")
    assert_refused(result, "x (1x4x16x16, float32)")


@pytest.mark.parametrize("name", ["a.npy", "a.npz", "a.jpg"])
@pytest.mark.parametrize("content", [b"", b"PK\x03\x04 no", b"\x93NUMPY\x01\x00\x04\x00{('\n"])
def test_a_damaged_input_is_named(cli, tmp_path, name, content):
    (tmp_path / name).write_bytes(content)
    assert_refused(
        cli("accuracy", SAMPLES / "classifier.onnx", "--soc", "am62a", "--inputs", name), name
    )


@settings(max_examples=15)
@given(graphs())
def test_any_graph_can_be_simulated(tmp_path_factory, model):
    path, frame = (tmp_path_factory.getbasetemp() / name for name in ("any.onnx", "any.npz"))
    onnx.save(model, path)
    shapes = {
        i.name: [d.dim_value for d in i.type.tensor_type.shape.dim] for i in model.graph.input
    }
    np.savez(frame, **{name: RANDOM.normal(size=shape) for name, shape in shapes.items()})
    if check(path)["summary"]["subgraphs"]:
        found = assess(
            path, resolve_target("am62a", options={PASSES: 2}), FrameSource(frame), None, print
        )
        assert [output.name for output in found.run.outputs] == [o.name for o in model.graph.output]
        assert found.run.unsimulated == []


@pytest.mark.parametrize(("offset", "byte"), [(6, 253), (8, 1), (10, 99)])
def test_an_archive_that_zipfile_cannot_open_is_named(cli, tmp_path, offset, byte):
    """A later version of the format, a password, and an unknown compression."""
    np.savez(tmp_path / "a.npz", np.zeros(SHAPE, np.float32))
    content = bytearray((tmp_path / "a.npz").read_bytes())
    content[content.rindex(b"PK\x01\x02") + offset] = byte
    (tmp_path / "a.npz").write_bytes(content)
    result = cli("accuracy", plain().save(tmp_path / "m.onnx"), "--soc", "am62a", "--inputs", ".")
    assert_refused(result, "a.npz: it cannot be read")
