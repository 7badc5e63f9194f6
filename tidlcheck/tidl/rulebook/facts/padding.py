"""Facts about Pad, and about what reads it."""

from tidlcheck.tidl.network.layer import Layer, Window
from tidlcheck.tidl.network.passes import vanishing
from tidlcheck.tidl.network.views import LayerView
from tidlcheck.tidl.nodes.operands import known
from tidlcheck.tidl.nodes.padding import pad_sides, sides_by_axis
from tidlcheck.tidl.nodes.views import NodeView
from tidlcheck.tidl.rulebook.facts.registry import by, fact, of_layer

_READERS = {
    "convolution": "convolution",
    "max-pool": "max pool",
    "average-pool": "average",
    "global-pool": "average",
}

fact("the padding at the top, left, bottom and right")(pad_sides)

of_layer("reader_strides", "its reader's stride", lambda pad: by(*reader_window(pad).stride))
of_layer("reader_kernel", "its reader's kernel", lambda pad: by(*reader_window(pad).kernel))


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
def pads_only_columns(pad: LayerView) -> bool:
    rows, (left, right) = known(pad.layer.pad_sides)
    return left == right > 0 >= max(rows)


def _only_reader(pad: LayerView) -> Layer | None:
    holder = pad.parsed.layer_of.get(pad.node)
    if holder is None or holder.pad:
        return holder
    reader = pad.parsed.only_use(holder)
    return reader and (reader.pad or reader)  # a second Pad may have folded into its own reader


def reader_window(pad: LayerView) -> Window:
    return known(known(_only_reader(pad)).window)


@fact("its only reader")
def pad_reader(pad: LayerView) -> str:
    reader = _only_reader(pad)
    return _READERS.get(reader.kind, "other") if reader else "none"


@fact("it folds into its reader")
def pad_folds(pad: LayerView) -> bool:
    reader = _only_reader(pad)
    return reader is not None and known(vanishing.takes_pad(reader, pad.layer))


@fact("its reader has padding of its own")
def reader_pads_itself(pad: LayerView) -> bool:
    if known(_only_reader(pad)).kind == "global-pool":
        return False
    window = reader_window(pad)
    return (
        window.kernel != (1, 1) if window.padding == "same" else any(map(any, known(window.pads)))
    )


@fact("its reader's kernel has odd sides")
def reader_kernel_odd(pad: LayerView) -> bool:
    return all(side % 2 for side in reader_window(pad).kernel)


@fact("its reader is a depthwise 1x1 convolution")
def reader_is_depthwise_1x1(pad: LayerView) -> bool:
    reader = known(_only_reader(pad))
    groups = reader.groups
    return reader.weight_shape in ((groups, 1, 1, 1), (groups, groups, 1, 1))
