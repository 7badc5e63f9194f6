"""A bug of ours, or a value that we do not have, never passes for a clean report."""

import numpy as np
import onnx
import pytest
from onnx import helper, numpy_helper

from helpers import AM62A, SAMPLES, chain, check, findings, rules
from sample_models.onnx_builder import Net
from tidlcheck.advice.rewrites.site import Site
from tidlcheck.estimate.sizes import size_in_bytes
from tidlcheck.model.graph import Tensor
from tidlcheck.model.loading import load
from tidlcheck.model.onnx import protos
from tidlcheck.targets.target import resolve_target
from tidlcheck.tidl.nodes.operands import Undetermined
from tidlcheck.tidl.nodes.views import NodeView
from tidlcheck.tidl.rulebook.facts import subgraph as subgraph_facts

SLIPS = (AttributeError, TypeError, ValueError, KeyError, IndexError, ZeroDivisionError)
MANY_OUTPUTS = SAMPLES / "forum" / "outputs_35.onnx"


def raising(kind):
    def slip(*_, **__):
        raise kind("a slip")

    return slip


@pytest.mark.parametrize("kind", SLIPS)
@pytest.mark.parametrize(
    ("owner", "name"), [(subgraph_facts, "fewest_layers"), (NodeView, "attribute"), (Site, "emit")]
)
def test_a_slip_in_a_fact_or_a_rewrite_is_an_internal_error(cli, monkeypatch, owner, name, kind):
    monkeypatch.delenv("TIDLCHECK_DEBUG")
    monkeypatch.setattr(owner, name, raising(kind))
    status, out, err = cli(SAMPLES / "cut_in_two.onnx", *AM62A)
    assert (status, out) == (2, "") and "internal error" in err


def test_a_late_row_that_cannot_be_told_makes_the_report_uncertain(monkeypatch):
    assert not check(SAMPLES / "classifier.onnx")["uncertain"]
    monkeypatch.setattr(subgraph_facts, "fewest_layers", raising(Undetermined))
    report = check(SAMPLES / "classifier.onnx")
    assert report["uncertain"]
    assert "subgraph.too-many-layers" in findings(report, "model.unchecked")[0]["message"]


def scattered_into(make, rows):
    net = Net()
    data = make(net, net.constant(np.ones((rows, 8))))
    net.op("ScatterND", data, net.input(2, 1, dtype="int64"), net.input(2, 8), reduction="add")
    return net


@pytest.mark.parametrize("rows", [64, 256, 65_536])
def test_a_constant_folded_from_a_large_weight_has_its_true_values(rows):
    for factor in (2, 0):
        net = scattered_into(lambda n, w, f=factor: n.op("Mul", w, n.constant(f)), rows)
        report = check(net)
        assert ("scatter.data-not-zero" in rules(report)) == bool(factor)
        assert not report["uncertain"]


def test_a_large_weight_that_is_only_moved_has_no_values():
    report = check(scattered_into(lambda n, w: n.op("Reshape", w, n.integers(-1, 8)), 65_536))
    assert report["uncertain"]


def test_a_small_constant_folded_from_a_large_weight_is_not_taken_for_zero():
    net = Net()
    total = net.op("ReduceSum", net.constant(np.ones(4096)))
    net.op("Relu", net.op("Add", net.op("Sigmoid", net.input(1, 4, 8, 8)), total))
    assert "Add" in [node["op"] for node in check(net)["nodes"]]


def test_folding_over_missing_weights_makes_the_report_uncertain(tmp_path):
    model = scattered_into(lambda n, w: n.op("Mul", w, n.constant(2)), 256).model()
    onnx.save(model, tmp_path / "m.onnx", save_as_external_data=True, location="data")
    (tmp_path / "data").unlink()
    report = check(tmp_path / "m.onnx")
    assert report["uncertain"] and "model.values-missing" in rules(report)


def test_a_folded_batch_norm_has_its_true_bias_and_no_weights(tmp_path):
    net = Net()
    x = net.op("Conv", net.input(1, 16, 8, 8), net.weight(16, 16, 3, 3))
    statistics = (net.constant(np.full(16, value)) for value in (2, 3, 1, 4))
    net.op("BatchNormalization", x, *statistics, epsilon=0.0)
    graph = load(net.save(tmp_path / "m.onnx"), resolve_target("am62a"))
    (conv,) = graph.nodes
    weight, bias = (graph.tensors[name].values() for name in conv.inputs[1:])
    assert weight is None and bias.tolist() == [(0 - 1) * 2 / 2 + 3] * 16


@pytest.mark.parametrize("places", [[3, 17], [[0, 3], [2, 1]]])
def test_a_sparse_constant_keeps_its_data(cli, tmp_path, places):
    values, indices = map(numpy_helper.from_array, (np.float32([5, 7]), np.int64(places)))
    net = Net()
    stored = net.op("Constant", sparse_value=helper.make_sparse_tensor(values, indices, (4, 8)))
    net.op("Softsign", net.op("Add", net.op("Relu", net.input(1, 4, 8)), stored))
    path = net.save(tmp_path / "m.onnx")
    graph = load(path, resolve_target("am62a", ort_opt="disable"))
    assert graph.tensors[stored].values().ravel()[[3, 17]].tolist() == [5, 7]
    status, out, _ = cli("fix", path, *AM62A, "-o", "out.onnx")
    assert status == 0 and "Spelled out" in out


@pytest.mark.parametrize(
    ("name", "bits"),
    [
        ("INT2", 2),
        ("UINT4", 4),
        ("FLOAT4E2M1", 4),
        ("FLOAT6E2M3", 6),
        ("FLOAT8E4M3FN", 8),
        ("BOOL", 8),
        ("DOUBLE", 64),
    ],
)
def test_the_sizes_of_narrow_types(name, bits):
    if name not in onnx.TensorProto.DataType.keys():  # noqa: SIM118
        pytest.skip("this onnx lacks the type")
    code = onnx.TensorProto.DataType.Value(name)
    tensor = Tensor("t", protos.type_name(code), (13,))
    expected = -(-13 * bits // 8)
    assert protos.byte_size(onnx.TensorProto(dims=[13], data_type=code)) == expected
    assert size_in_bytes(tensor) == expected


def test_a_size_of_0_is_called_that():
    (finding,) = findings(check(chain("Relu", shape=(1, 0, 8, 8))), "input.dynamic-shape")
    assert "has a size of 0" in finding["message"] and "not fixed" not in finding["message"]
    net = Net()
    net.op("Relu", net.op("Slice", net.input(1, 4), *map(net.integers, (2, 2, 1))))
    assert "size of 0 in slice0_out" in findings(check(net), "shape.unknown")[0]["message"]


@pytest.mark.parametrize("option", ["output_feature_16bit_names_list", "params_16bit_names_list"])
def test_a_misspelt_name_in_a_16_bit_list(option):
    def message(names):
        report = check(chain("Relu", "Sigmoid"), options={f"advanced_options:{option}": names})
        return "".join(finding["message"] for finding in report["findings"])

    assert message("x, relu0_out") == ""
    assert "did you mean sigmoid1_out?" in message("sigmod1_out")
    assert "takes its output, relu0_out" in message("relu0")
