"""A prediction held against another export, another target, or a real compile."""

import json
import shutil

import onnx
import pytest

from helpers import AM62A, ROOT, SAMPLES, assert_refused, chain
from sample_models.onnx_builder import Net

ARTIFACTS = ROOT / "tests" / "suites" / "artifacts"
TWO = ARTIFACTS / "two-subgraphs"
AS_COMPILED = (*AM62A, "--ort-opt", "disable")


def pooled(kernel, last):
    net = chain("Relu")
    x = net.op("MaxPool", "relu0_out", kernel_shape=[kernel] * 2, pads=[kernel // 2] * 4)
    net.op(last, net.op("Tanh", x))
    return net.model()


def test_two_exports_are_paired_although_the_names_changed(cli, tmp_path):
    old, new = pooled(3, "Hardmax"), pooled(5, "Sigmoid")
    for node in new.graph.node:
        node.name = f"/new/{node.op_type}"
    onnx.save(old, tmp_path / "old.onnx")
    onnx.save(new, tmp_path / "new.onnx")
    command = "compare", "old.onnx", "new.onnx", *AM62A
    changes = json.loads(cli(*command, "--format", "json")[1])["changes"]
    assert [(move["op"], move["to"]) for move in changes["moved"]] == [("MaxPool", "cpu")]
    assert (changes["added"], changes["removed"]) == (["sigmoid3_out"], ["hardmax3_out"])
    rules = [[f["rule"] for f in changes[key]] for key in ("new_findings", "gone_findings")]
    assert rules == [["pool.kernel-stride"], ["op.unsupported"]]
    assert "Moved to the CPU\n  /new/MaxPool (MaxPool): pool.kernel-stride" in cli(*command)[1]
    assert "No node changed side" in cli("compare", "old.onnx", "old.onnx", *AM62A)[1]


def test_one_model_across_targets_is_a_table(cli):
    targets = "--soc", "am62a", "--soc", "TDA4VM", "--tidl", "11.0,11.2"
    status, out, _ = cli("compare", SAMPLES / "classifier.onnx", *targets, "--format", "markdown")
    rows = [line.split(" | ") for line in out.splitlines() if line.startswith(("| AM", "| TDA"))]
    assert status == 1 and ["Will not" in "".join(row) for row in rows] == [
        True,
        False,
        False,
        False,
    ]
    assert_refused(cli("compare", SAMPLES / "classifier.onnx", *AM62A), "two models")


@pytest.mark.parametrize("folder", sorted(ARTIFACTS.iterdir()), ids=lambda folder: folder.name)
def test_the_recorded_compiles_agree(cli, folder):
    prototxt = [word for file in folder.glob("*.prototxt") for word in ("--meta-arch", file)]
    kind = ["--meta-arch-type", 6] * bool(prototxt)
    status, out, _ = cli("verify", folder / "model.onnx", folder, *AS_COMPILED, *prototxt, *kind)
    assert "agrees: all" in out
    assert status == 1 and "no board can run it" in out  # the networks are not kept


def test_a_disagreement_prints_what_a_bug_report_needs(cli):
    status, out, _ = cli("verify", TWO / "model.onnx", TWO, *AS_COMPILED, "-O", "deny_list=Conv")
    assert status == 1
    words = "predicted the CPU, compiled subgraph 0", "inputs:", "onnxruntime", "deny_list"
    assert all(word in out for word in words)


def test_the_artifacts_of_another_model(cli):
    status, out, _ = cli("verify", SAMPLES / "classifier.onnx", TWO, *AS_COMPILED)
    assert status == 1 and "the graphs differ" in out


def test_artifacts_from_windows_are_read_and_cut_ones_refused(cli, tmp_path):
    shutil.copytree(TWO, tmp_path / "a", copy_function=shutil.copyfile)
    for file in (tmp_path / "a").rglob("*.txt"):
        file.write_bytes(file.read_text().replace("\n", "\r\n").encode("utf-8-sig"))
    assert "agrees: all" in cli("verify", TWO / "model.onnx", "a", *AS_COMPILED)[1]
    (tmp_path / "a" / "allowedNode.txt").write_text("2\n2\n0\n1\n3\n5\n")
    assert_refused(cli("verify", TWO / "model.onnx", "a", *AS_COMPILED), "cut short")
    assert_refused(cli("verify", TWO / "model.onnx", ".", *AS_COMPILED), "no allowedNode.txt")


def test_backbones_are_ranked_by_their_time_after_fix(cli, tmp_path):
    for name, channels, ir_version in (("small", 8, 10), ("large", 256, 8), ("middle", 64, 10)):
        net = Net(ir_version=ir_version)
        net.conv(net.conv(net.input(1, 3, 64, 64), 3, channels), channels, channels)
        net.save(tmp_path / f"{name}.onnx")
    status, out, _ = cli("compare", ".", *AM62A, "--max-ms", "2.5")
    rows = out.splitlines()[3:]
    assert status == 1 and [row.split()[1] for row in rows] == [
        "small.onnx",
        "middle.onnx",
        "large.onnx",
    ]
    assert "model.ir-version" in rows[0] and ["over 2.5 ms" in row for row in rows] == [
        False,
        False,
        True,
    ]
    models = json.loads(cli("compare", ".", *AM62A, "--format", "json")[1])["models"]
    assert [each["after_fix"] and each["after_fix"]["compiles"] for each in models] == [
        None,
        True,
        True,
    ]
