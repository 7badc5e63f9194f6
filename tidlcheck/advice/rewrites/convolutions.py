"""Convolutions whose kernel, stride or padding TIDL does not take."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from itertools import product
from math import ceil, gcd, prod
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tidlcheck.advice.rewrites import ops
from tidlcheck.advice.rewrites.registry import rewrite
from tidlcheck.advice.rewrites.site import NOTHING, Site, Value, require
from tidlcheck.advice.rewrites.window import Window, windows
from tidlcheck.targets.rule_files import table

_UNLISTED = "conv.kernel-stride conv.depthwise-kernel"


def _longest_side() -> int:
    return max(
        int(side) for kernel in table("dilatable-kernels")["1x1"] for side in kernel.split("x")
    )


def planar(site: Site) -> list[Window]:
    require(site.x.rank == site.input(1).rank == 4)
    return windows(site, site.input(1).shape[2:])


def convolve(site: Site, x: Value, weight: Value, bias: Value, along: Sequence[Window]) -> Value:
    """A Conv for any windows, with only such pads as TIDL keeps.

    Those are TensorFlow's, or equal on both sides and at most half the kernel. The rest is added by Concats; where
    the padding would be negative, the input is cropped.
    """
    require(x.shape[1] >= weight.shape[1])

    def with_pads(x: Value, pads: list[int]) -> Value:
        return site.emit(
            "Conv",
            *(x, weight, bias),
            shape=(x.shape[0], weight.shape[0], *(window.outputs for window in along)),
            kernel_shape=weight.shape[2:],
            strides=[window.stride for window in along],
            dilations=[window.dilation for window in along],
            pads=pads,
            group=x.shape[1] // weight.shape[1],
        )

    def as_tensorflow_pads() -> Value:
        ends = [window.end(length) for window, length in zip(along, x.shape[2:], strict=True)]
        for window, end in zip(along, ends, strict=True):
            require(window.dilation == 1 and 0 < window.kernel // 2 == end == window.begin + 1)
        # 9.2 reads them otherwise, and newer sources leave them in doubt.
        with site.judging("as it is"):
            return with_pads(x, [*(window.begin for window in along), *ends])

    return site.first_of(as_tensorflow_pads, lambda: with_pads(*_evenly_padded(site, x, along)))


def _evenly_padded(site: Site, x: Value, along: Sequence[Window]) -> tuple[Value, list[int]]:
    own = []
    for axis, window in enumerate(along, start=2):
        length = x.shape[axis]
        begin, end = window.begin, window.end(length)
        # Rounding down ignores up to this much more at the end.
        longest_end = end + window.stride - 1
        own.append(max(0, min(begin, longest_end, window.kernel // 2 * window.dilation)))
        x = ops.slice(site, x, axis, max(-begin, 0), length + min(longest_end, 0))
        x = ops.pad(site, x, axis, begin - own[-1], end - own[-1])
    return x, own + own


def _part(site: Site, taps: Sequence[range], bias: Value) -> Value:
    """The convolution with only some of its taps; those outside the kernel are zeros."""
    weight: NDArray[Any] = site.array(1)
    along = []
    for axis, (window, span) in enumerate(zip(planar(site), taps, strict=True), start=2):
        room = [(0, 0)] * 4
        room[axis] = (max(0, -span.start), max(0, span.stop - window.kernel))
        weight = ops.pad_weight(weight, room).take(np.array(span) + room[axis][0], axis)
        begin = window.begin - span.start * window.dilation
        dilation = window.dilation if len(span) > 1 else 1
        along.append(replace(window, kernel=len(span), begin=begin, dilation=dilation))
    return convolve(site, site.x, site.constant(weight), bias, along)


def _live_taps(site: Site) -> list[range]:
    """The kernel's taps that reach the input, and not only its padding."""
    taps = []
    for window, length in zip(planar(site), site.x.shape[2:], strict=True):
        firsts = (tap * window.dilation - window.begin for tap in range(window.kernel))
        reach = (window.outputs - 1) * window.stride
        live = [tap for tap, first in enumerate(firsts) if -reach <= first < length]
        require(live)
        taps.append(range(live[0], live[-1] + 1))
    return taps


@rewrite(
    "Conv ConvTranspose MaxPool AveragePool",
    "kernel.not-2d",
    "Gave a 1-D operator a height of 1",
    precedence=1,
)
def add_height(site: Site) -> Value:
    require(all(value.rank == 3 for value in site.inputs[:2]))

    def lifted(value: Value) -> Value:
        return ops.reshape(site, value, (*value.shape[:2], 1, value.shape[2]))

    fillers = {"strides": 1, "dilations": 1, "output_padding": 0, "output_shape": 1}
    changes: dict[str, Any] = {
        name: (one, *site.attribute(name)) for name, one in fillers.items() if site.attribute(name)
    }
    begin, end = site.attribute("pads", (0, 0))
    changes["pads"] = (0, begin, 0, end) if site.attribute("pads") else None
    changes["kernel_shape"] = (1, *(site.attribute("kernel_shape") or site.input(1).shape[2:]))
    inputs = [*map(lifted, site.inputs[:2]), *site.inputs[2:]]
    if site.op == "Conv":
        along = [Window(1, 1, 1, 0, 1), *windows(site, site.input(1).shape[2:])]
        return ops.reshape(
            site, convolve(site, inputs[0], inputs[1], site.input(2), along), site.shape
        )
    planar = site.emit_same_op(*inputs, shape=(*site.shape[:2], 1, site.shape[2]), **changes)
    return ops.reshape(site, planar, site.shape)


@rewrite(
    "Conv",
    "conv.pad-exceeds-width conv.depthwise-pad",
    "Dropped the taps of a kernel that see only padding",
    precedence=2,
)
def drop_dead_taps(site: Site) -> Value:
    taps = _live_taps(site)
    require(tuple(map(len, taps)) != site.input(1).shape[2:])
    return _part(site, taps, site.input(2))


@rewrite(
    "Conv",
    "conv.pad-exceeds-width conv.depthwise-pad",
    "Moved a convolution's wide padding in front of it",
    precedence=3,
)
def pad_beforehand(site: Site) -> Value:
    height, width = planar(site)
    padded = ops.pad(site, site.x, 3, width.begin, width.end(site.x.shape[3]))
    return convolve(site, padded, site.input(1), site.input(2), (height, replace(width, begin=0)))


@rewrite("Conv", _UNLISTED, "Padded a kernel with zeros up to a listed size", precedence=4)
def grow_kernel(site: Site) -> Value:
    along = planar(site)

    def grown(sizes: Sequence[int]) -> Value:
        # As near to the usual padding, half the kernel, as the zeros allow.
        fronts = [
            min(max(s // 2 - w.begin // w.dilation, 0), s - w.kernel)
            for w, s in zip(along, sizes, strict=True)
        ]
        ends = [w.end(length) for w, length in zip(along, site.x.shape[2:], strict=True)]
        # With one zero less in front, the pads may be TensorFlow's, which need no Concat.
        if all(
            front and w.begin + front == s // 2 == end + s - w.kernel - front + 1
            for front, w, s, end in zip(fronts, along, sizes, ends, strict=True)
        ):
            fronts = [front - 1 for front in fronts]
        with site.judging("as it is"):
            taps = [range(-front, size - front) for front, size in zip(fronts, sizes, strict=True)]
            return _part(site, taps, site.input(2))

    listed = (
        k
        for name in ("dilatable-kernels", "undilated-kernels")
        for ks in table(name).values()
        for k in ks
    )
    kernels = sorted(
        {tuple(map(int, kernel.split("x"))) for kernel in listed}, key=lambda k: (prod(k), k)
    )
    large_enough = (
        k for k in kernels if all(size >= w.kernel for size, w in zip(k, along, strict=True))
    )
    return site.first_of(*(partial(grown, sizes) for sizes in large_enough))


@rewrite(
    "Conv",
    "conv.kernel-stride conv.stride3-chip",
    "Turned a large stride into SpaceToDepth and a small kernel",
    precedence=5,
)
def stride_to_depth(site: Site) -> Value:
    along = planar(site)
    x = site.x
    weight = site.array(1)
    block = along[0].stride
    require(block > 1 and site.attribute("group", 1) == 1)
    require(all(window.stride == block and window.dilation == 1 for window in along))
    fronts = [-window.begin % block for window in along]
    room = [
        (front, -(front + window.kernel) % block)
        for front, window in zip(fronts, along, strict=True)
    ]
    weight = ops.pad_weight(weight, [(0, 0), (0, 0), *room])
    filters, channels, rows, columns = weight.shape
    weight = weight.reshape(filters, channels, rows // block, block, columns // block, block)
    weight = weight.transpose(0, 3, 5, 1, 2, 4).reshape(
        filters, -1, rows // block, columns // block
    )
    for axis in (2, 3):
        x = ops.pad(site, x, axis, 0, -x.shape[axis] % block)
    shape = (x.shape[0], channels * block**2, x.shape[2] // block, x.shape[3] // block)
    small = [
        Window(size, 1, 1, (window.begin + front) // block, window.outputs)
        for size, window, front in zip(weight.shape[2:], along, fronts, strict=True)
    ]
    deep = site.emit("SpaceToDepth", x, shape=shape, blocksize=block)
    return convolve(site, deep, site.constant(weight), site.input(2), small)


@rewrite(
    "Conv",
    f"conv.stride-mismatch conv.strided-dilation conv.stride3-chip {_UNLISTED}",
    "Convolved at a smaller stride, and then took every nth result",
    precedence=6,
)
def subsample_afterwards(site: Site) -> Value:
    along = planar(site)

    def at(stride: int) -> Value:
        require(any(window.stride != stride for window in along))
        dense = [
            replace(w, stride=stride, outputs=(w.outputs - 1) * (w.stride // stride) + 1)
            for w in along
        ]
        result = convolve(site, site.x, site.input(1), site.input(2), dense)
        for axis, window in enumerate(along, start=2):
            result = ops.slice(site, result, axis, 0, result.shape[axis], window.stride // stride)
        return result

    return site.first_of(
        *(partial(at, stride) for stride in {gcd(2, *(w.stride for w in along)): 0, 1: 0})
    )


@rewrite(
    "Conv", _UNLISTED, "Cut a large kernel into listed ones, and added their results", precedence=7
)
def tile_kernel(site: Site) -> Value:
    side = _longest_side()
    require(max(site.input(1).shape[2:]) > side)
    spans = []
    for taps in _live_taps(site):
        # Even tiles lie nearer the centre, and so need less padding than a small map allows.
        size = ceil(len(taps) / ceil(len(taps) / side))
        spans.append([taps[start : start + size] for start in range(0, len(taps), size)])
    tiles = enumerate(product(*spans))
    return ops.combine(
        site, "Add", [_part(site, taps, NOTHING if i else site.input(2)) for i, taps in tiles]
    )
