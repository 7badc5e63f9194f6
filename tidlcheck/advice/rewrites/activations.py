"""Activations and element-wise operators, in terms of those that TIDL has."""

import math
from collections.abc import Callable, Iterator

import numpy as np

from tidlcheck.advice.rewrites import ops
from tidlcheck.advice.rewrites.ops import scalar
from tidlcheck.advice.rewrites.registry import rewrite
from tidlcheck.advice.rewrites.site import Site, Value, require

_MISSING = "op.unsupported op.disabled firmware.too-old activation.chip activation.bits"


def _negated(site: Site, x: Value) -> Value:
    return scalar(site, "Mul", x, -1)


def _softplus(site: Site, x: Value) -> Value:
    """Softplus, in the form that cannot overflow."""
    tail = site.emit(
        "Log", scalar(site, "Add", site.emit("Exp", _negated(site, site.emit("Abs", x))), 1)
    )
    return site.emit("Add", site.emit("Relu", x), tail)


def _elu(site: Site, x: Value, alpha: float) -> Value:
    return site.emit("Elu", x, alpha=alpha)


def _hard_sigmoid(site: Site, x: Value) -> Value:
    sloped = scalar(site, "Mul", x, site.attribute("alpha", 0.2))
    line = scalar(site, "Add", sloped, site.attribute("beta", 0.5))
    if site.opset < 11:
        return site.emit("Clip", line, min=0.0, max=1.0)
    return site.emit("Clip", line, site.constant(0), site.constant(1))


_FORMULAS: dict[str, Callable[[Site, Value], Value]] = {
    "Abs": lambda s, x: s.emit("Add", s.emit("Relu", x), s.emit("Relu", _negated(s, x))),
    "Ceil": lambda s, x: _negated(s, s.emit("Floor", _negated(s, x))),
    "Celu": lambda s, x: scalar(
        s,
        "Mul",
        _elu(s, scalar(s, "Div", x, s.attribute("alpha", 1.0)), 1.0),
        s.attribute("alpha", 1.0),
    ),
    "HardSigmoid": _hard_sigmoid,
    "HardSwish": lambda s, x: s.emit("Mul", x, s.emit("HardSigmoid", x, alpha=1 / 6, beta=0.5)),
    "Mish": lambda s, x: s.emit("Mul", x, s.emit("Tanh", _softplus(s, x))),
    "Neg": _negated,
    "Reciprocal": lambda s, x: s.first_of(
        lambda: scalar(s, "Pow", x, -1), lambda: s.emit("Div", s.constant(1), x)
    ),
    "Selu": lambda s, x: scalar(
        s, "Mul", _elu(s, x, s.attribute("alpha", 1.67326319)), s.attribute("gamma", 1.05070102)
    ),
    "Softplus": _softplus,
    "Softsign": lambda s, x: s.emit("Div", x, scalar(s, "Add", s.emit("Abs", x), 1)),
    "Swish": lambda s, x: s.emit(
        "Mul", x, s.emit("Sigmoid", scalar(s, "Mul", x, s.attribute("alpha", 1)))
    ),
    "Tanh": lambda s, x: scalar(
        s, "Add", scalar(s, "Mul", s.emit("Sigmoid", scalar(s, "Mul", x, 2)), 2), -1
    ),
}


@rewrite(
    " ".join(_FORMULAS),
    f"{_MISSING} fault.hardsigmoid-beta",
    "Spelled out an activation with simpler operators",
)
def spell_out_activation(site: Site) -> Value:
    return _FORMULAS[site.op](site, site.x)


@rewrite("Gelu", _MISSING, "Spelled out Gelu, in the form that the node names")
def spell_out_gelu(site: Site) -> Value:
    x = site.x
    if site.attribute("approximate") != "tanh":
        return ops.gelu(site, x)
    square = scalar(site, "Mul", site.emit("Mul", x, x), 0.044715)
    cubic = site.emit("Mul", x, scalar(site, "Add", square, 1))
    step = site.emit("Tanh", scalar(site, "Mul", cubic, math.sqrt(2 / math.pi)))
    return scalar(site, "Mul", site.emit("Mul", x, scalar(site, "Add", step, 1)), 0.5)


def _bounds(clip: Site) -> Iterator[tuple[str, float]]:
    """The operator and the number for each finite bound."""
    for position, (name, op) in enumerate((("min", "Max"), ("max", "Min")), start=1):
        bound = clip.scalar(position) if clip.has(position) else clip.attribute(name)
        if bound is not None and abs(bound) < np.finfo(np.float32).max:
            yield op, bound


@rewrite(
    "Clip", "clip.range values.clip-unbounded values.clip-lopsided", "Clipped with Max and Min"
)
def clip_by_max_and_min(site: Site) -> Value:
    x = site.x
    for op, bound in _bounds(site):
        x = site.emit("Relu", x) if (op, bound) == ("Max", 0) else scalar(site, op, x, bound)
    return x


@rewrite(
    "Relu Clip",
    "values.patch-conv-relu values.relu-after-silu values.layernorm-fold values.dense-relu",
    "Wrote a Relu or a Clip with Max, which merges into nothing",
    precedence=3,
)
def relu_by_max(site: Site) -> Value:
    x = site.x
    with site.judging("as it is"):
        for op, bound in _bounds(site) if site.op == "Clip" else [("Max", 0.0)]:
            x = scalar(site, op, x, bound)
    return x


@rewrite("Div", "values.constant-first", "Divided by multiplying with the inverse", precedence=5)
def divide_by_inverse(site: Site) -> Value:
    dividend, divisor = site.inputs
    if divisor.operand.tensor.stored:
        return site.emit("Mul", dividend, site.constant(1 / site.array(1)))
    inverse = scalar(site, "Pow", divisor, -1)
    is_one = dividend.rank <= divisor.rank and site.array(0).ravel().tolist() == [1]
    return inverse if is_one else site.emit("Mul", inverse, dividend)


@rewrite(
    "Sum Mean Max Min",
    "eltwise.input-count op.unsupported",
    "Chained nodes of two inputs",
    precedence=1,
)
def chain_pairs(site: Site) -> Value:
    require(site.op == "Mean" or len(site.inputs) != 2)
    result = ops.combine(site, "Add" if site.op in ("Sum", "Mean") else site.op, site.inputs)
    return scalar(site, "Mul", result, 1 / len(site.inputs) if site.op == "Mean" else 1)


@rewrite(
    "Sub Min Max",
    "firmware.too-old eltwise.variable-operands op.unsupported fault.layernorm-part "
    "values.constant-first",
    "Wrote Sub, Min or Max with a negation",
    precedence=2,
)
def by_negating(site: Site) -> Value:
    require(len(site.inputs) == 2)
    left = site.x

    def negated(position: int) -> Value:
        value = site.input(position)
        is_stored = value.operand.tensor.stored
        return site.constant(-site.array(position)) if is_stored else _negated(site, value)

    if site.op == "Sub":
        addends = left, negated(1)
        return site.emit("Add", *(addends[::-1] if left.operand.tensor.stored else addends))

    def by_max() -> Value:
        require(site.op == "Min")
        return _negated(site, site.emit("Max", negated(0), negated(1)))

    def by_relu() -> Value:
        site.require_moderate()
        # Added to a large constant, the variable would be rounded away, so it is the base.
        base = int(left.operand.tensor.stored)
        lesser = base if site.op == "Max" else 1 - base
        gap = site.emit("Relu", site.emit("Add", negated(lesser), site.input(1 - lesser)))
        return site.emit("Add", site.input(base), gap if site.op == "Max" else _negated(site, gap))

    return site.first_of(by_max, by_relu)


@rewrite(
    "Add Sub Mul Div Sum Max Min",
    "eltwise.channel-broadcast",
    "Expanded one side of a broadcast that would widen the channels",
    precedence=3,
)
def widen_constant(site: Site) -> Value:
    inputs = site.inputs
    require(len(inputs) == 2 and len(site.shape) >= 3)
    place = int(inputs[1].operand.kind == "constant")
    wide = next((axis for axis in (-1, -2) if site.shape[axis] > 1), None)
    if wide is None:
        wide_input = site.emit(
            "Expand", inputs[1 - place], ops.indices(site, *site.shape), shape=site.shape
        )
        inputs[1 - place] = ops.restate_shape(site, wide_input)
    else:
        inputs[place] = site.constant(site.array(place).repeat(site.shape[wide], wide))
    return site.emit_same_op(*inputs)


@rewrite("PRelu", "prelu.slope-shape input.not-constant", "Spelled out PRelu with Relu")
def spell_out_prelu(site: Site) -> Value:
    below = site.emit(
        "Mul", _negated(site, site.emit("Relu", _negated(site, site.x))), site.input(1)
    )
    return site.emit("Add", site.emit("Relu", site.x), below)


@rewrite(
    "Pow",
    "op.unsupported op.misread fault.layernorm-part values.pattern-constants",
    "Wrote a small whole power as products",
)
def power_by_products(site: Site) -> Value:
    exponent = site.scalar(1)
    require(exponent in (2, 3, 4))
    return ops.combine(site, "Mul", [site.x] * int(exponent))
