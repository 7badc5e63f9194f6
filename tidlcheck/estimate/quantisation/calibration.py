"""What each pass of TIDL's calibration does to the ranges and the biases."""

from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np

from tidlcheck.estimate.quantisation.observing import Ends, Observed
from tidlcheck.estimate.quantisation.rounding import LARGEST_RANGE, Array, Quantisation, single
from tidlcheck.estimate.quantisation.scheme import Scheme, constant
from tidlcheck.tidl.network.layer import Layer
from tidlcheck.tidl.network.passes.affine import scales_and_shifts


@dataclass(frozen=True)
class Calibration:
    """The state of one subgraph's calibration, by tensor."""

    ranges: Mapping[str, Ends]
    bias_moves: Mapping[str, tuple[Array, ...]] = field(default_factory=dict)  # one for each pass


def range_of(
    observed: Observed, *, takes_extremes: bool, growing: Quantisation | None = None
) -> Ends:
    """The range over the frames. With `growing`, each frame that saturates widens it a little."""
    low, high = observed.ends[0]
    growth = float(constant("growth"))
    for number, (least, most) in enumerate(observed.ends, start=1):
        if takes_extremes:
            low, high = min(low, least), max(high, most)
        else:
            low = single(low + single((least - low) / number))
            high = single(high + single((most - high) / number))
        if growing and most * growing.scale > growing.ends[1] - 0.5:
            high = high * growth if high > 0 else high / growth
        elif growing and least * growing.scale < growing.ends[0] + 0.5:
            low = low * growth if low < 0 else low / growth
    return low, high


def bias_axis(layer: Layer, scheme: Scheme) -> int | None:
    """The axis of the layer's result along which calibration moves its bias; None if it does not."""
    if not scheme.calibrates_biases or not layer.results:
        return None
    shape = layer.results[0].shape or ()
    if layer.kind in ("convolution", "deconvolution"):
        has_bias = bool(layer.operand(2).named or layer.after or layer.before)
        return 1 if has_bias or scheme.asymmetric else None
    if layer.kind == "dense" and layer.weight_shape and layer.operand(1).kind == "constant":
        is_one_row = layer.function == "Gemm" and shape[:1] == (1,)
        has_bias = bool(layer.operand(2).named or layer.bias or scheme.asymmetric)
        return -1 if has_bias and not is_one_row else None
    if layer.kind != "affine" or (layer.activation and layer.activation.is_clip):
        return None
    if len(set(scales_and_shifts(layer.after))) == 1:
        return None
    return 1 if any(step.function == "BatchNormalization" for step in layer.after) else -3


def bias_step(number: int, passes: int) -> float:
    """The share of a channel's error that a pass removes. `number` counts from 0."""
    gentle = passes // 10
    return float(
        constant("bias_step" if gentle <= number < passes - gentle else "gentle_bias_step")
    )


def bias_move(step: float, in_float: Observed, in_fixed: Observed) -> Array:
    move = step * np.nan_to_num(in_float.means - in_fixed.means)
    return np.asarray(move.clip(-LARGEST_RANGE, LARGEST_RANGE), np.float32)
