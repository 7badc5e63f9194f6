"""The shapes that the import works out before it has lowered reductions and Expand.

In that pass such a node's output has the shape of its input, and the error travels on.
"""

from collections.abc import Callable, Mapping, Sequence
from math import prod

from tidlcheck.base.terms import Shape
from tidlcheck.model.graph import Node
from tidlcheck.targets.rule_files import table
from tidlcheck.tidl.network.layer import Layer
from tidlcheck.tidl.network.network import Network
from tidlcheck.tidl.nodes.operands import Undetermined, entry, known


def aligned(shape: Shape) -> Shape:
    """The shape with leading 1s, as TIDL holds every shape."""
    return (1,) * (int(table("max-rank")) - len(shape)) + shape


def wrong_shapes(parsed: Network, in_pattern: Callable[[Node], bool]) -> Mapping[str, Shape | None]:
    """By tensor, the provisional shapes that are not the true ones; None if one cannot be told."""
    unlowered = parsed.target.release.lowered_after_first_shapes
    wrong: dict[str, Shape | None] = {}
    for layer in parsed.layers:
        starts = layer.function in unlowered and not in_pattern(layer.main)
        if layer.function == "Reshape" or not (starts or wrong.keys() & layer.inputs):
            continue
        names = [parsed.source(operand.tensor.name) for operand in layer.operands]
        if layer.pad:
            names[0] = layer.data
        keeps_shape = starts or in_pattern(layer.main)
        rule = _same if keeps_shape else _RULES.get(layer.function, _by_default)
        for output in (result for result in layer.results if result.name):
            true = aligned(output.written_shape)
            try:
                inputs = [
                    _known(wrong.get(name, aligned(operand.listed_shape)))
                    for name, operand in zip(names, layer.operands, strict=True)
                ]
                shape: Shape | None = rule(layer, inputs, true)
            except Undetermined:
                shape = None
            if shape != true:
                wrong[output.name] = shape
    return wrong


def _known(shape: Shape | None) -> Shape:
    if shape is None or len(shape) != table("max-rank"):
        raise Undetermined
    return shape


def _with(shape: Shape, sizes: Mapping[int, int]) -> Shape:
    """The shape with other sizes at some axes, counted from the end."""
    return tuple(sizes.get(axis - len(shape), size) for axis, size in enumerate(shape))


def _data(layer: Layer, inputs: Sequence[Shape]) -> Shape:
    return inputs[layer.operands.index(layer.x)]


def _same(layer: Layer, inputs: Sequence[Shape], _: Shape) -> Shape:
    return _data(layer, inputs)


def _by_default(layer: Layer, inputs: Sequence[Shape], true: Shape) -> Shape:
    """The output's shape, with the provisional size on each axis that the layer leaves alone."""
    columns = zip(_data(layer, inputs), _known(aligned(layer.x.shape)), _known(true), strict=True)
    return tuple(guess if before == after else after for guess, before, after in columns)


def _broadcast(layer: Layer, inputs: Sequence[Shape], _: Shape) -> Shape:
    if layer.is_step:
        return _data(layer, inputs)
    return tuple(map(max, zip(*inputs, strict=True)))


def _scaled(layer: Layer, inputs: Sequence[Shape], true: Shape) -> Shape:
    columns = zip(inputs[0], _known(aligned(layer.x.sizes())), _known(true), strict=True)
    return tuple(guess * after // before for guess, before, after in columns)


def _padded(layer: Layer, inputs: Sequence[Shape], true: Shape) -> Shape:
    columns = zip(inputs[0], _known(aligned(layer.x.shape)), _known(true), strict=True)
    return tuple(guess + after - before for guess, before, after in columns)


def _windowed(layer: Layer, inputs: Sequence[Shape], true: Shape) -> Shape:
    sizes = {-3: true[-3]} if layer.function == "Conv" else {}
    for axis in (0, 1):
        guess = inputs[0][axis - 2]
        is_right = guess == layer.x.size(axis - 2)
        window = known(layer.window)
        padding = sum(known(window.pads)[axis])
        sizes[axis - 2] = true[axis - 2] if is_right else window.output_side(axis, guess, padding)
    return _with(inputs[0], sizes)


def _deconvolved(layer: Layer, inputs: Sequence[Shape], true: Shape) -> Shape:
    return _with(_scaled(layer, inputs, true), {-3: true[-3]})


def _global_pool(_: Layer, inputs: Sequence[Shape], __: Shape) -> Shape:
    return _with(inputs[0], {-2: 1, -1: 1})


def _along_axis(layer: Layer, inputs: Sequence[Shape], true: Shape) -> Shape:
    return _with(inputs[0], {known(layer.axis): entry(true, known(layer.axis))})


def _concat(layer: Layer, inputs: Sequence[Shape], _: Shape) -> Shape:
    axis = known(layer.axis)
    return _with(inputs[0], {axis: sum(entry(shape, axis) for shape in inputs)})


def _transposed(layer: Layer, inputs: Sequence[Shape], _: Shape) -> Shape:
    order = known(layer.permutation)
    rank = len(order)
    return _with(
        inputs[0], {i - rank: entry(inputs[0], axis - rank) for i, axis in enumerate(order)}
    )


def _flattened(layer: Layer, inputs: Sequence[Shape], _: Shape) -> Shape:
    first = known(layer.axis)
    return aligned((prod(inputs[0][: first or None]), prod(inputs[0][first:]) if first else 1))


def _matmul(layer: Layer, inputs: Sequence[Shape], true: Shape) -> Shape:
    left, right = entry(inputs, 0), entry(inputs, 1)
    if layer.function == "Gemm":
        return _with(left, {-1: true[-1]})
    return (*map(max, left[:-2], right[:-2]), left[-2], right[-1])


def _squeezed(layer: Layer, inputs: Sequence[Shape], _: Shape) -> Shape:
    rank = len(layer.x.shape)
    removed = {axis if axis < 0 else axis - rank for axis in known(layer.axes)}
    return aligned(tuple(s for a, s in enumerate(inputs[0], -len(inputs[0])) if a not in removed))


def _unsqueezed(layer: Layer, inputs: Sequence[Shape], _: Shape) -> Shape:
    rank = len(layer.output_shape)
    sizes = list(reversed(inputs[0]))
    for place in sorted(-1 - axis if axis < 0 else rank - 1 - axis for axis in known(layer.axes)):
        sizes.insert(place, 1)
    return tuple(reversed(sizes[: len(inputs[0])]))


def _gathered(layer: Layer, inputs: Sequence[Shape], _: Shape) -> Shape:
    place = len(inputs[0]) + known(layer.axis)
    sizes = (*inputs[0][:place], *layer.operand(1).shape, *inputs[0][place + 1 :])
    return aligned(sizes[-len(inputs[0]) :])


_RULES: dict[str, Callable[[Layer, Sequence[Shape], Shape], Shape]] = {
    **dict.fromkeys(("Add", "Sub", "Mul", "Div", "Max", "Min", "Sum"), _broadcast),
    **dict.fromkeys(("Conv", "MaxPool", "AveragePool"), _windowed),
    **dict.fromkeys(("Resize", "Upsample", "DepthToSpace", "SpaceToDepth"), _scaled),
    **dict.fromkeys(("ReduceMax", "ReduceMin", "ArgMax", "ArgMin", "Slice"), _along_axis),
    **dict.fromkeys(("MatMul", "Gemm"), _matmul),
    "ConvTranspose": _deconvolved,
    "GlobalAveragePool": _global_pool,
    "Concat": _concat,
    "Transpose": _transposed,
    "Flatten": _flattened,
    "Pad": _padded,
    "Squeeze": _squeezed,
    "Unsqueeze": _unsqueezed,
    "Gather": _gathered,
}
