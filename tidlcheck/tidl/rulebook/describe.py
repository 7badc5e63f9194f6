"""Rows in words, for `tidlcheck rules`, `tidlcheck explain` and the reference page."""

from typing import NamedTuple

from tidlcheck.base.terms import FORMATS, Format
from tidlcheck.base.words import listed
from tidlcheck.targets import releases
from tidlcheck.targets.rule_files import table
from tidlcheck.targets.target import Target
from tidlcheck.tidl.rulebook.conditions import Condition
from tidlcheck.tidl.rulebook.in_force import in_force
from tidlcheck.tidl.rulebook.row_files import all_rows, rows_for
from tidlcheck.tidl.rulebook.rows import EVERY_OPERATOR, FIRST_CONSTANT, Case, Row

_DECISIONS = {"cpu": "CPU", "stop": "the compile stops", "accept": "accepted at once"}
_SUBJECTS = {
    "late": "offloaded",
    "imported": "offloaded, outside any pattern",
    "cpu": "on the CPU",
    "subgraph": "a subgraph",
    "input": "a subgraph's input",
    "output": "a subgraph's output",
}
_LONGEST_LIST = 400


class Operator(NamedTuple):
    name: str
    format: Format
    releases: frozenset[str]  # in which it can be offloaded
    rows: tuple[Row, ...]


def operators() -> list[Operator]:
    return [operator(name, form) for form in FORMATS for name in table(f"{form}-operators")]


def operator(name: str, model_format: Format) -> Operator:
    rows = [row for row in rows_for(model_format, name) if name in row.operators[model_format]]
    absent = [row for row in rows if row.rule in ("op.unsupported", "op.disabled") and not row.when]
    lacking = frozenset().union(*(row.cases[0].releases for row in absent))
    own = tuple(row for row in rows if row not in absent)
    return Operator(name, model_format, frozenset(releases.releases()) - lacking, own)


def is_offered(operator: Operator, target: Target) -> bool:
    """Whether the release has the operator, and does not refuse it outright on this chip."""
    rows = filter(_is_unconditional, rows_for(operator.format, operator.name))
    cases = (in_force(row, target.scope, operator.format, operator.name).case for row in rows)
    return not any(case and case.decision == "cpu" for case in cases)


def _is_unconditional(row: Row) -> bool:
    return not row.when and not row.unless


def general_rows(model_format: Format) -> list[Row]:
    return [row for row in all_rows() if EVERY_OPERATOR in row.operators.get(model_format, ())]


def operators_in_words(row: Row) -> str:
    names = [name for form in FORMATS for name in row.operators.get(form, ())]
    if EVERY_OPERATOR not in names:
        return ", ".join(names)
    return listed(title for form, title in FORMATS.items() if form in row.operators)


def condition_in_words(row: Row) -> str:
    parts = [_SUBJECTS[row.stage]] if row.stage in _SUBJECTS else []
    if row.position is not None:
        is_first = row.position == FIRST_CONSTANT
        parts.append("the first constant input" if is_first else f"input {row.position}")
    subject = ", ".join(parts)
    exceptions = (f"unless {_all_of(exception)}" for exception in row.unless)
    words = "; ".join(filter(None, (_all_of(row.when), *exceptions))) or "always"
    return f"{subject}: {words}" if subject else words


def _all_of(condition: Condition) -> str:
    words = (test.words() for test in condition)
    return ", and ".join(
        w if len(w) < _LONGEST_LIST else "the operator is not one of those listed" for w in words
    )


def effects_in_words(row: Row) -> str:
    words = []
    decided: set[str] = set()
    for case in row.cases:
        words.append(_case_in_words(case, case.releases - decided))
        if not case.chips and not case.formats:
            decided |= case.releases
    doubt = [f"uncertain {_on(row.doubt)}"] if row.doubt else []
    return "; ".join(words + doubt)


def _case_in_words(case: Case, ids: frozenset[str]) -> str:
    chips = listed(
        f"{chip} chips" if chip in ("small", "large") else chip.upper() for chip in case.chips
    )
    parts = (
        _DECISIONS[case.decision] if case.decision else case.severity,
        (f"for {listed(case.formats)}" if case.formats else ""),
        (f"on {chips}" if case.chips else ""),
        (_on(ids) if len(ids) < len(releases.releases()) else ""),
        ("(uncertain)" if case.uncertain else ""),
    )
    return " ".join(filter(None, parts))


def _on(ids: frozenset[str]) -> str:
    words = releases.describe(ids)
    return words if words.startswith(("up to", "from")) else f"in {words}"
