"""Cases as in wrong_value_cases.py, for the faults that were seen on 11_02_04_00 alone."""

import numpy as np

from wrong_value_cases import TYPE_4, WIDE, Case, layer_norm, with_constant

SEEN, RIGHT = "...ENN", "...---"
SWAP = [0, 1, 3, 2]


def new_gelu(n, x):
    step = with_constant(n, "Add", n.op("Erf", with_constant(n, "Div", x, 2**0.5), name="erf"), 1)
    return n.op("Mul", x, with_constant(n, "Mul", step, 0.5))


def column_and_sibling(n, x):
    column = n.op("Reshape", x, n.integers(1, 256, 1))
    return [n.op("Softmax", column, axis=1), n.op("Tanh", column)]


def gate_and_sibling(n, x):
    gate = n.op("Sigmoid", x)
    return [n.op("Tanh", gate), n.op("Mul", x, gate)]


def pooled_gate(n, x):
    return n.op("Conv", n.op("GlobalAveragePool", x), n.weight(6, 2, 1, 1), n.weight(6), group=2)


def pooled_gate_and_sibling(n, x):
    gate = pooled_gate(n, x)
    return [n.op("Tanh", gate), n.op("Reshape", gate, n.integers(1, 2, 3))]


def scaled_concat(n, x, shift, scales):
    """The second Conv has a bias only from the shift that merges into it."""
    first, second = (n.op("Conv", x, n.weight(2, 4, 1, 1)) for _ in range(2))
    joined = n.op("Concat", first, with_constant(n, "Add", second, shift), axis=1)
    return with_constant(n, "Mul", joined, np.reshape(scales, (4, 1, 1)))


def spelled_norm(n, x):
    return n.op("Add", n.op("Mul", layer_norm(n, n.op("Tanh", x)), n.weight(8)), n.weight(8))


def dense_relu(n, x):
    return n.op("Relu", n.op("Add", n.op("MatMul", x, n.weight(8, 6)), n.weight(6)))


def norm(n, x):
    return n.op("InstanceNormalization", x, n.weight(4), n.weight(4))


def turned_product(n, x, first):
    product = n.op("MatMul", n.op("Tanh", x), n.op("Transpose", x, perm=SWAP))
    operands = [n.op("Transpose", product, perm=SWAP), x]
    return n.op("Add", *(operands if first else operands[::-1]))


CASES = [
    Case("values.erf-series", SEEN, new_gelu, soc="am62a"),
    Case("values.erf-series", RIGHT, new_gelu, soc="am62a", options={"tensor_bits": 32}),
    Case("values.erf-series", RIGHT, new_gelu, options={"tensor_bits": 16}),
    Case("values.erf-series", SEEN, new_gelu, soc="am67a", options={"tensor_bits": 16}),
    Case("values.erf-series", SEEN, new_gelu, soc="am67a", options={WIDE: "erf_out"}),
    Case("compile.column-as-row", SEEN, column_and_sibling),
    Case("compile.sigmoid-shared", SEEN, gate_and_sibling),
    Case("values.pooled-grouped-conv", SEEN, pooled_gate_and_sibling),
    Case("values.concat-scale-bias", SEEN, lambda n, x: scaled_concat(n, x, 1, [1, 2, 3, 4])),
    Case("values.concat-scale-bias", RIGHT, lambda n, x: scaled_concat(n, x, 0, [1, 2, 3, 4])),
    Case("values.concat-scale-bias", RIGHT, lambda n, x: scaled_concat(n, x, 1, [1, 2, 1, 2])),
    Case(
        "values.layernorm-fold",
        SEEN,
        lambda n, x: n.op("Gemm", spelled_norm(n, x), n.weight(5, 8), n.weight(5), transB=1),
        shape=(1, 8),
        options=TYPE_4,
    ),
    Case("values.dense-relu", SEEN, lambda n, x: n.op("Relu", spelled_norm(n, x)), options=TYPE_4),
    Case(
        "values.dense-relu",
        SEEN,
        lambda n, x: n.op("Tanh", n.op("ReduceMean", dense_relu(n, x), axes=[2])),
        options=TYPE_4,
    ),
    Case("values.dense-relu", RIGHT, lambda n, x: n.op("Tanh", dense_relu(n, x)), options=TYPE_4),
    Case("values.norm-unsigned", SEEN, lambda n, x: norm(n, n.op("Add", x, n.op("Sigmoid", x)))),
    Case("values.norm-unsigned", RIGHT, lambda n, x: norm(n, n.op("Add", x, n.op("Tanh", x)))),
    Case("values.norm-unsigned", SEEN, lambda n, x: norm(n, n.op("Abs", x)), options=TYPE_4),
    Case("values.norm-unsigned", RIGHT, lambda n, x: norm(n, n.op("Abs", x))),
    Case(
        "values.product-clip",
        RIGHT,
        lambda n, x: n.op("Clip", n.op("Mul", x, n.op("Sigmoid", x)), n.constant(0), n.constant(6)),
    ),
    Case(
        "values.infinite-constant",
        SEEN,
        lambda n, x: n.op("Concat", x, n.constant(np.full((1, 4, 1, 8), -1e38)), axis=2),
    ),
    Case(
        "values.clip-unbounded", "...E..", lambda n, x: n.op("Clip", x, *map(n.constant, (0, 1e38)))
    ),
    Case("compile.matmul-transpose", SEEN, lambda n, x: turned_product(n, x, first=False)),
    Case("compile.matmul-transpose", RIGHT, lambda n, x: turned_product(n, x, first=True)),
    Case("precision.softmax-lanes", "...N--", lambda n, x: n.op("Softmax", x), shape=(1, 17)),
    Case("precision.softmax-lanes", RIGHT, lambda n, x: n.op("Softmax", x), shape=(1, 32)),
    Case("precision.softmax-lanes", RIGHT, lambda n, x: n.op("Softmax", x), shape=(1, 10)),
]
