"""Transposed convolutions."""

from itertools import product
from math import prod

import numpy as np

from tidlcheck.advice.rewrites import ops
from tidlcheck.advice.rewrites.convolutions import convolve
from tidlcheck.advice.rewrites.registry import rewrite
from tidlcheck.advice.rewrites.site import NOTHING, Site, Value, require, require_few, require_room
from tidlcheck.advice.rewrites.window import Window


def _crops(site: Site) -> list[tuple[int, int]]:
    """What is cut from the full result, before and after, along each axis."""
    require(site.x.rank == site.input(1).rank == len(site.shape) == 4)
    require(set(site.attribute("dilations", (1,))) == {1})
    crops = []
    for axis, kernel in enumerate(site.input(1).shape[2:]):
        full = (site.x.shape[2 + axis] - 1) * site.attribute("strides", (1, 1))[axis] + kernel
        total = full + site.attribute("output_padding", (0, 0))[axis] - site.shape[2 + axis]
        begin = site.attribute("pads", (0, 0))[axis]
        if site.attribute("output_shape") or site.attribute("auto_pad", "").startswith("SAME"):
            # With output_padding, onnx and the runtime differ on the size.
            require(total >= 0 and not any(site.attribute("output_padding", ())))
            begin = total // 2 if site.attribute("auto_pad") == "SAME_UPPER" else total - total // 2
        crops.append((begin, total - begin))
    return crops


@rewrite(
    "ConvTranspose",
    "deconv.kernel-shape-missing deconv.pads deconv.output-shape",
    "Wrote out a ConvTranspose's kernel_shape and pads",
    precedence=2,
)
def write_out_deconv(site: Site) -> Value:
    begins, ends = zip(*_crops(site), strict=True)
    with site.judging("as it is"):
        sides = site.input(1).shape[2:]
        pads = begins + ends
        return site.emit_same_op(kernel_shape=sides, pads=pads, auto_pad=None, output_shape=None)


@rewrite(
    "ConvTranspose",
    "deconv.kernel-stride deconv.pads deconv.16bit-chip deconv.kernel-shape-missing "
    "values.deconv-size",
    "Turned a ConvTranspose into a Conv for each output phase, and DepthToSpace",
    precedence=3,
)
def deconv_to_subpixel(site: Site) -> Value:
    begins = [begin for begin, _ in _crops(site)]
    strides = site.attribute("strides", (1, 1))
    groups = site.attribute("group", 1)
    weight = site.array(1)
    channels, per_group, *kernel = weight.shape
    # Output stride * q + phase reads input q + offset through tap phase + begin - stride * offset.
    offsets = [
        range(-((k - 1 - b) // s), (s - 1 + b) // s + 1)
        for k, b, s in zip(kernel, begins, strides, strict=True)
    ]
    by_filter = weight.reshape(groups, channels // groups, per_group, *kernel).swapaxes(1, 2)
    by_filter = by_filter.reshape(groups * per_group, channels // groups, *kernel)
    shape = (len(by_filter), *strides, channels // groups, *map(len, offsets))
    require_few(prod((*strides, *shape[-2:])))
    require_room(shape)
    phased = np.zeros(shape, np.float32)
    for row, column, down, across in product(*map(range, strides), *offsets):
        tap = row + begins[0] - strides[0] * down, column + begins[1] - strides[1] * across
        if 0 <= tap[0] < kernel[0] and 0 <= tap[1] < kernel[1]:
            phased[:, row, column, :, down - offsets[0].start, across - offsets[1].start] = (
                by_filter[:, :, tap[0], tap[1]]
            )
    along = [
        Window(len(span), 1, 1, -span.start, -(-size // stride))
        for span, size, stride in zip(offsets, site.shape[2:], strides, strict=True)
    ]
    bias = site.constant(site.array(2).repeat(strides[0] * strides[1])) if site.has(2) else NOTHING
    phases = convolve(
        site, site.x, site.constant(phased.reshape(-1, *phased.shape[3:])), bias, along
    )
    result = _interleave(site, phases, *strides)
    for axis in (2, 3):
        result = ops.slice(site, result, axis, 0, site.shape[axis])
    return result


def _interleave(site: Site, x: Value, down: int, across: int) -> Value:
    batch, channels, height, width = x.shape
    shape = (batch, channels // (down * across), height * down, width * across)
    if down == across > 1 and site.opset >= 11:
        return site.emit("DepthToSpace", x, shape=shape, blocksize=down, mode="CRD")
    if down == across == 1:
        return x
    blocks = ops.reshape(site, x, (batch * shape[1], down, across, height, width))
    return ops.reshape(site, ops.transpose(site, blocks, (0, 3, 1, 4, 2)), shape)
