"""Runs models on frames, and keeps only sums, so that memory does not grow with their number.

This runs in the helper process.
"""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tidlcheck.accuracy.parts import Part
from tidlcheck.accuracy.scheme import constant
from tidlcheck.errors import ModelError
from tidlcheck.execute.frames import Frames

_EXACT_DECIBELS = 150.0  # stands for no noise at all, which JSON could not hold


@dataclass
class Range:
    """Of one tensor over the frames."""

    frames: int = 0
    sums: NDArray[Any] = field(default_factory=lambda: np.zeros(4))  # least, most, and both trimmed
    least: float = math.inf
    most: float = -math.inf
    by_channel: NDArray[Any] | float = 0.0  # the largest sizes

    def add(self, values: NDArray[Any]) -> None:
        values = np.atleast_1d(values)
        if not values.size:
            return
        if not np.isfinite(values.sum()):  # such values are not compared either
            values = np.where(np.isfinite(values), values, 0)
        axis = 1 if values.ndim == 4 else values.ndim - 1
        others = tuple(other for other in range(values.ndim) if other != axis)
        lows, highs = values.min(others), values.max(others)
        least, most = float(lows.min()), float(highs.max())
        trimmed = [least, most]
        if (count := int(values.size * constant("trimmed_share"))) > 1:
            flat = values.ravel()
            trimmed[1] = _nth_largest(flat, count)
            trimmed[0] = -_nth_largest(-flat, count) if least < 0 else least
        self.frames += 1
        self.sums += [least, most, *trimmed]
        self.least, self.most = min(self.least, least), max(self.most, most)
        if np.shape(self.by_channel) in ((), lows.shape):
            self.by_channel = np.maximum(self.by_channel, np.maximum(-lows, highs))

    def mean(self, *, trimmed: bool) -> tuple[float, float]:
        low, high = (self.sums[2:] if trimmed else self.sums[:2]) / max(self.frames, 1)
        return float(low), float(high)


def _nth_largest(flat: NDArray[Any], count: int) -> float:
    """A sample's nth largest is no larger, so few values are left to sort."""
    bound = np.sort(flat[::31])[-count]
    above = np.sort(flat[flat > bound])
    return float(above[-count] if len(above) >= count else bound)


@dataclass
class Noise:
    """Of one tensor, or a part of one, against its float values."""

    signal: float = 0.0
    noise: float = 0.0
    values: int = 0
    choices: int = 0  # top classes, or whole numbers
    same_choices: int = 0

    def add(self, expected: NDArray[Any], actual: NDArray[Any]) -> None:
        if expected.shape != actual.shape:  # its size depends on the data, so nothing can be paired
            return
        if expected.dtype.kind == "f":
            finite = np.isfinite(expected)
            wanted, got = (expected, actual) if finite.all() else (expected[finite], actual[finite])
            self.signal += _energy(wanted)
            self.noise += _energy(wanted - got)
            self.values += wanted.size
            if expected.ndim < 2 or not 1 < expected.shape[1] == expected[0].size:
                return
            expected, actual = expected.argmax(1), actual.argmax(1)
        self.choices += expected.size
        self.same_choices += int((expected == actual).sum())

    @property
    def usual_size(self) -> float:
        return math.sqrt(self.signal / self.values) if self.values else 0.0

    @property
    def decibels(self) -> float | None:
        """None if the float values were all 0 or not finite, or are whole numbers."""
        if not self.signal:
            return None
        ratio = self.noise / self.signal
        if not math.isfinite(ratio):
            return -_EXACT_DECIBELS
        return min(10 * math.log10(1 / ratio), _EXACT_DECIBELS) if ratio else _EXACT_DECIBELS


def _energy(values: NDArray[Any]) -> float:
    flat = values.ravel()
    return float(np.einsum("i,i->", flat, flat, dtype=np.float64))


def _results(path: Path, frames: Frames) -> Iterator[Mapping[str, Any]]:
    from tidlcheck.load.onnx.runtime import RuntimeRefused, Session

    try:
        session = Session(path)
        for frame in frames:
            yield {**frame, **session.run(dict(frame))}
    except RuntimeRefused as error:
        raise ModelError(f"ONNX Runtime cannot run it: {error}") from error


def ranges(path: Path, frames: Frames, names: Sequence[str]) -> dict[str, Range]:
    found = {name: Range() for name in names}
    with np.errstate(all="ignore"):
        for results in _results(path, frames):
            for name, each in found.items():
                each.add(results[name])
    return found


def noises(
    exact: Path, simulated: Path, frames: Frames, parts: Sequence[Part]
) -> dict[Part, Noise]:
    found = {part: Noise() for part in parts}
    with np.errstate(all="ignore"):
        for expected, actual in zip(
            _results(exact, frames), _results(simulated, frames), strict=True
        ):
            for part, noise in found.items():
                noise.add(part.of(expected), part.of(actual))
    return found
