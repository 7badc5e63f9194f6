"""Facts about padding that differs between the two sides of an axis, and about pools' borders."""

from tidlcheck.layers.imported import import_around
from tidlcheck.layers.padding import only_reader
from tidlcheck.nodes.kernel import (
    HEIGHT,
    WIDTH,
    auto_pad,
    dilation_pair,
    extent,
    kernel_sides,
    output_side,
    own_sides,
    side,
    stride_pair,
)
from tidlcheck.nodes.operands import entry, known
from tidlcheck.nodes.padding import pad_sides
from tidlcheck.nodes.views import NodeView
from tidlcheck.rulebook.facts.registry import by, fact

_AXES = (HEIGHT, WIDTH)
Sides = list[tuple[int, int]]  # before and after, for the height and the width


def _explicit(node: NodeView) -> Sides:
    return [own_sides(node, axis) if auto_pad(node) == "NOTSET" else (0, 0) for axis in _AXES]


def _of_pad(pad: NodeView) -> Sides:
    top, left, bottom, right = pad_sides(pad)
    return [(top, bottom), (left, right)]


def _grows(conv: NodeView, data: NodeView, sides: Sides, raised: Sides) -> bool:
    """Whether the output is larger with the raised sides. `data` reads the unpadded tensor."""
    return any(
        output_side(conv, axis, side(data, axis), sum(raised[axis]))
        != output_side(conv, axis, side(data, axis), sum(sides[axis]))
        for axis in _AXES
    )


def _as_larger(sides: Sides) -> Sides:
    return [(max(pair), max(pair)) for pair in sides]


@fact("a Pad folds into it")
def takes_pad(node: NodeView) -> bool:
    return import_around(node).wiring.folded_pad(node.node) is not None


@fact("its pads differ between the two sides of an axis")
def pads_uneven(node: NodeView) -> bool:
    return any(before != after for before, after in _explicit(node))


@fact("the output grows if the padding after is raised to that before")
def grows_with_end_raised(conv: NodeView) -> bool:
    sides = _explicit(conv)
    return _grows(conv, conv, sides, [(before, max(before, after)) for before, after in sides])


@fact("the output grows if both sides count as the larger")
def grows_with_sides_equal(node: NodeView) -> bool:
    if node.node.op == "Pad":
        return _grows(known(only_reader(node)), node, _of_pad(node), _as_larger(_of_pad(node)))
    return _grows(node, node, _explicit(node), _as_larger(_explicit(node)))


@fact("its pads are in a form that the import keeps")
def pads_safe(conv: NodeView) -> bool:
    sides = _explicit(conv)
    if all(before >= after for before, after in sides):
        return not grows_with_end_raised(conv)
    like_tensorflow = [(kernel // 2 - 1, kernel // 2) for kernel in kernel_sides(conv)]
    return sides == like_tensorflow and dilation_pair(conv) == (1, 1)


@fact("a side is padded by more than (kernel - 1) / 2")
def pads_beyond_half_kernel(conv: NodeView) -> bool:
    pairs = zip(_explicit(conv), kernel_sides(conv), strict=True)
    return any(max(sides) > (kernel - 1) // 2 for sides, kernel in pairs)


@fact("it pads more after than before on an axis")
def pads_more_after(pad: NodeView) -> bool:
    return any(after > before for before, after in _of_pad(pad))


@fact("its reader's kernel")
def reader_kernel(pad: NodeView) -> str:
    return by(*kernel_sides(known(only_reader(pad))))


@fact("its reader's kernel has odd sides")
def reader_kernel_odd(pad: NodeView) -> bool:
    return all(size % 2 for size in kernel_sides(known(only_reader(pad))))


@fact("its kernel is its input's height and width")
def kernel_is_input(pool: NodeView) -> bool:
    return kernel_sides(pool) == (side(pool, HEIGHT), side(pool, WIDTH))


@fact("a window's divisor is not ONNX's")
def border_divisor_differs(pool: NodeView) -> bool:
    """TIDL counts the padding before, and nothing past the end of the map."""
    for axis in _AXES:
        before, after = own_sides(pool, axis)
        last_start = (entry(pool.output_shape, axis - 2) - 1) * stride_pair(pool)[axis] - before
        counts_past_end = after > 0 and last_start + extent(pool, axis) > side(pool, axis)
        if counts_past_end if pool.attribute("count_include_pad") else before > 0:
            return True
    return False
