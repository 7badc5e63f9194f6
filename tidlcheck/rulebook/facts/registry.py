"""The table of facts."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, TypeVar

from tidlcheck.nodes.views import ModelView

Function = TypeVar("Function", bound=Callable[[Any], object])


@dataclass(frozen=True)
class Fact:
    compute: Callable[[Any], Any]
    phrase: str
    subject: type[ModelView]


FACTS: dict[str, Fact] = {}


def fact(function: Function) -> Function:
    if function.__name__ in FACTS:
        raise ValueError(f"two facts are named {function.__name__}")
    phrase = (function.__doc__ or function.__name__).splitlines()[0].rstrip(".")
    subject = next(iter(function.__annotations__.values()))
    FACTS[function.__name__] = Fact(
        function, phrase if phrase[1].isupper() else phrase[0].lower() + phrase[1:], subject
    )
    return function


def by(height: object, width: object) -> str:
    """A pair as the tables write it: 3x3."""
    return f"{height}x{width}"
