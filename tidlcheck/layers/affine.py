"""Runs of scales and shifts, and the convolutions that the import merges them into."""

import math
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from tidlcheck.graph import Node
from tidlcheck.layers.wiring import Wiring
from tidlcheck.nodes.kernel import CONVOLUTIONS, DECONVOLUTIONS, weight_dims
from tidlcheck.nodes.operands import Operand, Undetermined
from tidlcheck.nodes.views import NodeView
from tidlcheck.targets.target import Target

_ARITHMETIC = ("Add", "Sub", "Mul", "Div", "ADD", "SUB", "MUL", "DIV")
_EPSILON = 1e-5
ScaleShift = tuple[float, float]


@dataclass(frozen=True, eq=False)
class AffineStep:
    nodes: tuple[Node, ...]  # each the only use of the one before
    merged_into: Node | None  # the convolution or Concat before it, which takes it without harm
    folded_into: Node | None  # the convolution after it


def fold_is_on(target: Target) -> bool:
    by_scale_type = target.release.scale_type_4_stops_fold and (
        target.options.number("quantization_scale_type") == 4
    )
    return target.options.number("pre_batchnorm_fold") != 0 and not by_scale_type


def affine_steps(wiring: Wiring, in_patterns: Collection[Node]) -> Iterator[AffineStep]:
    affine = {n for n in wiring.nodes if n not in in_patterns and is_affine(wiring.view(n))}
    for first in (n for n in wiring.nodes if n in affine and wiring.sole_feeder(n) not in affine):
        nodes = [first]
        while (following := wiring.only_use(nodes[-1])) and following in affine:
            nodes.append(following)
        if all(node.op != "Conv" for node in nodes) and (host := _host(wiring, first)):
            yield AffineStep(tuple(nodes), host, None)
            continue
        reader = wiring.only_use(nodes[-1], *CONVOLUTIONS)
        folds = reader and wiring.data(reader) == nodes[-1].outputs[0]
        yield AffineStep(
            tuple(nodes), None, reader if folds and fold_is_on(wiring.context.target) else None
        )


def _host(wiring: Wiring, first: Node) -> Node | None:
    def takes_steps(node: Node | None) -> bool:
        return (
            node is not None
            and node.op in (*CONVOLUTIONS, *DECONVOLUTIONS)
            and not is_unit_conv(wiring.view(node))
            and wiring.only_use(node) is not None
        )

    feeder = wiring.sole_feeder(first)
    if feeder and feeder.op == "Concat":
        return feeder if all(takes_steps(wiring.producer(name)) for name in feeder.inputs) else None
    return feeder if takes_steps(feeder) else None


def is_unit_conv(node: NodeView) -> bool:
    """1x1 at stride 1, with a group for each channel: no more than a scale and a shift."""
    return (
        node.node.op == "Conv"
        and node.release.unit_conv_is_scale
        and node.input(1).kind == "constant"
        and weight_dims(node) == (node.attribute("group", 1), 1, 1, 1)
        and set(node.attribute("strides", ())) <= {1}
    )


def is_affine(node: NodeView) -> bool:
    if node.node.op in _ARITHMETIC:
        return len(node.variables) == len(node.constants) == 1 and has_channel_constant(node)
    return node.node.op == "BatchNormalization" or is_unit_conv(node)


def has_channel_constant(node: NodeView) -> bool:
    """Whether the constant is one value, or varies only along the variable's channels."""
    shape, data = node.constant(0).listed_shape, node.x.listed_shape
    axis = -1 if node.graph.format == "tflite" else -3
    size = math.prod(shape)
    return size == 1 or (min(len(shape), len(data)) >= -axis and shape[axis] == data[axis] == size)


def scales_and_shifts(wiring: Wiring, step: AffineStep) -> list[ScaleShift]:
    """The step's scale and shift: one pair, or one for each channel."""
    total: list[ScaleShift] = [(1.0, 0.0)]
    for node in step.nodes:
        pairs = _by_channel(total, _own_pairs(wiring.view(node)))
        total = [(a * c, b * c + d) for (a, b), (c, d) in pairs]
    return total


def _own_pairs(node: NodeView) -> list[ScaleShift]:
    op = node.node.op
    if op == "Conv":
        bias = node.input(2)
        return list(_by_channel(_floats(node.input(1)), _floats(bias) if bias.named else [0.0]))
    if op == "BatchNormalization":
        epsilon = node.attribute("epsilon", _EPSILON)
        columns = _by_channel(*(_floats(node.input(position)) for position in (1, 2, 3, 4)))
        scaled = (
            (gain * _inverse(math.sqrt(abs(var + epsilon))), b, m) for gain, b, m, var in columns
        )
        return [(scale, bias - mean * scale) for scale, bias, mean in scaled]
    values = _floats(node.constant(0))
    if op == "Sub":
        reversed_order = node.input(0).kind == "constant"
        return [(-1.0, value) if reversed_order else (1.0, -value) for value in values]
    if op == "Add":
        return [(1.0, value) for value in values]
    return [(value if op == "Mul" else _inverse(value), 0.0) for value in values]


def _inverse(number: float) -> float:
    return 1 / number if number else 0.0


def _floats(operand: Operand) -> list[float]:
    if not operand.readable:
        raise Undetermined
    return operand.numbers()


def _by_channel(*columns: Sequence[Any]) -> Iterator[Any]:
    """Rows from columns that have one entry, or one for each channel."""
    count = max(map(len, columns))
    if any(len(column) not in (1, count) for column in columns):
        raise Undetermined
    return zip(*(list(c) * count if len(c) == 1 else c for c in columns), strict=True)
