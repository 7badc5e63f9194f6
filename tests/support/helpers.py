import tempfile
from pathlib import Path

import numpy as np

import tidlcheck
from sample_models.onnx_builder import Net
from sample_models.tflite_builder import Lite

ROOT = Path(__file__).parents[2]
SAMPLES = ROOT / "sample_models"
AM62A = ("--soc", "am62a", "--tidl", "11.2")
ONE_PASS = ("-O", "advanced_options:calibration_iterations=1")  # where no figure matters


def check(model, soc="am62a", tidl="11.2", outputs=(), **arguments):
    """The report's data for a builder, a proto or a path."""
    if isinstance(model, Path):
        return tidlcheck.check(model, soc, tidl, **arguments).to_dict()
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "model")
        if hasattr(model, "SerializeToString"):
            path.write_bytes(model.SerializeToString())
        else:
            model.save(path, outputs)
        return check(path, soc, tidl, **arguments)


def findings(report, rule=None):
    return [finding for finding in report["findings"] if rule in (None, finding["rule"])]


def rules(report):
    """Of the findings and of the nodes."""
    of_nodes = {rule for node in report["nodes"] for rule in node["rules"]}
    return of_nodes | {finding["rule"] for finding in report["findings"]}


def chain(*ops, shape=(1, 4, 8, 8), opset=17):
    net = Net(opset)
    x = net.input(*shape)
    for op in ops:
        x = net.op(op, x)
    return net


def assert_refused(result, *words):
    status, out, err = result
    assert (status, out) == (2, "")
    assert err.count("\n") == 1 and err.startswith("tidlcheck: error: ")
    for word in words:
        assert word in err


HOSTILE = (
    "<script>alert(1)</script><b>&amp;",
    "say \"it\" 'so' `tick` [bold]x[/bold] *y* |",
    "back\\slash\\N\\",
    "two\n::error::lines\r\x1b[31m%0A",
)


def hostile(name):
    """A model whose report holds the name as a node's, a tensor's and an operator's."""
    net = Net()
    x = net.op("Relu", net.input(1, 4, 8, 8, name=f"{name} in"))
    x = net.op("MaxPool", x, name=name, kernel_shape=[5, 5])
    net.op(name, net.op("Relu", x), name="last", domain="plugin")
    return net


def quantised_tflite(dtype, scale, zero_point):
    """A classifier of 16x16 pictures, whose input has that scale and zero point."""
    lite = Lite()
    x = lite.input(1, 16, 16, 3, dtype=dtype, quantisation=(scale, zero_point))
    weight = lite.constant(np.ones((4, 1, 1, 3)), dtype, quantisation=(0.1, 0))
    inputs = [x, weight, lite.constant(np.zeros(4), "int32", quantisation=(0.1 * scale, 0))]
    steps = {"dtype": dtype, "quantisation": (0.3 * scale, zero_point)}
    x = lite.op("CONV_2D", inputs, (1, 16, 16, 4), "Conv2DOptions", StrideH=1, StrideW=1, **steps)
    lite.op("MEAN", [x, lite.constant([1, 2], "int32")], (1, 4), "ReducerOptions", **steps)
    return lite
