"""How TIDL rounds a tensor or a constant."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tidlcheck.estimate.quantisation.scheme import Scheme, constant

Array = NDArray[Any]
LEAST_RANGE = 1e-12
LARGEST_RANGE = 1e30
_LARGEST_SINGLE = float(np.finfo(np.float32).max)


def half(bits: int) -> float:
    """The size of the least signed number of that width."""
    return 2.0 ** (bits - 1)


@dataclass(frozen=True)
class Quantisation:
    """integer = round(value * scale) + zero point, saturated."""

    scale: float
    bits: int
    signed: bool
    zero_point: float = 0
    rounds_down: bool = False
    has_ties: bool = True  # a shift leaves exact halves, and a free scale next to none
    is_exact: bool = (
        True  # the scale's last bits are known, as they do not hang on a calibrated bias
    )

    @property
    def ends(self) -> tuple[float, float]:
        """The least and the greatest value times the scale."""
        least = -half(self.bits) if self.signed else 0
        return least - self.zero_point, least + 2 * half(self.bits) - 1 - self.zero_point


def largest(values: Array) -> float:
    return max(float(values.max()), -float(values.min()), LEAST_RANGE)


def single(number: float) -> float:
    """The number in float32. TIDL keeps every scale so, and a Clip's bound can hang on the last bit."""
    return float(np.float32(min(number, _LARGEST_SINGLE)))


def clamped(values: Array, bits: int, scheme: Scheme) -> Array:
    """The values with outliers cut off. If the median is tiny, TIDL's bound leaves nothing."""
    if not scheme.clamps or (size := largest(values)) <= half(bits) / 8 - 1:
        return values
    reach = constant("clamp_over_median") * float(np.median(np.abs(values)))
    if size <= reach:
        return values
    bound = (2.0 ** math.ceil(math.log2(reach)) if reach else 0) - 1
    return values.clip(-bound, bound) if bound > 0 else np.full_like(values, -bound)


def scale_for(values: Array, bits: int, scheme: Scheme) -> float:
    """One scale for a whole constant."""
    size = largest(values) if values.any() else 1.0
    size = size if math.isfinite(size) else _LARGEST_SINGLE
    return single(
        half(bits) / (2.0 ** math.ceil(math.log2(size)) if scheme.powers_of_two else size)
    )


def rounded(values: Array, scale: float | Array, bits: int) -> Array:
    factor = np.asarray(scale, np.float32)
    levels = np.asarray(values * factor, np.float32)
    np.rint(levels, out=levels)
    levels.clip(-half(bits), half(bits) - 1, out=levels)
    levels /= factor
    return levels


def in_accumulator(
    bias: Array, own: float, accumulator: float, bits: int, *, signed: bool
) -> Array:
    """The biases as they reach the sums: rounded by their `own` scale, and then times a whole factor."""
    levels = np.rint(bias * own).clip(-half(bits), half(bits) - 1)
    factor = accumulator / own
    most = (2 * half(bits) - 1) // (2 if signed else 1)
    if factor <= 1:
        sums = np.trunc(levels * factor)
    elif factor <= most:
        sums = levels * math.floor(factor)
    else:  # each saturates by itself
        sums = most * np.trunc(levels * factor / most).clip(-half(bits), half(bits) - 1)
    return np.asarray(sums / accumulator)


def nearest_factor(ratios: Array) -> Array:
    """What the hardware multiplies by in place of each ratio: a whole number to 255, over a power of two."""
    fractions, exponents = np.frexp(ratios)
    return np.asarray(np.ldexp(np.rint(fractions * 256), exponents - 8))


def size_of(low: float, high: float) -> float:
    return single(min(max(-low, high, LEAST_RANGE), LARGEST_RANGE))


def steps(bits: int, *, signed: bool) -> float:
    """The number of integer steps from 0 to the end of the range."""
    return half(bits) if signed else 2 * half(bits)


def shifted(accumulator: float, size: float, bits: int, *, signed: bool) -> Quantisation:
    """The accumulator's scale, shifted by as few bits as let the range fit. There is no tolerance."""
    excess = single(size * accumulator) / steps(bits, signed=signed)
    shift = math.ceil(math.log2(excess)) if excess > 1 else 0
    return Quantisation(max(accumulator / 2.0**shift, 1 / LARGEST_RANGE), bits, signed)
