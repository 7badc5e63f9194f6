"""The grade of an output: by the ratio of what varies in it, and by how often its top class stays."""

from collections.abc import Iterable, Mapping
from typing import Literal, NamedTuple, get_args

from tidlcheck.estimate.quantisation.measuring import Noise
from tidlcheck.estimate.quantisation.scheme import constant, decibels

# The worst first. An output that was not judged may be anything.
Grade = Literal["not judged", "ruined", "poor", "probably usable", "fine"]


class Output(NamedTuple):
    name: str
    noise: Noise
    parts: Mapping[str, Noise]  # the inputs of Concats that make it, or the scores that chose it
    is_exact: bool = False  # no offloaded layer has a part in it

    @property
    def worst(self) -> float | None:
        known = (noise.varying_decibels for noise in (self.noise, *self.parts.values()))
        return min((ratio for ratio in known if ratio is not None), default=None)

    @property
    def grade(self) -> Grade:
        if self.is_exact:
            return "fine"
        if self.worst is None and (self.noise.values or not self.noise.choices):
            return "not judged"
        by_ratio = "fine" if self.worst is None else grade_of(self.worst)
        return worst_of((by_ratio, _by_agreement(self.noise)))


def worst_of(grades: Iterable[Grade]) -> Grade:
    return min(grades, key=get_args(Grade).index, default="not judged")


def grade_of(ratio: float | None) -> Grade:
    if ratio is None:
        return "not judged"
    if ratio >= decibels("usable"):
        return "fine" if ratio >= decibels("good") else "probably usable"
    return "poor" if ratio >= decibels("ruined") else "ruined"


def _by_agreement(noise: Noise) -> Grade:
    share = noise.agreement
    limits = constant("agreement")
    if share is None or share >= limits["good"]:
        return "fine"
    if share >= limits["usable"]:
        return "probably usable"
    is_sure = noise.choices - noise.same_choices >= limits["fewest_changes"]
    return "ruined" if share <= limits["ruined"] and is_sure else "poor"
