"""`script`. What it writes runs here against a stand-in for TI's packages."""

import ast
import os
import runpy

import numpy as np
import onnx
import pytest
import yaml
from PIL import Image

import detectors
from helpers import AM62A, HOSTILE, SAMPLES, assert_refused, quantised_tflite
from lite_dice import LiteDice
from on_tis_machine import linux_only, runner
from sample_models.onnx_builder import Net

CLASSIFIER = SAMPLES / "classifier.onnx"
NOISE = ("--inputs", "random")


@pytest.fixture
def compiled(tmp_path):
    return runner(tmp_path, "out/compile.py")


def settings_of(folder):
    tree = ast.parse((folder / "compile.py").read_text(), feature_version=(3, 6))
    constants = (node for node in tree.body if isinstance(node, ast.Assign))
    return {
        n.targets[0].id: ast.literal_eval(n.value)
        for n in constants
        if n.targets[0].id in ("OPTIONS", "INPUTS")
    }


@linux_only
@pytest.mark.parametrize("release", ["08_06_00_05", "09_02_06_00", "10_01_04_00", "11_02_04_00"])
@pytest.mark.parametrize(
    "model", [CLASSIFIER, SAMPLES / "classifier.tflite"], ids=["onnx", "tflite"]
)
def test_it_finishes_on_each_generation_and_sees_a_failed_plan(
    cli, compiled, tmp_path, model, release
):
    if release < "09_02" and model == CLASSIFIER:
        net = Net(opset=11, ir_version=7)
        net.conv(net.input(1, 3, 8, 8), 3, 4)
        model = net.save(tmp_path / "old.onnx")
    assert cli("script", model, "--soc", "am68pa", "--tidl", release, *NOISE, "-o", "out")[0] == 0
    status, out = compiled(release, "planning")
    assert status == 1 and "did not finish" in out
    status, out = compiled(release)  # over what that attempt left
    assert status == 0 and "output 0: 40 dB" in out and "timing only" in out


@linux_only
@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ({"fault": "option"}, "fell back to the CPU"),
        ({"fault": "crash"}, "0 of 1 networks"),
        ({"fault": "size"}, "has 3 values, and on the CPU 10"),
        ({"fault": "noise"}, "differs grossly"),
        ({"release": "10_01_04_00"}, "these tools are 10_01"),
        ({"release": "11_02_16_00"}, "these tools are 11_02_16_00"),
        ({"fault": "silent"}, "did not pass on the emulator"),
        ({"tools": "my tools"}, "without spaces"),
        ({"tools": "ti"}, "lacks tidl_model_import_onnx.so"),
    ],
)
def test_each_trap_ends_in_an_error(cli, compiled, arguments, words):
    cli("script", CLASSIFIER, *AM62A, *NOISE, "-o", "out")
    status, out = compiled(**arguments)
    assert status == 1 and words in out and "Finished" not in out


@linux_only
def test_a_fault_in_float_is_traced_to_its_nodes_before_the_calibration(cli, compiled, tmp_path):
    net = Net()
    x = net.op("Relu", net.conv(net.input(1, 4, 8, 8), 4, 4))
    x = net.op("Relu", net.op("Conv", x, net.weight(4, 4, 1, 1), name="culprit"), name="after")
    net.op("Tanh", net.op("Add", net.conv(x, 4, 4), x), name="last")
    denied = "-O", "deny_list:layer_name=last"
    assert (
        cli("script", net.save(tmp_path / "m.onnx"), *AM62A, *NOISE, *denied, "-o", "out")[0] == 0
    )
    script, traces = tmp_path / "out" / "compile.py", tmp_path / "traces"
    script.write_text(script.read_text().replace('"/tmp"', repr(str(traces))))
    traces.mkdir()
    earlier = traces / "tidl_trace_subgraph_0_0002_0001_float.bin"
    earlier.write_bytes(bytes(4))
    os.utime(earlier, (0, 0))

    status, out = compiled(fault="layer")

    assert status == 1 and "wrongly even in float" in out
    assert """"deny_list:layer_name": 'last,culprit,after'""" in out
    assert list(traces.iterdir()) == [earlier] and not list(script.parent.glob("artifacts*"))
    assert len(list(script.parent.glob("model/*"))) == 1
    assert "Running fixed point" in compiled(fault="layer", flags=["--no-float-check"])[1]


def script_of(cli, tmp_path, net):
    cli("script", net.save(tmp_path / "m.onnx"), *AM62A, *NOISE, "-o", "out")
    return runpy.run_path(str(tmp_path / "out" / "compile.py"))


@pytest.mark.parametrize(("fault", "bars"), [("Erf", (60, 0.99)), ("Resize", (10, 0.5))])
def test_only_a_known_fault_in_float_lowers_the_bars(cli, tmp_path, fault, bars):
    net = Net()
    x = net.conv(net.input(1, 4, 8, 8), 4, 4)
    if fault == "Erf":
        net.op("Erf", x)
    else:
        net.op("Resize", x, "", net.constant([1, 1, 8, 8]), mode="linear")
    script = script_of(cli, tmp_path, net)
    assert (script["FLOAT_DB"], script["FLOAT_AGREEMENT"]) == bars


@pytest.mark.parametrize("mask", [-np.inf, -1e9, -1e4])
def test_a_mask_hides_no_error_in_float(cli, tmp_path, mask):
    net = Net()
    net.conv(net.input(1, 4, 8, 8), 4, 4)
    is_equal = script_of(cli, tmp_path, net)["is_equal"]
    assert is_equal([1, 2, mask], [1, 2, mask]) and not is_equal([1, 2, mask], [2, 1, mask])


@linux_only
def test_the_emulated_outputs_are_saved_for_the_board(cli, compiled, tmp_path):
    cli("script", CLASSIFIER, *AM62A, *NOISE, "-o", "out")
    status, out = compiled()
    assert status == 0 and "in float, the result equals the CPU's" in out
    (saved,) = (tmp_path / "out" / "expected").iterdir()
    assert (tmp_path / "out" / "calibration" / saved.name).is_file()
    assert np.load(saved)["arr_0"].tolist() == [[1.01] * 10]


@linux_only
def test_a_stock_runtime_gets_one_line(cli, compiled):
    cli("script", CLASSIFIER, *AM62A, *NOISE, "-o", "out")
    status, out = compiled(packages="none")
    assert (status, out.count("\n")) == (1, 1) and "stock onnxruntime" in out


@linux_only
def test_it_runs_as_many_frames_as_are_left(cli, compiled, tmp_path):
    for number in range(3):
        Image.new("RGB", (9, 9), (number, 0, 0)).save(tmp_path / f"{number}.png")
    cli(
        "script",
        CLASSIFIER,
        *AM62A,
        "--inputs",
        ".",
        "--mean",
        "128",
        "--scale",
        "0.5",
        "-o",
        "out",
    )
    (tmp_path / "out" / "calibration" / "frame00001.npz").unlink()
    status, out = compiled()
    assert status == 0 and "timing only" not in out
    parameters = yaml.safe_load((tmp_path / "out" / "param.yaml").read_text())
    assert parameters["task_type"] == "classification" and parameters["postprocess"] == {}
    assert parameters["session"]["input_mean"] == [128] * 3


def test_the_findings_options_are_passed_and_checked_with(cli, tmp_path):
    flags = ("-O", "advanced_options:high_resolution_optimization=True")
    status, out, _ = cli("script", SAMPLES / "lost_scale.onnx", *AM62A, *flags, *NOISE, "-o", "out")
    options = settings_of(tmp_path / "out")["OPTIONS"]
    assert status == 0 and "Expected to work" in out
    assert options["advanced_options:pre_batchnorm_fold"] == 0
    assert options["advanced_options:high_resolution_optimization"] == 1
    assert options["advanced_options:add_data_convert_ops"] == 3


def test_the_copy_has_its_sizes_and_shapes_stored(cli, tmp_path):
    cli(
        "script",
        SAMPLES / "dynamic_input.onnx",
        *AM62A,
        "--input-shape",
        "1x3x64x64",
        *NOISE,
        "-o",
        "out",
    )
    graph = onnx.load(tmp_path / "out" / "model" / "dynamic_input.onnx").graph
    assert all(
        d.dim_value for i in (*graph.input, *graph.value_info) for d in i.type.tensor_type.shape.dim
    )
    assert np.load(tmp_path / "out" / "calibration" / "random00000.npz")["arr_0"].shape == (
        1,
        3,
        64,
        64,
    )


def test_a_detector_gets_its_prototxt_and_the_apps_their_order(cli, tmp_path):
    detectors.yolov8(3, (0.3, 0.5, 10)).save(tmp_path / "m.onnx")
    cli("meta-arch", "m.onnx", "-o", "m.prototxt")
    cli(
        "script",
        "m.onnx",
        *AM62A,
        "--meta-arch",
        "m.prototxt",
        "--meta-arch-type",
        8,
        *NOISE,
        "-o",
        "out",
    )
    named = settings_of(tmp_path / "out")["OPTIONS"]["object_detection:meta_layers_names_list"]
    assert (tmp_path / "out" / named).read_text() == (tmp_path / "m.prototxt").read_text()
    assert (
        "formatter" in yaml.safe_load((tmp_path / "out" / "param.yaml").read_text())["postprocess"]
    )


@pytest.mark.parametrize("name", [*HOSTILE, "# RUNTIME\n\u00e9"])
def test_names_stay_text(cli, tmp_path, name):
    net = Net()
    net.conv(net.input(1, 3, 8, 8, name=name), 3, 4)
    cli(
        "script",
        net.save(tmp_path / "m.onnx"),
        *AM62A,
        "-O",
        f"deny_list:layer_name={name}",
        *NOISE,
        "-o",
        "out",
    )
    settings = settings_of(tmp_path / "out")
    assert settings["INPUTS"] == [name] and settings["OPTIONS"]["deny_list:layer_name"] == name


def test_nothing_is_written_for_a_failing_model_or_over_files(cli, tmp_path):
    status, out, _ = cli("script", SAMPLES / "dynamic_input.onnx", *AM62A, *NOISE, "-o", "out")
    assert status == 1 and "Nothing was written" in out and not any(tmp_path.iterdir())
    (tmp_path / "out").mkdir()
    (tmp_path / "out" / "compile.py").touch()
    assert_refused(cli("script", CLASSIFIER, *AM62A, *NOISE, "-o", "out"), "not an empty folder")


def test_an_error_that_compiles_leads_back_to_the_users_file(cli, tmp_path):
    net = Net()
    net.op("Sub", net.constant(np.ones((1, 4, 8, 8))), net.conv(net.input(1, 4, 8, 8), 4, 4))
    net.save(tmp_path / "m.onnx")
    status, out, _ = cli("script", "m.onnx", *AM62A, *NOISE, "-o", "out")
    assert status == 1 and "next: tidlcheck fix m.onnx " in out and "Fix that first" in out


def test_a_node_that_the_release_cannot_run_is_no_success(cli, tmp_path):
    net = Net(13)
    net.op("ReduceMean", net.conv(net.input(1, 4, 8, 8), 4, 4), axes=[2, 3])
    target = ("--soc", "am68pa", "--tidl", "9.2")
    status, out, _ = cli("script", net.save(tmp_path / "m.onnx"), *target, *NOISE, "-o", "out")
    assert status == 1 and "Nothing was written" in out


def test_it_says_why_nothing_is_written(cli, tmp_path):
    net = Net()
    net.op("Softsign", net.input(1, 4, 8, 8))
    out = cli("script", net.save(tmp_path / "m.onnx"), *AM62A, *NOISE, "-o", "out")[1]
    assert out.endswith("since the C7x would have nothing to do.\n")


def test_an_option_that_is_overruled_says_so(cli):
    fold = ("-O", "advanced_options:pre_batchnorm_fold=1")
    out = cli("script", SAMPLES / "lost_scale.onnx", *AM62A, *fold, *NOISE, "-o", "out")[1]
    assert "(values.scale-before-grouped-conv); in place of your 1" in out


def test_what_the_board_needs_beyond_the_folder_is_told(cli, tmp_path):
    Image.new("RGB", (8, 8)).save(tmp_path / "a.png")
    cli("cut", SAMPLES / "detector.onnx", "--at", "heads", "-o", "heads.onnx")
    (tmp_path / "out").mkdir()
    cli("fix", "heads.onnx", *AM62A, "-o", "final.onnx")
    out = cli("script", "final.onnx", *AM62A, "--inputs", "a.png", "--mean", "9", "-o", "out")[1]
    assert (tmp_path / "out" / "model" / "final.tail.onnx").is_file() and "Without --scale" in out
    assert "(pixel - [9,9,9]) * [1,1,1]" in (tmp_path / "out" / "compile.py").read_text()
    assert not list(tmp_path.glob("out/.tidlcheck-*"))


def test_noise_must_be_asked_for(cli, tmp_path):
    assert_refused(cli("script", CLASSIFIER, *AM62A, "-o", "out"), "--inputs random")
    assert not any(tmp_path.iterdir())


@linux_only
def test_the_last_line_names_the_stamp_and_what_the_board_must_set(cli, compiled):
    cli("script", CLASSIFIER, *AM62A, *NOISE, "-o", "out")
    status, out = compiled()
    assert status == 0 and "11_02_04_00 (stamp 0x20251208)" in out and "ONNX_VARDIM=1" in out


@linux_only
def test_a_version_file_stops_it_before_the_compile(cli, compiled, tmp_path):
    cli("script", CLASSIFIER, *AM62A, *NOISE, "-o", "out")
    (tmp_path / "tools" / "version.txt").write_text("BRANCH=REL.TIDL.11.02.17.00\n")
    status, out = compiled()
    assert status == 1 and "11_02_17_00" in out and not (tmp_path / "out" / "artifacts").exists()


@linux_only
def test_a_good_compile_passes_though_the_cpu_lacks_a_kernel(cli, compiled):
    cli("script", CLASSIFIER, *AM62A, *NOISE, "-o", "out")
    status, out = compiled(fault="no-kernel")
    assert status == 0 and "no output could be compared" in out


@linux_only
def test_32_bits_are_not_sent_to_a_board(cli, compiled, tmp_path):
    assert cli("script", CLASSIFIER, *AM62A, *NOISE, "-O", "tensor_bits=32", "-o", "out")[0] == 1
    out = compiled()[1]
    assert "no board can run it" in out and "Copy this" not in out
    assert not (tmp_path / "out" / "param.yaml").exists()


def top_two(net, x):
    return net.many("TopK", 2, x, net.integers(2))[0]


@linux_only
@pytest.mark.parametrize(
    ("end", "fault", "status", "words"),
    [
        (top_two, "noise", 0, "no output could be compared"),
        (lambda net, x: net.op("ArgMax", x, axis=1), "one-class", 0, "90% of its values agree"),
        (lambda net, x: net.op("ArgMax", x, axis=1), "noise", 1, "differs grossly"),
    ],
)
def test_rows_and_classes_are_not_compared_as_signals(
    cli, compiled, tmp_path, end, fault, status, words
):
    net = Net()
    output = end(net, net.conv(net.input(1, 3, 8, 8), 3, 4))
    cli("script", net.save(tmp_path / "m.onnx", [output]), *AM62A, *NOISE, "-o", "out")
    result = compiled(fault=fault)
    assert result[0] == status and words in result[1]


def test_the_apps_get_no_guess_for_arrays_that_were_ready(cli, tmp_path):
    np.save(tmp_path / "x.npy", np.zeros((2, 3, 64, 64), np.float32))
    cli("script", CLASSIFIER, *AM62A, "--inputs", "x.npy", "-o", "out")
    session = yaml.safe_load((tmp_path / "out" / "param.yaml").read_text())["session"]
    assert session["input_mean"] == session["input_scale"] == "SET_THIS"


def test_an_open_size_is_marked_as_the_apps_mark_it(cli, tmp_path):
    prototxt = ("--meta-arch", SAMPLES / "detector.prototxt", "--meta-arch-type", 6)
    cli("script", SAMPLES / "detector.onnx", *AM62A, *prototxt, *NOISE, "-o", "out")
    (output,) = yaml.safe_load((tmp_path / "out" / "param.yaml").read_text())["session"][
        "output_details"
    ]
    assert -1 in output["shape"] and 0 not in output["shape"]


@pytest.mark.parametrize(("soc", "scale_type"), [("am62a", 3), ("am68pa", 0)])
def test_a_quantised_tflite_file_keeps_its_scales_on_9_0(cli, tmp_path, soc, scale_type):
    quantised_tflite("int8", 1 / 255, -128).save(tmp_path / "m.tflite")
    cli("script", "m.tflite", "--soc", soc, "--tidl", "9.0", *NOISE, "-o", "out")
    options = settings_of(tmp_path / "out")["OPTIONS"]
    assert options.get("advanced_options:quantization_scale_type") == scale_type


@pytest.mark.parametrize(
    ("order", "steps"),
    [((0, 1, 2, 3), {}), ((2, 0, 3, 1), {"shuffle_indices": [1, 3, 0, 2]})],
)
def test_the_apps_get_the_boxes_of_a_tflite_ssd_with_x_first(cli, tmp_path, order, steps):
    dice = LiteDice()
    x = dice.input(1, 8, 8, 3)
    heads = [dice.reshape(dice.convolve(x, 1, filters=count), 1, 64, count) for count in (4, 3)]
    name = "TFLite_Detection_PostProcess"
    last = dice.op("CUSTOM", [*heads, dice.noise(64, 4)], (), custom=name, results=4)
    dice.outputs = [last - 3 + place for place in order]
    cli("script", dice.written(tmp_path / "m.tflite"), *AM62A, *NOISE, "-o", "out")
    swap = {"src_indices": [1, 0, 3, 2], "dst_indices": [0, 1, 2, 3]}
    found = yaml.safe_load((tmp_path / "out" / "param.yaml").read_text())["postprocess"]
    assert found == {"formatter": swap, "normalized_detections": True, **steps}


@pytest.mark.parametrize(("resize", "is_alike"), [("stretch", False), ("crop", True)])
def test_it_says_where_the_apps_cannot_fit_a_picture_alike(cli, resize, is_alike):
    out = cli("script", CLASSIFIER, *AM62A, *NOISE, "--resize", resize, "-o", "out")[1]
    assert ("apps crop a picture for classification" in out) != is_alike
