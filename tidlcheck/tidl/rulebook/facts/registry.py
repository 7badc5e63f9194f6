"""The decorator that makes a function a fact."""

from collections.abc import Callable
from typing import Any, NamedTuple, TypeVar

from tidlcheck.tidl.nodes.views import ModelView

Function = TypeVar("Function", bound=Callable[[Any], object])


class Fact(NamedTuple):
    compute: Callable[[Any], Any]
    phrase: str
    subject: type[ModelView]


FACTS: dict[str, Fact] = {}


def fact(phrase: str) -> Callable[[Function], Function]:
    """Rows use the function's name. `explain` and the reference use the phrase."""

    def register(function: Function) -> Function:
        if function.__name__ in FACTS:
            raise ValueError(f"two facts are named {function.__name__}")
        subject = next(iter(function.__annotations__.values()))
        FACTS[function.__name__] = Fact(function, phrase, subject)
        return function

    return register


def by(height: object, width: object) -> str:
    """A pair as the tables write it: 3x3."""
    return f"{height}x{width}"
