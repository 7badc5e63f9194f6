"""Runs two models on the same inputs, and compares their outputs. This runs in the helper process."""

import zlib
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from tidlcheck.errors import ModelError
from tidlcheck.model.equality.tolerance import difference_of
from tidlcheck.model.equality.trials import Trial
from tidlcheck.model.frames.arrays import Arrays

Runner = Callable[[Arrays], Mapping[str, Any]]
_NUDGE, _NOISE_SPREAD, _MOST_SLACK = 1e-6, 16, 100


@dataclass
class Comparison:
    equal: bool = True
    trials: int = 0  # those that were judged
    chaotic: int = 0  # those that were not, since the original amplifies rounding too much
    largest_difference: float = 0.0
    output: str = ""  # where that is
    largest_value: float = 0.0  # of that output
    outputs_vary: bool = False
    guided: bool = False  # both models were given the original's values at each discontinuity
    failure: str = ""  # why the result does not run


class RunFails(Exception):
    def __init__(self, runtime: str, why: object) -> None:
        super().__init__(str(why))
        self.runtime = runtime


class OriginalFails(RunFails):
    pass


class ResultFails(RunFails):
    pass


def compare(
    original: Runner, result: Runner, trials: Iterable[Trial], guides: Mapping[str, str]
) -> Comparison:
    try:
        return _compare(original, result, trials, guides)
    except OriginalFails as error:
        raise ModelError(
            f"{error.runtime} cannot run it, so no change could be tested: {error}"
        ) from error
    except ResultFails as error:
        return Comparison(equal=False, failure=str(error))


def _compare(
    original: Runner, result: Runner, trials: Iterable[Trial], guides: Mapping[str, str]
) -> Comparison:
    """Runs the trials one by one, so that only one trial's outputs are held at a time."""
    found = Comparison(guided=bool(guides))
    samples = set()
    ordinary = 0
    for trial in trials:
        try:
            expected = original(trial.feeds)
        except OriginalFails:
            if trial.is_edge:
                continue
            raise
        feeds = {**trial.feeds, **{new: expected[old] for old, new in guides.items()}}
        gaps = _differences(expected, result(feeds))
        slack = dict.fromkeys(gaps, 1.0)
        if any(excess > 1 for excess, _, _ in gaps.values()):
            # Where the original itself amplifies rounding, the result may too.
            noise = _differences(expected, original(nudged := _nudged(trial.feeds)))
            result({**feeds, **nudged})  # keeps the random operators of the two in step
            slack = {name: max(1, _NOISE_SPREAD * noise[name][0]) for name in gaps}
        is_chaotic = False
        for name, (excess, gap, largest) in gaps.items():
            if excess > 1 and slack[name] > _MOST_SLACK:
                is_chaotic = True
            elif excess > slack[name] or gap > found.largest_difference:
                found.largest_difference = gap
                found.output = name
                found.largest_value = largest
                if excess > slack[name]:
                    found.equal = False
                    return found
        found.chaotic += is_chaotic
        found.trials += not is_chaotic
        ordinary += not (is_chaotic or trial.is_edge)
        samples.add(tuple(map(_sample, expected.values())))
        del expected
    found.outputs_vary = len(samples) > 1
    found.equal = ordinary > 0
    return found


def _differences(
    expected: Mapping[str, Any], actual: Mapping[str, Any]
) -> dict[str, tuple[float, float, float]]:
    return {name: difference_of(values, actual.get(name)) for name, values in expected.items()}


def _sample(values: Any) -> int:
    is_plain = isinstance(values, np.ndarray) and values.dtype.kind in "fiub"
    return zlib.crc32(np.ascontiguousarray(values).data) if is_plain else hash(repr(values))


def _nudged(feeds: Arrays) -> Arrays:
    """Perturb each float input by about a millionth. Zeros become small positive values."""
    random = np.random.default_rng(0)

    def nudge(x: Any) -> Any:
        steps = random.normal(0, _NUDGE, x.shape)
        with np.errstate(over="ignore"):
            return np.asarray(np.where(x == 0, abs(steps), x * (1 + steps)), x.dtype)

    return {name: nudge(x) if x.dtype.kind == "f" else x for name, x in feeds.items()}
