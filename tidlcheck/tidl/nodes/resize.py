"""The ratios of Resize, Upsample and TFLite's two resizing operators."""

import math
import struct

from tidlcheck.targets.rule_files import table
from tidlcheck.tidl.nodes.operands import Operand, Undetermined
from tidlcheck.tidl.nodes.views import NodeView

_LAST_OPSET_WITHOUT_ROI = 10


def as_float32(number: float) -> float:
    return float(struct.unpack("f", struct.pack("f", number))[0])


def has_old_form(node: NodeView) -> bool:
    """Whether it is an Upsample or a Resize of opset 10, which have no roi and no coordinate mode."""
    return node.node.op == "Upsample" or node.graph.opset <= _LAST_OPSET_WITHOUT_ROI


def size_inputs(node: NodeView) -> dict[str, Operand]:
    """The inputs `scales` and `sizes`, if TIDL can read them and they are not empty."""
    inputs = {"scales": node.input(1 if has_old_form(node) else 2), "sizes": node.input(3)}
    return {
        name: operand
        for name, operand in inputs.items()
        if operand.readable and operand.source and all(operand.source.shape or ())
    }


def axis_ratios(node: NodeView) -> list[float]:
    """The ratio of each axis, with height and width last."""
    if node.graph.format == "tflite":
        sizes = node.input(1).integers()
        if len(sizes) != 2:
            raise Undetermined
        return [size / node.x.size(axis) for axis, size in enumerate(sizes, start=1)]
    given = size_inputs(node)
    if len(given) != 1:
        raise Undetermined
    ((kind, operand),) = given.items()
    values = operand.numbers()
    rank = len(node.x.shape) if "axes" in node.node.attributes else len(values)
    axes = node.attribute("axes") or range(len(values))
    fit = len(axes) == len(values) and all(-rank <= axis < rank for axis in axes)
    if not fit or not all(map(math.isfinite, values)):
        raise Undetermined
    ratios = [1.0] * rank
    for axis, value in zip(axes, values, strict=True):
        ratios[axis] = value if kind == "scales" else as_float32(value / node.x.size(axis))
    return [1.0] * (2 - rank) + ratios


def resize_stages(node: NodeView) -> list[float]:
    """The enlargements that TIDL makes one after another."""
    height, remaining = axis_ratios(node)[-2:]
    large, small = table("resize-stages")
    stages: list[float] = []
    if height == remaining and remaining > large:
        while remaining > small and remaining != large:
            stages.append(large if remaining > large else small)
            remaining /= stages[-1]
    return [*stages, int(remaining) if remaining == int(remaining) else remaining]


def known_stages(node: NodeView) -> list[float]:
    """The stages, or none if the ratio cannot be told."""
    try:
        return resize_stages(node)
    except Undetermined:
        return []
