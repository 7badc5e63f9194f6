"""Cases for the rewrites of reductions, products and activations."""

import numpy as np

from rewrite_cases.dice import case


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
