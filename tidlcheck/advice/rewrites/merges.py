"""Forms that keep the import from a merge that it gets wrong."""

import math
from collections.abc import Iterator

import numpy as np

from tidlcheck.advice.rewrites import ops
from tidlcheck.advice.rewrites.registry import rewrite
from tidlcheck.advice.rewrites.site import Site, Value, require, require_room
from tidlcheck.base.terms import DEFAULT_EPSILON
from tidlcheck.tidl.rulebook.facts.dense import is_column


def _factors(site: Site, names: tuple[str, ...], depth: int) -> Iterator[str]:
    for name in names:
        node = site.view.graph.producers.get(name)
        is_inner = depth and node and len(site.view.graph.consumers(name)) == 1
        if node and is_inner and node.op == "Mul":
            yield from _factors(site, node.inputs, depth - 1)
        else:
            yield name


def _split_off_number(site: Site, name: str, *operators: str) -> tuple[str, float]:
    """The variable and the number that one of these operators joins. A Div gives the inverse."""
    node = site.producer(name, *operators)
    first, second = node.inputs
    if node.op != "Div" and site.view.graph.tensors[first].stored:
        first, second = second, first
    number = site.number(second)
    require(number)
    return first, 1 / number if node.op == "Div" else number


@rewrite(
    "Mul", "values.erf-series", "Reordered a GELU into the pattern that TIDL knows", precedence=6
)
def reorder_gelu(site: Site) -> Value:
    graph = site.view.graph
    factors = list(_factors(site, site.view.node.inputs, depth=1))
    scale = math.prod(site.number(name) for name in factors if graph.tensors[name].stored)
    variables = [name for name in factors if not graph.tensors[name].stored]
    require(len(variables) == 2)

    def with_step(step: str, x: str) -> Value:
        erf, one = _split_off_number(site, step, "Add")
        scaled = site.producer(erf, "Erf").inputs[0]
        source, factor = _split_off_number(site, scaled, "Div", "Mul")
        require(source == x and one == 1 and math.isclose(factor, math.sqrt(0.5), rel_tol=1e-6))
        return ops.scalar(site, "Mul", ops.gelu(site, site.value(x)), 2 * scale)

    return site.first_of(lambda: with_step(*variables), lambda: with_step(*variables[::-1]))


@rewrite("MatMul", "compile.column-as-row", "Multiplied a row in place of a column", precedence=4)
def multiply_as_row(site: Site) -> Value:
    left, right = site.inputs
    require(min(left.rank, right.rank) > 1)
    require(is_column(left.shape) if right.operand.tensor.stored else right.shape[-2] > 1)
    return ops.matmul(site, left, right)


@rewrite(
    "Conv", "values.patch-conv-bias", "Gave a patch convolution a bias of zeros", precedence=14
)
def add_zero_bias(site: Site) -> Value:
    require(not site.has(2))
    return site.emit_same_op(site.x, site.input(1), site.constant(np.zeros(site.shape[1])))


@rewrite(
    "Conv", "values.pooled-grouped-conv", "Wrote a grouped 1x1 Conv with one group", precedence=15
)
def join_groups(site: Site) -> Value:
    blocks = site.array(1)
    groups = site.attribute("group", 1)
    shape = (len(blocks), site.x.shape[1], 1, 1)
    require(blocks.shape[1:] == (shape[1] // groups, 1, 1) and not len(blocks) % groups)
    require_room(shape)
    by_group = blocks.reshape(groups, -1, 1, blocks.shape[1])
    weight = by_group * np.eye(groups, dtype=blocks.dtype)[:, None, :, None]
    return site.emit_same_op(site.x, site.constant(weight.reshape(shape)), site.input(2), group=1)


@rewrite(
    "Concat",
    "values.concat-scale-bias",
    "Put a Reshape between a Concat and its scale",
    precedence=2,
)
def reshape_after_concat(site: Site) -> Value:
    return ops.restate_shape(site, site.emit_same_op())


@rewrite("Clip", "values.product-clip", "Put a Reshape between a Mul and its Clip", precedence=2)
def reshape_before_clip(site: Site) -> Value:
    return site.emit_same_op(ops.restate_shape(site, site.x), *site.inputs[1:])


@rewrite(
    "Mul",
    "compile.sigmoid-shared",
    "Put a Reshape before a gate, so that it is no SiLU",
    precedence=7,
)
def reshape_gated(site: Site) -> Value:
    made_by = [site.view.graph.producers.get(name) for name in site.view.node.inputs]
    is_gate = [node is not None and node.op == "Sigmoid" for node in made_by]
    require(sorted(is_gate) == [False, True])
    gate, gated = site.inputs if is_gate[0] else site.inputs[::-1]
    require(not gated.operand.tensor.stored)
    return site.emit("Mul", ops.restate_shape(site, gated), gate)


@rewrite(
    "InstanceNormalization LayerNormalization",
    "values.norm-unsigned",
    "Doubled a norm's input, which gives it a sign",
    precedence=5,
)
def double_before_norm(site: Site) -> Value:
    doubled = ops.scalar(site, "Mul", site.x, 2)
    epsilon = 4 * site.attribute("epsilon", DEFAULT_EPSILON)
    return site.emit_same_op(doubled, *site.inputs[1:], epsilon=epsilon)


@rewrite("Gemm", "values.layernorm-fold", "Transposed a Gemm's weights", precedence=2)
def transpose_weights(site: Site) -> Value:
    require(site.attribute("transB") and site.input(1).rank == 2)
    return site.emit_same_op(site.x, site.constant(site.array(1).T), site.input(2), transB=0)


@rewrite(
    "Transpose",
    "compile.matmul-transpose",
    "Swapped a MatMul's operands for its Transpose",
    precedence=3,
)
def swap_operands(site: Site) -> Value:
    product = site.producer(site.x.name, "MatMul")
    left = site.value(product.inputs[0])
    right = site.value(site.producer(product.inputs[1], "Transpose").inputs[0])
    require(left.rank > 1)
    order = [*range(left.rank - 2), left.rank - 1, left.rank - 2]
    if left.operand.tensor.stored:
        return ops.matmul(
            site, right, site.constant(site.values(left.operand.tensor).transpose(order))
        )
    return ops.matmul(site, right, ops.transpose(site, left, order))
