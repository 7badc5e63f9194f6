"""How TIDL rounds a tensor or a constant."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tidlcheck.estimate.quantisation.scheme import Scheme, constant

Array = NDArray[Any]
LEAST_RANGE = 1e-12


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

    @property
    def ends(self) -> tuple[float, float]:
        """The least and the greatest value times the scale."""
        least = -half(self.bits) if self.signed else 0
        return least - self.zero_point, least + 2 * half(self.bits) - 1 - self.zero_point


def largest(values: Array) -> float:
    return max(float(np.abs(values).max()), LEAST_RANGE)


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
    if not math.isfinite(size):
        size = float(np.finfo(np.float32).max)
    return half(bits) / (2.0 ** math.ceil(math.log2(size)) if scheme.powers_of_two else size)


def rounded(values: Array, scale: float | Array, bits: int) -> Array:
    return np.asarray(np.rint(values * scale).clip(-half(bits), half(bits) - 1) / scale)
