"""Nodes that TIDL accepts, and that its import then gets wrong together with their neighbours."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from tidlcheck.advice.rewrites import ops
from tidlcheck.advice.rewrites.convolutions import convolve, planar
from tidlcheck.advice.rewrites.registry import rewrite
from tidlcheck.advice.rewrites.site import NotApplicable, Site, Value, require
from tidlcheck.tidl.network.passes.affine import scales_and_shifts
from tidlcheck.tidl.network.provisional import aligned
from tidlcheck.tidl.network.views import LayerView
from tidlcheck.tidl.rulebook.facts.folded_scales import folded_steps

_RESHAPING = ("Reshape", "Squeeze", "Unsqueeze")


def _offloaded(site: Site) -> LayerView:
    if not isinstance(site.view, LayerView):
        raise NotApplicable
    return site.view


@rewrite(
    "Conv",
    "values.scale-before-grouped-conv values.shift-before-padded-conv compile.scale-crash",
    "Folded a scale into the weights of the Conv after it",
    precedence=10,
)
def fold_scale(site: Site) -> Value:
    """Folds the scale into the weights. A shift cannot be folded past padding."""
    steps = folded_steps(_offloaded(site))
    require(steps and steps[-1].main.id == site.x.name)
    source = site.value(steps[0].x.tensor.name)
    require(source.shape == site.x.shape)
    weight = site.array(1)
    groups = site.attribute("group", 1)
    lines = np.array(scales_and_shifts(steps), np.float64)
    require(weight.ndim == 4 and len(lines) in (1, source.shape[1]) and np.isfinite(lines).all())
    require(weight.shape[1] * groups == source.shape[1] and len(weight) % groups == 0)
    by_group = np.broadcast_to(lines, (source.shape[1], 2)).T.reshape(2, groups, -1, 1, 1)
    scale, shift = by_group.repeat(len(weight) // groups, axis=1)
    along = zip(planar(site), source.shape[2:], strict=True)
    require(not shift.any() or all(max(w.begin, w.end(length)) <= 0 for w, length in along))
    bias = (weight * shift).sum((1, 2, 3)) + (site.array(2) if site.has(2) else 0)
    return site.emit_same_op(source, site.constant(weight * scale), site.constant(bias))


@rewrite(
    "Conv",
    "values.conv-uneven-pads",
    "Padded a convolution in a form that TIDL keeps",
    precedence=11,
)
def pad_safely(site: Site) -> Value:
    return convolve(site, site.x, site.input(1), site.input(2), planar(site))


@rewrite("Conv", "values.pad-shifted", "Moved a Pad into the Conv after it", precedence=12)
def take_in_pad(site: Site) -> Value:
    pad = site.view.of(site.producer(site.x.name, "Pad"))
    require(pad.attribute("mode", "constant") == "constant" and not pad.input(3).named)
    value = site.number(pad.node.inputs[2]) if pad.input(2).named else pad.attribute("value", 0)
    pads = pad.input(1).numbers() if pad.input(1).named else pad.attribute("pads", ())
    require(not value and len(pads) == 8 and min(pads) >= 0 and not any((*pads[:2], *pads[4:6])))
    along = [
        replace(window, begin=window.begin + int(before))
        for window, before in zip(planar(site), pads[2:4], strict=True)
    ]
    return convolve(site, site.value(pad.node.inputs[0]), site.input(1), site.input(2), along)


@rewrite("Conv", "compile.pooled-conv", "Turned a Conv on a pooled map into a Gemm", precedence=13)
def pooled_conv_to_gemm(site: Site) -> Value:
    require(site.attribute("group", 1) == 1 and site.x.shape[2:] == site.shape[2:] == (1, 1))
    require(site.input(1).shape[2:] == (1, 1) and not any(site.attribute("pads", ())))
    rows = ops.reshape(site, site.x, site.x.shape[:2])
    weight = site.constant(site.array(1)[:, :, 0, 0])
    bias = site.input(2) if site.has(2) else site.constant(np.zeros(site.shape[1]))
    product = site.emit("Gemm", rows, weight, bias, shape=site.shape[:2], transB=1)
    return ops.reshape(site, product, site.shape)


@rewrite(
    "Conv Add Sub Mul Div AveragePool ReduceMean ReduceSum BatchNormalization Slice Split MatMul",
    "compile.stale-shape",
    "Restated a shape that the import gets wrong after a reduction or an Expand",
    precedence=20,
)
def restate_input_shapes(site: Site) -> Sequence[Value]:
    imported = _offloaded(site).imported
    stale = [v for v in site.inputs if imported.parsed.source(v.name) in imported.wrong_shapes]
    require(stale)
    restated = {value.name: ops.restate_shape(site, value) for value in stale}
    return site.emit_again([restated.get(value.name, value) for value in site.inputs])


@rewrite(
    "Transpose", "compile.transpose-pair", "Merged two Transposes", any_type=True, precedence=2
)
def merge_transposes(site: Site) -> Value:
    backwards = range(site.x.rank)[::-1]
    order = list(site.attribute("perm") or backwards)
    if order == sorted(order):
        return site.x
    first = site.producer(site.x.name, "Transpose", *_RESHAPING)
    while first.op != "Transpose":
        first = site.producer(first.inputs[0], "Transpose", *_RESHAPING)
    source = site.value(first.inputs[0])
    require(aligned(site.value(first.id).shape) == aligned(site.x.shape))
    # Only leading 1s lie between the two, so both are taken at the higher rank.
    rank = max(source.rank, site.x.rank)
    before = _at_rank(first.attributes.get("perm") or range(source.rank)[::-1], rank)
    lifted = ops.reshape(site, source, (1,) * (rank - source.rank) + source.shape)
    moved = ops.transpose(site, lifted, [before[axis] for axis in _at_rank(order, rank)])
    return ops.reshape(site, moved, site.shape)


def _at_rank(order: Sequence[int], rank: int) -> list[int]:
    added = rank - len(order)
    return [*range(added), *(axis + added for axis in order)]
