"""Cases for the rewrites of operators that only move data."""

import numpy as np

from rewrite_cases.dice import case


@case
def pad_by_concat(d):
    mode = d.pick("constant", "reflect", "edge")
    pads = d.net.integers(0, d.between(0, 1), 1, d.between(0, 3), 0, 0, d.between(0, 3), 2)
    d.net.op("Pad", d.image(), pads, *[d.net.constant(1.5)] * (mode == "constant"), mode=mode)


@case
def slice_by_axis(d):
    x = d.x(*d.sizes(d.between(2, 5), 6, 9))
    axes = d.random.permutation(len(d.shape))[:2]
    steps = [d.pick(1, 2, 3, 4, -1, -2) for _ in axes]
    starts = [d.between(0, 2) if step > 0 else -1 for step in steps]
    ends = [d.pick(-1, 1 << 62) if step > 0 else -(1 << 62) for step in steps]
    d.net.op("Slice", x, *(d.net.integers(*values) for values in (starts, ends, axes, steps)))


@case
def split_to_slices(d):
    count = d.between(17, 22)
    d.net.many("Split", count, d.x(1, 2 * count, *d.sizes(2)), axis=1)


@case
def gather_to_slices(d):
    x = d.x(*d.sizes(4, 3, 6))
    picks = d.pick([2, 0], [[0, 2], [1, -1]], d.random.permutation([0, 1, 2] * 12))
    d.net.op("Gather", x, d.net.constant(picks, "int64"), axis=d.between(1, 3))


@case
def remove_no_op(d):
    d.ort_opt = "disable"
    op, attributes = d.pick(("Identity", {}), ("Dropout", {}), ("Cast", {"to": 1}))
    d.net.op("Sigmoid", d.net.op(op, d.image(), **attributes))


@case
def to_reshape(d):
    d.net.op("Sigmoid", d.net.op("Squeeze", d.x(1, d.between(2, 5), 1, d.between(2, 5))))


@case
def regroup_concat(d):
    x = d.image(2, 4)
    parts, axis = d.pick(
        ([x, d.net.op("Tanh", x)], 0),
        ([d.noise(*d.shape), x, d.noise(*d.shape), d.noise(*d.shape)], 1),
        ([x] * 30, 3),
    )
    d.net.op("Concat", *parts, axis=axis)


@case
def repeat_by_concat(d):
    d.net.op("Tile", d.x(*d.sizes(4, 1, 3)), d.net.integers(*d.sizes(3, 1, 3), d.pick(2, 11, 30)))


@case
def lower_transpose(d):
    order = d.pick([4, 3, 2, 1, 0], [4, 0, 3, 2, 1], [5, 3, 1, 4, 2, 0], [2, 5, 1, 4, 0, 3])
    d.net.op("Transpose", d.x(*d.sizes(len(order), 2, 3)), perm=order)


@case
def lower_rearrangement(d):
    sizes = d.sizes(7, 2, 3)
    high = d.net.op("Reshape", d.x(1, int(np.prod(sizes))), d.net.integers(*sizes))
    moved = d.net.op("Transpose", high, perm=[6, *d.random.permutation(6).tolist()])
    d.net.op("Sigmoid", d.net.op("Reshape", moved, d.net.integers(2 if 2 in sizes else 3, -1)))


@case
def depth_to_space_by_transposes(d):
    d.tidl = "10.1"
    d.net.op("DepthToSpace", d.image(2, 4, channels=18), blocksize=3, mode=d.pick("DCR", "CRD"))


@case
def write_out_grid_sample(d):
    d.ort_opt = "disable"
    d.net.op("GridSample", d.x(1, 3, *d.sizes(2)), d.net.input(1, *d.sizes(2), 2))


@case
def gather_nd_to_slices(d):
    x, depth = d.x(*d.sizes(4, 3, 5)), d.between(1, 3)
    places = d.random.integers(-3, 3, (*d.sizes(2, 2, 6), depth))
    d.net.op("GatherND", x, d.net.constant(places, "int64"))


@case
def restate_input_shapes(d):
    mean = d.net.op("ReduceMean", d.image(), axes=[3], keepdims=1)
    d.net.op("ReduceMean", d.net.op("Tanh", mean), axes=[2], keepdims=1)


@case
def merge_transposes(d):
    d.ort_opt = "disable"
    first = d.net.op("Transpose", d.x(1, 4, 4, 4), perm=[0, 1, 3, 2])
    second = d.net.op("Transpose", first, perm=d.pick([0, 2, 1, 3], [0, 3, 1, 2]))
    d.net.op("Add", d.net.op("Tanh", first), second)
