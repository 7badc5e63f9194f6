"""Compares the simulated model with the float one. It keeps only sums, and runs in the helper process."""

import math
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from tidlcheck.estimate.quantisation.agreement import Agreement, Task
from tidlcheck.estimate.quantisation.observing import running
from tidlcheck.estimate.quantisation.parts import Part
from tidlcheck.estimate.quantisation.scheme import constant, decibels
from tidlcheck.model.frames.sets import Frames

_EXACT_DECIBELS = 150.0  # stands for no noise at all, which JSON could not hold
_FEWEST_POSITIONS = 16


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
    is_vector: bool = False  # for each item of the batch
    over_frames: _Variation = field(default_factory=_Variation)

    def add(self, expected: NDArray[Any], actual: NDArray[Any], *, is_graded: bool = True) -> None:
        if expected.shape != actual.shape or expected.dtype.kind != "f":
            return  # its size depends on the data, or it holds whole numbers
        finite = np.isfinite(expected)
        wanted, got = (expected, actual) if finite.all() else (expected[finite], actual[finite])
        self.signal += _energy(wanted)
        self.noise += _energy(wanted - got)
        self.values += wanted.size
        if is_graded and wanted.size:
            self.within_frames += _varying_energy(wanted)
            self.over_frames.add(np.where(finite, expected, 0))
            item = expected.shape[1:]
            self.is_vector = bool(item) and 1 < max(item) == math.prod(item)

    @property
    def usual_size(self) -> float:
        return math.sqrt(self.signal / self.values) if self.values else 0.0

    @property
    def decibels(self) -> float | None:
        """The ratio of signal to noise; None if the float values were all 0, not finite, or whole."""
        return _decibels(self.signal, self.noise)

    @property
    def varying_decibels(self) -> float | None:
        """The ratio without constant offsets, which tell nothing of the input; None if none varies."""
        return _decibels(self._varying, self.noise)

    @property
    def is_the_same_in_every_frame(self) -> bool:
        return self.over_frames.frames > 1 and not self.over_frames.energy

    def varies_less_than(self, limit: str) -> bool:
        return bool(self._varying <= self.signal * 10 ** (-decibels(limit) / 10))

    @property
    def _varying(self) -> float:
        over_frames = self.over_frames.energy
        if not (over_frames and self.within_frames):  # one value in a frame, or one frame
            return over_frames or self.within_frames
        allowance = float(constant("constant_pattern")["vector" if self.is_vector else "map"])
        return min(self.within_frames, allowance * over_frames)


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


class Questions(NamedTuple):
    graded: Collection[Part]
    inner: Collection[str]  # the layers' results, which are compared as they come and then dropped
    tasks: Sequence[Task]
    sizes: Mapping[str, int]  # the bytes of each tensor that these read


class Answers(NamedTuple):
    graded: Mapping[Part, Noise]
    inner: Mapping[str, Noise]
    agreements: Sequence[Agreement]


def _paired(*runs: Iterator[tuple[str, Any]]) -> Iterator[tuple[str, Any, Any]]:
    """Each tensor of two runs, which compute them in nearly the same order."""
    first, second = runs
    early: dict[str, Any] = {}
    for name, expected in first:
        while name not in early:
            other, values = next(second)
            early[other] = values
        yield name, expected, early.pop(name)


def compare(exact: Path, simulated: Path, frames: Frames, asked: Questions) -> Answers:
    from tidlcheck.model.onnx.runtime import Session
    from tidlcheck.model.onnx.staged import StagedModel

    graded = {part: Noise() for part in asked.graded}
    inner = {name: Noise() for name in asked.inner}
    agreements = list(map(Agreement, asked.tasks))
    kept = {part.tensor for part in graded}.union(*(task.outputs for task in asked.tasks))
    with running():
        models = [StagedModel(path, asked.sizes) for path in (exact, simulated)]
        tails = {task.tail: Session(task.tail) for task in asked.tasks if task.tail}
        for frame in frames:
            results: tuple[dict[str, Any], dict[str, Any]] = ({}, {})
            for name, expected, actual in _paired(*(model.run(frame) for model in models)):
                if name in inner:
                    inner[name].add(np.atleast_1d(expected), np.atleast_1d(actual), is_graded=False)
                if name in kept:
                    results[0][name], results[1][name] = expected, actual
            for part, noise in graded.items():
                noise.add(*map(part.of, results))
            for agreement in agreements:
                task = agreement.task
                ends = [{name: each[name] for name in task.outputs} for each in results]
                ends = list(map(tails[task.tail].run, ends)) if task.tail else ends
                agreement.add(*(list(each.values()) for each in ends))
    return Answers(graded, inner, agreements)
