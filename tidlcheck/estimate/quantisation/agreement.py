"""How much of the float model's answer stays: its top classes, its pixels' classes, or its boxes."""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal, NamedTuple

import numpy as np

from tidlcheck.estimate.quantisation.rounding import Array
from tidlcheck.estimate.quantisation.scheme import constant
from tidlcheck.portable.boxes import Boxes, Decoding, candidates, overlaps, suppressed

TaskKind = Literal["top class", "pixel class", "boxes", "values"]
_Z = 1.645  # each end of an interval holds 19 times in 20


class Task(NamedTuple):
    kind: TaskKind
    outputs: tuple[str, ...]  # of the model, which it reads
    # Whether it decides the grade, can only lower it, or is a guess that is only shown.
    weight: Literal["decides", "lowers", "shown"]
    class_axis: int | None = None  # None if the outputs are classes already
    decoding: Decoding = Decoding()
    tail: Path | None = None  # the rest of a model that was cut
    unrelated: frozenset[str] = frozenset()  # outputs beside a detector's, such as a state

    def is_served_by(self, output: str) -> bool:
        return output not in self.unrelated if self.kind == "boxes" else output in self.outputs


@dataclass
class Agreement:
    task: Task
    by_frame: list[tuple[int, int]] = field(default_factory=list)  # how many stay, of how many
    top_classes: list[tuple[int, int]] = field(default_factory=list)  # in float, and simulated
    of_class: Counter[int] = field(default_factory=Counter)  # in float
    kept_of_class: Counter[int] = field(default_factory=Counter)

    def add(self, expected: Sequence[Array], actual: Sequence[Array]) -> None:
        task = self.task
        if task.kind == "boxes":
            pair = [candidates(outputs, expected, task.decoding) for outputs in (expected, actual)]
            if pair[0] is not None and pair[1] is not None:
                self.by_frame.append(_matched(pair[0], pair[1]))
            return
        wanted, got = np.asarray(expected[0]), np.asarray(actual[0])
        if wanted.shape != got.shape or not wanted.size:
            return
        if task.class_axis is not None:
            wanted, got = wanted.argmax(task.class_axis), got.argmax(task.class_axis)
        stays = wanted == got
        self.by_frame.append((int(stays.sum()), stays.size))
        if task.kind == "top class":
            self.top_classes += zip(wanted.ravel().tolist(), got.ravel().tolist(), strict=True)
        for counts, classes in ((self.of_class, wanted), (self.kept_of_class, wanted[stays])):
            values, sizes = np.unique(classes if task.kind != "values" else [], return_counts=True)
            counts.update(dict(zip(values.tolist(), sizes.tolist(), strict=True)))

    @property
    def same(self) -> int:
        return sum(same for same, _ in self.by_frame)

    @property
    def total(self) -> int:
        return sum(total for _, total in self.by_frame)

    @property
    def share(self) -> float | None:
        return self.same / self.total if self.total else None

    @property
    def interval(self) -> tuple[float, float]:
        """Where the share on all such frames lies, 9 times in 10."""
        return wilson(self.share or 0, self._samples)

    @property
    def _samples(self) -> float:
        """How many independent samples the frames are worth, by how they differ among themselves."""
        frames = [(same, total) for same, total in self.by_frame if total]
        share, count = self.share or 0, len(frames)
        if self.task.kind == "top class" or count < 2:
            return self.total if self.task.kind == "top class" else count
        most = min(self.total, count * constant("agreement")["most_samples_in_a_frame"])
        spread = sum((same - share * total) ** 2 for same, total in frames) * count / (count - 1)
        worth = share * (1 - share) * self.total**2 / spread if spread else most
        return float(max(min(worth, most), count))

    @property
    def proven(self) -> float:
        """The share that the frames prove. One class alone proves nothing, and a rare one counts too."""
        if len(self.of_class) == 1:
            return 0.0
        least = constant("pixel_agreement")["smallest_class"] * self.total
        kept = [self.kept_of_class[each] / n for each, n in self.of_class.items() if n >= least]
        by_class = sum(kept) / len(kept) if self.task.kind == "pixel class" and kept else 1.0
        return min(self.interval[0], by_class)


def wilson(share: float, samples: float) -> tuple[float, float]:
    """Wilson's interval. SciPy has it, but is too large a dependency for this."""
    if not samples:
        return 0.0, 1.0
    widening = _Z**2 / samples
    reach = math.sqrt(widening * (share * (1 - share) + widening / 4))
    low, high = ((share + widening / 2 + side * reach) / (1 + widening) for side in (-1, 1))
    return max(low, 0.0), min(high, 1.0)


def _matched(in_float: Boxes, simulated: Boxes) -> tuple[int, int]:
    """How many sure boxes have a match, of those in float and those that only the simulation has."""
    limits = constant("boxes")
    wanted, got = (
        suppressed(boxes, limits["faint"], limits["suppressed_overlap"], limits["most"])
        for boxes in (in_float, simulated)
    )
    is_free = np.ones(len(got.scores), bool)
    same = missed = 0
    for corners, score, kind in zip(*wanted, strict=True):
        fits = overlaps(corners, got.corners) * (is_free & (got.classes == kind))
        if fits.size and fits.max() >= limits["matched_overlap"]:
            is_free[fits.argmax()] = False
            same += bool(max(score, got.scores[fits.argmax()]) >= limits["sure"])
        else:
            missed += bool(score >= limits["sure"])
    added = int((is_free & (got.scores >= limits["sure"])).sum())
    return same, same + missed + added
