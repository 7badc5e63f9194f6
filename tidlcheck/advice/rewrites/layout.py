"""Operators that only move data: they can all be put in terms of Reshape, Transpose and Concat."""

from collections.abc import Sequence
from itertools import groupby
from math import prod

import numpy as np

from tidlcheck.advice.rewrites import ops
from tidlcheck.advice.rewrites.registry import rewrite
from tidlcheck.advice.rewrites.site import Site, Value, require
from tidlcheck.base.terms import Shape
from tidlcheck.targets.rule_files import table


@rewrite(
    "Identity Dropout Cast",
    "identity.not-removed op.unsupported cast.mid-graph",
    "Removed a node that changes nothing",
    any_type=True,
)
def remove_no_op(site: Site) -> Value:
    require(
        site.view.outputs[0].dtype == site.x.dtype and not (site.has(2) and site.array(2).any())
    )
    return site.x


@rewrite(
    "Squeeze Unsqueeze Flatten Reshape",
    "squeeze.axes-omitted op.unsupported reshape.allowzero input.not-constant "
    "compile.squeeze-shared compile.flatten-shared compile.flatten-lost",
    "Wrote a change of shape as a Reshape with its sizes written out",
    any_type=True,
    precedence=1,
)
def to_reshape(site: Site) -> Value:
    site.require_sizes_fixed()
    return ops.reshape(site, site.x, site.shape)


@rewrite(
    "Concat",
    "concat.axis concat.constant-inputs concat.too-many-inputs",
    "Concatenated on an inner axis, in groups that a layer takes",
)
def regroup_concat(site: Site) -> Value:
    axis = site.axis(0)
    parts = []
    for stored, run in groupby(site.inputs, lambda value: value.operand.tensor.stored):
        if stored:
            arrays = [site.array(site.view.node.inputs.index(value.name)) for value in run]
            parts.append(site.constant(np.concatenate(arrays, axis)))
        else:
            parts += run
    if len(parts) > 1 and "concat.axis" in site.rules:
        outer = prod(site.shape[:axis])
        parts = [ops.reshape(site, part, (1, outer, prod(part.shape[axis:]))) for part in parts]
        axis = 2
    group: list[Value] = []
    for part in parts:
        constants = sum(value.operand.kind == "constant" for value in (*group, part))
        if (
            constants > table("concat-constants")
            or len(group) == site.view.target.limits["TIDL_NUM_IN_BUFS"]
        ):
            group = [ops.concat(site, group, axis)]
        group.append(part)
    return ops.reshape(site, ops.concat(site, group, axis), site.shape)


@rewrite(
    "Tile Expand",
    "op.unsupported op.disabled firmware.too-old tile.too-many-axes input.not-constant",
    "Repeated a tensor with Concat",
)
def repeat_by_concat(site: Site) -> Value:
    site.require_sizes_fixed()
    x = ops.reshape(site, site.x, (1,) * (len(site.shape) - site.x.rank) + site.x.shape)
    for axis, size in reversed(list(enumerate(site.shape))):
        x = ops.repeat(site, x, axis, size // x.shape[axis])
    return x


def _permute(site: Site, x: Value, shape: Shape, order: Sequence[int]) -> Value:
    """x, seen as `shape`, permuted by Transposes of rank 4. The result's shape is arbitrary."""
    current = [axis for axis, size in enumerate(shape) if size > 1]
    wanted = [axis for axis in order if shape[axis] > 1]
    while current != wanted:
        start = next(i for i, axis in enumerate(wanted) if current[i] != axis)
        source = end = current.index(wanted[start])
        while end < len(current) and current[end] == wanted[start + end - source]:
            end += 1
        front = current[:start]
        passed = current[start:source]
        moved = current[source:end]
        back = current[end:]
        sizes = [prod(shape[axis] for axis in axes) for axes in (front, passed, moved, back)]
        x = ops.transpose(site, ops.reshape(site, x, sizes), (0, 2, 1, 3))
        current = front + moved + passed + back
    return x


@rewrite(
    "Transpose",
    "transpose.width-to-outer firmware.too-old values.transpose-as-reshape",
    "Made a Transpose of high rank from Transposes of rank 4",
    any_type=True,
)
def lower_transpose(site: Site) -> Value:
    order = site.attribute("perm") or range(site.x.rank)[::-1]
    require(sorted(order) == list(range(site.x.rank)))
    return ops.reshape(site, _permute(site, site.x, site.x.shape, order), site.shape)


@rewrite(
    "Reshape",
    "shape.rank",
    "Made a Reshape, Transpose and Reshape of high rank from Transposes of rank 4",
    any_type=True,
    precedence=2,
)
def lower_rearrangement(site: Site) -> Value:
    middle = site.producer(site.x.name, "Transpose")
    first = site.producer(middle.inputs[0], "Reshape")
    shape = site.value(first.id).shape
    order = middle.attributes.get("perm") or range(len(shape))[::-1]
    moved = _permute(site, site.value(first.inputs[0]), shape, order)
    return ops.reshape(site, moved, site.shape)


@rewrite(
    "DepthToSpace", "depth-space.unlisted-block", "Made DepthToSpace from Reshapes and Transposes"
)
def depth_to_space_by_transposes(site: Site) -> Value:
    require(site.x.rank == 4)
    batch, _, height, width = site.x.shape
    block = site.attribute("blocksize")
    channels = site.shape[1]
    if site.attribute("mode") == "CRD":
        moved = _permute(
            site, site.x, (batch, channels, block, block, height, width), (0, 1, 4, 2, 5, 3)
        )
    else:
        moved = _permute(
            site, site.x, (batch, block, block, channels, height, width), (0, 3, 4, 1, 5, 2)
        )
    return ops.reshape(site, moved, site.shape)


@rewrite("GridSample", "gridsample.mode gridsample.padding-mode", "Wrote out GridSample's modes")
def write_out_grid_sample(site: Site) -> Value:
    default = "linear" if site.opset >= 20 else "bilinear"
    return site.emit_same_op(
        mode=site.attribute("mode", default), padding_mode=site.attribute("padding_mode", "zeros")
    )
