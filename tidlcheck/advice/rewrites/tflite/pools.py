"""Pools, means, and the PADs before them."""

from math import prod

import numpy as np

from tidlcheck.advice.rewrites.registry import rewrite
from tidlcheck.advice.rewrites.site import Site, Value, require, require_few, require_room
from tidlcheck.advice.rewrites.tflite import ops
from tidlcheck.advice.rewrites.tflite.ops import CHANNELS, HEIGHT, WIDTH
from tidlcheck.tidl.nodes import kernel

_POOLS = "AVERAGE_POOL_2D MAX_POOL_2D"
_REFUSED = "pool.kernel-stride"


def _square(site: Site) -> tuple[int, int]:
    """The side and the stride of a square window."""
    sides, strides = set(kernel.kernel_sides(site.view)), set(kernel.stride_pair(site.view))
    require(site.x.rank == len(site.shape) == 4 and len(sides) == len(strides) == 1)
    require_few(*sides)
    require(min(*sides, *strides) > 0)
    return sides.pop(), strides.pop()


def _is_same(site: Site) -> bool:
    return bool(site.attribute("padding") == "SAME")


@rewrite(_POOLS, "values.same-padding", "Repeated the last row and column before a pool")
def pool_on_repeated_end(site: Site) -> Value:
    require(_square(site) == (2, 2))
    x = site.x
    for axis in (axis for axis in (HEIGHT, WIDTH) if site.x.shape[axis] % 2):
        x = ops.with_last_repeated(site, x, axis)
    return site.emit_same_op(x, padding="VALID")


@rewrite(_POOLS, _REFUSED, "Pooled 2x2 with stride 1 on a doubled map", precedence=2)
def pool_on_doubled_map(site: Site) -> Value:
    require(_square(site) == (2, 1))
    x = site.x
    for axis in (HEIGHT, WIDTH) if _is_same(site) else ():
        x = ops.with_last_repeated(site, x, axis)
    x = ops.enlarged(site, x, 2)
    inner = (x.shape[0], x.shape[HEIGHT] - 2, x.shape[WIDTH] - 2, x.shape[CHANNELS])
    pooled = ops.pool(site, site.op, ops.cropped(site, x, (0, 1, 1, 0), inner), 2, 2, "VALID")
    return ops.activated(site, pooled, ops.fused(site))


@rewrite(
    _POOLS, f"{_REFUSED} pool.global-plane", "Chained 2x2 pools for a larger one", precedence=3
)
def pool_by_halving(site: Site) -> Value:
    x = site.x
    sides, strides = kernel.kernel_sides(site.view), kernel.stride_pair(site.view)
    require(
        x.rank == len(site.shape) == 4 and not any(side % 2 for side in (*sides, *x.shape[1:3]))
    )
    is_global = sides == x.shape[1:3] and site.shape[1:3] == (1, 1)
    tiles = sides == strides and not any(n % k for n, k in zip(x.shape[1:3], sides, strict=True))
    require(min(sides) > 0 and max(sides) > 2 and (is_global or tiles))
    halved = ops.pool(site, site.op, x, 2, 2, "VALID")
    height, width = (side // 2 for side in sides)
    window = {"filter_height": height, "filter_width": width, "stride_h": height, "stride_w": width}
    if max(height, width) > 2 and not is_global:  # the same rewrite is not tried on its own nodes
        require(height == width and not height & (height - 1))
        while height > 2:
            halved, height = ops.pool(site, site.op, halved, 2, 2, "VALID"), height // 2
        window = dict.fromkeys(window, 2)
    return site.emit_with(
        site.op, (halved,), {**site.view.node.attributes, **window, "padding": "VALID"}, site.shape
    )


@rewrite("MAX_POOL_2D", _REFUSED, "Chained 3x3 pools for a larger one", precedence=4)
def pool_by_chaining(site: Site) -> Value:
    side, stride = _square(site)
    require(stride == 1 and side % 2 and side > 3)
    x = site.x
    for _ in range(side // 2):
        x = ops.pool(site, site.op, x, 3, 1, site.attribute("padding"))
    return ops.activated(site, x, ops.fused(site))


@rewrite(
    "AVERAGE_POOL_2D",
    f"{_REFUSED} values.average-pool-border compile.pool-as-global",
    "Turned an average pool into a depthwise convolution",
    precedence=4,
)
def average_by_convolution(site: Site) -> Value:
    side, stride = _square(site)
    require_room(site.shape)
    require_room((side, side, site.shape[CHANNELS]))
    weights = np.full((1, side, side, site.shape[CHANNELS]), 1 / side**2)
    x = ops.convolve(site, site.x, weights, 0, stride, site.attribute("padding"), depthwise=True)
    shares = []
    for axis in (kernel.HEIGHT, kernel.WIDTH):
        starts = np.arange(site.shape[1 + axis]) * stride - kernel.own_sides(site.view, axis)[0]
        shares.append((np.minimum(starts + side, site.x.shape[1 + axis]) - starts.clip(0)) / side)
    if (factors := 1 / np.outer(*shares)).max() > 1:
        x = ops.join(site, "MUL", x, np.broadcast_to(factors[..., None], (1, *site.shape[1:])))
    return ops.activated(site, x, ops.fused(site))


def _averaged_axes(site: Site) -> list[int]:
    require(site.x.rank)
    return sorted({axis % site.x.rank for axis in site.integers(1)})


def _mean_of_plane(site: Site, x: Value) -> Value:
    shape = (x.shape[0], 1, 1, x.shape[CHANNELS])
    axes = site.constant((HEIGHT, WIDTH), "int32")
    return ops.shaped(site, site.emit("MEAN", x, axes, shape=shape, keep_dims=True), site.shape)


@rewrite("MEAN", "values.mean-axes", "Gave a MEAN the height and width to average")
def mean_of_plane(site: Site) -> Value:
    shape, axes = site.x.shape, _averaged_axes(site)
    require(axes and axes == list(range(axes[0], axes[-1] + 1)))
    outer, inner = prod(shape[: axes[0]]), prod(shape[axes[-1] + 1 :])
    length = prod(shape) // (outer * inner)
    if outer == 1:
        return _mean_of_plane(site, ops.reshape(site, site.x, (1, 1, length, inner)))
    require(inner == 1)
    require_room((length,))
    x = (
        site.x
        if axes == [CHANNELS] == [len(shape) - 1]
        else ops.reshape(site, site.x, (1, 1, outer, length))
    )
    return ops.shaped(site, ops.pointwise(site, x, np.full((1, length), 1 / length)), site.shape)


@rewrite("MEAN", "pool.global-plane", "Pooled a large map before its MEAN", precedence=2)
def mean_after_pools(site: Site) -> Value:
    require(site.x.rank == 4 and _averaged_axes(site) == [HEIGHT, WIDTH])

    def after_pool(x: Value) -> Value:
        require(not any(side % 2 for side in x.shape[1:3]))
        halved = ops.pool(site, "AVERAGE_POOL_2D", x, 2, 2, "VALID")
        return site.first_of(lambda: _mean_of_plane(site, halved), lambda: after_pool(halved))

    return after_pool(site.x)


def _amounts(site: Site) -> list[tuple[int, int]]:
    amounts = site.integers(1)
    require(site.x.rank == 4 and len(amounts) == 8 and min(amounts) >= 0 and not any(amounts[:2]))
    return list(zip(amounts[2::2], amounts[3::2], strict=True))


@rewrite(
    "PAD",
    "values.pad-into-pool values.pad-shifted compile.pad-lost compile.pad-columns",
    "Kept a PAD from folding, by a row more that is cut off",
)
def pad_kept_apart(site: Site) -> Value:
    (top, bottom), columns, _ = _amounts(site)
    padded = ops.pad(site, site.x, [(top + 1, bottom), columns])
    return ops.cut(site, padded, HEIGHT, 1, padded.shape[HEIGHT])


@rewrite("PAD", "pad.axis", "Padded the channels with a 1x1 convolution", precedence=2)
def pad_of_channels(site: Site) -> Value:
    *sides, (before, _) = _amounts(site)
    site.require_moderate()
    shape = (site.shape[CHANNELS], site.x.shape[CHANNELS])
    require_room(shape)
    return ops.pad(site, ops.pointwise(site, site.x, np.eye(*shape, k=-before)), sides)
