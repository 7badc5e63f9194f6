"""Facts about single layers and patterns that the import takes for something else."""

import math

from tidlcheck.targets.rule_files import table
from tidlcheck.tidl.network.layer import Layer
from tidlcheck.tidl.network.views import LayerView
from tidlcheck.tidl.nodes.operands import entry, known
from tidlcheck.tidl.rulebook.facts.registry import fact

_INT32_MAX = 2**31 - 1
_INT64_MAX = 2**63 - 1


@fact("its constant is one value, or one for each channel")
def has_channel_constant(view: LayerView) -> bool:
    return view.layer.is_step


@fact("the input is one pixel")
def one_pixel(view: LayerView) -> bool:
    return view.layer.x.sizes(slice(-2, None)) == (1, 1)


@fact("the result is one pixel")
def leaves_one_pixel(view: LayerView) -> bool:
    return view.layer.output_shape[-2:] == (1, 1)


@fact("the size of the larger bound")
def clip_reach(view: LayerView) -> float:
    low, high, _ = known(view.layer.activation)
    return max(abs(low), abs(high))


@fact("the minimum is minus the maximum")
def clip_symmetric(view: LayerView) -> bool:
    low, high, _ = known(view.layer.activation)
    return low == -high


@fact("the pattern that the import takes it for a part of")
def pattern(view: LayerView) -> str:
    found = view.imported.pattern_of(view.node)
    return found.function.lower() if found else "none"


def _parts(view: LayerView) -> tuple[Layer, ...]:
    return known(view.imported.pattern_of(view.node)).parts


@fact("that LayerNorm's first mean is over one axis that is not the last")
def layernorm_on_inner_axis(view: LayerView) -> bool:
    mean = _parts(view)[0]
    return len(known(mean.axes)) == 1 and known(mean.axis) != -1


@fact("the pattern has its usual constants")
def usual_constants(view: LayerView) -> bool:
    parts = _parts(view)
    if pattern(view) == "layernorm":
        usual = [(parts[2], 2.0)]
    else:
        scale = math.sqrt(2) if parts[0].function == "Div" else 1 / math.sqrt(2)
        usual = [(parts[0], scale), (parts[2], 1.0), *((half, 0.5) for half in parts[4:])]
    return all(
        math.isclose(number, value, rel_tol=table("pattern-constant-tolerance"))
        for part, value in usual
        for number in entry(part.constants, 0).numbers()
    )


@fact("the side of the patches of a Conv whose only use it is")
def patch_conv_side(view: LayerView) -> int:
    merged = view.imported.merged
    own = merged.layer_of.get(view.node)
    conv = merged.sole_feeder(own, "Conv") if own else None
    return _patch_side(conv) if conv and conv.kind == "convolution" else 0


@fact("the side of its patches")
def patch_side(view: LayerView) -> int:
    return _patch_side(view.layer)


@fact("the side of its patches, if neither it nor a scale or shift after it has a bias")
def unbiased_patch_side(view: LayerView) -> int:
    if view.layer.operand(2).named or not (side := _patch_side(view.layer)):
        return 0
    merged = view.imported.merged
    conv = merged.layer_of[view.node]
    concat = merged.only_use(conv, "Concat")
    return 0 if conv.after or (concat and concat.after) else side


def _patch_side(conv: Layer) -> int:
    """The side of a square kernel that tiles the input without groups or padding; else 0."""
    window = known(conv.window)
    side = window.kernel[0]
    is_plain = {*window.kernel, *window.stride} == {side} and window.dilation == (1, 1)
    if conv.pad or not (side and is_plain and conv.groups == 1):
        return 0
    is_padded = window.padding == "given" and any(map(any, known(window.pads)))
    return 0 if is_padded or any(size % side for size in conv.x.sizes(slice(-2, None))) else side


@fact("it reorders axes longer than 1, yet the shapes before and after differ only by 1s")
def looks_like_reshape(view: LayerView) -> bool:
    order = known(view.layer.permutation)
    before = view.layer.x.sizes()
    after = [entry(before, source) for source in order]
    long_axes = [source for source in order if before[source] > 1]
    return (
        long_axes != sorted(long_axes)
        and [size for size in before if size > 1] == [size for size in after if size > 1]
        and all(1 in (entry(before, i), after[i]) for i, source in enumerate(order) if source != i)
    )


@fact("the end, as written")
def slice_end(view: LayerView) -> int:
    return known(view.layer.span)[1]


@fact("the end's low 32 bits")
def slice_end_kept(view: LayerView) -> int:
    return (slice_end(view) + 2**31) % 2**32 - 2**31


@fact("the end needs more than 32 bits, and its low bits fall short of the axis")
def slice_end_truncated(view: LayerView) -> bool:
    layer = view.layer
    ends = layer.operand(2)
    if ends.named and (not ends.readable or slice_end(view) == _INT64_MAX):
        return False  # as an input, the largest number is known for an open end
    return slice_end(view) > _INT32_MAX and slice_end_kept(view) < layer.x.size(known(layer.axis))
