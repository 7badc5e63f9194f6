"""One model for several boards, and the hook for the files around a model."""

import json
import shutil
import subprocess

import onnx
import pytest

from helpers import SAMPLES, assert_refused, chain
from sample_models.onnx_builder import Net
from tidlcheck.commands.fix.candidate import Change, merged

BOTH = 'targets = [{ soc = "am62a", tidl = "10.1" }, { soc = "TDA4VM", tidl = "9.2" }]\n'
NEW, OLD = ("am62a", "10_01"), ("am68pa", "09_02")


@pytest.fixture(autouse=True)
def project(tmp_path):
    (tmp_path / "tidlcheck.toml").write_text(BOTH)
    shutil.copy(SAMPLES / "cut_in_two.onnx", tmp_path / "m.onnx")


def models(cli, *words):
    return json.loads(cli(*words, "--format", "json")[1])["models"]


@pytest.mark.parametrize(
    ("words", "expected"),
    [
        (("m.onnx",), [NEW, OLD]),
        (("m.onnx", "--soc", "tda4vm"), [OLD]),
        (("m.onnx", "--tidl", "10.1"), [NEW]),
        (("m.onnx", "--tidl", "11.0"), [("am62a", "11_00"), ("am68pa", "11_00")]),
        (("m.onnx", "--soc", "am68a"), [("am68a", "11_02")]),
        (("compare", "m.onnx"), [NEW, OLD]),
        (("compare", "m.onnx", "m.onnx"), [NEW, NEW, OLD, OLD]),
    ],
)
def test_each_target_is_covered_unless_the_command_line_picks(cli, words, expected):
    assert [(model["soc"], model["tidl"][:5]) for model in models(cli, *words)] == expected


def test_an_override_replaces_the_list(cli, tmp_path):
    override = '[[overrides]]\nfiles = ["m.onnx"]\ntidl = "11.0"\ntargets = [{ soc = "am67a" }]'
    (tmp_path / "tidlcheck.toml").write_text(BOTH + override)
    assert [(m["soc"], m["tidl"][:5]) for m in models(cli, "m.onnx")] == [("am67a", "11_00")]


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ('soc = "am62a"\n' + BOTH, "either soc"),
        ("targets = []", "at least one"),
        ('targets = [{ tidl = "9.2" }]', "target 1"),
        ('targets = [{ soc = "am62a", tdil = "9.2" }]', "tdil"),
        ('targets = ["am62a"]', "targets"),
    ],
)
def test_a_wrong_list_is_refused(cli, tmp_path, settings, words):
    (tmp_path / "tidlcheck.toml").write_text(settings)
    assert_refused(cli("m.onnx"), words)


def test_a_command_for_one_target_asks_which(cli):
    assert_refused(cli("script", "m.onnx", "-o", "out"), "several targets", "--soc")


def test_every_output_tells_the_targets_apart(cli, tmp_path):
    assert cli("m.onnx", "--svg", "pictures")[1].endswith("2 checks: 2 passed\n")
    drawn = sorted(file.name for file in (tmp_path / "pictures").iterdir())
    assert drawn == ["m-am62a-10.1.svg", "m-am68pa-9.2.svg"]
    results = json.loads(cli("m.onnx", "--format", "sarif")[1])["runs"][0]["results"]
    assert len({r["partialFingerprints"]["tidlcheck/v1"] for r in results}) == len(results) > 1
    assert 'name="m.onnx on AM68PA, TIDL 09_02' in cli("m.onnx", "--format", "junit")[1]
    assert cli("missing.onnx")[2].count("error") == 1


def test_fix_makes_one_model_that_suits_each(cli, tmp_path):
    net = Net(opset=20, ir_version=10)
    x = net.op("MaxPool", net.conv(net.input(1, 4, 8, 8), 4, 4), kernel_shape=[5, 5], pads=[2] * 4)
    x = net.op("Resize", x, "", "", net.integers(1, 4, 16, 16), mode="linear")
    net.conv(net.op("HardSwish", x), 4, 4)
    net.save(tmp_path / "m.onnx")
    status, out, _ = cli("fix", "m.onnx", "-o", "fixed.onnx", "--format", "json")
    assert status == 0 and len(json.loads(out)["targets"]) == 2
    assert cli("fixed.onnx", "--fail-on", "warning", "--max-cpu-nodes", "0")[0] == 0
    assert onnx.load(tmp_path / "fixed.onnx").ir_version <= 8


def test_a_rewrite_that_ran_for_each_target_is_listed_once():
    changes = [Change("Split", ("a",), 1), Change("Lowered"), Change("Split", ("b",), 2)]
    assert merged(changes) == [Change("Split", ("a", "b"), 3), Change("Lowered")]


def test_fix_says_why_no_model_suits_each(cli, tmp_path):
    net = chain("Relu", opset=19)
    pads = net.integers(0, 0, 1, 1, 0, 0, 1, 1)
    x = net.op("DeformConv", "relu0_out", net.weight(4, 4, 1, 1), net.weight(1, 2, 8, 8))
    net.op("Pad", x, pads)
    net.save(tmp_path / "m.onnx")
    status, out, _ = cli("fix", "m.onnx", "-o", "fixed.onnx")
    assert status == 1 and not (tmp_path / "fixed.onnx").exists()
    assert "No one model" in out and "What remains on TDA4VM" in out and "error[" in out


@pytest.mark.parametrize(
    ("changed", "expected"),
    [
        (["tidlcheck.toml"], ["detector.onnx", "m.onnx"]),
        (["accepted.json"], ["detector.onnx", "m.onnx"]),
        (["detector.prototxt"], ["detector.onnx"]),
        (["m.onnx", "tidlcheck.toml"], ["m.onnx", "detector.onnx"]),
        (["package.json"], []),
        (["broken.onnx"], ["broken.onnx"]),
    ],
)
def test_the_hook_checks_the_models_that_a_changed_file_bears_on(cli, tmp_path, changed, expected):
    for name in ("detector.onnx", "detector.prototxt"):
        shutil.copy(SAMPLES / name, tmp_path)
    (tmp_path / "accepted.json").write_text('{"version": 1, "models": []}')
    (tmp_path / "package.json").write_text("{}")
    (tmp_path / "broken.onnx").touch()
    (tmp_path / "tidlcheck.toml").write_text(
        'soc = "am62a"\nbaseline = "accepted.json"\nexclude = ["broken.onnx"]\n[[overrides]]\n'
        'files = ["detector.onnx"]\nmeta-arch = "detector.prototxt"\nmeta-arch-type = 6'
    )
    subprocess.run("git init -q && git add .", shell=True, check=True, cwd=tmp_path)
    shutil.copy(tmp_path / "m.onnx", tmp_path / "untracked.onnx")
    assert [model["path"] for model in models(cli, "--changed", *changed)] == expected
