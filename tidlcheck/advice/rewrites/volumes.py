"""Convolutions in three dimensions, as planar ones."""

from dataclasses import replace

import numpy as np

from tidlcheck.advice.rewrites import ops
from tidlcheck.advice.rewrites.convolutions import convolve
from tidlcheck.advice.rewrites.registry import rewrite
from tidlcheck.advice.rewrites.site import NOTHING, Site, Value, require, require_room
from tidlcheck.advice.rewrites.window import Window, windows

_RULES = "kernel.not-2d shape.too-many-dims op.misread"


def _volume(site: Site) -> list[Window]:
    require(site.x.rank == site.input(1).rank == 5)
    return windows(site, site.input(1).shape[2:])


@rewrite("Conv", _RULES, "Folded a 3-D convolution's depth into the channels", precedence=8)
def depth_to_channels(site: Site) -> Value:
    """Makes one 2-D convolution. Most of its weights are zeros if the depth far exceeds the kernel."""
    site.require_moderate()
    deep, *plane = _volume(site)
    batch, channels, depth, height, width = site.x.shape
    weight = site.array(1)
    shape = (len(weight), deep.outputs, weight.shape[1], depth, *weight.shape[3:])
    require_room(shape)
    banded = np.zeros(shape, np.float32)
    for output, tap in np.ndindex(deep.outputs, deep.kernel):
        if 0 <= (source := output * deep.stride - deep.begin + tap * deep.dilation) < depth:
            banded[:, output, :, source] = weight[:, :, tap]
    filters = site.constant(banded.reshape(shape[0] * shape[1], -1, *shape[4:]))
    bias = site.constant(site.array(2).repeat(deep.outputs)) if site.has(2) else NOTHING
    x = ops.reshape(site, site.x, (batch, channels * depth, height, width))
    return ops.reshape(site, convolve(site, x, filters, bias, plane), site.shape)


@rewrite(
    "Conv",
    _RULES,
    "Stacked a 3-D convolution's planes into one tall map, with a Conv for each tap of the depth",
    precedence=9,
)
def stack_planes(site: Site) -> Value:
    deep, down, across = _volume(site)
    batch, channels, depth, height, width = site.x.shape
    # Each plane gets its own padding, up to a multiple of the stride.
    after = max(down.end(height), 0)
    after += -(down.begin + height + after) % down.stride
    rows = down.begin + height + after
    x = ops.reshape(site, site.x, (batch, channels * depth, height, width))
    x = ops.reshape(
        site, ops.pad(site, x, 2, down.begin, after), (batch, channels, depth, rows * width)
    )
    x = ops.pad(site, x, 2, deep.begin, deep.end(depth))
    tall = replace(down, begin=0, outputs=deep.outputs * rows // down.stride)
    parts = []
    for tap in range(deep.kernel):
        first = tap * deep.dilation
        planes = ops.slice(
            site, x, 2, first, first + (deep.outputs - 1) * deep.stride + 1, deep.stride
        )
        stacked = ops.reshape(site, planes, (batch, channels, deep.outputs * rows, width))
        weight = site.constant(site.array(1)[:, :, tap])
        bias = NOTHING if tap else site.input(2)
        parts.append(convolve(site, stacked, weight, bias, (tall, across)))
    total = ops.reshape(
        site,
        ops.combine(site, "Add", parts),
        (batch, site.shape[1] * deep.outputs, rows // down.stride, across.outputs),
    )
    return ops.reshape(site, ops.slice(site, total, 2, 0, down.outputs), site.shape)
