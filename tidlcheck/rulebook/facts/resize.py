"""Facts about Resize, Upsample and TFLite's two resizing operators."""

import math
import struct

from tidlcheck.nodes.operands import Operand, Undetermined
from tidlcheck.nodes.views import NodeView
from tidlcheck.rulebook.facts.registry import fact
from tidlcheck.targets.rule_files import table

_LAST_OPSET_WITHOUT_ROI = 10


def as_float32(number: float) -> float:
    return float(struct.unpack("f", struct.pack("f", number))[0])


def _given(node: NodeView) -> dict[str, Operand]:
    old = node.node.op == "Upsample" or node.graph.opset <= _LAST_OPSET_WITHOUT_ROI
    inputs = {"scales": node.input(1 if old else 2), "sizes": node.input(3)}
    return {
        name: operand
        for name, operand in inputs.items()
        if operand.readable and operand.source and all(operand.source.shape or ())
    }


def _all_ratios(node: NodeView) -> list[float]:
    """By axis, with height and width last."""
    if node.graph.format == "tflite":
        return [
            new / old for new, old in zip(node.input(1).numbers(), node.x.shape[1:3], strict=True)
        ]
    given = _given(node)
    if len(given) != 1:
        raise Undetermined
    ((kind, operand),) = given.items()
    values = operand.numbers()
    axes = node.attribute("axes")
    ratios = [1.0] * (len(values) if axes is None else len(node.x.shape))
    for axis, value in zip(axes or range(len(values)), values, strict=True):
        ratios[axis] = value if kind == "scales" else as_float32(value / node.x.size(axis))
    return [1.0] * (2 - len(ratios)) + ratios


def resize_stages(node: NodeView) -> list[float]:
    """The enlargements that TIDL makes one after another."""
    height, left = _all_ratios(node)[-2:]
    large, small = table("resize-stages")
    stages: list[float] = []
    if height == left and large < left < math.inf:
        while left > small and left != large:
            stages.append(large if left > large else small)
            left /= stages[-1]
    return [*stages, int(left) if left == int(left) else left]


@fact
def resize_given_by(node: NodeView) -> str:
    """The input that gives the new size."""
    given = _given(node)
    return "both" if len(given) == 2 else next(iter(given), "missing")


@fact
def resize_entries_fit(node: NodeView) -> bool:
    """It has scales or sizes, with one entry for each axis."""
    axes = node.attribute("axes")
    wanted = len(axes) if axes is not None else len(node.x.shape) if node.variables else 4
    return [len(operand.numbers()) for operand in _given(node).values()] == [wanted]


@fact
def resize_mode(node: NodeView) -> str:
    """The mode."""
    if node.graph.format == "tflite":
        return "linear" if node.node.op == "RESIZE_BILINEAR" else "nearest"
    return str(node.attribute("mode", "nearest" if node.node.op == "Resize" else "omitted"))


@fact
def coordinate_mode(node: NodeView) -> str:
    """The coordinate mode."""
    return str(node.attribute("coordinate_transformation_mode", "half_pixel"))


@fact
def nearest_mode(node: NodeView) -> str:
    """The rounding."""
    return str(node.attribute("nearest_mode", "round_prefer_floor"))


@fact
def ratios(node: NodeView) -> str:
    """The ratios."""
    ratios = _all_ratios(node)
    return "x".join(
        f"{ratio:.4g}" for ratio in (ratios if resizes_outer_axis(node) else ratios[-2:])
    )


@fact
def ratio(node: NodeView) -> float:
    """The width's ratio."""
    return _all_ratios(node)[-1]


@fact
def smaller_ratio(node: NodeView) -> float:
    """The smaller of the two ratios."""
    return min(_all_ratios(node)[-2:])


@fact
def ratios_equal(node: NodeView) -> bool:
    """Height and width have one ratio."""
    return len(set(_all_ratios(node)[-2:])) == 1


@fact
def resizes_outer_axis(node: NodeView) -> bool:
    """It resizes an axis before the last two."""
    return any(ratio != 1 for ratio in _all_ratios(node)[:-2])


@fact
def ratio_is_power_of_two(node: NodeView) -> bool:
    """The ratio is a power of two."""
    return ratio(node) > 0 and as_float32(math.log2(ratio(node))).is_integer()


@fact
def output_plane_sides(node: NodeView) -> tuple[int, ...]:
    """The output's height and width."""
    return node.output_shape[-2:]


@fact
def interpolates(node: NodeView) -> bool:
    """It enlarges more than one pixel."""
    return _all_ratios(node) != [1, 1] and node.x.shape[1:3] != (1, 1)


@fact
def is_split(node: NodeView) -> bool:
    """The ratio is larger than one layer's."""
    return len(resize_stages(node)) > 1


@fact
def stages(node: NodeView) -> str:
    """The stages."""
    return ", then ".join(f"{stage:g}x" for stage in resize_stages(node))
