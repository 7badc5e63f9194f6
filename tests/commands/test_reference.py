"""`rules` and `explain` say what a check then does."""

import re

import numpy as np
import onnx
import pytest

from helpers import assert_refused, check, findings, rules
from sample_models.onnx_builder import Net
from tidlcheck.targets.rule_files import rule_file
from tidlcheck.targets.target import resolve_target
from tidlcheck.tidl.rulebook import describe
from tidlcheck.tidl.rulebook.examples import examples
from tidlcheck.tidl.rulebook.kernel_table import kernel_table
from tidlcheck.tidl.rulebook.remedies import advice_by_rule
from tidlcheck.tidl.rulebook.row_files import all_rows

TARGETS = [("am62a", "11.2"), ("am68a", "10.1"), ("am68pa", "9.2"), ("am68pa", "8.6")]


def built(sample, opset):
    net = Net(opset, ir_version=7)
    for name, given in sample.tensors.items():
        if isinstance(given, str):
            shape = [int(size) if size.isdigit() else size for size in given.split("x")]
            if name in ("x", "x1"):
                net.input(*shape, name=name)
                continue
            given = net.random.standard_normal(shape)
        values = np.asarray(given)
        net.constant(values, "int64" if values.dtype.kind == "i" else "float32")
        net.graph.initializer[-1].name = name
    net.graph.node.extend(map(onnx.parser.parse_node, sample.nodes))
    return net


@pytest.mark.parametrize("rule", examples())
def test_one_example_breaks_the_rule_and_the_other_breaks_none(cli, rule):
    example = examples()[rule]
    bad, good = (
        check(built(sample, 13 if example.tidl == "9.2" else 17), example.soc, example.tidl)
        for sample in (example.bad, example.good)
    )
    assert findings(bad, rule)
    assert [f["rule"] for f in good["findings"] if f["severity"] != "note"] == []
    assert rule not in rules(good) and example.bad.nodes[-1] in cli("explain", rule)[1]


@pytest.mark.parametrize(("soc", "tidl"), TARGETS)
def test_every_operator_fits_on_a_screen(cli, soc, tidl):
    for operator in describe.operators():
        status, out, _ = cli("rules", operator.name, "--soc", soc, "--tidl", tidl)
        assert status == 0 and out.count("\n") <= 26 and not re.search(r"not \(|[{}]", out)


@pytest.mark.parametrize(("soc", "tidl"), TARGETS)
def test_the_table_of_kernels_agrees_with_a_check(soc, tidl):
    table = kernel_table("Conv", resolve_target(soc, tidl))
    net, expected = Net(11, 7), {}
    x = net.input(1, 8, 48, 48)
    for kind, group in (("ordinary or grouped", 1), ("ordinary or grouped", 2), ("depthwise", 8)):
        for side, stride in [(3, 1), (5, 2), (9, 1), (9, 2), (7, 4), (5, 3)]:
            y = net.conv(x, 8 // group, 8, side, stride, group=group)
            lines = (line for line in table if line.kind == kind and stride in line.strides)
            expected[y] = any((side, side) in line.kernels for line in lines)
    nodes = check(net, soc, tidl, outputs=list(expected))["nodes"]
    refused = {node["id"] for node in nodes if any(r.startswith("conv.") for r in node["rules"])}
    assert {name: name not in refused for name in expected} == expected


def test_the_chip_matters(cli):
    small, large = (cli("rules", "Conv", "--soc", soc)[1] for soc in ("am62a", "TDA4VL"))
    assert "up to 32 of padding" in small and "up to 64 of padding" in large
    assert "input.empty-name" not in small and "input.empty-name" in cli("rules", "Conv", "-v")[1]


@pytest.mark.parametrize(
    ("message", "expected"),
    [
        ("Kernel size 5x5 with stride 1x1 is not supported | MaxPool |", "pool.kernel-stride:"),
        ("Kernel size 5x5 with stride 1x1 is not supported", "pool.kernel-stride:"),
        ("only softmax  along WIDTH", "softmax.axis:"),
        ("[ERROR] Failed to allocate memory record 5", "fault.net-too-large:"),
        ("VX_ZONE_ERROR:Enabled", "is harmless"),
    ],
)
def test_explain_finds_a_rule_by_tis_message(cli, message, expected):
    assert expected in cli("explain", message)[1]
    assert expected in cli("explain", *message.split())[1]


def test_explain_does_not_guess(cli):
    assert_refused(cli("explain", "something else went wrong"), "no message")
    assert_refused(cli("explain", "pool.kernel"), "did you mean")


def test_advice_fits_the_node():
    def remedy(op, side, stride=1, group=1, **attributes):
        net = Net()
        x = net.input(1, 8, 32, 32)
        if op == "Conv":
            net.conv(x, 8 // group, 8, side, stride, group=group)
        elif side:
            net.op(op, x, kernel_shape=[side] * 2, strides=[stride] * 2, **attributes)
        else:
            net.op(op, x, **attributes)
        is_old = (side, group) == (5, 8) or "pads" in attributes
        target = ("am68pa", "9.2") if is_old else ()
        found = (f for f in check(net, *target)["findings"] if f["rule"] in advice_by_rule())
        return next(found)["remedy"]

    assert "3x3" not in remedy("MaxPool", 2) and "5x5" not in remedy("MaxPool", 2)
    assert "Chain 3x3" in remedy("MaxPool", 5) and "Chain 2x2" in remedy("MaxPool", 4, 4)
    assert "depthwise" in remedy("AveragePool", 2) and "MaxPool" not in remedy("AveragePool", 5)
    assert "depthwise" in remedy("AveragePool", 3, pads=[0] * 4)
    assert "zeros" in remedy("Conv", 4) and "zeros" not in remedy("Conv", 9)
    assert "steps of 2" in remedy("Conv", 7, 4) and "stride 1" in remedy("Conv", 5, 2, group=8)
    assert "zeros" in remedy("Conv", 4, group=8) and "zeros" not in remedy("Conv", 9, group=8)
    assert "GlobalAveragePool" in remedy("ReduceMean", 0, axes=[2, 3])
    assert "GlobalAveragePool" not in remedy("ReduceMax", 0, axes=[2, 3])


@pytest.mark.parametrize(
    ("name", "exported"),
    [("SiLU", "Sigmoid and Mul"), ("nn.Conv2d", "Conv"), ("avg_pool2d", "AveragePool")],
)
def test_a_name_from_pytorch_is_translated(cli, name, exported):
    assert f"PyTorch exports it as {exported}." in cli("rules", name)[1]


@pytest.mark.parametrize(
    ("words", "hint"),
    [
        (["explain", "HardSwish"], "tidlcheck rules HardSwish"),
        (["fixx", "m.onnx"], "did you mean fix?"),
        (["rules", "--soc", "tda4"], "tda4vm"),
    ],
)
def test_a_slip_gets_a_hint(cli, words, hint):
    assert hint in cli(*words)[2]


def test_each_fact_that_must_be_false_has_its_own_words():
    tests = (test for row in all_rows() for part in (row.when, *row.unless) for test in part)
    negated = {t.name for t in tests if t.operand == [False] and t.operand[0] is False}
    assert negated == set(rule_file("opposites.toml"))
