"""Activations and element-wise operators."""

from math import prod
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tidlcheck.advice.rewrites.registry import rewrite
from tidlcheck.advice.rewrites.site import Site, Value, require
from tidlcheck.advice.rewrites.tflite import ops
from tidlcheck.advice.rewrites.tflite.ops import FUSED, at_rank_4, join
from tidlcheck.base.terms import Shape

_MISSING = "op.unsupported"
_LOST = "values.activation-lost"
_MISREAD = "values.activation-parameter compile.range-missing"
_WITH_ACTIVATIONS = "AVERAGE_POOL_2D CONV_2D DEPTHWISE_CONV_2D FULLY_CONNECTED MAX_POOL_2D"


@rewrite("HARD_SWISH", _MISSING, "Spelled out HARD_SWISH")
def hard_swish_spelled_out(site: Site) -> Value:
    def compute(x: Value) -> Value:
        # A last MUL by 1/6 would be lost before a depthwise convolution.
        return join(site, "MUL", x, join(site, "MUL", join(site, "ADD", x, 3, "RELU6"), 1 / 6))

    return at_rank_4(site, compute)


@rewrite("RELU6 RELU_N1_TO_1", _MISSING, "Fused an activation into a layer that TIDL keeps")
def activation_fused(site: Site) -> Value:
    return ops.activated(site, site.x, site.op)


@rewrite("NEG SQUARE", _MISSING, "Wrote NEG or SQUARE as a MUL")
def as_product(site: Site) -> Value:
    return at_rank_4(site, lambda x: join(site, "MUL", x, -1 if site.op == "NEG" else x))


@rewrite("PRELU", _MISREAD, "Spelled out PRELU")
def prelu_spelled_out(site: Site) -> Value:
    slopes = ops.floats(site, 1)

    def compute(x: Value) -> Value:
        below = join(site, "MUL", join(site, "MUL", x, -1, "RELU"), _as_map(site, -slopes, x.shape))
        return join(site, "ADD", site.emit("RELU", x), below)

    return at_rank_4(site, compute)


@rewrite("ELU", _MISREAD, "Spelled out ELU through LOGISTIC")
def elu_spelled_out(site: Site) -> Value:
    def compute(x: Value) -> Value:
        share = site.emit("LOGISTIC", join(site, "MUL", join(site, "MUL", x, -1, "RELU"), -1))
        rest = join(site, "ADD", join(site, "MUL", share, -1), 1)
        total = join(site, "ADD", site.emit("RELU", x), join(site, "DIV", share, rest))
        return join(site, "ADD", total, -1)

    return at_rank_4(site, compute)


@rewrite(
    "SUB",
    "values.sub-as-add compile.constant-operand eltwise.channel-broadcast",
    "Wrote a SUB as an ADD",
)
def sub_as_add(site: Site) -> Value:
    x, y = site.inputs
    if y.operand.tensor.stored:
        return join(site, "ADD", x, -ops.floats(site, 1), ops.fused(site))
    return join(site, "ADD", join(site, "MUL", y, -1), x, ops.fused(site))


@rewrite(
    "ADD DIV MUL",
    "values.step-lost values.broadcast-layout eltwise.channel-broadcast",
    "Moved an element-wise operator to rank 4",
)
def arithmetic_at_rank_4(site: Site) -> Value:
    result = ops.rank_4(site.shape)

    def as_map(position: int, value: Value) -> Value:
        if value.operand.tensor.stored:
            return _as_map(site, ops.floats(site, position), result)
        shape = ops.rank_4(value.shape)
        is_map = value.rank == 4 and prod(shape[1:3]) > 1  # one pixel may be a dense layer's row
        return value if is_map else ops.reshape(site, value, shape)

    x, y = (as_map(*each) for each in enumerate(site.inputs))
    return ops.shaped(site, join(site, site.op, x, y, ops.fused(site)), site.shape)


def _as_map(site: Site, values: NDArray[Any], full: Shape) -> Value:
    """A constant of one value, or of rank 4 with all the channels and no lone axis beside them."""
    if values.size == 1:
        return site.constant(values.item())
    shape = ops.rank_4(values.shape)
    is_by_channel = prod(shape[:3]) == 1
    wanted = shape if is_by_channel else (shape[0], *full[1:])
    return site.constant(np.broadcast_to(values.reshape(shape), wanted))


@rewrite(_WITH_ACTIVATIONS, _LOST, "Gave a lost activation a layer of its own", precedence=0)
def activation_apart(site: Site) -> Value:
    return ops.activated(site, site.emit_same_op(fused_activation_function="NONE"), ops.fused(site))


@rewrite("ADD DIV MUL", _LOST, "Moved an activation to a layer that TIDL keeps", precedence=0)
def activation_carried(site: Site) -> Value:
    activation = ops.fused(site)
    constants = [operand.array() for operand in site.view.constants]
    is_idle = any((values == (site.op != "ADD")).all() for values in constants)
    x = Value(site.view.x) if is_idle else site.emit_same_op(fused_activation_function="NONE")
    if activation != "RELU":
        return ops.activated(site, x, activation)
    # A RELU node would take the place of a SiLU, or of a RELU6.
    return ops.shaped(
        site, ops.carried(site, ops.shaped(site, x, ops.rank_4(x.shape)), "RELU"), x.shape
    )


@rewrite("RELU", _LOST, "Kept a RELU from replacing the activation before it")
def relu_apart(site: Site) -> Value:
    before = site.view.graph.producers.get(site.x.name)
    if before and before.attributes.get(FUSED) == "RELU6":
        return site.x
    return at_rank_4(site, lambda x: ops.carried(site, x, "RELU"))


@rewrite("MUL", "compile.sigmoid-shared", "Gave a SiLU a LOGISTIC of its own", precedence=2)
def own_logistic(site: Site) -> Value:
    producers = site.view.graph.producers
    names = site.view.node.inputs
    gates = (producers[name] for name in names if name in producers)
    gated = [gate.inputs[0] for gate in gates if gate.op == "LOGISTIC" and gate.inputs[0] in names]
    require(gated)
    x = site.value(gated[0])
    return join(site, "MUL", x, site.emit("LOGISTIC", x), ops.fused(site))


@rewrite(
    "SOFTMAX",
    "values.softmax-axis values.activation-parameter",
    "Gave a SOFTMAX one row, and a beta of 1",
)
def softmax_on_row(site: Site) -> Value:
    x = site.x
    require(x.rank and prod(x.shape[:-1]) == 1)
    if (beta := site.attribute("beta", 1.0)) != 1:
        x = join(site, "MUL", ops.reshape(site, x, ops.rank_4(x.shape)), beta)
    row = ops.reshape(site, x, (1, x.shape[-1]))
    return ops.shaped(site, site.emit("SOFTMAX", row, beta=1.0), site.shape)
