"""Reductions, Softmax and their kin, on axes that TIDL does not take.

Reshapes put the axis second from last. Transposes would not do: ONNX Runtime cancels them again.
"""

from collections.abc import Sequence
from itertools import groupby
from math import prod

import numpy as np

from tidlcheck.advice.rewrites import ops
from tidlcheck.advice.rewrites.registry import rewrite
from tidlcheck.advice.rewrites.site import Site, Value, require
from tidlcheck.tidl.rulebook.facts.dense import is_column

_AXES_RULES = (
    "reduce.multi-axis reduce.axes-omitted reduce.axis reduce.keepdims shape.too-many-dims "
    "compile.column-as-row"
)


def _axes(site: Site) -> list[int]:
    axes = site.integers(1, "axes")
    require(site.x.rank)
    require(axes or not site.attribute("noop_with_empty_axes"))
    return sorted(axis % site.x.rank for axis in axes or range(site.x.rank))


def _reduce(site: Site, op: str, x: Value) -> Value:
    shape = x.shape
    for _, run in groupby(enumerate(_axes(site)), lambda pair: pair[1] - pair[0]):
        axes = [axis for _, axis in run]
        outer, length, inner = ops.outer_and_inner(shape, axes[0], axes[-1])
        if op in ops.SUMMING and outer == inner == 1:  # a row at once spares a Reshape
            x = ops.reduce(site, op, ops.as_row(site, x), 3)
        else:
            x = ops.reduce(site, op, ops.reshape(site, x, (1, outer, length, inner)), 2)
        shape = tuple(1 if axis in axes else size for axis, size in enumerate(shape))
    return ops.reshape(site, x, site.shape)


@rewrite(
    "ReduceMean",
    "reduce.multi-axis op.unsupported",
    "Turned a mean over height and width into GlobalAveragePool",
    precedence=1,
)
def mean_to_global_pool(site: Site) -> Value:
    require(site.x.rank == 4 and _axes(site) == [2, 3])
    return ops.reshape(
        site, site.emit("GlobalAveragePool", site.x, shape=(*site.x.shape[:2], 1, 1)), site.shape
    )


@rewrite(
    "ReduceMean ReduceSum ReduceMax ReduceMin",
    _AXES_RULES,
    "Reduced one axis at a time, among the last two",
    precedence=2,
)
def reduce_by_axis(site: Site) -> Value:
    return _reduce(site, site.op, site.x)


@rewrite(
    "ReduceMean ReduceSum",
    "op.unsupported fault.layernorm-part",
    "Turned a sum or a mean into a MatMul",
    precedence=3,
)
def sum_by_product(site: Site) -> Value:
    x = site.x
    for axis in reversed(_axes(site)):
        length = x.shape[axis]
        weight = 1 / length if site.op == "ReduceMean" else 1
        x = ops.matmul_along(site, x, axis, ops.zero_matrix(1, length) + weight)
    return ops.reshape(site, x, site.shape)


@rewrite("ReduceL1 ReduceL2 ReduceSumSquare", "op.unsupported", "Spelled out a norm with ReduceSum")
def spell_out_norm(site: Site) -> Value:
    terms = site.emit("Abs", site.x) if site.op == "ReduceL1" else site.emit("Mul", site.x, site.x)
    total = _reduce(site, "ReduceSum", terms)
    return site.emit("Sqrt", total) if site.op == "ReduceL2" else total


@rewrite("CumSum", "op.unsupported", "Turned CumSum into a MatMul")
def running_sum_by_product(site: Site) -> Value:
    require(site.x.rank)
    axis = int(site.scalar(1)) % site.x.rank
    length = site.x.shape[axis]
    matrix = np.tril(ops.zero_matrix(length, length) + 1, -site.attribute("exclusive", 0))
    return ops.matmul_along(site, site.x, axis, matrix.T if site.attribute("reverse") else matrix)


def _for_softmax(site: Site) -> tuple[Value, int]:
    """The input, reshaped, and its axis. Before opset 13 the axes after `axis` count with it."""
    if site.opset >= 13:
        outer, length, inner = ops.outer_and_inner(site.x.shape, site.axis(-1))
    else:
        outer, length, inner = ops.outer_and_inner(site.x.shape, site.axis(1), site.x.rank - 1)
    shape = (1, outer, length, inner) if inner > 1 else (1, 1, outer, length)
    require(not is_column(shape))  # each score would be 1
    return ops.reshape(site, site.x, shape), 2 if inner > 1 else 3


@rewrite(
    "Softmax",
    "softmax.axis values.softmax-flattened compile.column-as-row",
    "Reshaped around a Softmax, so that it works on one of the last two axes",
)
def reshape_for_softmax(site: Site) -> Value:
    x, axis = _for_softmax(site)
    return ops.reshape(site, site.emit_same_op(x, shape=x.shape, axis=axis), site.shape)


@rewrite("LogSoftmax", "op.unsupported", "Spelled out LogSoftmax")
def spell_out_log_softmax(site: Site) -> Value:
    x, axis = _for_softmax(site)
    shifted = site.emit("Sub", x, ops.reduce(site, "ReduceMax", x, axis))
    total = ops.reduce(site, "ReduceSum", site.emit("Exp", shifted), axis)
    return ops.reshape(site, site.emit("Sub", shifted, site.emit("Log", total)), site.shape)


@rewrite(
    "ArgMax ArgMin",
    "argmax.axis reduce.keepdims shape.too-many-dims",
    "Reshaped around an ArgMax, so that it works on the channels",
)
def reshape_for_arg_max(site: Site) -> Value:
    axis = site.axis(0)
    shape = site.x.shape
    plane = (prod(shape[axis + 1 : -1]), shape[-1]) if axis < site.x.rank - 1 else (1, 1)
    x = ops.reshape(site, site.x, (prod(shape[:axis]), shape[axis], *plane))
    attributes = {**site.view.node.attributes, "axis": 1, "keepdims": 1}
    (places,) = site.emit_many(
        site.op, [x], [(ops.with_size(x.shape, 1, 1), "int64")], **attributes
    )
    return ops.reshape(site, places, site.shape)


@rewrite(
    "TopK", "topk.axis", "Reshaped around a TopK, so that it works on the second axis from the end"
)
def reshape_for_top_k(site: Site) -> Sequence[Value]:
    axis = site.axis(-1)
    x = ops.reshape(site, site.x, (1, *ops.outer_and_inner(site.x.shape, axis)))
    shape = ops.with_size(x.shape, 2, site.shape[axis])
    attributes = {**site.view.node.attributes, "axis": 2}
    results = site.emit_many(
        "TopK", [x, site.input(1)], [(shape, x.dtype), (shape, "int64")], **attributes
    )
    return [ops.reshape(site, result, site.shape) for result in results]
