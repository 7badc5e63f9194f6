"""Building blocks for rewrites, in the form that the model's opset prescribes."""

from collections.abc import Sequence
from functools import reduce as fold
from itertools import groupby, pairwise
from math import prod, sqrt
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tidlcheck.advice.rewrites.site import (
    Site,
    Value,
    broadcast,
    require,
    require_few,
    require_room,
)
from tidlcheck.base.terms import Shape
from tidlcheck.tidl.rulebook.facts.dense import is_column

_MOST_RUNS = 16
_MOST_COPIES = 512  # in one Concat; this bounds our own work
SUMMING = ("ReduceMean", "ReduceSum")
LARGEST_MATRIX = 1 << 22
FIRST_OPSET_WITH_AXES_INPUT = 18  # of the reductions; ReduceSum has one earlier


def with_size(shape: Shape, axis: int, size: int) -> Shape:
    return (*shape[:axis], size, *shape[axis + 1 :])


def outer_and_inner(shape: Shape, axis: int, last: int | None = None) -> tuple[int, int, int]:
    """The sizes before, from `axis` to `last`, and after."""
    end = (axis if last is None else last) + 1
    return prod(shape[:axis]), prod(shape[axis:end]), prod(shape[end:])


def indices(site: Site, *numbers: int) -> Value:
    return site.constant(numbers, "int64")


def reshape(site: Site, x: Value, shape: Sequence[int]) -> Value:
    require(prod(shape) == prod(x.shape))
    if tuple(shape) == x.shape:
        return x
    if (values := x.operand.tensor.values()) is not None:
        return site.constant(values.reshape(shape), x.dtype)
    return site.emit("Reshape", x, indices(site, *shape), shape=shape)


def as_row(site: Site, x: Value) -> Value:
    return reshape(site, x, (1, 1, 1, prod(x.shape)))


def restate_shape(site: Site, x: Value) -> Value:
    """A Reshape that changes nothing. It ends the wrong shape that TIDL first gives a reduction."""
    return site.emit("Reshape", x, indices(site, *x.shape), shape=x.shape)


def transpose(site: Site, x: Value, order: Sequence[int]) -> Value:
    if list(order) == sorted(order):
        return x
    if (values := x.operand.tensor.values()) is not None:
        return site.constant(values.transpose(order), x.dtype)
    return site.emit("Transpose", x, shape=[x.shape[axis] for axis in order], perm=list(order))


def slice(site: Site, x: Value, axis: int, start: int, end: int, step: int = 1) -> Value:
    size = len(range(start, end, step))
    require(size > 0 and start >= 0 and end <= x.shape[axis])
    if size == x.shape[axis]:
        return x
    shape = with_size(x.shape, axis, size)
    if axis >= x.rank - 2 and site.is_cut_across(x, axis):
        # TIDL merges cuts of the height and the width, and fails if the first has another reader.
        lifted = reshape(site, x, (1, *x.shape))
        return reshape(site, slice(site, lifted, axis + 1, start, end, step), shape)
    if site.opset < 10:
        return (
            subsample(site, x, axis, start, size, step)
            if step > 1
            else site.emit("Slice", x, shape=shape, starts=[start], ends=[end], axes=[axis])
        )
    return site.emit("Slice", x, *(indices(site, n) for n in (start, end, axis, step)), shape=shape)


def subsample(site: Site, x: Value, axis: int, start: int, size: int, step: int) -> Value:
    """Every `step`th entry, without a Slice that has a step."""

    def by_pool() -> Value:
        require(x.rank == 4 and axis >= 2 and x.dtype == "float32")
        part = slice(site, x, axis, start, min(start + size * step, x.shape[axis]))
        strides = [step, 1] if axis == 2 else [1, step]
        with site.judging("as it is"):
            thinned = with_size(x.shape, axis, size)
            return site.emit("MaxPool", part, shape=thinned, kernel_shape=[1, 1], strides=strides)

    def by_reshape() -> Value:
        outer, length, inner = outer_and_inner(x.shape, axis)
        if size * step > length:  # the last entry has no whole block
            last = start + (size - 1) * step
            parts = (
                subsample(site, x, axis, start, size - 1, step),
                slice(site, x, axis, last, last + 1),
            )
            return concat(site, parts, axis)
        begin = min(start, length - size * step)
        blocks = reshape(
            site, slice(site, x, axis, begin, begin + size * step), (outer, size, step, inner)
        )
        picked = slice(site, blocks, 2, start - begin, start - begin + 1)
        return reshape(site, picked, with_size(x.shape, axis, size))

    return (
        slice(site, x, axis, start, start + 1) if size == 1 else site.first_of(by_pool, by_reshape)
    )


def concat(site: Site, parts: Sequence[Value], axis: int) -> Value:
    shape = with_size(parts[0].shape, axis, sum(part.shape[axis] for part in parts))
    return parts[0] if len(parts) == 1 else site.emit("Concat", *parts, shape=shape, axis=axis)


def repeat(site: Site, x: Value, axis: int, times: int) -> Value:
    while times > 1:  # by factors, so that many copies take few inputs
        copies = next((n for n in range(min(times, 8), 1, -1) if not times % n), times)
        require(copies <= _MOST_COPIES)
        x = concat(site, [x] * copies, axis)
        times = times // copies
    return x


def gather(site: Site, x: Value, axis: int, picks: Sequence[int]) -> Value:
    """The entries at constant positions along an axis."""
    require_few(len(picks))
    require(picks)
    if x.shape[axis] == 1:
        return repeat(site, x, axis, len(picks))
    steps = {after - before for before, after in pairwise(picks)} or {1}
    if len(steps) == 1 and min(steps) > 0:
        return slice(site, x, axis, picks[0], picks[-1] + 1, min(steps))
    runs = [
        [pick for _, pick in run] for _, run in groupby(enumerate(picks), lambda p: p[1] - p[0])
    ]
    if len(runs) <= _MOST_RUNS:
        pieces = {
            ends: slice(site, x, axis, *ends)
            for ends in dict.fromkeys((r[0], r[-1] + 1) for r in runs)
        }
        return concat(site, [pieces[run[0], run[-1] + 1] for run in runs], axis)
    matrix = zero_matrix(len(picks), x.shape[axis])
    matrix[range(len(picks)), picks] = 1
    return matmul_along(site, x, axis, matrix)


def zero_matrix(rows: int, columns: int) -> NDArray[np.float32]:
    require(rows * columns <= LARGEST_MATRIX)
    return np.zeros((rows, columns), np.float32)


def pad_weight(weight: NDArray[Any], room: Sequence[tuple[int, int]]) -> NDArray[Any]:
    require_room(size + sum(sides) for size, sides in zip(weight.shape, room, strict=True))
    return np.pad(weight, room)


def matmul(site: Site, left: Value, right: Value) -> Value:
    """A product. TIDL may take a column beside a constant for a row, so none is written."""
    shape = (*broadcast(left.shape[:-2], right.shape[:-2]), left.shape[-2], right.shape[-1])
    if right.operand.tensor.stored and is_column(left.shape):  # each sum has one term
        return site.emit("Mul", left, right)
    is_one_matrix = left.operand.tensor.stored and prod(left.shape[:-2]) == 1
    if is_one_matrix and is_column(right.shape) and right.shape[-2] > 1:
        weights = site.constant(site.values(left.operand.tensor).reshape(left.shape[-2:]).T)
        return reshape(site, matmul(site, as_row(site, right), weights), shape)
    return site.emit("MatMul", left, right, shape=shape)


def matmul_along(site: Site, x: Value, axis: int, matrix: NDArray[Any]) -> Value:
    """Any linear map along an axis, as a MatMul: entry i becomes row i of the matrix times x."""
    require(x.dtype == "float32")
    if not matrix.all():  # zero times infinity would spread NaN
        site.require_moderate()
    shape = with_size(x.shape, axis, len(matrix))
    if axis == x.rank - 1 and x.rank > 1:
        return matmul(site, x, site.constant(matrix.T))
    outer, length, inner = outer_and_inner(x.shape, axis)
    columns = x if axis == x.rank - 2 else reshape(site, x, (outer, length, inner))
    return reshape(site, matmul(site, site.constant(matrix), columns), shape)


def reduce(site: Site, op: str, x: Value, axis: int) -> Value:
    """Reduces one axis, and keeps it with a size of 1."""
    axis %= x.rank
    shape = with_size(x.shape, axis, 1)
    if shape == x.shape:
        return x
    if op in SUMMING and is_column(x.shape):  # TIDL would take it for a row
        return reshape(site, reduce(site, op, as_row(site, x), -1), shape)
    if site.opset >= (13 if op == "ReduceSum" else FIRST_OPSET_WITH_AXES_INPUT):
        return site.emit(op, x, indices(site, axis), shape=shape, keepdims=1)
    return site.emit(op, x, shape=shape, axes=[axis], keepdims=1)


def combine(site: Site, op: str, parts: Sequence[Value]) -> Value:
    return fold(lambda left, right: site.emit(op, left, right), parts)


def scalar(site: Site, op: str, x: Value, number: float) -> Value:
    """Applies an operator to x and a number, unless that changes nothing."""
    return (
        x if (op, number) in (("Mul", 1), ("Add", 0)) else site.emit(op, x, site.constant(number))
    )


def pad(site: Site, x: Value, axis: int, before: int, after: int, value: float = 0) -> Value:
    """Pad with a constant, by Concats, which take one constant each."""
    for size, in_front in ((before, True), (after, False)):
        if size > 0:
            block = site.constant(np.broadcast_to(value, with_size(x.shape, axis, size)), x.dtype)
            x = concat(site, (block, x) if in_front else (x, block), axis)
    return x


def gelu(site: Site, x: Value) -> Value:
    """The five nodes in the one order that the import takes for a GELU."""
    scaled = scalar(site, "Div", x, sqrt(2))
    with site.judging("in a pattern"):
        step = site.emit("Erf", scaled)
    return scalar(site, "Mul", site.emit("Mul", x, scalar(site, "Add", step, 1)), 0.5)


def pad_by_edge(site: Site, x: Value, axis: int, before: int, after: int) -> Value:
    size = x.shape[axis]
    require_few(before, after)
    first = [slice(site, x, axis, 0, 1)] * before if before else []
    last = [slice(site, x, axis, size - 1, size)] * after if after else []
    return concat(site, [*first, x, *last], axis)
