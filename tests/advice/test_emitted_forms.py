"""At its edges too, no rewrite leaves a form that a wrong-value rule knows."""

import os

import numpy as np
import onnx
import onnxruntime
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import tidlcheck
from helpers import check, findings
from rewrite_cases import CASES, EDGES, Dice
from sample_models.onnx_builder import Net
from tidlcheck.advice.plan import distinct
from tidlcheck.advice.rewrites.choosing import REWRITES
from tidlcheck.commands.fix.onnx.evaluator import OnnxEvaluator
from tidlcheck.commands.fix.repair import repaired
from tidlcheck.commands.fix.search import plan_for
from tidlcheck.model.onnx.editing.weight_store import WeightStore
from tidlcheck.targets.target import resolve_target

SEEDS = range(int(os.environ.get("REWRITE_SEEDS", "1")))
SCALE_TYPE = "advanced_options:quantization_scale_type"
# One value left, sizes of 1, columns, rows and a batch.
SHAPES = [
    (1, 6),
    (2, 6),
    (1, 6, 1),
    (1, 1, 6),
    (1, 6, 1, 1),
    (1, 1, 6, 1),
    (1, 4, 1, 6),
    (2, 4, 3, 6),
]


def reduction(op, **more):
    return lambda n, x, shape, axis: n.op(op, x, axes=[axis], **more)


def padded_pool(n, x, shape, axis):
    sides = n.integers(*[0] * (2 * len(shape) - 2), 1, 1)
    x = n.op("Pad", x, sides, n.constant(-np.inf))
    return n.op("MaxPool", x, kernel_shape=[2, 2]) if len(shape) == 4 else n.op("Relu", x)


def group_norm(n, x, shape, axis):
    return n.op("InstanceNormalization", x, *[n.weight(shape[1])] * 2) if len(shape) > 2 else x


LAYERS = {
    **{op: reduction(op) for op in ("ReduceMean", "ReduceMax", "ReduceL1", "ReduceL2")},
    "mean without the axis": reduction("ReduceMean", keepdims=0),
    "mean of all": lambda n, x, shape, axis: n.op("ReduceMean", x),
    **{
        op: lambda n, x, shape, axis, op=op: n.op(op, x, axis=axis)
        for op in ("Softmax", "LogSoftmax", "LpNormalization")
    },
    **{
        op: lambda n, x, shape, axis, op=op: n.op(op, x)
        for op in ("Softplus", "Selu", "Softsign", "Reciprocal")
    },
    "running sum": lambda n, x, shape, axis: n.op("CumSum", x, n.constant(axis, "int64")),
    "reversal": lambda n, x, shape, axis: n.op("Slice", x, *map(n.integers, (-1, -99, axis, -1))),
    "layer norm": lambda n, x, shape, axis: n.op(
        "LayerNormalization", x, n.weight(*shape[axis:]), axis=axis
    ),
    "instance norm": group_norm,
    "clamp": lambda n, x, shape, axis: n.op(
        "Clip", n.op("Mul", x, x), n.constant(0), n.constant(6)
    ),
    "padded pool": padded_pool,
}


@pytest.mark.parametrize("name", LAYERS)
@settings(max_examples=10)
@given(
    shape=st.sampled_from(SHAPES),
    axis=st.integers(0, 3),
    before=st.sampled_from(["Tanh", "Sigmoid"]),
    scale_type=st.sampled_from([0, 4]),
)
def test_fix_adds_no_fault(name, shape, axis, before, scale_type):
    net = Net()
    LAYERS[name](net, net.op(before, net.input(*shape)), shape, axis % len(shape))
    options = {SCALE_TYPE: scale_type}
    old = {f["rule"] for f in findings(check(net, options=options)) if f["wrong_values"]}
    fixed = tidlcheck.fix(net.model(), "am62a", "11.2", options, max_cpu_nodes=0)
    new = findings(check(fixed.model, options=options))
    assert {f["rule"] for f in new if f["wrong_values"]} <= old and fixed.report.compiles


def outputs_of(model, seed):
    options = onnxruntime.SessionOptions()
    options.log_severity_level = 4
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(model, options, providers=["CPUExecutionProvider"])
    random = np.random.default_rng(seed)
    return session.run(
        None, {i.name: random.normal(size=i.shape).astype("float32") for i in session.get_inputs()}
    )


def at_edge(rewrite, edge, seed):
    """The case and its outputs. Sizes of 1 make some cases invalid, so it draws up to ten times."""
    for attempt in range(10 * seed, 10 * seed + 10):
        dice = Dice(attempt, edge)
        try:
            CASES[rewrite.name](dice)
            onnx.checker.check_model(model := dice.net.model(), full_check=True)
            outputs = outputs_of(model.SerializeToString(), seed)
        except Exception:  # the runtime's errors share no base class
            continue
        if all(output.size for output in outputs):
            return dice, outputs
    return None, None


@pytest.mark.parametrize("rewrite", [r for r in REWRITES if r.name in CASES], ids=lambda r: r.name)
def test_every_rewrite_at_every_edge(rewrite, tmp_path):
    """Without the search, which would only leave a faulty rewrite out."""
    met = 0
    for seed, (place, edge) in ((seed, each) for seed in SEEDS for each in enumerate(EDGES)):
        dice, expected = at_edge(rewrite, edge, seed)
        if dice is None:
            continue
        options = {SCALE_TYPE: 4 * ((seed + place) % 2), **dice.options}
        target = resolve_target("am62a", dice.tidl, options, ort_opt=dice.ort_opt)
        store = WeightStore(tmp_path)
        evaluator = OnnxEvaluator(dice.net.model(), target, store, most_cpu_nodes=0)
        base = evaluator.normalize(evaluator.start.model, evaluator.start)
        if replacements := distinct(plan_for(base, evaluator).found.values()):
            met += 1
            result = repaired(evaluator.rewritten(base, replacements), evaluator)
            assert [f.rule for f in evaluator.new_faults(result.analysis)] == [], (edge, seed)
            actual = outputs_of(store.write_runnable(result.model, "result"), seed)
            for pair in zip(actual, expected, strict=True):
                np.testing.assert_allclose(*pair, rtol=1e-3, atol=1e-4, err_msg=f"{edge} {seed}")
    assert met


@pytest.mark.parametrize("reader", ["Gemm", "MatMul"])
@pytest.mark.parametrize("maker", ["Reshape", "ReduceMean"])
def test_a_column_of_rank_2_before_a_dense_layer(maker, reader):
    net = Net()
    if maker == "Reshape":
        column = net.op("Reshape", net.op("Tanh", net.input(1, 16)), net.integers(16, 1))
    else:
        column = net.op("ReduceMean", net.op("Tanh", net.input(16, 5)), axes=[1])
    net.op(reader, column, net.weight(1, 3), *[net.weight(3)] * (reader == "Gemm"))
    assert findings(check(net), "compile.column-as-row")
    fixed = tidlcheck.fix(net.model(), "am62a", "11.2", max_cpu_nodes=0)
    assert fixed.report.to_dict()["verdict"] == "Expected to work." and not fixed.options


@pytest.mark.parametrize("shape", [(1, 128), (1, 48, 1)])
def test_a_normalised_embedding_is_offloaded_as_a_row(shape):
    net = Net()
    x = net.op("Tanh", net.input(*shape))
    net.op("Div", x, net.op("ReduceL2", x, axes=[1]))
    report = tidlcheck.fix(net.model(), "am62a", "11.2", max_cpu_nodes=0).report.to_dict()
    assert report["verdict"] == "Expected to work."


def test_a_pad_of_minus_infinity_becomes_a_copy_of_the_edge():
    net = Net()
    padded_pool(net, net.op("Tanh", net.input(1, 4, 8, 8)), (1, 4, 8, 8), 0)
    fixed = tidlcheck.fix(net.model(), "am62a", "11.2", max_cpu_nodes=0)
    assert fixed.report.to_dict()["verdict"] == "Expected to work."


def test_a_linear_resize_in_stages_is_a_warning_that_fix_cures():
    net = Net()
    x = net.op("Tanh", net.input(1, 4, 4, 4))
    net.op("Resize", x, "", net.constant([1, 1, 8, 8]), mode="linear")
    assert check(net)["verdict"] == "May compute wrong values."
    assert (
        tidlcheck.fix(net.model(), "am62a", "11.2").report.to_dict()["verdict"]
        == "Expected to work."
    )


def test_a_border_that_is_known_to_differ_is_in_the_verdict():
    net = Net()
    net.conv(net.op("Sub", net.input(1, 3, 8, 8), net.constant(0.5)), 3, 4)
    assert check(net)["verdict"] == "Works, but with slightly other values."
