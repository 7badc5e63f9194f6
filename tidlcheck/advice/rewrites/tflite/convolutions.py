"""Convolutions, transposed convolutions and dense layers."""

from collections.abc import Sequence
from functools import partial
from itertools import product
from math import prod
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from tidlcheck.advice.rewrites.registry import rewrite
from tidlcheck.advice.rewrites.site import Site, Value, require, require_few, require_room
from tidlcheck.advice.rewrites.tflite import ops
from tidlcheck.advice.rewrites.tflite.ops import CHANNELS
from tidlcheck.tidl.nodes import kernel

_REFUSED = "conv.kernel-stride conv.stride-mismatch conv.stride3-chip conv.depthwise-kernel"
_CONVOLUTIONS = "CONV_2D DEPTHWISE_CONV_2D"
_ODD_SIDES = (1, 3, 5, 7)


class _Conv(NamedTuple):
    weights: NDArray[Any]
    bias: NDArray[Any]
    stride: int
    before: Sequence[int]  # the padding, for the height and the width


def _read(site: Site) -> _Conv:
    require(site.x.rank == len(site.shape) == 4 and kernel.dilation_pair(site.view) == (1, 1))
    weights = ops.floats(site, 1)
    require(weights.ndim == 4)
    require(site.op != "CONV_2D" or weights.shape[CHANNELS] == site.x.shape[CHANNELS])
    # A stride means nothing on an axis that has one result.
    strides = kernel.stride_pair(site.view)
    telling = {stride for stride, side in zip(strides, site.shape[1:3], strict=True) if side > 1}
    require(len(telling) <= 1 and min(strides) > 0)
    before = [kernel.own_sides(site.view, axis)[0] for axis in (kernel.HEIGHT, kernel.WIDTH)]
    return _Conv(
        weights, ops.bias_of(site, 2, site.shape[CHANNELS]), max(telling, default=1), before
    )


def _filled(weights: NDArray[Any], sides: Sequence[int], offsets: Sequence[int]) -> NDArray[Any]:
    """The kernel within a larger one of zeros."""
    require_room((weights.shape[0], *sides, weights.shape[CHANNELS]))
    sizes = zip(sides, offsets, weights.shape[1:3], strict=True)
    amounts = [(offset, side - offset - old) for side, offset, old in sizes]
    require(min(map(min, amounts)) >= 0)
    return np.pad(weights, [(0, 0), *amounts, (0, 0)])


def _padded_for(site: Site, conv: _Conv, sides: Sequence[int]) -> Value:
    """The input with the padding that a VALID kernel of these sides needs."""
    sizes = zip(site.x.shape[1:3], site.shape[1:3], sides, conv.before, strict=True)
    amounts = [(before, (o - 1) * conv.stride + k - n - before) for n, o, k, before in sizes]
    return ops.pad(site, site.x, amounts)


@rewrite(_CONVOLUTIONS, "values.same-padding", "Wrote SAME padding as a PAD", precedence=1)
def same_as_pad(site: Site) -> Value:
    require(site.x.rank == 4)
    sides = [kernel.own_sides(site.view, axis) for axis in (kernel.HEIGHT, kernel.WIDTH)]
    return site.emit_same_op(ops.pad(site, site.x, sides), *site.inputs[1:], padding="VALID")


@rewrite(
    "CONV_2D", _REFUSED, "Turned a convolution as large as its map into a dense layer", precedence=2
)
def convolution_as_dense(site: Site) -> Value:
    conv = _read(site)
    require(conv.weights.shape[1:] == site.x.shape[1:] and site.shape[1:3] == (1, 1))
    require(not any(conv.before))
    row = ops.reshape(site, site.x, (site.x.shape[0], prod(site.x.shape[1:])))
    weights = site.constant(conv.weights.reshape(len(conv.weights), -1))
    inputs = (row, weights, site.constant(conv.bias))
    shape = (site.shape[0], site.shape[CHANNELS])
    dense = site.emit_with("FULLY_CONNECTED", inputs, {ops.FUSED: ops.fused(site)}, shape)
    return ops.reshape(site, dense, site.shape)


@rewrite(_CONVOLUTIONS, _REFUSED, "Filled a kernel out with zeros", precedence=3)
def kernel_filled_out(site: Site) -> Value:
    conv = _read(site)
    site.require_moderate()
    side = next((side for side in _ODD_SIDES if side >= max(conv.weights.shape[1:3])), 0)
    require(side)
    is_depthwise = site.op != "CONV_2D"
    convolve = partial(ops.convolve, site, activation=ops.fused(site), depthwise=is_depthwise)

    def with_same() -> Value:
        require(ops.windows(site.x, (side, side), conv.stride, "SAME")[1:3] == site.shape[1:3])
        totals = (side - (n % conv.stride or conv.stride) for n in site.x.shape[1:3])
        offsets = [max(total, 0) // 2 - own for total, own in zip(totals, conv.before, strict=True)]
        weights = _filled(conv.weights, (side, side), offsets)
        return convolve(site.x, weights, conv.bias, conv.stride, "SAME")

    def with_pad() -> Value:
        weights = _filled(conv.weights, (side, side), (0, 0))
        return convolve(
            _padded_for(site, conv, (side, side)), weights, conv.bias, conv.stride, "VALID"
        )

    with site.judging("as it is"):
        return site.first_of(with_same, with_pad)


@rewrite(
    "CONV_2D",
    f"{_REFUSED} values.patch-conv",
    "Turned a convolution's stride into SPACE_TO_DEPTH",
    precedence=4,
)
def stride_as_blocks(site: Site) -> Value:
    conv = _read(site)
    site.require_moderate()
    block = conv.stride
    require(block > 1)
    needed = max(-(-side // block) for side in conv.weights.shape[1:3])
    side = next((side for side in _ODD_SIDES if side >= needed), 0)
    require(side)
    x = _padded_for(site, conv, (side * block,) * 2)
    batch, height, width, channels = x.shape
    shape = (batch, height // block, width // block, channels * block**2)
    blocks = site.emit("SPACE_TO_DEPTH", x, shape=shape, block_size=block)
    weights = _filled(conv.weights, (side * block,) * 2, (0, 0))
    weights = weights.reshape(-1, side, block, side, block, channels).swapaxes(2, 3)
    weights = weights.reshape(-1, side, side, shape[CHANNELS])
    return ops.convolve(site, blocks, weights, conv.bias, 1, "VALID", ops.fused(site))


@rewrite(_CONVOLUTIONS, "compile.dense-layout", "Put a RESHAPE after a dense layer", precedence=5)
def reshape_after_dense(site: Site) -> Value:
    return site.emit_same_op(ops.reshape(site, site.x, site.x.shape), *site.inputs[1:])


@rewrite(
    "TRANSPOSE_CONV",
    "values.deconv-bias values.deconv-size values.activation-lost deconv.kernel-stride deconv.16bit-chip",
    "Turned a TRANSPOSE_CONV into a convolution and DEPTH_TO_SPACE",
    any_type=True,
)
def deconvolution_by_sub_pixels(site: Site) -> Value:
    x, weights = site.input(2), ops.floats(site, 1)
    block, other = kernel.stride_pair(site.view)
    require(x.dtype == "float32" and x.rank == weights.ndim == len(site.shape) == 4)
    require(block == other > 1)
    require_few(block, prod(weights.shape[1:3]))
    site.require_moderate()
    sizes = list(zip(x.shape[1:3], weights.shape[1:3], site.shape[1:3], strict=True))
    is_same = site.attribute("padding") == "SAME"
    before = [max((n - 1) * block + k - o, 0) // 2 * is_same for n, k, o in sizes]
    # For each tap: the phase of the results that it adds to, and which input it then reads.
    taps = [
        [divmod(tap - first, block) for tap in range(k)]
        for (_, k, _), first in zip(sizes, before, strict=True)
    ]
    reach = max(abs(offset) for axis in taps for offset, _ in axis)
    filters, channels = len(weights), x.shape[CHANNELS]
    shape = (block, block, filters, 2 * reach + 1, 2 * reach + 1, channels)
    require_room(shape)
    spread = np.zeros(shape, np.float32)
    for (row, (up, top)), (column, (back, left)) in product(*map(enumerate, taps)):
        spread[top, left, :, reach - up, reach - back] = weights[:, row, column]
    x = ops.pad(site, x, [(0, -(-o // block) - n) for n, _, o in sizes])
    if x.shape[1:3] != site.input(2).shape[1:3]:  # a PAD must not fold into SAME padding
        x = ops.carried(site, x)
    bias = np.tile(ops.bias_of(site, 3, filters), block**2)
    padding = "SAME" if reach else "VALID"
    phases = ops.convolve(
        site, x, spread.reshape(-1, *shape[3:]), bias, 1, padding, ops.fused(site)
    )
    whole = (x.shape[0], x.shape[1] * block, x.shape[2] * block, filters)
    enlarged = site.emit("DEPTH_TO_SPACE", phases, shape=whole, block_size=block)
    return ops.cropped(site, enlarged, (0,) * 4, site.shape)


@rewrite(
    "FULLY_CONNECTED", "values.dense-input", "Gave a dense layer one row, or made it a convolution"
)
def dense_by_rows(site: Site) -> Value:
    weights = ops.floats(site, 1)
    require(weights.ndim == 2)
    filters, depth = weights.shape
    rows = prod(site.x.shape) // depth
    if rows == 1:
        row = ops.reshape(site, site.x, (1, depth))
        dense = site.emit_same_op(row, *site.inputs[1:], shape=(1, filters), keep_num_dims=False)
        return ops.shaped(site, dense, site.shape)
    is_map = site.x.rank == 4 and site.x.shape[CHANNELS] == depth
    x = site.x if is_map else ops.reshape(site, site.x, (1, 1, rows, depth))
    result = ops.pointwise(site, x, weights, ops.bias_of(site, 2, filters), ops.fused(site))
    return ops.shaped(site, result, site.shape)
