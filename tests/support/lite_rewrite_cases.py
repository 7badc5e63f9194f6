"""For each rewrite of a TFLite operator, a function that builds a model which needs it."""

import numpy as np

CASES = {}
ACTIVATIONS = ("NONE", "RELU", "RELU6")


def case(function):
    CASES[function.__name__.replace("_", "-")] = function


def any_rank(d):
    x = d.image()
    return d.pick(lambda: x, lambda: d.reshape(x, 1, -1), lambda: d.mean(x, 1, 2))()


@case
def hard_swish_spelled_out(d):
    d.convolve(d.same("HARD_SWISH", d.image()), 3, filters=d.pick(0, 4))


@case
def activation_fused(d):
    d.same(d.pick("RELU6", "RELU_N1_TO_1"), any_rank(d))


@case
def as_product(d):
    d.same(d.pick("NEG", "SQUARE"), any_rank(d))


@case
def prelu_spelled_out(d):
    x = d.image()
    d.same("PRELU", x, d.noise(*d.pick((1, 1, d.shapes[x][3]), d.shapes[x][1:])))


@case
def elu_spelled_out(d):
    d.same("ELU", any_rank(d))


@case
def sub_as_add(d):
    x = d.image()
    shape = d.shapes[x]
    other = d.pick(lambda: d.same("TANH", x), lambda: d.noise(*d.pick((), shape[3:], shape)))()
    d.join("SUB", *d.pick((x, other), (other, x)), d.pick(*ACTIVATIONS))


@case
def arithmetic_at_rank_4(d):
    x = d.image()
    operands = d.pick(lambda: (d.mean(x, 1, 2), d.noise()), lambda: (x, d.noise(*d.shapes[x][1:])))
    d.join(d.pick("ADD", "MUL"), *operands(), d.pick(*ACTIVATIONS))


@case
def activation_apart(d):
    d.pool(d.image(8, 8), 2, 2, "VALID", d.pick("RELU", "RELU6", "RELU_N1_TO_1"))


@case
def activation_carried(d):
    x = d.image()
    other = d.pick(lambda: d.same("LOGISTIC", x), lambda: d.constant(1))()
    d.join("MUL", x, other, d.pick("RELU", "RELU6"))


@case
def relu_apart(d):
    x = d.image()
    silu, relu6 = (
        lambda: d.join("MUL", x, d.same("LOGISTIC", x)),
        lambda: d.convolve(x, 3, activation="RELU6"),
    )
    d.same("RELU", d.pick(silu, relu6)())


@case
def own_logistic(d):
    x = d.image()
    gate = d.same("LOGISTIC", x)
    d.outputs = [d.join("MUL", x, gate), d.same("TANH", gate)]


@case
def softmax_on_row(d):
    x = d.mean(d.image(), 1, 2, keeps=d.pick(True, False))
    d.same("SOFTMAX", x, options="SoftmaxOptions", Beta=d.pick(1.0, 2.0))


@case
def same_as_pad(d):
    d.convolve(d.image(), 2, activation=d.pick(*ACTIVATIONS))


@case
def convolution_as_dense(d):
    side = d.pick(4, 6, 8)
    d.convolve(d.image(side, side), side, padding="VALID", activation=d.pick(*ACTIVATIONS))


@case
def kernel_filled_out(d):
    d.convolve(d.image(1), (1, 3), (1, 2), d.pick("SAME", "VALID"), d.pick(*ACTIVATIONS))


@case
def stride_as_blocks(d):
    kernel, stride, padding = d.pick((4, 4, "VALID"), ((10, 4), 2, "SAME"))
    d.convolve(d.image(16, 4 * d.between(2, 4)), kernel, stride, padding, d.pick(*ACTIVATIONS))


@case
def reshape_after_dense(d):
    d.convolve(d.dense(d.mean(d.image(), 1, 2, keeps=True), keeps=True), 1)


@case
def deconvolution_by_sub_pixels(d):
    d.deconvolve(d.image(), d.between(2, 4), 2, d.pick("SAME", "VALID"))


@case
def dense_by_rows(d):
    x = d.image()
    d.dense(x, *d.pick((0, True), (0, False), (int(np.prod(d.shapes[x])),)))


@case
def split_as_slices(d):
    axis = d.between(1, 3)
    shape = [size // 2 if place == axis else size for place, size in enumerate((1, 8, 8, 8))]
    inputs = [d.constant(axis, "int32"), d.image(8, 8, 8)]
    last = d.op("SPLIT", inputs, shape, "SplitOptions", results=2, NumSplits=2)
    d.join("ADD", last - 1, d.same("TANH", last))


@case
def slice_by_axes(d):
    x = d.image()
    d.cut(x, (0, d.between(1, 2), 1, 0), (1, 5, d.between(3, 6), d.shapes[x][3]))


@case
def own_first_slice(d):
    rows = d.cut(d.image(8, 8, 4), (0, 1, 0, 0), (1, 7, 8, 4))
    d.join("ADD", d.cut(rows, (0, 0, 0, 0), (1, 6, 4, 4)), d.cut(rows, (0, 0, 4, 0), (1, 6, 8, 4)))


@case
def as_reshape(d):
    x = d.image(1, 6, 4)
    squeezed = {"options": "SqueezeOptions", "SqueezeDims": [1]}
    d.pick(
        lambda: d.transpose(x, 0, 2, 1, 3), lambda: d.op("SQUEEZE", [x], (1, 6, 4), **squeezed)
    )()


@case
def shuffle_by_convolution(d):
    groups = d.between(2, 3)
    x = d.transpose(d.reshape(d.image(6, 6, 6), 1, 36, groups, -1), 0, 1, 3, 2)
    d.reshape(x, 1, 6, 6, 6)


@case
def packs_as_resize(d):
    x = d.image(4, 6, 4)
    large = d.reshape(d.pack(d.pack(x, 3), 2), 1, 8, 12, 4)
    d.outputs = [d.same("TANH", large), d.same("TANH", x)]


@case
def layer_between_reshapes(d):
    x = d.op("DEPTH_TO_SPACE", [d.image(4, 4, 8)], (1, 8, 8, 2), "DepthToSpaceOptions", BlockSize=2)
    d.reshape(x, *d.pick((1, -1), (1, 4, 16, 2)))


@case
def concat_at_rank_4(d):
    x = d.dense(d.mean(d.image(), 1, 2))
    d.concat([x, d.same("TANH", x)], d.pick(1, -1))


@case
def concat_kept_apart(d):
    x = d.image()
    d.join("MUL", d.concat([d.convolve(x, 3), d.convolve(x, 1)], 3), d.noise(8))


@case
def constant_channels_added(d):
    x = d.image()
    more = d.noise(*d.shapes[x][:3], 2)
    d.concat(d.pick([x, more], [more, x]), 3)


@case
def pool_on_repeated_end(d):
    d.pool(d.image(7), 2, 2, "SAME")


@case
def pool_on_doubled_map(d):
    d.pool(d.image(), 2, 1, d.pick("SAME", "VALID"), op="MAX_POOL_2D")


@case
def pool_by_halving(d):
    side = d.pick(4, 8)
    d.pool(d.image(16, 24), side, side, "VALID", op="MAX_POOL_2D")


@case
def pool_by_chaining(d):
    d.pool(d.image(12, 13), d.pick(5, 7), 1, d.pick("SAME", "VALID"), op="MAX_POOL_2D")


@case
def average_by_convolution(d):
    d.pool(d.image(), d.pick(3, 5), 1, "SAME", op="AVERAGE_POOL_2D")


@case
def mean_of_plane(d):
    x = d.image()
    over_tokens = (d.reshape(x, 1, -1, d.shapes[x][3]), 2) if d.between(0, 1) else (x, 3)
    d.mean(*over_tokens, keeps=d.pick(True, False))


@case
def mean_after_pools(d):
    d.mean(d.image(256, 256, 2), 1, 2, keeps=d.pick(True, False))


@case
def pad_kept_apart(d):
    d.pool(d.pad(d.image(8, 12), (1, 1), (1, 1)), 3, 2, "VALID")


@case
def pad_of_channels(d):
    d.pad(d.image(), *[(0, d.between(0, 1))] * 2, (d.between(0, 2), 2))


@case
def tiles_as_resize(d):
    x, factor = d.image(), d.pick(2, 4)
    _, height, width, channels = d.shapes[x]
    for shape, axis in (
        ((1, height, 1, width, channels), 2),
        ((1, height * factor, width, 1, channels), 3),
    ):
        repeats = [factor if place == axis else 1 for place in range(5)]
        x = d.op("TILE", [d.reshape(x, *shape), d.integers(*repeats)], np.multiply(shape, repeats))
    d.convolve(d.reshape(x, 1, height * factor, width * factor, channels), 3)
