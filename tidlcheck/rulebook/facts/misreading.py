"""Facts about single nodes and patterns that the import takes for something else."""

import math

from tidlcheck.layers.affine import has_channel_constant
from tidlcheck.layers.imported import import_around
from tidlcheck.nodes.axes import axes, axis, permutation, slice_range
from tidlcheck.nodes.operands import entry
from tidlcheck.nodes.resize import has_old_form
from tidlcheck.nodes.views import NodeView
from tidlcheck.rulebook.facts.arithmetic import clip_max, clip_min
from tidlcheck.rulebook.facts.convolution import patch_embedding, patch_size
from tidlcheck.rulebook.facts.registry import fact
from tidlcheck.targets.rule_files import table

_INT32_MAX, _INT64_MAX = 2**31 - 1, 2**63 - 1

fact("it is an Upsample, or a Resize of opset 10")(has_old_form)
fact("its constant is one value, or one for each channel")(has_channel_constant)


@fact("the input is one pixel")
def one_pixel(node: NodeView) -> bool:
    return node.x.sizes(slice(-2, None)) == (1, 1)


@fact("the size of the larger bound")
def clip_reach(node: NodeView) -> float:
    return max(abs(clip_min(node)), abs(clip_max(node)))


@fact("the minimum is minus the maximum")
def clip_symmetric(node: NodeView) -> bool:
    return clip_min(node) == -clip_max(node)


@fact("the pattern that the import takes it for a part of")
def pattern(node: NodeView) -> str:
    found = import_around(node).patterns.get(node.node)
    return found.kind if found else "none"


def _pattern_views(node: NodeView) -> list[NodeView]:
    return [node.of(member) for member in import_around(node).patterns[node.node].nodes]


@fact("that LayerNorm's first mean is over one axis that is not the last")
def layernorm_on_inner_axis(node: NodeView) -> bool:
    mean = _pattern_views(node)[0]
    return len(axes(mean)) == 1 and axis(mean) != -1


@fact("the pattern has its usual constants")
def usual_constants(node: NodeView) -> bool:
    members = _pattern_views(node)
    if pattern(node) == "layernorm":
        usual = [(members[2], 2.0)]
    else:
        scale = math.sqrt(2) if members[0].node.op == "Div" else 1 / math.sqrt(2)
        usual = [(members[0], scale), (members[2], 1.0), *((half, 0.5) for half in members[4:])]
    return all(
        math.isclose(number, value, rel_tol=table("pattern-constant-tolerance"))
        for member, value in usual
        for number in member.constant(0).numbers()
    )


@fact("ONNX normalises over more than the one axis that TIDL takes")
def softmax_spans_axes(node: NodeView) -> bool:
    if "axis" not in node.node.attributes:
        return math.prod(node.x.sizes(slice(1, -1))) > 1
    return axis(node) != -1 and math.prod(node.x.sizes(slice(axis(node) + 1, None))) > 1


@fact("the side of the patches of a Conv whose only use it is")
def patch_conv_side(node: NodeView) -> int:
    conv = import_around(node).wiring.sole_feeder(node.node, "Conv")
    return patch_size(node.of(conv)) if conv and patch_embedding(node.of(conv)) else 0


@fact("it has an output_padding or an output_shape")
def sets_output_size(node: NodeView) -> bool:
    return any(node.attribute("output_padding", ())) or "output_shape" in node.node.attributes


@fact("it reorders axes longer than 1, yet the shapes before and after differ only by 1s")
def looks_like_reshape(node: NodeView) -> bool:
    order, before = permutation(node), node.x.sizes()
    after = [entry(before, source) for source in order]
    long_axes = [source for source in order if before[source] > 1]
    return (
        long_axes != sorted(long_axes)
        and [size for size in before if size > 1] == [size for size in after if size > 1]
        and all(1 in (entry(before, i), after[i]) for i, source in enumerate(order) if source != i)
    )


@fact("the end, as written")
def slice_end(node: NodeView) -> int:
    return slice_range(node)[1]


@fact("the end's low 32 bits")
def slice_end_kept(node: NodeView) -> int:
    return (slice_end(node) + 2**31) % 2**32 - 2**31


@fact("the end needs more than 32 bits, and its low bits fall short of the axis")
def slice_end_truncated(node: NodeView) -> bool:
    if not ("ends" in node.node.attributes or node.input(2).readable):
        return False
    end = slice_end(node)
    is_open_input = end == _INT64_MAX and "ends" not in node.node.attributes
    return end > _INT32_MAX and not is_open_input and slice_end_kept(node) < node.x.size(axis(node))
