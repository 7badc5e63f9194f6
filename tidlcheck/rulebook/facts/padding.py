"""Facts about Pad, and about what reads it."""

from tidlcheck.layers.padding import only_reader, pad_folds, pad_reader
from tidlcheck.nodes.kernel import depthwise, kernel_sides, pads_itself
from tidlcheck.nodes.operands import known
from tidlcheck.nodes.padding import pad_sides, sides_by_axis
from tidlcheck.nodes.views import NodeView
from tidlcheck.rulebook.facts.convolution import strides
from tidlcheck.rulebook.facts.registry import fact

fact("the padding at the top, left, bottom and right")(pad_sides)
fact("its only reader")(pad_reader)
fact("it folds into its reader")(pad_folds)


@fact("it pads, or names, an axis other than height and width")
def pads_outer_axis(node: NodeView) -> bool:
    named = node.input(3).readable
    return any(axis < -2 and (named or any(sides)) for axis, sides in sides_by_axis(node).items())


@fact("the value that it pads with")
def pad_value(node: NodeView) -> float | str:
    if "value" in node.node.attributes:
        return float(node.attribute("value"))
    if node.input(2).readable and node.input(2).numbers():
        return float(node.input(2).numbers()[0])
    return 0 if node.attribute("mode", "constant") == "constant" else "undefined"


@fact("it adds as many columns on the left as on the right, and no rows")
def pads_only_columns(node: NodeView) -> bool:
    top, left, bottom, right = pad_sides(node)
    return left == right > 0 >= max(top, bottom)


@fact("its reader has padding of its own")
def reader_pads_itself(node: NodeView) -> bool:
    return pads_itself(known(only_reader(node)))


@fact("its reader's stride")
def reader_strides(node: NodeView) -> str:
    return strides(known(only_reader(node)))


@fact("its reader is a depthwise 1x1 convolution")
def reader_is_depthwise_1x1(node: NodeView) -> bool:
    reader = known(only_reader(node))
    return depthwise(reader) and kernel_sides(reader) == (1, 1)
