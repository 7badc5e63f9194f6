"""Normalisations: into LayerNormalization over the last axis where that is offloaded, or spelled out."""

from math import prod

import numpy as np

from tidlcheck.advice.rewrites import ops
from tidlcheck.advice.rewrites.registry import rewrite
from tidlcheck.advice.rewrites.site import NOTHING, Site, Value, require
from tidlcheck.base import bounds
from tidlcheck.base.terms import DEFAULT_EPSILON
from tidlcheck.model.graph import Node
from tidlcheck.tidl.nodes.axes import axes

_FIRST_OPSET_WITH_LAYER_NORM = 17


def _standardise(site: Site, x: Value, epsilon: float) -> Value:
    """Gives the last axis a mean of 0 and a variance of 1."""
    require(x.shape[-1] > 1)  # one value has nothing to reduce, so it would be no pattern

    def in_one_node() -> Value:
        require(site.opset >= _FIRST_OPSET_WITH_LAYER_NORM)
        ones, zeros = (site.constant(np.broadcast_to(value, x.shape[-1])) for value in (1, 0))
        with site.judging("as it is"):
            return site.emit("LayerNormalization", x, ones, zeros, axis=-1, epsilon=epsilon)

    return site.first_of(in_one_node, lambda: _spelled_out(site, x, epsilon))


def _spelled_out(site: Site, x: Value, epsilon: float) -> Value:
    release = site.view.release
    fuses = "layernorm" in release.patterns and not release.layernorm_axes_input
    # With Pow, TIDL would try to fuse the pattern, and from opset 18 crash on it.
    with_pow = not (fuses and site.opset >= ops.FIRST_OPSET_WITH_AXES_INPUT)
    with site.judging("in a LayerNorm"):
        centred = site.emit("Sub", x, ops.reduce(site, "ReduceMean", x, -1))
        return _by_root_mean_square(site, centred, epsilon, with_pow=with_pow)


def _by_root_mean_square(
    site: Site, x: Value, epsilon: float, *, with_pow: bool, axis: int = -1
) -> Value:
    square = ops.scalar(site, "Pow", x, 2) if with_pow else site.emit("Mul", x, x)
    mean = ops.reduce(site, "ReduceMean", square, axis)
    return site.emit("Div", x, site.emit("Sqrt", ops.scalar(site, "Add", mean, epsilon)))


def _scale_and_shift(site: Site, x: Value, scale: Value, shift: Value) -> Value:
    x = site.emit("Mul", x, scale)
    return x if shift is NOTHING else site.emit("Add", x, shift)


@rewrite(
    "Div",
    "fusion.layernorm-crash values.layernorm-axis",
    "Replaced a spelled-out LayerNorm by one LayerNormalization",
    precedence=4,
)
def join_layer_norm(site: Site) -> Value:
    def behind(node: Node, position: int, op: str) -> Node:
        return site.producer(node.inputs[position], op)

    subtract = behind(site.view.node, 0, "Sub")
    add = behind(behind(site.view.node, 1, "Sqrt"), 0, "Add")
    mean = behind(subtract, 1, "ReduceMean")
    variance = behind(add, 0, "ReduceMean")
    power = behind(variance, 0, "Pow")
    x = site.value(subtract.inputs[0])
    require(site.number(power.inputs[1]) == 2 and power.inputs[0] == subtract.id)
    require(mean.inputs[0] == x.name and x.rank)
    reduced = [
        sorted(axis % x.rank for axis in axes(site.view.of(node))) for node in (mean, variance)
    ]
    require(reduced[0])
    first, last = reduced[0][0], reduced[0][-1]
    require(reduced == [list(range(first, last + 1))] * 2)
    require(all(node.attributes.get("keepdims", 1) for node in (mean, variance)))
    epsilon = site.number(add.inputs[1])
    if reduced[0] == [x.rank - 1]:
        return _standardise(site, x, epsilon)
    columns = ops.reshape(site, x, ops.outer_and_inner(x.shape, first, last))
    if site.opset < _FIRST_OPSET_WITH_LAYER_NORM:
        # The runtime would cancel Transposes around spelled-out nodes. Without Pow they are no pattern.
        centred = site.emit("Sub", columns, ops.reduce(site, "ReduceMean", columns, 1))
        normal = _by_root_mean_square(site, centred, epsilon, with_pow=False, axis=1)
        return ops.reshape(site, normal, x.shape)
    rows = ops.transpose(site, columns, (0, 2, 1))
    return ops.reshape(
        site, ops.transpose(site, _standardise(site, rows, epsilon), (0, 2, 1)), x.shape
    )


@rewrite(
    "LayerNormalization",
    "layernorm.axis norm.param-shape input.not-constant op.unsupported",
    "Normalised over one last axis, with the scale and the bias as nodes if need be",
)
def layer_norm_on_last_axis(site: Site) -> Value:
    x = site.x
    axis = site.axis(-1)

    def with_axis_written() -> Value:
        with site.judging("as it is"):
            return site.emit_same_op(axis=axis - x.rank)

    def flattened() -> Value:
        rows = ops.reshape(site, x, (*x.shape[:axis], prod(x.shape[axis:])))
        normal = ops.reshape(
            site, _standardise(site, rows, site.attribute("epsilon", DEFAULT_EPSILON)), x.shape
        )
        return _scale_and_shift(site, normal, site.input(1), site.input(2))

    return site.first_of(with_axis_written, flattened)


@rewrite(
    "GroupNormalization InstanceNormalization",
    "op.unsupported firmware.too-old",
    "Normalised each group of channels as one row",
)
def group_norm_as_layer_norm(site: Site) -> Value:
    x = site.x
    require(x.rank >= 2)
    batch, channels = x.shape[:2]
    groups = site.attribute("num_groups", channels)
    require(groups > 0 and {site.input(1).shape, site.input(2).shape} <= {(channels,), (groups,)})
    require(not channels % groups)
    rows = ops.reshape(site, x, (batch, groups, prod(x.shape[1:]) // groups))
    normal = ops.reshape(
        site, _standardise(site, rows, site.attribute("epsilon", DEFAULT_EPSILON)), x.shape
    )
    # Before opset 21 GroupNormalization has one scale for each group.
    arrays = (
        site.array(position).repeat(channels // site.input(position).shape[0])
        for position in (1, 2)
    )
    scale, shift = (site.constant(array.reshape(channels, *[1] * (x.rank - 2))) for array in arrays)
    return _scale_and_shift(site, normal, scale, shift)


@rewrite("RMSNormalization", "op.unsupported op.disabled", "Spelled out RMSNormalization")
def spell_out_rms_norm(site: Site) -> Value:
    x = site.x
    axis = site.axis(-1)
    rows = ops.reshape(site, x, (*x.shape[:axis], prod(x.shape[axis:])))
    normal = _by_root_mean_square(
        site, rows, site.attribute("epsilon", DEFAULT_EPSILON), with_pow=False
    )
    return site.emit("Mul", ops.reshape(site, normal, x.shape), site.input(1))


@rewrite("LpNormalization", "op.unsupported", "Spelled out LpNormalization")
def spell_out_lp_norm(site: Site) -> Value:
    x = site.x
    order = site.attribute("p", 2)
    terms = site.emit("Abs", x) if order == 1 else site.emit("Mul", x, x)
    total = ops.reduce(site, "ReduceSum", terms, site.axis(-1))
    # The runtime gives 0 where all values are 0.
    total = ops.scalar(site, "Max", total, float(np.finfo(np.float32).tiny))
    return site.emit("Div", x, total if order == 1 else site.emit("Sqrt", total))


@rewrite(
    "LRN", "op.unsupported", "Spelled out LRN, with a MatMul for its sum over neighbouring channels"
)
def spell_out_response_norm(site: Site) -> Value:
    x = site.x
    size = site.attribute("size")
    require(x.rank >= 2 and 0 < size <= bounds.MAX_POSITIONS)
    ones = ops.zero_matrix(x.shape[1], x.shape[1]) + site.attribute("alpha", 1e-4) / size
    band = np.triu(np.tril(ones, size // 2), -((size - 1) // 2))
    energy = ops.matmul_along(site, site.emit("Mul", x, x), 1, band)
    base = ops.scalar(site, "Add", energy, site.attribute("bias", 1))
    return site.emit("Div", x, ops.scalar(site, "Pow", base, site.attribute("beta", 0.75)))
