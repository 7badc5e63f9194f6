"""The shapes that the import works out before it has lowered reductions and Expand.

In that pass such a node's output has the shape of its input, and the error travels on.
"""

from collections.abc import Callable, Collection, Mapping, Sequence
from math import prod

from tidlcheck.graph import Node, Shape
from tidlcheck.layers.affine import is_affine
from tidlcheck.layers.wiring import Wiring
from tidlcheck.nodes import axes
from tidlcheck.nodes.kernel import HEIGHT, WIDTH, output_side, own_sides
from tidlcheck.nodes.operands import Undetermined, entry
from tidlcheck.nodes.views import NodeView
from tidlcheck.targets.rule_files import table


def aligned(shape: Shape) -> Shape:
    """With leading 1s, as TIDL holds every shape."""
    return (1,) * (int(table("max-rank")) - len(shape)) + shape


def wrong_shapes(wiring: Wiring, in_patterns: Collection[Node]) -> Mapping[str, Shape | None]:
    """By tensor, the provisional shapes that are not the true ones; None if one cannot be told."""
    unlowered = wiring.context.target.release.lowered_after_first_shapes
    wrong: dict[str, Shape | None] = {}
    for node in wiring.nodes:
        starts = node.op in unlowered and node not in in_patterns
        names = [wiring.source(name) for name in node.inputs]
        if node.op == "Reshape" or not (starts or any(name in wrong for name in names)):
            continue
        view = wiring.view(node)
        for output in (output for output in view.outputs if output.name):
            true = aligned(output.written_shape)
            try:
                inputs = [
                    _known(wrong.get(name, aligned(operand.listed_shape)))
                    for name, operand in zip(names, view.inputs, strict=True)
                ]
                rule = _same if starts or node in in_patterns else _RULES.get(node.op, _by_default)
                shape: Shape | None = rule(view, inputs, true)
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


def _data(node: NodeView, inputs: Sequence[Shape]) -> Shape:
    return inputs[node.inputs.index(node.x)]


def _same(node: NodeView, inputs: Sequence[Shape], _: Shape) -> Shape:
    return _data(node, inputs)


def _by_default(node: NodeView, inputs: Sequence[Shape], true: Shape) -> Shape:
    """An axis that the node leaves alone keeps its provisional size; the others are its own doing."""
    columns = zip(_data(node, inputs), _known(aligned(node.x.shape)), _known(true), strict=True)
    return tuple(guess if before == after else after for guess, before, after in columns)


def _broadcast(node: NodeView, inputs: Sequence[Shape], _: Shape) -> Shape:
    if is_affine(node):
        return _data(node, inputs)
    return tuple(map(max, zip(*inputs, strict=True)))


def _scaled(node: NodeView, inputs: Sequence[Shape], true: Shape) -> Shape:
    columns = zip(inputs[0], _known(aligned(node.x.sizes())), _known(true), strict=True)
    return tuple(guess * after // before for guess, before, after in columns)


def _padded(node: NodeView, inputs: Sequence[Shape], true: Shape) -> Shape:
    columns = zip(inputs[0], _known(aligned(node.x.shape)), _known(true), strict=True)
    return tuple(guess + after - before for guess, before, after in columns)


def _windowed(node: NodeView, inputs: Sequence[Shape], true: Shape) -> Shape:
    sizes = {-3: true[-3]} if node.node.op == "Conv" else {}
    for axis in (HEIGHT, WIDTH):
        guess = inputs[0][axis - 2]
        right = guess == node.x.size(axis - 2)
        padding = sum(own_sides(node, axis))
        sizes[axis - 2] = true[axis - 2] if right else output_side(node, axis, guess, padding)
    return _with(inputs[0], sizes)


def _deconvolved(node: NodeView, inputs: Sequence[Shape], true: Shape) -> Shape:
    return _with(_scaled(node, inputs, true), {-3: true[-3]})


def _global_pool(_: NodeView, inputs: Sequence[Shape], __: Shape) -> Shape:
    return _with(inputs[0], {-2: 1, -1: 1})


def _along_axis(node: NodeView, inputs: Sequence[Shape], true: Shape) -> Shape:
    return _with(inputs[0], {axes.axis(node): entry(true, axes.axis(node))})


def _concat(node: NodeView, inputs: Sequence[Shape], _: Shape) -> Shape:
    axis = axes.axis(node)
    return _with(inputs[0], {axis: sum(entry(shape, axis) for shape in inputs)})


def _transposed(node: NodeView, inputs: Sequence[Shape], _: Shape) -> Shape:
    order = axes.permutation(node)
    rank = len(order)
    return _with(
        inputs[0], {i - rank: entry(inputs[0], axis - rank) for i, axis in enumerate(order)}
    )


def _flattened(node: NodeView, inputs: Sequence[Shape], _: Shape) -> Shape:
    first = node.attribute("axis", 1)
    first -= len(node.x.shape) if first >= 0 else 0
    return aligned((prod(inputs[0][: first or None]), prod(inputs[0][first:]) if first else 1))


def _matmul(node: NodeView, inputs: Sequence[Shape], true: Shape) -> Shape:
    left, right = entry(inputs, 0), entry(inputs, 1)
    if node.node.op == "Gemm":
        return _with(left, {-1: true[-1]})
    return (*map(max, left[:-2], right[:-2]), left[-2], right[-1])


def _squeezed(node: NodeView, inputs: Sequence[Shape], _: Shape) -> Shape:
    rank = len(node.x.shape)
    removed = {axis if axis < 0 else axis - rank for axis in axes.axes(node)}
    return aligned(tuple(s for a, s in enumerate(inputs[0], -len(inputs[0])) if a not in removed))


def _unsqueezed(node: NodeView, inputs: Sequence[Shape], _: Shape) -> Shape:
    rank, sizes = len(node.output_shape), list(reversed(inputs[0]))
    for place in sorted(-1 - axis if axis < 0 else rank - 1 - axis for axis in axes.axes(node)):
        sizes.insert(place, 1)
    return tuple(reversed(sizes[: len(inputs[0])]))


def _gathered(node: NodeView, inputs: Sequence[Shape], _: Shape) -> Shape:
    place = len(inputs[0]) + axes.axis(node)
    sizes = (*inputs[0][:place], *node.input(1).shape, *inputs[0][place + 1 :])
    return aligned(sizes[-len(inputs[0]) :])


_RULES: dict[str, Callable[[NodeView, Sequence[Shape], Shape], Shape]] = {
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
