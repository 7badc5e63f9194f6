"""How far apart two results are, measured in what rounding can explain."""

from math import inf
from typing import Any

import numpy as np
from numpy.typing import NDArray

# A value may be off by these shares of itself, of its neighbours, and of its tensor's median.
_OWN_SHARE, _NEIGHBOURS_SHARE, _MEDIAN_SHARE = 1e-3, 1e-3, 1e-4
_FEWEST_NEIGHBOURS = 16
_LARGEST_PIECE = 1 << 20
_SIGMOID_NOISE = 1e-6  # the runtime rounds a small score as coarsely as one near 1
_LEAST_MASK = 9000  # masks add -10,000 or less; no coordinate is as large


def difference_of(expected: Any, actual: Any) -> tuple[float, float, float]:
    """How many tolerances apart they are, their largest difference, and the largest expected value."""
    if isinstance(expected, list) and isinstance(actual, list) and len(expected) == len(actual):
        return max(map(difference_of, expected, actual), default=(0.0, 0.0, 0.0))
    if not isinstance(expected, np.ndarray) or expected.dtype.kind not in "fiub":
        same = (
            expected == actual if isinstance(expected, dict) else np.array_equal(expected, actual)
        )
        return (0.0, 0.0, 0.0) if same else (inf, inf, 0.0)
    if actual is None or (expected.shape, expected.dtype) != (actual.shape, actual.dtype):
        return inf, inf, 0.0
    if expected.size > _LARGEST_PIECE:  # the tolerance takes a dozen arrays of a piece's size
        axis = int(np.argmax(expected.shape))
        count = min(-(-expected.size // _LARGEST_PIECE), expected.shape[axis])
        pieces = (np.array_split(values, count, axis) for values in (expected, actual))
        excess, gap, largest = map(max, zip(*map(difference_of, *pieces), strict=True))
        return excess, gap, largest
    finite = np.isfinite(expected)
    if not np.array_equal(expected[~finite], actual[~finite], equal_nan=True):
        return inf, inf, 0.0
    if not finite.any():
        return 0.0, 0.0, 0.0
    wanted, got = (np.where(finite, values, 0).astype(np.float64) for values in (expected, actual))
    sizes = np.abs(wanted)
    gaps = np.nan_to_num(np.abs(wanted - got), nan=inf, posinf=inf)
    if expected.dtype.kind == "f" and sizes.any():
        return float((gaps / _tolerance(sizes)).max()), float(gaps.max()), float(sizes.max())
    return inf if gaps.any() else 0.0, float(gaps.max()), float(sizes.max())


def _tolerance(sizes: NDArray[np.float64]) -> NDArray[np.float64]:
    """A tolerance for each value, by row, column and channel, lest large boxes hide wrong scores."""
    median = float(np.median(sizes[sizes > 0]))
    ordinary = np.where(sizes > max(_LEAST_MASK, 1000 * median), 0, sizes)
    neighbours = np.full(sizes.shape, ordinary.mean())
    for axis, length in enumerate(sizes.shape):
        if sizes.size >= _FEWEST_NEIGHBOURS * length:
            others = tuple(other for other in range(sizes.ndim) if other != axis)
            np.minimum(neighbours, ordinary.mean(others, keepdims=True), out=neighbours)
    floor = max(_MEDIAN_SHARE * median, min(_SIGMOID_NOISE, sizes.max() / 100))
    return np.asarray(_OWN_SHARE * sizes + _NEIGHBOURS_SHARE * neighbours + floor)
