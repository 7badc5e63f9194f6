"""Facts about TFLite operators that meet a tensor in another form than they take it for."""

from math import prod

from tidlcheck.tidl.network.forms import MAP, Form, is_flat, is_pooled_conv
from tidlcheck.tidl.network.views import LayerView
from tidlcheck.tidl.nodes.operands import entry, known
from tidlcheck.tidl.rulebook.facts.registry import fact, of_layer

of_layer("form", "its input as TIDL holds it", lambda view: "x".join(map(str, _form(view).sizes)))
of_layer("output_flat", "its result is flat", lambda view: is_flat(view.output_shape))
of_layer(
    "reads_dense_result",
    "its input has the form of a FULLY_CONNECTED's result",
    lambda view: _form(view).is_from("FULLY_CONNECTED") and _form(view).sizes[-1] > 1,
)


def _form(view: LayerView, place: int = 0) -> Form:
    return known(view.imported.forms.get(view.variable(place).tensor.name))


def _long_axes(shape: tuple[int, ...]) -> list[int]:
    return [axis - len(shape) for axis, size in enumerate(shape) if size > 1]


@fact("its last axis is the width of its input as TIDL holds it")
def last_axis_is_width(view: LayerView) -> bool:
    held = _form(view)
    return held.axes[-1] == -1 or entry(held.shape, -1) == held.sizes[-1] == 1


@fact("it reads several rows that a RESHAPE has made of a map")
def reads_rows_of_map(view: LayerView) -> bool:
    held = _form(view)
    if held.maker is None or held.maker.op != "RESHAPE" or held.sizes[1] == 1:
        return False
    source = known(view.imported.forms.get(entry(held.maker.inputs, 0)))
    return source.axes == MAP and prod(source.sizes[1:]) > 1 and held.sizes[1] != _batch(view)


def _batch(view: LayerView) -> int:
    return entry(view.graph.tensors[entry(view.parsed.inputs, 0)].read_shape, 0)


def _depth(view: LayerView) -> int:
    return entry(view.layer.weight_shape, 0)


@fact("it works on several rows that are not the batch")
def has_several_rows(view: LayerView) -> bool:
    rows = view.x.elements // _depth(view)
    return rows > 1 and not (len(view.x.shape) == 2 and rows == _batch(view))


@fact("it takes a map of several pixels and channels as one row")
def reads_whole_map(view: LayerView) -> bool:
    held = _form(view)
    channels, *plane = held.sizes
    return held.axes == MAP and min(channels, prod(plane)) > 1 and _depth(view) > channels


@fact("it averages just the height and width of its input as TIDL holds it")
def averages_held_plane(view: LayerView) -> bool:
    held = _form(view)
    rank = len(held.shape)
    asked = {axis - rank if axis >= 0 else axis for axis in view.input(1).integers()}
    long_axes = set(_long_axes(held.shape))
    return asked & long_axes == long_axes.intersection(held.axes[1:])


@fact("it has a constant of one value, or a vector")
def has_thin_constant(view: LayerView) -> bool:
    is_mixed = len(view.variables) == len(view.constants) == 1
    return is_mixed and len(_long_axes(view.constant(0).shape)) <= 1


@fact("TIDL lays its constant along other axes")
def constant_misplaced(view: LayerView) -> bool:
    if not len(view.variables) == len(view.constants) == 1:
        return False
    shape = view.constant(0).shape
    if len(_long_axes(shape)) == 1:
        return len(view.x.shape) == 4 and _long_axes(shape)[0] in (-3, -2)
    return len(shape) in (2, 3) and bool(_long_axes(shape)) and _form(view).axes == MAP


@fact("TIDL holds the last axes of its two variables in different places")
def operands_misaligned(view: LayerView) -> bool:
    if len(view.variables) != 2:
        return False
    first, second = _form(view), _form(view, 1)
    both_long = all(form.shape[-1:] > (1,) for form in (first, second))
    return both_long and first.place_of_last_axis != second.place_of_last_axis


@fact("TIDL holds its input with the number of channels that the rank suggests")
def has_expected_channels(view: LayerView) -> bool:
    shape = view.x.shape
    expected = 1 if len(shape) <= 2 else shape[-1] if len(shape) == 4 else shape[-3]
    return _form(view).sizes[0] == expected


@fact("it removes the height or width of a map, written as a positive number")
def squeezes_plane(view: LayerView) -> bool:
    is_map = len(view.x.shape) == 4 and _form(view).axes == MAP
    return is_map and not {1, 2}.isdisjoint(view.attribute("squeeze_dims", ()))


@fact("it leaves one pixel of a larger map, and a 1x1 convolution ends the network with that")
def pools_part_before_dense(view: LayerView) -> bool:
    pool = view.layer
    conv = view.parsed.only_use(pool, "Conv")
    if conv is None or not is_pooled_conv(view.parsed, conv):
        return False
    sides = zip(known(pool.window).kernel, pool.x.sizes(slice(-2, None)), strict=True)
    return any(kernel < side for kernel, side in sides)
