"""Pools that are too large, or whose kernel and stride TIDL does not list."""

from collections.abc import Iterator
from math import prod

import numpy as np

from tidlcheck.advice.rewrites import ops
from tidlcheck.advice.rewrites.convolutions import convolve
from tidlcheck.advice.rewrites.registry import rewrite
from tidlcheck.advice.rewrites.site import NOTHING, Site, Value, require, require_few, require_room
from tidlcheck.advice.rewrites.window import Window, windows


def _planar(site: Site) -> list[Window]:
    require(site.x.rank == 4)
    return windows(site, site.attribute("kernel_shape"))


def pool(
    site: Site, op: str, x: Value, kernel: int, stride: int, pads: tuple[int, ...] = (0, 0, 0, 0)
) -> Value:
    sizes = ((x.shape[2 + a] + pads[a] + pads[a + 2] - kernel) // stride + 1 for a in (0, 1))
    with site.judging("as it is"):
        shape = (*x.shape[:2], *sizes)
        strides = [stride] * 2
        return site.emit(op, x, shape=shape, kernel_shape=[kernel] * 2, strides=strides, pads=pads)


def _is_global(site: Site) -> bool:
    whole = site.attribute("kernel_shape", site.x.shape[2:]) == site.x.shape[2:]
    plain = not any(site.attribute("pads", ())) and set(site.attribute("dilations", ())) <= {1}
    return bool(whole and plain and prod(site.shape[2:]) == 1)


@rewrite(
    "GlobalAveragePool AveragePool",
    "pool.global-plane pool.kernel-stride pool.global-3d",
    "Halved the map with 2x2 pools before its global average, or averaged it with MatMuls",
    precedence=2,
)
def shrink_global_pool(site: Site) -> Value:
    require(_is_global(site))

    def by_pools() -> Value:
        x = site.x
        require(x.rank == 4)
        while prod(x.shape[2:]) > site.view.target.limits["GLOBAL_POOL_PLANE"]:
            require(not x.shape[2] % 2 and not x.shape[3] % 2)
            x = pool(site, "AveragePool", x, 2, 2)
        return site.emit("GlobalAveragePool", x, shape=site.shape)

    def by_products() -> Value:
        x = site.x
        for axis in reversed(range(2, x.rank)):
            if x.shape[axis] > 1:
                x = ops.matmul_along(
                    site, x, axis, ops.zero_matrix(1, x.shape[axis]) + 1 / x.shape[axis]
                )
        return x

    return site.first_of(by_pools, by_products)


@rewrite(
    "GlobalMaxPool MaxPool",
    "op.unsupported pool.kernel-stride",
    "Turned a maximum over the whole map into ReduceMax",
    precedence=2,
)
def global_max_to_reduce(site: Site) -> Value:
    require(_is_global(site))
    column = ops.reshape(site, site.x, (*site.x.shape[:2], prod(site.x.shape[2:]), 1))
    return ops.reshape(site, ops.reduce(site, "ReduceMax", column, 2), site.shape)


@rewrite(
    "MaxPool AveragePool",
    "pool.kernel-stride",
    "Turned a pool of 4, 8, ... at its own stride into 2x2 pools",
    precedence=3,
)
def halve_repeatedly(site: Site) -> Value:
    along = _planar(site)
    x = site.x
    size = along[0].kernel
    require(size > 2 and not size & (size - 1))
    for window, length in zip(along, x.shape[2:], strict=True):
        require(window == Window(size, size, 1, 0, length // size))
    for _ in range(size.bit_length() - 1):
        x = pool(site, site.op, x, 2, 2)
    return x


@rewrite(
    "MaxPool", "pool.kernel-stride", "Chained 3x3 pools in place of a larger MaxPool", precedence=4
)
def chain_max_pools(site: Site) -> Value:
    height, width = _planar(site)
    x = site.x
    size = height.kernel
    stride = height.stride
    require(
        size > 3
        and (width.kernel, width.stride, width.dilation, height.dilation) == (size, stride, 1, 1)
    )
    ends = (max(0, w.end(length)) for w, length in zip((height, width), x.shape[2:], strict=True))
    left = [height.begin, width.begin, *ends]
    kernels = [3] * (size // 2 - 1) + [3 if size % 2 else 2]
    for stage, kernel in enumerate(kernels, start=1):
        pads = tuple(min(side, 1) for side in left)
        left = [side - pad for side, pad in zip(left, pads, strict=True)]
        x = pool(site, "MaxPool", x, kernel, stride if stage == len(kernels) else 1, pads)
    require(not any(left))
    return x


@rewrite(
    "MaxPool",
    "pool.kernel-stride pool.pads kernel.dilation pool.indices-output pool.auto-pad",
    "Turned a MaxPool into the maximum of shifted slices, one axis at a time",
    precedence=5,
)
def max_of_shifts(site: Site) -> Value:
    x = site.x
    for axis, window in enumerate(_planar(site), start=2):
        length = x.shape[axis]
        end = window.end(x.shape[axis])
        require(window.dilation == 1 or max(window.begin, end) <= 0)
        require_few(length, end)
        # A window that reaches the padding holds the edge too, so repeating the edge changes nothing.
        x = ops.gather(
            site, x, axis, [min(max(i, 0), length - 1) for i in range(-window.begin, length + end)]
        )
        covered = 1
        while covered < window.kernel:
            taps = min(covered, window.kernel - covered)
            shift = taps * window.dilation
            size = x.shape[axis]
            earlier = ops.slice(site, x, axis, 0, size - shift)
            x = site.emit("Max", earlier, ops.slice(site, x, axis, shift, size))
            covered += taps
        x = ops.slice(site, x, axis, 0, x.shape[axis], window.stride)
    return x


@rewrite(
    "MaxPool AveragePool",
    "fault.pool-ceil-mode",
    "Replaced a pool's ceil_mode by padding at the end",
    precedence=6,
)
def pad_for_ceil_mode(site: Site) -> Value:
    require(not site.attribute("count_include_pad"))
    along = _planar(site)
    ends = (max(0, w.end(length)) for w, length in zip(along, site.x.shape[2:], strict=True))
    return site.emit_same_op(pads=(*(w.begin for w in along), *ends), ceil_mode=0, auto_pad=None)


def _averages(site: Site, axis: int, window: Window) -> Iterator[tuple[list[int], int]]:
    """For each output along an axis, the positions that it adds up, and its divisor."""
    length = site.x.shape[axis]
    rank = site.x.rank - 2
    end = site.attribute("pads", (0, 0) * rank)[rank + axis - 2]
    padded_end = length + (end if site.attribute("ceil_mode") else window.extent)
    require(window.outputs * window.kernel <= ops.LARGEST_MATRIX)
    for row in range(window.outputs):
        first = row * window.stride - window.begin
        taps = range(first, min(first + window.extent, padded_end), window.dilation)
        inside = [tap for tap in taps if 0 <= tap < length]
        require(inside)
        yield inside, len(taps if site.attribute("count_include_pad") else inside)


_AVERAGE_RULES = (
    "pool.kernel-stride pool.pads pool.global-plane kernel.dilation kernel.not-2d op.misread "
    "shape.too-many-dims fault.pool-ceil-mode values.average-pool-border compile.pool-as-global"
)


@rewrite("AveragePool", _AVERAGE_RULES, "Turned an AveragePool into a depthwise Conv", precedence=7)
def average_by_conv(site: Site) -> Value:
    along = _planar(site)
    kernel = [window.kernel for window in along]
    require(prod(kernel) > 1)
    require_room((site.x.shape[1], *kernel))
    require_room(site.shape[2:])
    weight = site.constant(np.full((site.x.shape[1], 1, *kernel), 1 / prod(kernel)))
    result = convolve(site, site.x, weight, NOTHING, along)
    down, across = (
        [divisor for _, divisor in _averages(site, axis, window)]
        for axis, window in enumerate(along, start=2)
    )
    border = prod(kernel) / np.outer(down, across)
    is_even = (border == 1).all()
    return result if is_even else site.emit("Mul", result, site.constant(border[None, None]))


@rewrite(
    "AveragePool", _AVERAGE_RULES, "Turned an AveragePool into a MatMul for each axis", precedence=8
)
def average_by_products(site: Site) -> Value:
    x = site.x
    for axis, window in enumerate(windows(site, site.attribute("kernel_shape")), start=2):
        length = x.shape[axis]
        matrix = ops.zero_matrix(window.outputs, length)
        for row, (inside, divisor) in enumerate(_averages(site, axis, window)):
            matrix[row, inside] = 1 / divisor
        if (window.kernel, window.outputs) != (1, length):
            x = ops.matmul_along(site, x, axis, matrix)
    return x
