"""The facts that rows can test. Rows use a fact's name; `explain` and the reference use its phrase."""

from collections.abc import Callable
from typing import Any, NamedTuple, TypeVar

from tidlcheck.tidl.network.views import BoundaryView, LayerView, SubgraphView
from tidlcheck.tidl.nodes.views import ModelView, NodeView

Function = TypeVar("Function", bound=Callable[[Any], object])
View = TypeVar("View", bound=ModelView)


class Fact(NamedTuple):
    compute: Callable[[Any], Any]
    phrase: str
    subject: type[ModelView]


FACTS: dict[str, Fact] = {}


def _facts_of(subject: type[View]) -> Callable[[str, str, Callable[[View], object]], None]:
    def register(name: str, phrase: str, compute: Callable[[View], object]) -> None:
        if name in FACTS:
            raise ValueError(f"two facts are named {name}")
        FACTS[name] = Fact(compute, phrase, subject)

    return register


# For a fact that is one short expression.
of_model = _facts_of(ModelView)
of_node = _facts_of(NodeView)
of_layer = _facts_of(LayerView)
of_subgraph = _facts_of(SubgraphView)
of_boundary = _facts_of(BoundaryView)


def fact(phrase: str) -> Callable[[Function], Function]:
    """Makes a function a fact of its own name, about the view that it takes."""

    def register(function: Function) -> Function:
        subject = next(iter(function.__annotations__.values()))
        _facts_of(subject)(function.__name__, phrase, function)
        return function

    return register


def by(height: object, width: object) -> str:
    """A pair as the tables write it: 3x3."""
    return f"{height}x{width}"
