"""The decorator that makes a function a rewrite."""

from collections.abc import Callable

from tidlcheck.advice.rewrites.site import Results, Rewrite, Site

REGISTERED: list[Rewrite] = []


def rewrite(
    operators: str, rules: str, summary: str, *, any_type: bool = False, precedence: int = 1
) -> Callable[[Callable[[Site], Results]], None]:
    """Registers a rewrite. `summary` tells the user what was done; the lowest precedence goes first."""

    def register(function: Callable[[Site], Results]) -> None:
        name = function.__name__.replace("_", "-")
        subjects = tuple(operators.split()), tuple(rules.split())
        REGISTERED.append(Rewrite(name, summary, *subjects, any_type, precedence, function))

    return register
