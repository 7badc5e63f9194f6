"""Facts about Resize, Upsample and TFLite's two resizing operators."""

import math

from tidlcheck.tidl.nodes import resize
from tidlcheck.tidl.nodes.views import NodeView
from tidlcheck.tidl.rulebook.facts.registry import fact, of_node

of_node("output_plane_sides", "the output's height and width", lambda node: node.output_shape[-2:])


@fact("the input that gives the new size")
def resize_given_by(node: NodeView) -> str:
    given = resize.size_inputs(node)
    return "both" if len(given) == 2 else next(iter(given), "missing")


@fact("it has scales or sizes, with one entry for each axis")
def resize_entries_fit(node: NodeView) -> bool:
    axes = node.attribute("axes")
    wanted = len(axes) if axes is not None else len(node.x.shape) if node.variables else 4
    return [len(operand.numbers()) for operand in resize.size_inputs(node).values()] == [wanted]


@fact("the mode")
def resize_mode(node: NodeView) -> str:
    if node.graph.format == "tflite":
        return "linear" if node.node.op == "RESIZE_BILINEAR" else "nearest"
    return str(node.attribute("mode", "nearest" if node.node.op == "Resize" else "omitted"))


@fact("the coordinate mode")
def coordinate_mode(node: NodeView) -> str:
    return str(node.attribute("coordinate_transformation_mode", "half_pixel"))


@fact("the rounding")
def nearest_mode(node: NodeView) -> str:
    return str(node.attribute("nearest_mode", "round_prefer_floor"))


@fact("the ratios")
def ratios(node: NodeView) -> str:
    ratios = resize.axis_ratios(node)
    return "x".join(
        f"{ratio:.4g}" for ratio in (ratios if resizes_outer_axis(node) else ratios[-2:])
    )


@fact("the width's ratio")
def ratio(node: NodeView) -> float:
    return resize.axis_ratios(node)[-1]


@fact("the smaller of the two ratios")
def smaller_ratio(node: NodeView) -> float:
    return min(resize.axis_ratios(node)[-2:])


@fact("height and width have one ratio")
def ratios_equal(node: NodeView) -> bool:
    return len(set(resize.axis_ratios(node)[-2:])) == 1


@fact("it resizes an axis before the last two")
def resizes_outer_axis(node: NodeView) -> bool:
    return any(ratio != 1 for ratio in resize.axis_ratios(node)[:-2])


@fact("the ratio is a power of two")
def ratio_is_power_of_two(node: NodeView) -> bool:
    return ratio(node) > 0 and resize.as_float32(math.log2(ratio(node))).is_integer()


@fact("the ratio is larger than one layer's")
def is_split(node: NodeView) -> bool:
    return len(resize.resize_stages(node)) > 1


@fact("the stages")
def stages(node: NodeView) -> str:
    return ", then ".join(f"{stage:g}x" for stage in resize.resize_stages(node))


fact("it is an Upsample, or a Resize of opset 10")(resize.has_old_form)
