"""For each rewrite, random models that it should fix.

A case builds on its dice, and may set the release and the optimisation level to fix it for.
"""

import numpy as np

from sample_models.onnx_builder import Net

CASES = {}


class Dice:
    def __init__(self, seed):
        self.random = np.random.default_rng(seed)
        self.net = Net(seed=seed)
        self.tidl, self.ort_opt = "11.2", "basic"

    def between(self, low, high):
        return int(self.random.integers(low, high + 1))

    def pick(self, *choices):
        return choices[self.between(0, len(choices) - 1)]

    def sizes(self, count, low=2, high=5):
        return [self.between(low, high) for _ in range(count)]

    def x(self, *shape, opset=None):
        """Something that computes comes first, or TIDL would make no subgraph of mere Reshapes."""
        self.net.opset = opset or self.net.opset
        self.shape = shape
        return self.net.op("LeakyRelu", self.net.input(*shape), alpha=0.5)

    def image(self, low=9, high=20, channels=4, opset=None):
        return self.x(self.between(1, 2), channels, *self.sizes(2, low, high), opset=opset)

    def noise(self, *shape):
        return self.net.constant(self.random.normal(size=shape))

    def conv(self, x, kernel, strides=(1, 1), groups=1, **attributes):
        filters = 4 if groups == 4 else 6
        if "auto_pad" not in attributes:
            attributes.setdefault("pads", [self.between(0, side // 2) for side in kernel * 2])
        bias = [self.noise(filters)] * self.between(0, 1)
        self.net.op(
            "Conv",
            x,
            self.noise(filters, 4 // groups, *kernel),
            *bias,
            strides=strides,
            group=groups,
            **attributes,
        )


def case(function):
    CASES[function.__name__.replace("_", "-")] = function


@case
def add_height(d):
    x, kernel = d.x(1, 4, d.between(12, 20)), d.between(2, 5)
    op, stride, pads = (
        d.pick("Conv", "MaxPool", "ConvTranspose", "AveragePool"),
        d.between(1, 2),
        d.sizes(2, 0, 1),
    )
    weight = [d.noise(4, 4, kernel)] * ("Conv" in op)
    d.net.op(op, x, *weight, kernel_shape=[kernel], strides=[stride], pads=pads)


@case
def drop_dead_taps(d):
    reach = d.between(13, 16)
    d.conv(d.image(5, 12), [3, 3], groups=d.pick(1, 4), dilations=[reach] * 2, pads=[reach] * 4)


@case
def pad_beforehand(d):
    reach = d.between(33, 36)
    d.conv(
        d.x(1, 4, 6, d.between(40, 44)), [3, 3], groups=4, dilations=[1, reach], pads=[1, reach] * 2
    )


@case
def grow_kernel(d):
    kernel, stride, groups = d.pick(
        ([4, 4], 1, 1),
        ([6, 6], 2, 2),
        ([3, 5], 1, 1),
        ([2, 2], 1, 4),
        ([1, 3], 2, 1),
        ([7, 1], 1, 4),
    )
    padding = d.pick(
        {}, {"auto_pad": "SAME_UPPER"}, {"auto_pad": "SAME_LOWER"}, {"auto_pad": "VALID"}
    )
    d.conv(d.image(), kernel, [stride] * 2, groups, **padding)


@case
def stride_to_depth(d):
    kernel, stride = d.pick((11, 4), (7, 4), (9, 2), (5, 3), (3, 3))
    d.conv(d.image(12, 24), [kernel] * 2, [stride] * 2, pads=[d.between(1, kernel // 2)] * 4)


@case
def subsample_afterwards(d):
    strides, more = d.pick(
        ([2, 1], {}),
        ([1, 2], {"groups": 4}),
        ([2, 2], {"dilations": [2, 2]}),
        ([4, 4], {"groups": 4}),
        ([5, 2], {}),
    )
    d.conv(d.image(), [3, 3], strides, **more)


@case
def tile_kernel(d):
    kernel = d.pick([9, 9], [1, 15], [11, 1], [13, 13])
    if d.between(0, 1):
        d.conv(d.image(16, 24), kernel, groups=d.pick(1, 4))
    else:  # as in the last stage of a classifier
        d.conv(d.image(7, 8), kernel, groups=4, pads=[side // 2 for side in kernel * 2])


@case
def write_out_deconv(d):
    d.net.op(
        "ConvTranspose",
        d.image(),
        d.noise(4, 3, 2, 2),
        strides=[2, 2],
        **d.pick({}, {"kernel_shape": [2, 2]}),
    )


@case
def deconv_to_subpixel(d):
    (kernel, strides), groups = (
        d.pick(
            (4, [4, 4]),
            (5, [2, 2]),
            (3, [1, 1]),
            (8, [4, 4]),
            (3, [3, 3]),
            (3, [1, 2]),
            (2, [3, 3]),
        ),
        d.pick(1, 2),
    )
    padding = d.pick(
        {"pads": d.sizes(4, 0, 1), "output_padding": [d.between(0, s - 1) for s in strides]},
        {"auto_pad": "VALID"},
    )
    inputs = d.image(4, 7, opset=d.pick(10, 17)), d.noise(4, 3, kernel, kernel), d.noise(3 * groups)
    d.net.op(
        "ConvTranspose",
        *inputs,
        kernel_shape=[kernel] * 2,
        strides=strides,
        group=groups,
        **padding,
    )


@case
def shrink_global_pool(d):
    d.net.op("GlobalAveragePool", d.image(33, 70))


@case
def global_max_to_reduce(d):
    d.net.op("GlobalMaxPool", d.image(opset=d.pick(13, 18)))


@case
def halve_repeatedly(d):
    size = d.pick(4, 8)
    d.net.op(
        d.pick("MaxPool", "AveragePool"),
        d.image(17, 30),
        kernel_shape=[size] * 2,
        strides=[size] * 2,
    )


@case
def chain_max_pools(d):
    size, stride = d.pick((5, 1), (9, 1), (7, 2), (4, 2), (5, 2))
    d.net.op(
        "MaxPool",
        d.image(),
        kernel_shape=[size] * 2,
        strides=[stride] * 2,
        pads=d.sizes(4, 0, (size - 1) // 2),
    )


@case
def max_of_shifts(d):
    kernel = d.pick([2, 2], [2, 5], [4, 3], [6, 1])
    pads = [d.between(0, side - 1) for side in kernel * 2]
    d.net.op(
        "MaxPool",
        d.image(),
        kernel_shape=kernel,
        strides=[d.between(1, 4), 1],
        pads=pads,
        ceil_mode=d.between(0, 1) * (not any(pads)),
    )


@case
def average_by_products(d):
    if not d.between(0, 3):  # as PyTorch writes a LocalResponseNorm
        d.net.op("AveragePool", d.x(1, 1, 12, 10, 10), kernel_shape=[d.pick(3, 5), 1, 1])
        return
    kernel = d.pick([5, 5], [3, 2], [7, 4])
    attributes = {
        "pads": d.sizes(4, 0, 1),
        "count_include_pad": d.between(0, 1),
        "ceil_mode": d.between(0, 1),
    }
    d.net.op("AveragePool", d.image(), kernel_shape=kernel, strides=d.sizes(2, 1, 2), **attributes)


@case
def plain_resize(d):
    opset, modes = d.pick(
        (11, {"coordinate_transformation_mode": "tf_half_pixel_for_nn", "nearest_mode": "floor"}),
        (17, {"coordinate_transformation_mode": "asymmetric"}),
    )
    x, ratio = d.image(3, 6, opset=opset), 2 if opset == 17 else d.pick(2, 4)
    sizes = d.net.integers(*d.shape[:2], *(ratio * side for side in d.shape[2:]))
    d.net.op("Resize", x, d.net.constant([]), d.net.constant([]), sizes, **modes)


@case
def resize_by_axis(d):
    x = d.image(4, 9)
    size = d.pick(
        ["", d.net.integers(*d.shape[:2], 3, d.between(10, 30))],
        [d.net.constant([1, 1, d.pick(0.5, 3, 1.5), 3])],
    )
    d.net.op(
        *("Resize", x, "", *size),
        mode=d.pick("nearest", "linear", "cubic"),
        coordinate_transformation_mode=d.pick(
            "half_pixel", "pytorch_half_pixel", "align_corners", "asymmetric"
        ),
        nearest_mode=d.pick("floor", "ceil", "round_prefer_floor", "round_prefer_ceil"),
    )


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
def mean_to_global_pool(d):
    d.net.op("ReduceMean", d.image(3, 40), axes=d.pick([2, 3], [-1, -2]), keepdims=d.between(0, 1))


@case
def reduce_by_axis(d):
    x, axes = d.x(*d.sizes(4), opset=18), d.pick([0, 2], [1, 2], [1, 3], [0, 1, 3])
    d.net.op(
        d.pick("ReduceMean", "ReduceSum", "ReduceMax", "ReduceMin"),
        x,
        d.net.integers(*axes),
        keepdims=d.between(0, 1),
    )


@case
def sum_by_product(d):
    d.tidl = "10.1"
    d.net.op(
        "ReduceSum", d.x(*d.sizes(4)), d.net.integers(d.between(0, 3)), keepdims=d.between(0, 1)
    )


@case
def spell_out_norm(d):
    d.net.op(
        d.pick("ReduceL1", "ReduceL2", "ReduceSumSquare"),
        d.x(*d.sizes(3)),
        axes=[d.between(0, 2)],
        keepdims=d.between(0, 1),
    )


@case
def running_sum_by_product(d):
    d.net.op(
        "CumSum",
        d.x(*d.sizes(3)),
        d.net.constant(d.between(-3, 2), "int64"),
        exclusive=d.between(0, 1),
        reverse=d.between(0, 1),
    )


@case
def reshape_for_softmax(d):
    d.net.op("Softmax", d.x(*d.sizes(d.between(4, 5)), opset=d.pick(11, 17)), axis=d.between(0, 1))


@case
def spell_out_log_softmax(d):
    d.net.op("LogSoftmax", d.x(*d.sizes(3), opset=d.pick(11, 18)), axis=d.between(0, 2))


@case
def reshape_for_arg_max(d):
    d.net.op(
        d.pick("ArgMax", "ArgMin"), d.x(*d.sizes(4)), axis=d.pick(0, 2, 3), keepdims=d.between(0, 1)
    )


@case
def reshape_for_top_k(d):
    d.net.many(
        "TopK",
        2,
        d.x(*d.sizes(4, 3, 5)),
        d.net.integers(2),
        axis=d.between(0, 1),
        largest=d.between(0, 1),
    )


@case
def join_layer_norm(d):
    x, axes = d.x(*d.sizes(3, 3, 6), opset=18), d.net.integers(d.pick(-1, 2, 1))
    centred = d.net.op("Sub", x, d.net.op("ReduceMean", x, axes))
    variance = d.net.op("ReduceMean", d.net.op("Pow", centred, d.net.constant(2)), axes)
    d.net.op(
        "Div",
        centred,
        d.net.op("Sqrt", d.net.op("Add", variance, d.net.constant(d.pick(1e-5, 0.1)))),
    )


@case
def layer_norm_on_last_axis(d):
    d.tidl = d.pick("11.2", "9.2")
    x, axis = d.x(*d.sizes(4), opset=d.pick(17, 18)), d.between(1, 2)
    d.net.op(
        "LayerNormalization",
        x,
        d.noise(*d.shape[axis:]),
        d.noise(*d.shape[axis:]),
        axis=axis,
        epsilon=0.01,
    )


@case
def group_norm_as_layer_norm(d):
    d.tidl = "10.1"
    d.net.op("InstanceNormalization", d.image(3, 6), d.noise(4), d.noise(4), epsilon=0.01)


@case
def gemm_to_mat_mul(d):
    rows, inner, columns = d.sizes(3)
    flip_a, flip_b = d.sizes(2, 0, 1)
    x, weight = (
        d.x(*[rows, inner][:: 1 - 2 * flip_a]),
        d.noise(*[inner, columns][:: 1 - 2 * flip_b]),
    )
    d.net.op(
        "Gemm",
        x,
        weight,
        d.noise(*d.pick([columns], [rows, columns])),
        transA=flip_a,
        transB=flip_b,
        alpha=0.5,
        beta=2.0,
    )


@case
def mat_mul_of_matrices(d):
    x = d.x(*d.sizes(d.pick(3, 5)))
    wide = [d.noise(d.shape[-1], 3), d.net.input(*d.shape[:-2], d.shape[-1], 2)] * (
        len(d.shape) == 5
    )
    d.net.op("MatMul", x, d.pick(d.noise(d.shape[-1]), *wide))


@case
def einsum_to_mat_mul(d):
    equation = d.pick("bnc,bchw->bnhw", "bmchw,bnmc->bmhwn", "ij,kj->ki", "bhqd,bhkd->bhqk")
    sizes = {letter: d.between(2, 4) for letter in sorted(set(equation))}
    first, second = (
        [sizes[letter] for letter in term] for term in equation.split("->")[0].split(",")
    )
    d.net.op("Einsum", d.x(*first), d.net.input(*second), equation=equation)


@case
def spell_out_activation(d):
    op, d.tidl, attributes = d.pick(
        *((op, "11.2", {}) for op in ("Ceil", "Reciprocal", "Softplus", "Softsign", "Selu")),
        *(
            ("Celu", "11.2", {"alpha": 2.0}),
            ("Neg", "10.1", {}),
            ("Abs", "10.0", {}),
            ("HardSwish", "10.0", {}),
        ),
        *(("Tanh", "9.2", {}), ("HardSigmoid", "9.2", {"alpha": 0.3})),
    )
    d.net.op(op, d.image(2, 5), **attributes)


@case
def spell_out_gelu(d):
    d.tidl = "11_02_16_00"
    d.net.op("Gelu", d.image(2, 5, opset=20), approximate=d.pick("none", "tanh"))


@case
def clip_by_max_and_min(d):
    d.net.op("Clip", d.image(2, 5), *map(d.net.constant, d.pick((0.1, 0.6), (-0.4, -0.1), (1e-3,))))


@case
def chain_pairs(d):
    x = d.image(2, 5)
    d.net.op(d.pick("Sum", "Mean", "Max", "Min"), x, d.net.op("Tanh", x), d.net.input(d.shape[-1]))


@case
def by_negating(d):
    op, d.tidl = d.pick(("Sub", "10.1"), ("Min", "10.1"), ("Max", "10.0"))
    d.net.op(op, d.image(2, 5), d.net.input(*d.shape))


@case
def widen_constant(d):
    d.net.op(
        d.pick("Add", "Mul", "Sub"), d.x(1, 1, *d.sizes(2, 1, 3)), d.noise(d.between(2, 5), 1, 1)
    )


@case
def spell_out_prelu(d):
    x = d.x(*d.sizes(d.between(2, 3)))
    d.net.op("PRelu", x, d.noise(d.shape[-1]))


@case
def where_by_masks(d):
    x = d.image(2, 5)
    branches = [x, d.pick(d.net.constant(-1e4), d.net.op("Tanh", x))][:: d.pick(1, -1)]
    d.net.op("Where", d.net.constant(d.random.random(d.shape[2:]) < 0.5, "bool"), *branches)


@case
def drop_nan_guard(d):
    scores = d.net.op("Softmax", d.image(2, 5), axis=-1)
    d.net.op("Tanh", d.net.op("Where", d.net.op("IsNaN", scores), d.net.constant(0), scores))


@case
def where_to_leaky_relu(d):
    x, test = d.image(2, 5), d.pick("Greater", "GreaterOrEqual", "Less", "LessOrEqual")
    below = d.net.op("Mul", d.net.constant(0.3), x) if d.between(0, 2) else d.net.constant(0)
    branches = (below, x) if test.startswith("Less") else (x, below)
    d.net.op("Where", d.net.op(test, x, d.net.constant(0)), *branches)


@case
def power_by_products(d):
    d.tidl, kind = d.pick(("9.2", "float32"), ("9.0", "float32"), ("11.2", "int64"))
    d.net.op("Pow", d.image(2, 5, opset=13), d.net.constant(d.between(2, 4), kind))


@case
def pad_for_ceil_mode(d):
    d.tidl, x = "9.2", d.x(1, 4, 2 * d.between(3, 6), 2 * d.between(3, 6))
    d.net.op(d.pick("MaxPool", "AveragePool"), x, kernel_shape=[3, 3], strides=[2, 2], ceil_mode=1)


@case
def gather_nd_to_slices(d):
    x, depth = d.x(*d.sizes(4, 3, 5)), d.between(1, 3)
    places = d.random.integers(-3, 3, (*d.sizes(2, 2, 6), depth))
    d.net.op("GatherND", x, d.net.constant(places, "int64"))


@case
def spell_out_rms_norm(d):
    d.tidl, axis = d.pick("11.2", "11_02_12_00"), d.between(1, 2)
    x = d.x(*d.sizes(3), opset=23)
    d.net.op("RMSNormalization", x, d.noise(*d.shape[axis:]), axis=axis, epsilon=0.01)


@case
def spell_out_lp_norm(d):
    d.net.op("LpNormalization", d.x(*d.sizes(3)), axis=d.between(-1, 1), p=d.between(1, 2))


@case
def spell_out_response_norm(d):
    d.net.op("LRN", d.image(2, 5, channels=7), size=d.pick(3, 5), alpha=0.5, beta=0.6, bias=2.0)


@case
def spell_out_attention(d):
    heads, length, width = d.sizes(3)
    flat = d.between(0, 1)
    shape = (1, length, heads * width) if flat else (1, heads, length, width)
    inputs = [d.x(*shape, opset=23), d.net.input(*shape), d.net.input(*shape)]
    allowed = (d.random.random((length, length)) < 0.5) | np.eye(length, dtype=bool)
    mask = d.pick([], [d.noise(length, length)], [d.net.constant(allowed, "bool")])
    counts = {"q_num_heads": heads, "kv_num_heads": heads} if flat else {}
    scale = d.pick({}, {"scale": 0.7})
    d.net.op("Attention", *inputs, *mask, is_causal=int(not mask), **counts, **scale)


@case
def relu_by_max(d):
    side = d.pick(4, 8)
    d.conv(d.x(1, 4, 2 * side, 3 * side), [side] * 2, [side] * 2, pads=[0] * 4)
    d.net.op("Relu", d.net.graph.node[-1].output[0])


@case
def divide_by_inverse(d):
    divisor = d.net.op("Sigmoid", d.image())
    d.net.op("Div", d.pick(d.net.constant(1), d.noise(4, 1, 1), d.noise(*d.shape)), divisor)


@case
def mask_by_product(d):
    length = d.between(3, 6)
    x = d.x(1, 2, length, length)
    kept = (d.random.random((length, length)) < 0.5) | np.eye(length, dtype=bool)
    deep = d.pick(-1e4, -1e9, -np.inf)
    if d.between(0, 1):
        x = d.net.op("Add", x, d.net.constant(np.where(kept, d.pick(0, 0.5), deep)))
    else:
        x = d.net.op("Where", d.net.constant(kept, "bool"), x, d.net.constant(deep))
    d.net.op("Softmax", x, axis=-1)


def _conv_3d(d, channels, depth):
    groups, stride = d.pick(1, 1, 2), d.between(1, 2)
    weight = d.net.weight(channels, channels // groups, 3, 3, 3)
    bias = [d.noise(channels)] * d.between(0, 1)
    x = d.x(1, channels, depth, *d.sizes(2, 6, 9))
    d.net.op(
        "Conv", x, weight, *bias, strides=[stride] * 3, pads=d.sizes(3, 0, 1) * 2, group=groups
    )


@case
def depth_to_channels(d):
    _conv_3d(d, 4, d.between(3, 6))


@case
def stack_planes(d):
    _conv_3d(d, 16, d.between(40, 43))


@case
def average_by_conv(d):
    kernel, stride = d.pick((2, 1), (3, 1), (5, 1), (5, 2))
    window = {"kernel_shape": [kernel] * 2, "strides": [stride] * 2, "pads": [kernel // 2] * 4}
    x = d.x(1, 16, *d.sizes(2, 100, 110))
    d.net.op("AveragePool", x, count_include_pad=d.between(0, 1), **window)


@case
def fold_scale(d):
    x, pads = (
        d.net.op("Mul", d.image(), d.pick(d.noise(4, 1, 1), d.net.constant(0.3))),
        d.between(0, 1),
    )
    d.conv(
        x if pads else d.net.op("Add", x, d.noise(4, 1, 1)),
        [3, 3],
        groups=d.pick(2, 4),
        pads=[pads] * 4,
    )


@case
def pad_safely(d):
    d.conv(d.image(), [3, 3], pads=d.pick([1, 1, 0, 0], [2, 0, 0, 0], [0, 1, 1, 0]))


@case
def take_in_pad(d):
    x = d.net.op("Pad", d.x(1, 4, 10, 12), d.net.integers(0, 0, 0, 0, 0, 0, 1, 1))
    d.conv(x, [3, 3], [2, 2], pads=[0] * 4)


@case
def pooled_conv_to_gemm(d):
    d.conv(d.net.op("GlobalAveragePool", d.x(1, 4, *d.sizes(2))), [1, 1])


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
