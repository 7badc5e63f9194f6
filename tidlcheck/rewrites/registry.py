"""The list of rewrites, and which operators and rules each is for."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from tidlcheck.rewrites.site import Results, Site


@dataclass(frozen=True)
class Rewrite:
    name: str
    summary: str
    operators: tuple[str, ...]
    rules: tuple[str, ...]
    any_type: bool
    apply: Callable[["Site"], "Results"]


REWRITES: list[Rewrite] = []


def rewrite(
    operators: str, rules: str, *, any_type: bool = False
) -> Callable[[Callable[["Site"], "Results"]], None]:
    """Register a rewrite; its docstring tells the user what it did. The first that fits is used."""

    def register(function: Callable[["Site"], "Results"]) -> None:
        summary = (function.__doc__ or "").splitlines()[0].rstrip(".")
        name = function.__name__.replace("_", "-")
        REWRITES.append(
            Rewrite(
                name, summary, tuple(operators.split()), tuple(rules.split()), any_type, function
            )
        )

    return register


def rewrites_for(*rules: str, op: str | None = None) -> list[Rewrite]:
    return [
        r for r in REWRITES if not set(rules).isdisjoint(r.rules) and op in (None, *r.operators)
    ]
