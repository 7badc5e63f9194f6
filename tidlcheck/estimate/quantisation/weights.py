"""The weights and biases of a layer, as they are after TIDL's merges."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from math import prod

import numpy as np

from tidlcheck.estimate.quantisation.draft import ADDED, Draft
from tidlcheck.estimate.quantisation.rounding import Array
from tidlcheck.tidl.network.layer import Layer
from tidlcheck.tidl.network.passes.affine import scales_and_shifts
from tidlcheck.tidl.nodes.operands import Operand


@dataclass(frozen=True, eq=False)
class Weights:
    kernel: Array
    bias: Array
    channel_axis: int  # of the outputs, in the kernel
    # Puts the rounded ones into the draft.
    write: Callable[[Array, Array], None] = lambda kernel, bias: None

    @cached_property
    def by_channel(self) -> Array:
        """The largest size in each filter, shaped for the kernel."""
        others = tuple(a for a in range(self.kernel.ndim) if a != self.channel_axis)
        return np.asarray(np.abs(self.kernel).max(others, keepdims=True))

    def moved(self, moves: Sequence[Array]) -> "Weights":
        """With the bias that calibration has left. It is float32 after each pass, to the last bit."""
        bias = self.bias.astype(np.float32)
        for move in moves:
            if bias.size == 1 or bias.shape[-1:] == move.shape:
                bias = bias + move
        return replace(self, bias=bias)


def floats_of(operand: Operand) -> Array | None:
    """The values of a float or quantised constant, as TIDL reads them; None for any other operand."""
    values = operand.source.values() if operand.source and operand.kind == "constant" else None
    if values is None or not values.size:
        return None
    if operand.tensor.has_scaled_integers:
        return operand.tensor.reals()
    if values.dtype == np.float32:  # behind a pair too, it is taken unrounded
        return values
    scale, zero = (each.values() if each else None for each in operand.import_scale or (None, None))
    if scale is None or values.size % scale.size:
        return None
    # Whatever their axis, the scales go to equal runs of the data.
    levels = values.reshape(scale.size, -1).astype(np.float32)
    levels -= 0 if zero is None else zero.reshape(-1, 1)
    return np.asarray(levels * scale.reshape(-1, 1), np.float32).reshape(values.shape)


def weights_of(draft: Draft, layer: Layer) -> Weights | None:
    """The layer's weights; None if it has none, as when it multiplies two variables."""
    if layer.kind == "affine":
        return _of_steps(draft, layer) if layer.after else Weights(np.ones(1), np.zeros(1), 0)
    if layer.kind == "dense" and not layer.weight_shape:  # a reduction
        before, after = (prod(t.shape or ()) for t in (layer.x.tensor, layer.results[0]))
        share = after / max(before, 1) if layer.function == "ReduceMean" else 1
        return Weights(np.full(1, share), np.zeros(1), 0)
    if layer.kind == "dense":
        return _of_dense(draft, layer)
    return _of_convolution(draft, layer) if layer.kind in ("convolution", "deconvolution") else None


def _of_steps(draft: Draft, layer: Layer) -> Weights:
    first, last = layer.after[0], layer.after[-1].main
    scales, shifts = np.array(scales_and_shifts(layer.after)).T
    has_norm = any(step.function == "BatchNormalization" for step in layer.after)
    rank = len(first.x.tensor.shape or ())
    lengths = (each.tensor.shape[-1:] for each in first.constants if each.tensor.shape)
    has_channels_last = rank != 4 and (len(scales),) in lengths
    trailing = rank - 2 if has_norm else 0 if has_channels_last else 2
    shape = (-1, *[1] * trailing) if len(scales) > 1 else ()

    def write(kernel: Array, bias: Array) -> None:
        source = draft.inputs_of(first.main)[first.operands.index(first.x)]
        scaled = draft.add_before(last, "Mul", [source, draft.constant(kernel.reshape(shape))])
        draft.replace(last, "Add", [scaled, draft.constant(bias.reshape(shape))])

    return Weights(scales.astype(np.float32), shifts.astype(np.float32), 0, write)


def _of_dense(draft: Draft, layer: Layer) -> Weights | None:
    position = int(floats_of(layer.operand(0)) is None)
    kernel = floats_of(layer.operand(position))
    if kernel is None:
        return None
    adding = layer.bias or layer
    place = adding.operands.index(adding.constants[0]) if layer.bias else 2
    bias = floats_of(adding.operand(place))

    def write(rounded_kernel: Array, rounded_bias: Array) -> None:
        draft.set_input(layer.main, position, draft.constant(rounded_kernel))
        if bias is not None:
            draft.set_input(adding.main, place, draft.constant(rounded_bias))
        elif rounded_bias.any():  # calibration has given it one
            product = f"{ADDED}{layer.main.id}/product"
            draft.add_copy_before(layer.main, product)
            draft.replace(layer.main, "Add", [product, draft.constant(rounded_bias)])

    is_by_rows = layer.permutation == (1, 0) or not position
    return Weights(
        kernel, np.zeros(1) if bias is None else bias, kernel.ndim - 1 - is_by_rows, write
    )


def _of_convolution(draft: Draft, layer: Layer) -> Weights | None:
    """The kernel with its affine steps folded in. `write` takes them out again, as they stay nodes."""
    kernel, bias = floats_of(layer.operand(1)), floats_of(layer.operand(2))
    if kernel is None:
        return None
    groups = layer.groups
    is_plain = layer.kind == "convolution"
    filters = len(kernel) if is_plain else kernel.shape[1] * groups
    scale, shift = np.broadcast_to(np.array(scales_and_shifts(layer.after)).T, (2, filters))
    if is_plain:
        before = np.array(scales_and_shifts(layer.before)).T[0]
        by_input = np.broadcast_to(before, groups * kernel.shape[1]).reshape(groups, -1)
        factor = scale[:, None] * by_input.repeat(filters // groups, 0)
    else:
        factor = scale.reshape(groups, -1).repeat(len(kernel) // groups, 0)
    factor = factor.reshape(len(kernel), -1, *[1] * (kernel.ndim - 2)).astype(np.float32)

    def write(rounded_kernel: Array, rounded_bias: Array) -> None:
        for position, values, by in ((1, rounded_kernel, factor), (2, rounded_bias - shift, scale)):
            draft.set_input(layer.main, position, draft.constant(values / np.where(by == 0, 1, by)))

    merged = (np.zeros(filters) if bias is None else bias) * scale + shift
    return Weights(kernel * factor, merged, int(not is_plain), write)
