"""Tests in LiteRT that a changed TFLite model computes what the original does."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from tidlcheck.model.equality.comparison import (
    Comparison,
    OriginalFails,
    ResultFails,
    RunFails,
    Runner,
    compare,
)
from tidlcheck.model.equality.trials import Trial, Trials
from tidlcheck.model.frames.arrays import Arrays
from tidlcheck.model.frames.inputs import Input, inputs_of
from tidlcheck.model.frames.sets import MOST_TEST_FRAMES, FrameSource, ready
from tidlcheck.model.graph import Graph
from tidlcheck.model.running import in_helper
from tidlcheck.model.tflite import writer
from tidlcheck.model.tflite.litert import Interpreter, RuntimeRefused

# The least rounding difference can change what these pick. No rewrite touches them.
_DISCONTINUOUS = ("ARG_MAX", "ARG_MIN", "CUSTOM", "NON_MAX_SUPPRESSION_V4", "TOPK_V2")
_MOVES = ("CAST", "EXPAND_DIMS", "RESHAPE", "SQUEEZE")


class _File(NamedTuple):
    path: Path
    inputs: Sequence[Input]


class Tester:
    """`read` is the file at `path`. Candidates are to equal `original`, on inputs like those of `start`."""

    def __init__(
        self,
        path: Path,
        read: Graph,
        original: Graph,
        start: Graph,
        scratch: Path,
        given: FrameSource | None,
    ) -> None:
        self._path = path
        self._read = read
        self._original = original
        self._scratch = scratch
        inputs = inputs_of(start)
        frames = ready(given.frames(inputs).spread(MOST_TEST_FRAMES))[0] if given else None
        self._trials = Trials(inputs, (), frames)

    def compare(self, result: Graph) -> Comparison:
        first = _File(self._written(self._original, "original"), self._trials.inputs)
        second = _File(self._written(result, "result"), inputs_of(result))
        names = _watched(self._original)
        return in_helper(_compare_files, first, second, names, self._trials)

    def decibels_against(self, quantised: Graph) -> float | None:
        """How close the original is to the 8-bit model that it was made of; None if that cannot be told."""
        scales = [quantised.tensors[name] for name in _watched(quantised)]
        steps = [(tensor.scale or 1.0, tensor.zero_point) for tensor in scales]
        first = _File(self._written(quantised, "quantised"), inputs_of(quantised))
        second = _File(self._written(self._original, "original"), self._trials.inputs)
        return in_helper(_closeness, first, second, steps)

    def _written(self, graph: Graph, name: str) -> Path:
        place = self._scratch / f"{name}.tflite"
        writer.write(replace(graph, outputs=_watched(graph)), self._read, self._path, place)
        return place


def _watched(graph: Graph) -> tuple[str, ...]:
    """The outputs; for one that is picked from scores, the scores."""
    watched: list[str] = []
    for output in graph.outputs:
        node = graph.producers.get(output)
        while node and node.op in (*_MOVES, "DEQUANTIZE", "QUANTIZE"):
            node = graph.producers.get(node.inputs[0])
        if node and node.op in _DISCONTINUOUS:
            watched += (n for n in node.inputs if n in graph.producers and n not in watched)
        else:
            watched.append(output)
    return tuple(watched) or graph.outputs


def _runner(file: _File, names: Sequence[str], error: type[RunFails]) -> Runner:
    opened: list[Interpreter] = []

    def run(feeds: Arrays) -> Mapping[str, Any]:
        try:
            if not opened:
                opened.append(Interpreter(file.path, [each.shape for each in file.inputs]))
            return dict(zip(names, opened[0].run(list(feeds.values())), strict=False))
        except RuntimeRefused as refusal:
            raise error("LiteRT", refusal) from refusal

    return run


def _compare_files(
    original: _File, result: _File, names: Sequence[str], trials: Iterable[Trial]
) -> Comparison:
    runners = _runner(original, names, OriginalFails), _runner(result, names, ResultFails)
    return compare(*runners, trials, {})


def _closeness(
    quantised: _File, in_float: _File, steps: Sequence[tuple[float, int]]
) -> float | None:
    random = np.random.default_rng(0)
    integers, reals = [], []
    for each in quantised.inputs:
        low, high = each.quantisation.real_range if each.quantisation else (0, 1)
        values = random.normal((low + high) / 2, (high - low) / 8, each.shape).clip(low, high)
        reals.append(values.astype(each.dtype if not each.quantisation else "float32"))
        is_scaled = each.is_integer and each.quantisation
        integers.append(
            each.quantisation.integers(values) if each.quantisation and is_scaled else reals[-1]
        )
    try:
        levels, got = (
            Interpreter(file.path, [each.shape for each in file.inputs]).run(feeds)
            for file, feeds in ((quantised, integers), (in_float, reals))
        )
    except RuntimeRefused:
        return None  # the test of equality says why
    wanted = [
        (v.astype(float) - zero) * scale for v, (scale, zero) in zip(levels, steps, strict=True)
    ]
    signal = sum(np.square(values).sum() for values in wanted)
    noise = sum(np.square(a - b).sum() for a, b in zip(wanted, got, strict=True))
    return 10 * math.log10(signal / noise) if signal and noise else None
