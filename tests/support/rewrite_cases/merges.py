"""Nodes that the import merges wrongly."""

import numpy as np

from rewrite_cases.dice import case

TYPE_4 = {"advanced_options:quantization_scale_type": 4}


@case
def reorder_gelu(d):
    n, x = d.net, d.image()
    half = n.constant(0.5)
    scaled = n.op(*d.pick(("Div", x, n.constant(2**0.5)), ("Mul", n.constant(0.5**0.5), x)))
    step = n.op("Add", n.op("Erf", scaled), n.constant(1))
    if d.pick(True, False):
        n.op("Mul", x, n.op("Mul", half, step))
    else:
        n.op("Mul", n.op("Mul", x, half), step)


@case
def multiply_as_row(d):
    length = d.between(2, 9)
    column = d.net.op("Reshape", d.x(1, length), d.net.integers(1, length, 1))
    d.net.op(
        "MatMul", *d.pick((d.noise(*d.pick((), (1,)), 3, length), column), (column, d.noise(1, 3)))
    )


@case
def add_zero_bias(d):
    side = d.pick(4, 8)
    d.net.op("Conv", d.x(1, 3, 16, 32), d.noise(6, 3, side, side), strides=[side] * 2)


@case
def join_groups(d):
    pooled = d.net.op("GlobalAveragePool", d.x(1, 8, *d.sizes(2)))
    groups = d.pick(2, 4)
    gate = d.net.op("Conv", pooled, d.noise(12, 8 // groups, 1, 1), d.noise(12), group=groups)
    d.net.op("Tanh", d.net.op("Reshape", gate, d.net.integers(1, 3, 4)))


@case
def reshape_after_concat(d):
    x = d.image()
    joined = d.net.op("Concat", d.net.conv(x, 4, 2), d.net.conv(x, 4, 3), axis=1)
    d.net.op("Mul", joined, d.noise(5, 1, 1))


@case
def reshape_before_clip(d):
    x = d.image()
    bounds = map(d.net.constant, d.pick((0, 6), (-2, 2)))
    d.net.op("Clip", d.net.op("Mul", x, d.net.op("Tanh", x)), *bounds)


@case
def reshape_gated(d):
    x = d.image()
    gate = d.net.op("Sigmoid", x)
    d.net.op("Add", d.net.op("Mul", *d.pick((x, gate), (gate, x))), gate)


@case
def double_before_norm(d):
    x = d.net.op(d.pick("Relu", "Sigmoid"), d.x(1, 4, 5, 4))
    d.net.op(d.pick("InstanceNormalization", "LayerNormalization"), x, d.noise(4), d.noise(4))


@case
def transpose_weights(d):
    d.options, width = TYPE_4, d.between(3, 9)
    norm = d.net.op("LayerNormalization", d.x(1, width), d.noise(width), d.noise(width), axis=-1)
    d.net.op("Gemm", norm, d.noise(5, width), d.noise(5), transB=1)


@case
def swap_operands(d):
    n, swap = d.net, [0, 1, 3, 2]
    left = d.pick(lambda: n.input(1, 2, 3, 6, name="left"), lambda: d.noise(3, 6))()
    right = n.op("Transpose", d.x(1, 2, 5, 6), perm=swap)
    turned = n.op("Transpose", n.op("MatMul", left, right), perm=swap)
    n.op(d.pick("Add", "Mul"), n.input(1, 2, 5, 3, name="other"), turned)


@case
def pad_with_edge(d):
    x, axis, width = d.image(), d.pick(2, 3), d.between(1, 2)
    shape = [width if place == axis else size for place, size in enumerate(d.shape)]
    block = d.net.constant(np.full(shape, -np.inf))
    padded = d.net.op("Concat", *d.pick((x, block), (block, x)), axis=axis)
    d.net.op("MaxPool", padded, kernel_shape=[3, 3], strides=[2, 2])
