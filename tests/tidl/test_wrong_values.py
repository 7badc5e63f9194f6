"""Wrong values and precision by release, their cures, and the verdict in words."""

import json

import pytest
from onnx import TensorProto

import merge_cases
import pair_cases
import tidlcheck
import wrong_value_cases
from helpers import AM62A, SAMPLES, assert_refused, chain, check, findings, rules
from sample_models.onnx_builder import Net
from wrong_value_cases import WIDE, Case, boxes_and_scores, clipped, depthwise, with_constant

CASES = [*wrong_value_cases.CASES, *merge_cases.CASES, *pair_cases.CASES]
EACH_CASE = pytest.mark.parametrize(
    "case", CASES, ids=[f"{n}-{c.rule}" for n, c in enumerate(CASES)]
)
STOPPING = (
    "compile.slice-pair",
    "compile.squeeze-shared",
    "compile.flatten-shared",
    "compile.scale-crash",
    "compile.sigmoid-shared",
    "compile.matmul-transpose",
    "quantized.many-readers",
)


def mark(found):
    if not found:
        return "-"
    letter = found[0]["severity"][0].upper()
    return "w" if letter == "W" and found[0]["uncertain"] else letter


@EACH_CASE
def test_the_severity_on_each_release(case):
    marks = {column: mark(findings(case.report(column), case.rule)) for column in case.columns}
    assert marks == case.columns


@EACH_CASE
def test_an_error_either_stops_the_compile_or_gives_wrong_values(case):
    for report in (case.report(column) for column, letter in case.columns.items() if letter == "E"):
        stops = case.rule in STOPPING
        assert (report["compiles"], report["wrong_values"]) == (not stops, not stops)
        assert findings(report, case.rule)[0]["wrong_values"] != stops
        assert report["verdict"].startswith("Will not" if stops else "Computes wrong values")


@EACH_CASE
def test_a_finding_goes_once_its_options_are_set(case):
    for column in case.columns:
        for finding in (f for f in findings(case.report(column), case.rule) if f["options"]):
            options = case.options | finding["options"]
            cured = check(case.model(), "am68a", column, ort_opt="disable", options=options)
            assert rules(cured) <= rules(case.report(column)) - {case.rule}
            assert json.dumps(finding["options"])[1:-1] in finding["remedy"]


@pytest.mark.parametrize("rule", ["compile.column-as-row", "compile.sigmoid-shared"])
def test_a_fault_of_the_first_reader_is_uncertain_beside_a_sibling(rule):
    (case,) = (each for each in merge_cases.CASES if each.rule == rule)
    assert findings(case.report("11.2"), rule)[0]["uncertain"]


def test_a_16_bit_list_keeps_the_users_names_and_leaves_no_table_between_widths():
    net = Net()
    x = net.op("Relu", net.input(1, 4, 8, 8), name="first")
    net.op("HardSwish", clipped(net, x, -1000, 1000), name="swish")
    (finding,) = findings(check(net, options={WIDE: "first_out"}), "precision.wide-clip")
    assert finding["options"] == {WIDE: "first_out,clip2_out,swish_out"}


def test_16_bits_spread_back_from_an_output_through_layers_of_one_width():
    net = Net()
    joined = boxes_and_scores(net, net.input(1, 4, 8, 8))
    output = net.op("Reshape", joined, net.integers(1, 8, 64))
    assert "precision.mixed-ranges" not in rules(check(net, options={WIDE: output}))


VERDICTS = {
    "Expected to work": lambda n, x: n.conv(x, 4, 4),
    "Works, but with CPU nodes": lambda n, x: n.op("Hardmax", n.conv(x, 4, 4)),
    "At risk at 8 bits": boxes_and_scores,
    "May compute wrong values": lambda n, x: clipped(n, x, -1, 3),
    "Computes wrong values": lambda n, x: depthwise(n, with_constant(n, "Div", x, 6)),
    "Will not compile or run": lambda n, x: n.conv(depthwise(n, x, 1, bias=False), 4, 4),
    "Runs on the CPU": lambda n, x: n.conv(x, 4, 4, kernel=9),
}


@pytest.mark.parametrize("words", VERDICTS)
@pytest.mark.parametrize("form", ["text", "json", "markdown", "sarif", "junit", "github"])
def test_every_format_gives_the_verdict_before_the_findings(cli, tmp_path, words, form):
    (tmp_path / "m.onnx").write_bytes(Case("", "", VERDICTS[words]).model().SerializeToString())
    status, out, _ = cli("m.onnx", *AM62A, "--format", form)
    assert 0 <= out.index(words) < 700
    assert status == words.startswith(("Computes", "Will", "Runs"))


def test_the_verdict_says_how_sure_it_is():
    verdicts = [
        check(SAMPLES / "classifier.onnx", "am68pa", tidl)["verdict"]
        for tidl in ("11.2", "9.2", "12.0")
    ]
    assert verdicts == [
        "Expected to work.",
        "Expected to work. This release's rules were read, not tested.",
        "Expected to work (uncertain).",
    ]


def test_float16_with_no_macs_on_the_c7x_fails(cli, tmp_path):
    net = Net()
    x = net.op("Cast", net.op("Relu", net.input(1, 4, 8, 8)), to=TensorProto.FLOAT16)
    net.op("Conv", x, net.constant([[[[1]]] * 4] * 4, "float16"))
    assert cli(net.save(tmp_path / "m.onnx"), "--soc", "am62a", "--tidl", "10.1")[0] == 1


@pytest.mark.parametrize(
    ("make", "rule"),
    [
        (lambda net, x: net.op("Sub", x, net.conv(x, 4, 4)), "fault.layernorm-part"),
        (lambda net, x: net.op("Erf", x), "fault.erf-as-copy"),
        (lambda net, x: net.op("HardSigmoid", x, beta=0.25), "fault.hardsigmoid-beta"),
        (lambda net, x: net.op("Softmax", x, axis=1), "softmax.axis"),
        (
            lambda net, x: net.op(
                "MaxPool", x, kernel_shape=[2, 2], strides=[2, 2], dilations=[2, 2]
            ),
            "kernel.dilation",
        ),
    ],
)
def test_a_node_that_the_release_cannot_run_is_an_error(cli, tmp_path, make, rule):
    net = Net(13)
    net.conv(make(net, net.conv(net.input(1, 4, 8, 8), 4, 4)), 4, 4)
    model = net.save(tmp_path / "m.onnx")
    status, out, _ = cli(model, "--soc", "am68pa", "--tidl", "9.2")
    assert status == 1 and f"error[{rule}]" in out
    with pytest.raises(AssertionError, match=rule):
        tidlcheck.check(model, "am68pa", "9.2").assert_passes()
    assert cli(model, "--soc", "am68a", "--tidl", "11.2")[0] == 0


def test_32_bits_are_not_fit_for_a_board():
    report = check(chain("Relu"), options={"tensor_bits": 32})
    assert report["verdict"].startswith("Runs only on a PC") and report["summary"]["ms"] is None
    assert report["compiles"] and findings(report, "option.pc-only")[0]["severity"] == "error"


@pytest.mark.parametrize(("name", "output"), [("my scores", "y"), ("a,b", "y"), ("a b", "c d")])
def test_the_16_bit_list_holds_only_names_that_tidl_can_match(name, output):
    net = Net()
    x = net.conv(net.input(1, 4, 8, 8), 4, 4)
    parts = net.op("Mul", x, net.constant(640), name=name), net.op("Sigmoid", x, name=name + "2")
    net.op("Relu", net.op("Concat", *parts, axis=1, name=name + "3"), name=output)
    (finding,) = findings(check(net), "precision.mixed-ranges")
    cured = check(net, options=finding["options"])
    assert not {"precision.mixed-ranges", "option.misread"} & {f["rule"] for f in findings(cured)}


def test_transposes_that_ti_s_runtime_may_move_further_are_uncertain():
    net = Net()
    x = net.op("Transpose", net.input(1, 4, 6, 8), perm=[0, 1, 3, 2])
    x = net.op("Resize", x, "", net.constant([1, 1, 2, 2]), mode="linear")
    net.op("Transpose", x, perm=[0, 1, 3, 2])
    assert check(net)["uncertain"] and not check(net, ort_opt="disable")["uncertain"]


@pytest.mark.parametrize(
    ("name", "chip"),
    [("BeagleBone AI-64", "am68pa"), ("BeagleY-AI", "am67a"), ("SK-AM62A-LP", "am62a")],
)
def test_a_board_names_its_chip(name, chip):
    assert check(chain("Relu"), name)["soc"] == chip


def test_the_am62d_is_not_taken_for_an_am62(cli):
    assert_refused(cli(SAMPLES / "classifier.onnx", "--soc", "AM62D"), "has a C7x", "not known")


def test_8_2_is_uncertain_and_only_for_its_chip():
    model = Case("", "", VERDICTS["Expected to work"], opset=11).model()
    model.ir_version = 7
    report = check(model, "bbai64", "08_02_00_01")
    assert report["uncertain"] and report["compiles"]
    assert "release.not-for-chip" in rules(check(model, "am62a", "8.2"))


def test_an_unsorted_file_is_the_one_cause_and_fix_sorts_it(cli, tmp_path):
    model = chain("Relu", "Sigmoid", "Tanh", "Relu").model(store_shapes=False)
    model.graph.node.append(model.graph.node.pop(0))
    (tmp_path / "m.onnx").write_bytes(model.SerializeToString())
    report = check(model, ort_opt="disable")
    assert findings(report, "model.unsorted")[0]["severity"] == "warning"
    assert not findings(report, "shape.unknown")
    assert (
        "after:  Expected to work"
        in cli("fix", "m.onnx", *AM62A, "--ort-opt", "disable", "-o", "out")[1]
    )
