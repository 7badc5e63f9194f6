"""The inputs on which two models are compared: seeded ones of several kinds, and the user's own."""

from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass
from math import prod
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from tidlcheck.base import bounds
from tidlcheck.base.terms import Shape
from tidlcheck.errors import ModelError
from tidlcheck.model.frames.arrays import Arrays
from tidlcheck.model.frames.inputs import Input
from tidlcheck.model.frames.sets import Frames

Random = np.random.Generator


def _with_border(random: Random, shape: Shape) -> NDArray[Any]:
    """Like a letterboxed picture: the first quarter of each long axis is black."""
    values = np.asarray(random.uniform(0, 1, shape))
    for axis, size in enumerate(shape):
        if size >= 4:
            np.moveaxis(values, axis, 0)[: size // 4] = 0
    return values


# Models scale their inputs differently, so there are several ranges.
_ORDINARY: Sequence[Callable[[Random, Shape], NDArray[Any]]] = (
    lambda random, shape: random.uniform(-1, 1, shape),
    lambda random, shape: random.uniform(0, 1, shape),
    lambda random, shape: random.uniform(-3, 3, shape),
    lambda random, shape: random.uniform(0, 255, shape),
)
_EDGES: Sequence[Callable[[Random, Shape], NDArray[Any]]] = (
    lambda _, shape: np.zeros(shape),
    lambda random, shape: random.integers(-1, 2, shape),  # full of ties
    _with_border,
)
_MASK_VALUES = (-np.inf, -1e4, float(np.finfo(np.float32).min))


class Trial(NamedTuple):
    feeds: Arrays
    is_edge: bool = False  # the model need not run on it, and it alone shows little


@dataclass(frozen=True)
class Trials:
    inputs: Sequence[Input]
    masks: Collection[str]
    given: Frames | None

    def __iter__(self) -> Iterator[Trial]:
        random = np.random.default_rng(0)
        for draw in (*_ORDINARY, *_EDGES):
            yield Trial({i.name: _drawn(i, draw, random) for i in self.inputs}, draw in _EDGES)
        for value in _MASK_VALUES if self.masks else ():
            feeds = {each.name: _drawn(each, _ORDINARY[0], random) for each in self.inputs}
            for name in (name for name in self.masks if feeds[name].dtype.kind == "f"):
                feeds[name][...] = np.where(feeds[name] < 0, value, 0)
                feeds[name][(0,) * (feeds[name].ndim - 1)] = value  # one row wholly
            yield Trial(feeds, is_edge=True)
        yield from map(Trial, self.given or ())


def _drawn(
    wanted: Input, draw: Callable[[Random, Shape], NDArray[Any]], random: Random
) -> NDArray[Any]:
    if wanted.dtype not in np.sctypeDict:
        raise ModelError(f"its input {wanted.name} is of no type that the test can draw")
    if prod(wanted.shape) * 8 > bounds.MAX_FOLDING_BYTES:
        raise ModelError(f"its input {wanted.name} is too large to run the test on")
    if np.dtype(wanted.dtype).kind == "f" or draw is _EDGES[0]:
        return np.asarray(draw(random, wanted.shape), wanted.dtype)
    # Wider integers are likely indices, and only the first two are sure to be valid.
    end = 256 if wanted.dtype in ("uint8", "int8") else 2
    return np.asarray(random.integers(0, end, wanted.shape)).astype(wanted.dtype)
