"""Gates and baselines."""

import json

import onnx
import pytest

from helpers import AM62A, SAMPLES, assert_refused, chain
from sample_models.onnx_builder import Net

CUT = SAMPLES / "cut_in_two.onnx"
# As version 1 of the format has it. Every later tidlcheck must open this.
STORED = """{"version": 1, "models": [{"path": "m.onnx", "soc": "am62a", "tidl": "11.2",
"subgraphs": 2, "macs": 0, "cpu_macs": 0, "findings": [
{"rule": "op.unsupported", "severity": "warning", "operators": {"Hardmax": 1}}]}]}"""


@pytest.mark.parametrize(
    ("failing", "passing"),
    [
        (["--fail-on", "warning"], ["--fail-on", "Warning", "--ignore", "pool.kernel-stride"]),
        (["--max-subgraphs", 1], ["--max-subgraphs", 2]),
        (["--max-cpu-nodes", 2], ["--max-cpu-nodes", 3]),
    ],
)
def test_each_gate_on_both_sides(cli, failing, passing):
    status, out, _ = cli(CUT, *AM62A, *failing)
    assert status == 1 and failing[0][2:] in out.splitlines()[-1]
    assert cli(CUT, *AM62A, *passing)[0] == 0


def test_min_offload_counts_macs(cli, tmp_path):
    net = Net()
    net.conv(net.op("Relu", net.conv(net.input(1, 4, 16, 16), 4, 4)), 4, 4, kernel=9)
    net.save(tmp_path / "m.onnx")  # 9 of 90 taps, in 2 of 3 nodes
    assert [cli("m.onnx", *AM62A, "--min-offload", share)[0] for share in (10, 10.1)] == [0, 1]


def test_a_baseline_fails_only_on_a_regression(cli, tmp_path):
    def status(*operators):
        model = chain(*operators).model()
        for node in model.graph.node:
            node.name = f"/exported/again/{node.name}"
        onnx.save(model, tmp_path / "m.onnx")
        return cli("m.onnx", *AM62A, "--baseline", "b.json")[0]

    chain("Relu", "Hardmax", "Relu").save(tmp_path / "m.onnx")
    assert cli("m.onnx", *AM62A, "--write-baseline", "b.json")[0] == 0
    (written,), (stored,) = (
        json.loads(text)["models"] for text in ((tmp_path / "b.json").read_text(), STORED)
    )
    assert written.items() > stored.items()
    (tmp_path / "b.json").write_bytes(STORED.replace("\n", "\r\n").encode("utf-8-sig"))
    assert status("Tanh", "Relu", "Hardmax", "Relu") == status("Relu") == 0
    assert status("Relu", "Hardmax", "Hardmax", "Relu") == 1
    assert status("Relu", "Softsign", "Relu") == 1
    assert status("Hardmax") == 1


def test_min_offload_is_met_exactly(cli, tmp_path):
    chain(*["Sigmoid"] * 29, *["Softsign"] * 21).save(tmp_path / "m.onnx")
    assert cli("m.onnx", *AM62A, "--min-offload", 58)[0] == 0


def test_a_baseline_notices_a_heavier_node_and_a_further_finding_without_nodes(cli, tmp_path):
    def status(first, last, *flags):
        net = Net()
        x = net.conv(net.conv(net.input(1, 32, 16, 16), 32, 32, kernel=first), 32, 2, kernel=1)
        net.conv(x, 2, 2, kernel=last)
        return cli(net.save(tmp_path / "m.onnx"), *AM62A, "-O", "tensor_bit=16", *flags)[0]

    assert status(7, 13, "--write-baseline", "b.json") == 0
    assert status(7, 15, "--baseline", "b.json") == 0
    assert status(13, 3, "--baseline", "b.json") == 1
    assert status(7, 13, "--baseline", "b.json", "-O", "deny_lst=Pad") == 1


def test_writing_a_baseline_keeps_the_other_models(cli, tmp_path):
    (tmp_path / "b.json").write_text(STORED)
    dynamic = SAMPLES / "dynamic_input.onnx"
    assert "has no entry" in cli(dynamic, *AM62A, "--baseline", "b.json")[1]
    assert cli(dynamic, *AM62A, "--write-baseline", "b.json")[0] == 0
    assert cli(dynamic, *AM62A, "--baseline", "b.json")[0] == 0
    assert len(json.loads((tmp_path / "b.json").read_text())["models"]) == 2


@pytest.mark.parametrize("flag", ["--baseline", "--write-baseline"])
@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("{", "not a baseline"),
        ('{"version": 4}', "reads version 3"),
        ('{"name": 1}', "unknown key"),
    ],
)
def test_a_file_that_is_no_baseline_is_refused_and_kept(cli, tmp_path, flag, text, words):
    (tmp_path / "b.json").write_text(text)
    assert_refused(cli(CUT, *AM62A, flag, "b.json"), words)
    assert (tmp_path / "b.json").read_text() == text


# As version 3 of the format has it. Every later tidlcheck must open this.
WITH_OPTIONS = """{"version": 3, "models": [{"path": "m.onnx", "soc": "am62a", "tidl": "11.2",
  "subgraphs": 1, "macs": 0, "cpu_macs": 0, "weight_bytes": 0, "estimated_ms": 1.4,
  "findings": [], "options": {"tensor_bits": 8,
  "advanced_options:output_feature_16bit_names_list": 0, "advanced_options:params_16bit_names_list": 0,
  "advanced_options:num_cores": 1}}]}"""


@pytest.mark.parametrize(
    "option", ["tensor_bits=16", "advanced_options:output_feature_16bit_names_list=relu0_out"]
)
def test_a_baseline_fails_on_an_option_that_costs_time(cli, tmp_path, option):
    chain("Relu").save(tmp_path / "m.onnx")
    cli("m.onnx", *AM62A, "--write-baseline", "b.json")
    written = json.loads((tmp_path / "b.json").read_text())
    assert written["models"][0]["estimated_ms"] > 0
    written["models"][0]["estimated_ms"] = 1.4  # a refit moves it
    assert written == json.loads(WITH_OPTIONS)
    status, out, _ = cli("m.onnx", *AM62A, "--baseline", "b.json", "-O", option)
    assert status == 1 and option.partition("=")[0] in out
    cli("m.onnx", *AM62A, "--write-baseline", "b.json", "-O", option)
    assert cli("m.onnx", *AM62A, "--baseline", "b.json")[0] == 0


def in_a_branch(net, x):
    inner = onnx.helper.make_node("MatMul", [x, x], ["inner"])
    result = onnx.helper.make_tensor_value_info("inner", onnx.TensorProto.FLOAT, (1, 4, 8, 8))
    body = onnx.helper.make_graph([inner], "body", [], [result])
    return net.op("If", net.input(dtype="bool"), then_branch=body, else_branch=body)


@pytest.mark.parametrize(
    ("make", "macs"),
    [
        (lambda net, x: net.op("Einsum", x, x, equation="bhqd,bhkd->bhqk"), 4 * 8 * 8 * 8),
        (lambda net, x: net.op("Einsum", x, net.weight(8, 5), equation="...d,de"), 4 * 8 * 8 * 5),
        (lambda net, x: net.op("Attention", x, x, x), 2 * 4 * 8 * 8 * 8),
        (in_a_branch, 0),
    ],
)
def test_products_of_every_kind_count_against_min_offload(cli, tmp_path, make, macs):
    net = Net(23, ir_version=9)
    make(net, net.conv(net.input(1, 4, 8, 8), 4, 4))
    flags = ("--min-offload", 100, "--ort-opt", "disable", "--format", "json")
    (model,) = json.loads(cli(net.save(tmp_path / "m.onnx"), *AM62A, *flags)[1])["models"]
    assert model["summary"]["macs"] - model["summary"]["offloaded_macs"] == macs
    assert "min-offload" in model["failed_gates"][0]
