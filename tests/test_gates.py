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
    assert written == {**stored, "weight_bytes": 0}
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
        ('{"version": 3}', "reads version 2"),
        ('{"name": 1}', "unknown key"),
    ],
)
def test_a_file_that_is_no_baseline_is_refused_and_kept(cli, tmp_path, flag, text, words):
    (tmp_path / "b.json").write_text(text)
    assert_refused(cli(CUT, *AM62A, flag, "b.json"), words)
    assert (tmp_path / "b.json").read_text() == text
