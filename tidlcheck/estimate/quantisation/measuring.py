"""Runs models on frames, and keeps only sums, so that memory does not grow with their number.

This runs in the helper process.
"""

import math
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tidlcheck.errors import ModelError
from tidlcheck.estimate.quantisation.parts import Part
from tidlcheck.estimate.quantisation.scheme import constant
from tidlcheck.model.frames.sets import Frames

_EXACT_DECIBELS = 150.0  # stands for no noise at all, which JSON could not hold
_FEWEST_POSITIONS = 16


@dataclass
class Range:
    """The range of one tensor over the frames."""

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
        lows = values.min(others)
        highs = values.max(others)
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
    bound = np.sort(flat[::31])[-count]  # a sample's is no larger, so few are left to sort
    above = np.sort(flat[flat > bound])
    return float(above[-count] if len(above) >= count else bound)


@dataclass
class _Variation:
    """The energy of each element about its own mean over the frames, by Welford's method."""

    frames: int = 0
    mean: NDArray[Any] | float = 0.0
    energy: float = 0.0

    def add(self, values: NDArray[Any]) -> None:
        self.frames += 1
        change = values.astype(np.float64) - self.mean
        self.mean = self.mean + change / self.frames
        self.energy += _energy(change) * (1 - 1 / self.frames)


@dataclass
class Noise:
    """The error of one tensor, or of a part of one, against its float values."""

    signal: float = 0.0
    within_frames: float = 0.0  # the signal without the mean of each frame
    noise: float = 0.0
    values: int = 0
    choices: int = 0  # top classes, or whole numbers
    same_choices: int = 0
    over_frames: _Variation = field(default_factory=_Variation)

    def add(
        self,
        expected: NDArray[Any],
        actual: NDArray[Any],
        *,
        is_graded: bool = True,
        is_whole: bool = True,
    ) -> None:
        if expected.shape != actual.shape:  # its size depends on the data, so nothing can be paired
            return
        if expected.dtype.kind == "f":
            finite = np.isfinite(expected)
            wanted, got = (expected, actual) if finite.all() else (expected[finite], actual[finite])
            self.signal += _energy(wanted)
            self.noise += _energy(wanted - got)
            self.values += wanted.size
            if not is_graded or not wanted.size:
                return
            self.within_frames += _varying_energy(wanted)
            self.over_frames.add(np.where(finite, expected, 0))
            if not (is_whole and (classes := _classes(expected.shape))):
                return
            expected, actual = (x.reshape(-1, classes).argmax(1) for x in (expected, actual))
        self.choices += expected.size
        self.same_choices += int((expected == actual).sum())

    @property
    def usual_size(self) -> float:
        return math.sqrt(self.signal / self.values) if self.values else 0.0

    @property
    def agreement(self) -> float | None:
        return self.same_choices / self.choices if self.choices else None

    @property
    def decibels(self) -> float | None:
        """The ratio of signal to noise; None if the float values were all 0, not finite, or whole."""
        return _decibels(self.signal, self.noise)

    @property
    def varying_decibels(self) -> float | None:
        """The ratio without constant offsets, which tell nothing of the input; None if none varies."""
        over_frames = self.over_frames.energy
        if not (over_frames and self.within_frames):  # one value in a frame, or one frame
            return _decibels(over_frames or self.within_frames, self.noise)
        allowance = constant("constant_pattern")["vector" if self.choices else "map"]
        return _decibels(min(self.within_frames, allowance * over_frames), self.noise)


def _classes(shape: tuple[int, ...]) -> int:
    """The length of a tensor that is one vector for each item of the batch; else 0."""
    item = shape[1:] or shape
    return max(item) if 1 < max(item) == math.prod(item) else 0


def _decibels(signal: float, noise: float) -> float | None:
    if not signal:
        return None
    ratio = noise / signal
    if not math.isfinite(ratio):
        return -_EXACT_DECIBELS
    return min(10 * math.log10(1 / ratio), _EXACT_DECIBELS) if ratio else _EXACT_DECIBELS


def _varying_energy(values: NDArray[Any]) -> float:
    """The energy of the values about the mean of each item of the batch.

    The means of a map's channels decide between classes, so they count, but only up to a few times
    what varies within the channels.
    """
    axes = tuple(range(1, values.ndim)) if np.size(values[0]) > 1 else None
    energy = _energy(values - values.mean(axes, np.float64, keepdims=True))
    if values.ndim != 4 or values[0, 0].size < _FEWEST_POSITIONS:
        return energy
    within = _energy(values - values.mean((2, 3), np.float64, keepdims=True))
    return min(energy, float(constant("constant_pattern")["map"]) * within)


def _energy(values: NDArray[Any]) -> float:
    flat = values.ravel()
    return float(np.einsum("i,i->", flat, flat, dtype=np.float64))


def _results(frames: Frames, *models: Path) -> Iterator[list[Mapping[str, Any]]]:
    from tidlcheck.model.onnx.runtime import RuntimeRefused, Session

    try:
        sessions = list(map(Session, models))
        for frame in frames:
            yield [{**frame, **session.run(dict(frame))} for session in sessions]
    except RuntimeRefused as error:
        raise ModelError(f"ONNX Runtime cannot run it: {error}") from error


def ranges(path: Path, frames: Frames, names: Sequence[str]) -> dict[str, Range]:
    found = {name: Range() for name in names}
    with np.errstate(all="ignore"):
        for (results,) in _results(frames, path):
            for name, each in found.items():
                each.add(results[name])
    return found


def noises(
    exact: Path, simulated: Path, frames: Frames, graded: Collection[Part], inner: Collection[Part]
) -> dict[Part, Noise]:
    found = {part: Noise() for part in (*inner, *graded)}
    with np.errstate(all="ignore"):
        for expected, actual in _results(frames, exact, simulated):
            for part, noise in found.items():
                pair = part.of(expected), part.of(actual)
                noise.add(*pair, is_graded=part in graded, is_whole=part.origins is None)
    return found
