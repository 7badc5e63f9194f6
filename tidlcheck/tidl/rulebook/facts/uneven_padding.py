"""Facts about padding that differs between the two sides of an axis, and about pools' borders."""

from collections.abc import Sequence

from tidlcheck.tidl.network.layer import Layer, Pair, Window
from tidlcheck.tidl.network.views import LayerView
from tidlcheck.tidl.nodes.operands import entry, known
from tidlcheck.tidl.rulebook.facts.padding import reader_window
from tidlcheck.tidl.rulebook.facts.registry import fact, of_layer

of_layer("takes_pad", "a Pad folds into it", lambda view: view.layer.pad is not None)


def _given_pads(view: LayerView) -> Sequence[Pair]:
    window = known(view.layer.window)
    return known(window.pads) if window.padding == "given" else [(0, 0), (0, 0)]


def _grows(window: Window, first: Layer, pads: Sequence[Pair], raised: Sequence[Pair]) -> bool:
    """Whether the output is larger with the raised pads. `first` reads the unpadded tensor."""
    return any(
        window.output_side(axis, first.x.size(axis - 2), sum(raised[axis]))
        != window.output_side(axis, first.x.size(axis - 2), sum(pads[axis]))
        for axis in (0, 1)
    )


@fact("its pads differ between the two sides of an axis")
def pads_uneven(view: LayerView) -> bool:
    return any(before != after for before, after in _given_pads(view))


@fact("the output grows if the padding after is raised to that before")
def grows_with_end_raised(conv: LayerView) -> bool:
    pads = _given_pads(conv)
    raised = [(before, max(before, after)) for before, after in pads]
    return _grows(known(conv.layer.window), conv.layer, pads, raised)


@fact("the output grows if both sides count as the larger")
def grows_with_sides_equal(view: LayerView) -> bool:
    layer = view.layer
    is_pad = layer.function == "Pad"
    pads = known(layer.pad_sides) if is_pad else _given_pads(view)
    window = reader_window(view) if is_pad else known(layer.window)
    return _grows(window, layer, pads, [(max(pair), max(pair)) for pair in pads])


@fact("its pads are in a form that the import keeps")
def pads_safe(conv: LayerView) -> bool:
    pads = _given_pads(conv)
    if all(before >= after for before, after in pads):
        return not grows_with_end_raised(conv)
    window = known(conv.layer.window)
    like_tensorflow = [(side // 2 - 1, side // 2) for side in window.kernel]
    return list(pads) == like_tensorflow and window.dilation == (1, 1)


@fact("a side is padded by more than (kernel - 1) / 2")
def pads_beyond_half_kernel(conv: LayerView) -> bool:
    pairs = zip(_given_pads(conv), known(conv.layer.window).kernel, strict=True)
    return any(max(pads) > (side - 1) // 2 for pads, side in pairs)


@fact("it pads more after than before on an axis")
def pads_more_after(pad: LayerView) -> bool:
    return any(after > before for before, after in known(pad.layer.pad_sides))


@fact("its kernel is its input's height and width")
def kernel_is_input(pool: LayerView) -> bool:
    return known(pool.layer.window).kernel == (pool.layer.x.size(-2), pool.layer.x.size(-1))


@fact("a window's divisor is not ONNX's")
def border_divisor_differs(view: LayerView) -> bool:
    """TIDL counts the padding before, and nothing past the end of the map."""
    pool = view.layer
    window = known(pool.window)
    for axis, (before, after) in enumerate(known(window.pads)):
        last_start = (entry(pool.output_shape, axis - 2) - 1) * window.stride[axis] - before
        counts_past_end = after > 0 and last_start + window.extent(axis) > pool.x.size(axis - 2)
        if counts_past_end if window.counts_padding else before > 0:
            return True
    return False
