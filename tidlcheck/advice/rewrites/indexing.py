"""Slices, Splits and Gathers with constant positions."""

from collections.abc import Sequence
from itertools import accumulate, pairwise
from math import prod

import numpy as np

from tidlcheck.advice.rewrites import ops
from tidlcheck.advice.rewrites.registry import rewrite
from tidlcheck.advice.rewrites.site import Site, Value, require


@rewrite(
    "Slice",
    "slice.multi-axis slice.axes-omitted slice.step slice.batch-axis input.empty-name "
    "compile.slice-pair compile.slice-end",
    "Sliced one axis at a time, and took steps with a pool or a Reshape",
    any_type=True,
)
def slice_by_axis(site: Site) -> Value:
    x = site.x
    starts = site.integers(1, "starts")
    ends = site.integers(2, "ends")
    axes = site.integers(3, "axes", range(len(starts)))
    steps = site.integers(4, default=[1] * len(starts))
    require(x.rank and len(starts) == len(ends) == len(axes) == len(steps) and all(steps))
    for axis, start, end, step in zip(axes, starts, ends, steps, strict=True):
        axis %= x.rank
        picks = range(x.shape[axis])[start:end:step]
        require(picks)
        shape = ops.with_size(x.shape, axis, len(picks))
        if "slice.batch-axis" in site.rules and axis == 0:
            x = ops.reshape(site, x, ops.outer_and_inner(x.shape, axis))
            axis = 1
        if step > 1:
            x = ops.subsample(site, x, axis, picks[0], len(picks), step)
        elif step == 1:
            x = ops.slice(site, x, axis, picks.start, picks.stop)
        else:
            x = ops.gather(site, x, axis, picks)
        x = ops.reshape(site, x, shape)
    return x


@rewrite(
    "Split",
    "split.too-many-outputs compile.split-outputs slice.batch-axis "
    "compile.slice-pair compile.split-first compile.split-outer values.split-gate "
    "quantized.split",
    "Turned a Split into Slices",
    any_type=True,
)
def split_to_slices(site: Site) -> Sequence[Value]:
    axis = site.axis(0)
    require(all(shape and len(shape) == site.x.rank for shape in site.output_shapes))
    edges = accumulate(((shape or ())[axis] for shape in site.output_shapes), initial=0)
    return [ops.slice(site, site.x, axis, start, end) for start, end in pairwise(edges)]


@rewrite(
    "Gather",
    "gather.outer-dims gather.indices-rank gather.data-rank gather.axis-omitted op.unsupported "
    "compile.slice-pair",
    "Turned a Gather of constant indices into Slices, or a MatMul",
    any_type=True,
)
def gather_to_slices(site: Site) -> Value:
    axis = site.axis(0)
    picks = [index % site.x.shape[axis] for index in site.integers(1)]
    return ops.reshape(site, ops.gather(site, site.x, axis, picks), site.shape)


@rewrite(
    "GatherND",
    "op.unsupported op.disabled",
    "Turned a GatherND of constant indices into Slices, or a MatMul",
    any_type=True,
)
def gather_nd_to_slices(site: Site) -> Value:
    require(not site.attribute("batch_dims"))
    places = site.array(1)
    outer = site.x.shape[: places.shape[-1]]
    picks = np.ravel_multi_index(tuple(places.reshape(-1, len(outer)).T), outer, mode="wrap")
    rows = ops.reshape(site, site.x, (1, prod(outer), prod(site.x.shape[len(outer) :])))
    return ops.reshape(site, ops.gather(site, rows, 1, picks.ravel().tolist()), site.shape)
