"""The grade of an output: by the task's own measure where that is known, and by the ratio of what varies."""

from collections.abc import Iterable, Mapping
from typing import Literal, NamedTuple, get_args

from tidlcheck.estimate.quantisation.agreement import Agreement
from tidlcheck.estimate.quantisation.measuring import Noise
from tidlcheck.estimate.quantisation.scheme import constant, decibels

# The worst first. An output that was not judged may be anything.
Grade = Literal["not judged", "ruined", "poor", "probably usable", "fine"]
USABLE = ("probably usable", "fine")
_RANK = get_args(Grade).index


class Output(NamedTuple):
    name: str
    noise: Noise
    parts: Mapping[str, Noise]  # the inputs of Concats that make it, or the scores that chose it
    is_exact: bool = False  # no offloaded layer has a part in it
    agreement: Agreement | None = None  # of the task that it serves

    @property
    def worst(self) -> float | None:
        known = (noise.varying_decibels for noise in (self.noise, *self.parts.values()))
        return min((ratio for ratio in known if ratio is not None), default=None)

    @property
    def grade(self) -> Grade:
        """The task's grade. But where the frames are too few to prove that, no better than the ratio's."""
        if self.is_exact:
            return "fine"
        by_ratio = grade_of(self.worst)
        agreement = self.agreement
        if agreement is None or agreement.share is None or agreement.task.weight == "shown":
            return by_ratio
        if self.worst is None:  # whole numbers have no ratio, and a constant shows nothing
            return by_ratio if self.noise.values else task_grade(agreement)
        proven = _by_share(agreement.proven, agreement)
        ceiling = (
            max(by_ratio, proven, key=_RANK) if agreement.task.weight == "decides" else by_ratio
        )
        return worst_of((task_grade(agreement), ceiling))

    def is_all_but_constant(self, limit: str) -> bool:
        """Whether nothing varies in float, or only so far below an offset that survives."""
        if self.noise.is_the_same_in_every_frame:
            return True
        noises = [noise for noise in (self.noise, *self.parts.values()) if noise.values]
        lost = [n for n in noises if grade_of(n.varying_decibels) not in USABLE] or noises
        return bool(lost) and all(
            n.varies_less_than(limit) and grade_of(n.decibels) != "ruined" for n in lost
        )

    @property
    def is_promising(self) -> bool:
        """Whether it is usable, or more frames like these might prove it so."""
        agreement = self.agreement
        can_decide = (
            agreement and agreement.task.weight == "decides" and len(agreement.of_class) != 1
        )
        grade = (
            task_grade(agreement) if agreement and can_decide and agreement.total else self.grade
        )
        return max(grade, self.grade, key=_RANK) in USABLE


def worst_of(grades: Iterable[Grade]) -> Grade:
    return min(grades, key=_RANK, default="not judged")


def grade_of(ratio: float | None) -> Grade:
    if ratio is None:
        return "not judged"
    if ratio >= decibels("usable"):
        return "fine" if ratio >= decibels("good") else "probably usable"
    return "poor" if ratio >= decibels("ruined") else "ruined"


def task_grade(agreement: Agreement) -> Grade:
    grade = _by_share(agreement.share or 0, agreement)
    is_sure = agreement.total - agreement.same >= constant("agreement")["fewest_changes"]
    return "poor" if grade == "ruined" and not is_sure else grade


def _by_share(share: float, agreement: Agreement) -> Grade:
    limits = constant("pixel_agreement" if agreement.task.kind == "pixel class" else "agreement")
    if share >= limits["usable"]:
        return "fine" if share >= limits["good"] else "probably usable"
    return "poor" if share > limits["ruined"] else "ruined"
