"""Each remedy for PyTorch is followed as it is printed, and the network is exported again."""

import io
import re
from functools import cache
from types import SimpleNamespace
from unittest import mock

import pytest

import tidlcheck
from helpers import ROOT, findings

pytestmark = [pytest.mark.pytorch, pytest.mark.filterwarnings("ignore")]
EXPORTERS = ("dynamo", "torchscript")
TARGETS = [("am62a", "11.2"), ("am62a", "10.1"), ("am68pa", "9.2"), ("am68pa", "8.6")]
CONV = "nn.Conv2d(c_in, c_out, {}, groups=groups)"
# The code, the side of its input, the rule that it breaks, and a release on which it does.
LAYERS = [
    ("nn.MaxPool2d(5, 1, 2)", 16, "pool.kernel-stride", "11.2"),
    ("nn.MaxPool2d(9, 1, 4)", 16, "pool.kernel-stride", "9.2"),
    ("nn.MaxPool2d(5, 2, 2)", 16, "pool.kernel-stride", "10.1"),
    ("nn.MaxPool2d(4, 4, 0)", 16, "pool.kernel-stride", "11.2"),
    ("nn.AvgPool2d(4, 4, 0)", 16, "pool.kernel-stride", "11.2"),
    ("nn.AvgPool2d(5, 1, 2)", 16, "pool.kernel-stride", "11.2"),
    ("nn.AvgPool2d(3, 1, 1)", 16, "values.average-pool-border", "11.2"),
    ("x.mean((2, 3), keepdim=True)", 14, "reduce.multi-axis", "11.2"),
    ("x.mean((2, 3), keepdim=True)", 112, "reduce.multi-axis", "11.2"),
    ("x.mean((2, 3), keepdim=True)", 14, "fault.layernorm-part", "9.2"),
    ("x.mean((2, 3))", 14, "reduce.multi-axis", "11.2"),
    ("nn.AdaptiveAvgPool2d(1)", 56, "reduce.multi-axis pool.global-plane", "11.2"),
    (CONV.format("9, 1, 4"), 16, "conv.depthwise-kernel", "11.2"),
    (CONV.format("5, 2, 2"), 16, "conv.depthwise-kernel", "9.2"),
    ("nn.Conv2d(c_in, c_out, 7, 4, 3)", 16, "conv.kernel-stride", "11.2"),
    ("x.softmax(1)", 16, "softmax.axis", "11.2"),
    ("F.glu(x, 1)", 16, "values.split-gate", "11.2"),
    ("c - x", 16, "values.constant-first", "11.2"),
    (
        'F.interpolate(x, scale_factor=2, mode="bilinear", align_corners=True)',
        16,
        "resize.align-corners",
        "11.2",
    ),
    ('F.interpolate(x, scale_factor=2, mode="bicubic")', 16, "resize.mode", "11.2"),
    ('F.interpolate(x, (32, 32), mode="nearest")', 16, "fault.resize-sizes", "9.2"),
    ("nn.Softplus()", 16, "op.unsupported", "11.2"),
]
CASES = [(*layer, exporter) for layer in LAYERS for exporter in EXPORTERS]
CASES.append(("F.gelu(x)", 16, "values.erf-series", "11.2", "dynamo"))
CASES.append(
    (
        "nn.Conv2d(c_in, c_out, 4, 4, bias=False)",
        16,
        "values.patch-conv-bias",
        "11.2",
        "torchscript",
    )
)
# The current exporter writes no such Clip.
CASES.append(("x.clamp(min=0)", 16, "values.clip-unbounded", "11.2", "torchscript"))


@pytest.fixture(scope="module")
def torch():
    import torch
    from torch.onnx._internal.exporter._registration import ONNXRegistry

    torch.manual_seed(0)
    # Half of an export's time goes into building this table, which is always the same.
    kept = staticmethod(cache(ONNXRegistry.from_torchlib))
    with mock.patch.object(ONNXRegistry, "from_torchlib", kept):
        yield torch


def network(torch, code, first=(), groups=8):
    """A convolution, and then the code."""
    nn = torch.nn
    names = {"torch": torch, "nn": nn, "F": nn.functional, "c_in": 8, "c_out": 8, "groups": groups}
    names["c"] = torch.linspace(0, 1, 16 * 16).reshape(16, 16)
    is_module = code.startswith("nn.")
    body = "".join(f"\n    {line}" for line in (*first, f"return {code}"))
    exec(f"def function(x):{body}", names)

    class Network(nn.Module):
        def __init__(self):
            super().__init__()
            torch.manual_seed(0)
            self.stem = nn.Conv2d(3, 8, 3, padding=1)
            self.layer = eval(code, names) if is_module else names["function"]

        def forward(self, x):
            return self.layer(self.stem(x))

    return Network().eval()


def default_export(torch, model, x, exporter):
    if exporter == "dynamo":
        return torch.onnx.export(model, (x,), verbose=False)
    torch.onnx.export(model, (x,), file := io.BytesIO(), dynamo=False)
    return file


def advised_export(torch, model, x, exporter, target, path):
    """The export, with the arguments that the report on a plain one asks for."""
    plain = default_export(torch, model, x, exporter)
    report = tidlcheck.check(plain, *target).to_dict()
    lines = {line for finding in report["findings"] for line in finding.get("pytorch", ())}
    exports = [match[1] for line in lines if (match := re.fullmatch("Export with `(.*)`.", line))]
    assert len(exports) <= 1
    if not exports:
        return report
    exec(exports[0], {"torch": torch, "model": model, "args": (x,), "path": str(path)})
    return tidlcheck.check(path, *target).to_dict()


def serious(report):
    return [f["rule"] for f in report["findings"] if f["severity"] != "note"]


@pytest.mark.parametrize(("code", "side", "rules", "tidl", "exporter"), CASES)
def test_a_remedy_removes_its_finding(torch, tmp_path, code, side, rules, tidl, exporter):
    x, target = torch.randn(1, 3, side, side), ("am68pa" if tidl == "9.2" else "am62a", tidl)
    groups = 8 if "groups" in code else 1
    before = network(torch, code, groups=groups)
    report = advised_export(torch, before, x, exporter, target, tmp_path / "before.onnx")
    found = (finding for rule in rules.split() for finding in findings(report, rule))
    (line,) = (line for finding in found for line in finding.get("pytorch", ()))
    old, *first, new = re.findall("`(.*?)`", line)
    assert old.partition("(")[0] == code.partition("(")[0]

    after = network(torch, new, first, groups)
    report = advised_export(torch, after, x, exporter, target, tmp_path / "after.onnx")
    assert serious(report) == []
    assert report["summary"]["offloaded"] == report["summary"]["nodes"]
    assert before(x).shape == after(x).shape
    assert torch.allclose(before(x), after(x), atol=1e-5) == line.endswith("It is equal.")


@pytest.mark.parametrize("exporter", EXPORTERS)
@pytest.mark.parametrize(
    ("before", "code", "rule"),
    [
        ("x = F.silu(x)", "F.relu(x)", "values.relu-after-silu"),
        ("x = F.max_pool2d(x, 3, 2)", "x.sum(1, keepdim=True)", "compile.column-as-row"),
    ],
)
def test_a_remedy_for_a_pair_of_layers(torch, tmp_path, before, code, rule, exporter):
    x, target = torch.randn(1, 3, 3, 3), TARGETS[0]
    old = network(torch, code, [before])
    (finding,) = findings(
        advised_export(torch, old, x, exporter, target, tmp_path / "a.onnx"), rule
    )
    written, advised = re.findall("`(.*?)`", finding["pytorch"][0])
    new = network(torch, advised, [before])
    assert written == code and torch.allclose(old(x), new(x), atol=1e-5)
    assert serious(advised_export(torch, new, x, exporter, target, tmp_path / "b.onnx")) == []


@pytest.mark.parametrize("exporter", EXPORTERS)
@pytest.mark.parametrize("target", TARGETS, ids=lambda target: target[1])
def test_the_export_arguments_suit_the_release(torch, tmp_path, target, exporter):
    code = "x[:, :4].reshape(1, 8, 8, 16)" if target[1] != "8.6" else "x.relu()"
    x = torch.randn(1, 3, 16, 16)
    report = advised_export(torch, network(torch, code), x, exporter, target, tmp_path / "m.onnx")
    assert serious(report) == []


@pytest.mark.parametrize(
    ("code", "tidl"), [("nn.GELU()", "10.1"), ("nn.GELU()", "11.2"), ("nn.Hardswish()", "9.2")]
)
def test_the_export_arguments_spell_out_an_activation(torch, tmp_path, code, tidl):
    model, x = network(torch, code), torch.randn(1, 3, 16, 16)
    report = advised_export(torch, model, x, "dynamo", ("am68a", tidl), tmp_path / "m.onnx")
    assert serious(report) == []


@pytest.fixture(scope="module")
def stages(torch):
    class Excite(torch.nn.Module):
        def forward(self, x):
            return x * x.mean((2, 3), keepdim=True).sigmoid()

    def stage():
        return torch.nn.Sequential(torch.nn.Conv2d(3, 3, 1), Excite())

    line = Excite.forward.__code__.co_firstlineno + 1
    return SimpleNamespace(model=torch.nn.Sequential(stage(), stage(), stage()).eval(), line=line)


@pytest.mark.parametrize("exporter", EXPORTERS)
def test_the_first_screen_names_the_line(torch, stages, exporter, monkeypatch):
    monkeypatch.chdir(ROOT)
    x, model = torch.zeros(1, 3, 8, 8), io.BytesIO()
    if exporter == "dynamo":
        model = default_export(torch, stages.model, x, exporter)
    else:
        torch.onnx.export(stages.model, (x,), model, dynamo=False, verbose=True)
    place = f"at: tests/advice/test_pytorch.py:{stages.line} in module *.1 (3 times)"
    assert place in str(tidlcheck.check(model, "am62a"))

    nodes = tidlcheck.fix(model, "am62a", inputs=x).report.to_dict()["nodes"]
    pooled = [node["source"] for node in nodes if node["op"] == "GlobalAveragePool"]
    assert sorted((s["module"], s["line"]) for s in pooled) == [
        (f"{number}.1", stages.line) for number in range(3)
    ]


def test_the_example_in_the_manual(torch):
    text, names = (ROOT / "docs" / "pytorch.md").read_text("utf-8"), {}
    exec(re.search("```python\n(.*?)```", text, re.DOTALL)[1], names)
    names["test_fits_the_board"]()


@pytest.mark.parametrize("exporter", EXPORTERS)
def test_the_export_arguments_are_ones_that_pytorch_takes(torch, tmp_path, exporter):
    model = network(
        torch, "F.grid_sample(x[:, :4], x[:, :2].permute(0, 2, 3, 1), align_corners=False)"
    )
    x = torch.randn(1, 3, 16, 16)
    report = advised_export(torch, model, x, exporter, ("am68pa", "9.2"), tmp_path / "m.onnx")
    assert "op.unsupported" in serious(report) and "model.opset" not in serious(report)
