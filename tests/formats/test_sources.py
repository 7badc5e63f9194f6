"""Nodes keep the module and the line that made them, and findings lead back there."""

import json

import onnx
import pytest

import tidlcheck
from helpers import AM62A, HOSTILE, check
from sample_models.onnx_builder import Net

TORCH = "/env/lib/python3.11/site-packages/torch/nn/modules/pooling.py"


def noted(node, module, *frames):
    trace = "\n  ".join(
        f'File "{file}", line {line}, in forward\n    code()' for file, line in frames
    )
    node.metadata_props.add(key="pkg.torch.onnx.name_scopes", value=str(["", module, "op"]))
    node.metadata_props.add(key="pkg.torch.onnx.stack_trace", value=trace)


def pooled(file="/build/job/nets/neck.py", stages=3):
    """Each stage is a Conv, a BatchNorm that ONNX Runtime merges into it, and a refused pool."""
    net = Net()
    x = net.input(1, 4, 8, 8)
    for stage in range(stages):
        x = net.conv(x, 4, 4)
        noted(net.graph.node[-1], f"stages.{stage}.conv", (file, 80))
        x = net.op("BatchNormalization", x, *(net.constant([1] * 4) for _ in range(4)))
        x = net.op("MaxPool", x, kernel_shape=[5, 5], pads=[2] * 4)
        noted(net.graph.node[-1], f"stages.{stage}.pool", ("main.py", 5), (file, 88), (TORCH, 224))
    return net.model()


def sources(report, op):
    return sorted(tuple(n["source"].values()) for n in report["nodes"] if n["op"] == op)


@pytest.mark.parametrize("level", ["basic", "disable"])
@pytest.mark.parametrize(
    "file", ["/build/nets/neck.py", r"C:\me\torch\neck.py", "<ipython-input-3>"]
)
def test_the_innermost_line_that_is_not_pytorchs(level, file):
    report = check(pooled(file, stages=1), ort_opt=level)
    assert sources(report, "Conv") == [("stages.0.conv", file, 80)]
    assert sources(report, "MaxPool") == [("stages.0.pool", file, 88)]


def test_modules_are_folded_by_pattern():
    text = str(tidlcheck.check(pooled(stages=12), "am62a"))
    assert "at: /build/job/nets/neck.py:88 in stages.*.pool (12 times): code()" in text
    assert (
        "write `nn.Sequential(nn.MaxPool2d(3, 1, 1), nn.MaxPool2d(3, 1, 1))`. It is equal" in text
    )


def test_sources_survive_fix():
    report = tidlcheck.fix(pooled(stages=1), "am62a").report.to_dict()
    assert sources(report, "MaxPool") == [("stages.0.pool", "/build/job/nets/neck.py", 88)] * 2


def test_the_older_exporters_modules_survive_fix():
    net = Net()
    x = net.conv(net.input(1, 4, 8, 8), 4, 4, name="/stem/Conv")
    net.op("MaxPool", x, kernel_shape=[5, 5], pads=[2] * 4, name="/neck/neck.1/pool/MaxPool")
    assert "at: neck.1.pool\n" in str(tidlcheck.check(net.model(), "am62a"))
    report = tidlcheck.fix(net.model(), "am62a").report.to_dict()
    assert sources(report, "MaxPool") == [("neck.1.pool", None, None)] * 2


def test_the_namespace_alone_gives_the_module():
    model = pooled(stages=1)
    del model.graph.node[-1].metadata_props[:]
    value = ": nets.Net/neck: nets.Neck/neck.pool: torch.nn.MaxPool2d/max_pool2d: aten.max_pool2d"
    model.graph.node[-1].metadata_props.add(key="namespace", value=value)
    assert sources(check(model), "MaxPool") == [("neck.pool", None, None)]


@pytest.mark.parametrize(
    ("named", "files", "expected"),
    [
        ("/build/job/nets/neck.py", ["nets/neck.py", "old/neck.py"], "nets/neck.py"),
        ("/app/nets/neck.py", ["training/nets/neck.py"], "training/nets/neck.py"),
        (r"C:\job\neck.py", ["neck.py"], "neck.py"),
        ("/env/site-packages/nets/neck.py", ["src/nets/neck.py"], "src/nets/neck.py"),
        ("/env/site-packages/timm/neck.py", ["neck.py"], None),
        ("/env/site-packages/timm/neck.py", ["env/site-packages/timm/neck.py"], None),
        ("/app/nets/neck.py", ["a/nets/neck.py", "b/nets/neck.py"], None),
        ("/app/nets/neck.py", ["other/neck.py"], None),
        ("../outside.py", ["../outside.py"], None),
    ],
)
def test_annotations_land_on_the_line(cli, tmp_path, monkeypatch, named, files, expected):
    root = tmp_path / "repository"
    (root / ".git").mkdir(parents=True)
    for file in files:
        (root / file).parent.mkdir(parents=True, exist_ok=True)
        (root / file).touch()
    monkeypatch.chdir(root)
    onnx.save(pooled(named), "m.onnx")
    (result,) = json.loads(cli("m.onnx", *AM62A, "--format", "sarif")[1])["runs"][0]["results"]
    place = result["locations"][0]["physicalLocation"]
    found = place["artifactLocation"]["uri"], place["region"]["startLine"]
    assert found == ((expected, 88) if expected else ("m.onnx", 1))
    assert result["message"]["text"].startswith("m.onnx: ") == bool(expected)
    annotation = f"file={expected},line=88," if expected else "file=m.onnx,"
    assert f"::warning {annotation}" in cli("m.onnx", *AM62A, "--format", "github")[1]


@pytest.mark.parametrize("name", HOSTILE)
def test_sources_stay_text(name):
    model = pooled(stages=1)
    del model.graph.node[-1].metadata_props[:]
    noted(model.graph.node[-1], name, (name, 1))
    report = tidlcheck.check(model, "am62a")
    assert "\x1b" not in str(report) and "\n::" not in str(report)
    assert "<script" not in report._repr_html_()


def test_notes_that_are_not_text_are_passed_over():
    data = pooled(stages=1).SerializeToString().replace(b"neck.py", b"neck\xff\xfe\xfd")
    assert sources(tidlcheck.check(data, "am62a").to_dict(), "Conv") == [
        ("stages.0.conv", None, None)
    ]


def test_a_module_that_is_called_again_keeps_its_name():
    net = Net()
    x = net.input(1, 4, 8, 8)
    for scope in ("m", "m_1", "m_2", "head/head.0_1"):
        x = net.op("MaxPool", x, kernel_shape=[5, 5], pads=[2] * 4, name=f"/{scope}/MaxPool")
    for scope in ("conv", "conv_1"):
        x = net.conv(x, 4, 4, name=f"/{scope}/Conv")
    report = check(net)
    assert [module for module, *_ in sources(report, "MaxPool")] == ["head.0", "m", "m", "m"]
    assert [module for module, *_ in sources(report, "Conv")] == ["conv", "conv_1"]
