import tempfile
from pathlib import Path

import tidlcheck
from sample_models.onnx_builder import Net

ROOT = Path(__file__).parent.parent
SAMPLES = ROOT / "sample_models"
AM62A = ("--soc", "am62a", "--tidl", "11.2")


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
