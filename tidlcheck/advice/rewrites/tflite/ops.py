"""TFLite operators in the forms that TIDL is known to compute rightly."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from tidlcheck.advice.rewrites.site import Site, Value, require, require_room
from tidlcheck.base.terms import Shape

FUSED = "fused_activation_function"
HEIGHT, WIDTH, CHANNELS = 1, 2, 3
Sides = Sequence[tuple[int, int]]  # before and after, for the height and the width


def fused(site: Site) -> str:
    return str(site.attribute(FUSED, "NONE"))


def floats(site: Site, position: int) -> NDArray[Any]:
    values = site.array(position)
    require(values.dtype == np.float32)
    return values


def bias_of(site: Site, position: int, filters: int) -> NDArray[Any]:
    bias = floats(site, position) if site.has(position) else np.zeros(filters)
    require(bias.shape == (filters,))
    return bias


def resized(shape: Shape, axis: int, size: int) -> Shape:
    return (*shape[:axis], size, *shape[axis + 1 :])


def reshape(site: Site, x: Value, shape: Sequence[int]) -> Value:
    """Also to the same shape, which changes the form in which TIDL holds the tensor."""
    return site.emit("RESHAPE", x, site.constant(shape, "int32"), shape=shape)


def shaped(site: Site, x: Value, shape: Sequence[int]) -> Value:
    return x if x.shape == tuple(shape) else reshape(site, x, shape)


def rank_4(shape: Shape) -> Shape:
    require(len(shape) <= 4)
    return (*[1] * (4 - len(shape)), *shape)


def at_rank_4(site: Site, compute: Callable[[Value], Value]) -> Value:
    """Computes the node's result from its first input as a map."""
    return shaped(site, compute(shaped(site, site.x, rank_4(site.x.shape))), site.shape)


def join(site: Site, op: str, x: Value, y: Value | ArrayLike, activation: str = "NONE") -> Value:
    other = y if isinstance(y, Value) else site.constant(y)
    return site.emit_with(op, (x, other), {FUSED: activation})


def pointwise(
    site: Site, x: Value, matrix: NDArray[Any], bias: ArrayLike = 0, activation: str = "NONE"
) -> Value:
    """A 1x1 convolution; the matrix has a row for each filter."""
    return convolve(site, x, matrix[:, None, None], bias, 1, "VALID", activation)


def convolve(
    site: Site,
    x: Value,
    weights: NDArray[Any],
    bias: ArrayLike,
    stride: int,
    padding: str,
    activation: str = "NONE",
    *,
    depthwise: bool = False,
) -> Value:
    filters = weights.shape[3 if depthwise else 0]
    shape = (*windows(x, weights.shape[1:3], stride, padding)[:3], filters)
    settings: dict[str, Any] = {"padding": padding, "stride_h": stride, "stride_w": stride}
    settings |= {"dilation_h_factor": 1, "dilation_w_factor": 1, FUSED: activation}
    if depthwise:
        settings["depth_multiplier"] = filters // x.shape[CHANNELS]
    inputs = (x, site.constant(weights), site.constant(np.broadcast_to(bias, filters)))
    return site.emit_with("DEPTHWISE_CONV_2D" if depthwise else "CONV_2D", inputs, settings, shape)


def windows(x: Value, kernel: Sequence[int], stride: int, padding: str) -> Shape:
    """The shape that a window leaves of a map."""
    require(x.rank == 4 and stride > 0)
    lengths = zip(x.shape[1:3], kernel, strict=True)
    sides = [-(-(n if padding == "SAME" else n - k + 1) // stride) for n, k in lengths]
    require(min(sides) > 0)
    return (x.shape[0], *sides, x.shape[CHANNELS])


def pool(site: Site, op: str, x: Value, side: int, stride: int, padding: str) -> Value:
    settings = {"padding": padding, "stride_h": stride, "stride_w": stride, FUSED: "NONE"}
    settings |= {"filter_height": side, "filter_width": side}
    return site.emit_with(op, (x,), settings, windows(x, (side, side), stride, padding))


def carried(site: Site, x: Value, activation: str = "NONE") -> Value:
    """A 1x1 depthwise convolution of ones. TIDL would delete an ADD of 0, activation and all."""
    require_room(x.shape[CHANNELS:])
    ones = np.ones((1, 1, 1, x.shape[CHANNELS]))
    return convolve(site, x, ones, 0, 1, "VALID", activation, depthwise=True)


def activated(site: Site, x: Value, activation: str) -> Value:
    if activation == "NONE":
        return x
    if activation == "RELU":
        return site.emit("RELU", x)
    as_map = shaped(site, x, rank_4(x.shape))
    if activation == "RELU6":
        return shaped(site, carried(site, as_map, activation), x.shape)
    require(activation == "RELU_N1_TO_1")
    clipped = join(site, "ADD", join(site, "MUL", as_map, 3), 3, "RELU6")
    return shaped(site, join(site, "ADD", join(site, "MUL", clipped, 1 / 3), -1), x.shape)


def cut(site: Site, x: Value, axis: int, start: int, end: int) -> Value:
    if (start, end) == (0, x.shape[axis]):
        return x
    require(x.rank == 4 and 0 <= start < end <= x.shape[axis])
    bounds = (resized((0,) * 4, axis, start), resized(x.shape, axis, end), (1,) * 4)
    inputs = (x, *(site.constant(each, "int32") for each in bounds))
    masks = {f"{each}_mask": 0 for each in ("begin", "end", "ellipsis", "new_axis", "shrink_axis")}
    return site.emit_with("STRIDED_SLICE", inputs, masks, resized(x.shape, axis, end - start))


def cropped(site: Site, x: Value, starts: Sequence[int], shape: Shape) -> Value:
    """The part of that shape, with one cut for each axis."""
    for axis, (start, size) in enumerate(zip(starts, shape, strict=True)):
        x = cut(site, x, axis, start, start + size)
    return x


def concat(site: Site, parts: Sequence[Value], axis: int) -> Value:
    shape = resized(parts[0].shape, axis, sum(part.shape[axis] for part in parts))
    return site.emit_with("CONCATENATION", parts, {"axis": axis}, shape)


def pad(site: Site, x: Value, sides: Sides) -> Value:
    """Adds zeros; a negative amount after cuts."""
    added = [(before, max(after, 0)) for before, after in sides]
    wanted = [n + sum(pair) for n, pair in zip(x.shape[1:3], sides, strict=True)]
    if any(map(any, added)):
        grown = [n + sum(pair) for n, pair in zip(x.shape[1:3], added, strict=True)]
        amounts = site.constant([(0, 0), *added, (0, 0)], "int32")
        x = site.emit("PAD", x, amounts, shape=(x.shape[0], *grown, x.shape[CHANNELS]))
    return cropped(site, x, (0,) * 4, (x.shape[0], *wanted, x.shape[CHANNELS]))


def with_last_repeated(site: Site, x: Value, axis: int) -> Value:
    return concat(site, [x, cut(site, x, axis, x.shape[axis] - 1, x.shape[axis])], axis)


def enlarged(site: Site, x: Value, factor: int) -> Value:
    sides = [factor * side for side in x.shape[1:3]]
    shape = (x.shape[0], *sides, x.shape[CHANNELS])
    inputs = (x, site.constant(sides, "int32"))
    return site.emit_with("RESIZE_NEAREST_NEIGHBOR", inputs, {"align_corners": False}, shape)
