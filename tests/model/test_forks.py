"""Transposes move past forks as in ONNX Runtime 1.15, and the graph still computes the same."""

import numpy as np
import onnxruntime
import pytest
from hypothesis import given
from hypothesis import strategies as st

import tidlcheck
from helpers import check
from sample_models.onnx_builder import Net
from tidlcheck.model.onnx.reading.forks import move_past_forks

NODES = {
    "Tanh": lambda n, x, axis: n.op("Tanh", x),
    "Mul": lambda n, x, axis: n.op("Mul", x, n.weight(2, 1, 1, 1)),
    "Softmax": lambda n, x, axis: n.op("Softmax", x, axis=axis),
    "Concat": lambda n, x, axis: n.op("Concat", x, x, axis=axis),
    "Slice": lambda n, x, axis: n.op("Slice", x, *map(n.integers, (0, 1, axis))),
    "Split": lambda n, x, axis: n.many("Split", 2, x, axis=axis)[1],
    "Unsqueeze": lambda n, x, axis: n.op("Unsqueeze", x, n.integers(axis)),
    "ReduceMax": lambda n, x, axis: n.op("ReduceMax", x, axes=[axis]),
    "ReduceSum": lambda n, x, axis: n.op("ReduceSum", x, n.integers(axis), keepdims=0),
}


def forked(name, order, axis):
    net = Net()
    x = net.op("Transpose", net.op("Relu", net.input(2, 2, 2, 2)), perm=order)
    fork = NODES[name](net, x, axis)
    rank = 4 + (name == "Unsqueeze") - (name == "ReduceSum")
    turned = net.op("Transpose", fork, perm=[*range(1, rank), 0])
    return net.model(*(net.op("Elu", each) for each in (fork, turned)))


@pytest.mark.parametrize("name", NODES)
@given(order=st.permutations(range(4)), axis=st.integers(-4, 3))
def test_a_move_changes_no_value(name, order, axis):
    model = forked(name, order, axis)
    feeds = {"x": np.arange(16, dtype=np.float32).reshape(2, 2, 2, 2) / 9}
    expected = onnxruntime.InferenceSession(model.SerializeToString()).run(None, feeds)
    move_past_forks(model)
    assert model.graph.node[1].op_type == name
    actual = onnxruntime.InferenceSession(model.SerializeToString()).run(None, feeds)
    for old, new in zip(expected, actual, strict=True):
        np.testing.assert_allclose(new, old, rtol=1e-6)


def test_the_moved_nodes_lose_their_shapes_and_fix_leaves_nothing_to_move():
    model = forked("Tanh", [0, 2, 1, 3], 0)
    refused = [node["op"] for node in check(model)["nodes"] if node["rules"] == ["shape.unknown"]]
    assert sorted(refused) == ["Tanh", "Transpose", "Transpose"]
    fixed = tidlcheck.fix(model, "am62a", "11.2").model
    for level in ("basic", "disable"):
        summary = check(fixed, ort_opt=level)["summary"]
        assert (summary["offloaded"], summary["subgraphs"]) == (summary["nodes"], 1)
