"""A row's conditions: tests on named facts, and their wording."""

import importlib
import operator
import pkgutil
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

from tidlcheck.base.words import did_you_mean, listed
from tidlcheck.targets.options import full_names
from tidlcheck.targets.releases import default_release
from tidlcheck.targets.rule_files import rule_file
from tidlcheck.tidl.nodes.operands import Undetermined, known
from tidlcheck.tidl.nodes.views import ModelView, NodeView
from tidlcheck.tidl.rulebook import facts
from tidlcheck.tidl.rulebook.facts.registry import FACTS, Fact

# Importing a module of facts registers them.
for _module in pkgutil.iter_modules(facts.__path__):
    importlib.import_module(f"{facts.__name__}.{_module.name}")

OMITTED = "omitted"


class _Relation(NamedTuple):
    holds: Callable[[Any, Any], bool]
    words: str
    of_choices: bool = True  # the operand is a list of alternatives


_RELATIONS = {
    "is": _Relation(lambda value, choices: value in choices, "is"),
    "not": _Relation(lambda value, choices: value not in choices, "is not"),
    "above": _Relation(operator.gt, "is above", of_choices=False),
    "below": _Relation(operator.lt, "is below", of_choices=False),
    "at_most": _Relation(operator.le, "is at most", of_choices=False),
    "any": _Relation(lambda values, choices: any(v in choices for v in values), "include"),
    "all": _Relation(lambda values, choices: all(v in choices for v in values), "are all"),
    "any_not": _Relation(
        lambda values, choices: any(v not in choices for v in values), "are not all"
    ),
    "all_not": _Relation(
        lambda values, choices: all(v not in choices for v in values), "do not include"
    ),
    "any_below": _Relation(
        lambda values, top: any(v < top for v in values), "include one below", of_choices=False
    ),
    "all_below": _Relation(
        lambda values, top: all(v < top for v in values), "are all below", of_choices=False
    ),
    "sequence": _Relation(
        lambda values, wanted: list(values) == wanted, "is exactly", of_choices=False
    ),
}


@dataclass(frozen=True)
class Limit:
    """A number that differs between releases, and that the user may set."""

    name: str


class Test(NamedTuple):
    name: str
    fact: Fact
    relation: _Relation
    operand: Any
    key: Fact | None  # the fact that picks the operand from a table

    def limit(self, view: ModelView) -> Any:
        if self.key is not None:
            value = self.key.compute(view)
            if self.relation.of_choices:
                return self.operand.get(value, [])
            return known(self.operand.get(value))
        return (
            view.target.limits[self.operand.name] if type(self.operand) is Limit else self.operand
        )

    def words(self) -> str:
        if self.operand in ([True], [False]) and type(self.operand[0]) is bool:
            return self.fact.phrase if self.operand[0] else rule_file("opposites.toml")[self.name]
        if self.relation.words == "is not" and isinstance(self.operand, list) and self.operand[1:]:
            return f"{self.fact.phrase} is none of {listed(map(wording, self.operand))}"
        if self.key is None:
            return f"{self.fact.phrase} {self.relation.words} {wording(self.operand)}"
        lines = "; ".join(f"{key}: {wording(value)}" for key, value in self.operand.items())
        is_excluding = self.relation.words == "is not"
        relation = "is none of those for" if is_excluding else f"{self.relation.words} that for"
        return f"{self.fact.phrase} {relation} {self.key.phrase} ({lines})"


Condition = tuple[Test, ...]


def holds(condition: Condition, view: ModelView) -> bool | None:
    """Whether every test passes; None if that cannot be told."""
    outcome: bool | None = True
    for test in condition:
        _, fact, relation, operand, key = test
        is_fixed = key is None and type(operand) is not Limit  # as most are, and a call is slow
        try:
            if not relation.holds(fact.compute(view), operand if is_fixed else test.limit(view)):
                return False
        except Undetermined:
            outcome = None
    return outcome


def wording(value: object) -> str:
    if isinstance(value, Limit):
        return value.name
    if isinstance(value, list):
        return listed(map(wording, value), "or")
    if isinstance(value, tuple):
        return ", ".join(map(wording, value))
    return f"{value:g}" if isinstance(value, float) else str(value)


def find_fact(name: str, subject: type[ModelView]) -> Fact:
    """The fact of this name. It raises ValueError, as all parsing here does, on a slip in a rule file."""
    group, _, key = name.partition(".")
    if group == "attr" and key:
        found = Fact(lambda view: view.attribute(key, OMITTED), key, NodeView)
    elif group == "option" and key in full_names():
        found = Fact(lambda view: view.target.options.number(key), key, ModelView)
    elif group == "given" and key in full_names():
        found = Fact(lambda view: bool(view.target.options.text(key)), f"{key} is given", ModelView)
    elif name in FACTS:
        found = FACTS[name]
    else:
        raise ValueError(f"unknown fact {name!r}{did_you_mean(name, FACTS)}")
    if not issubclass(subject, found.subject):
        raise ValueError(f"the fact {name!r} cannot be asked at this stage")
    return found


def parse(table: Mapping[str, Any], subject: type[ModelView]) -> Condition:
    return tuple(test for name, form in _flat(table) for test in _tests(name, form, subject))


def _flat(table: Mapping[str, Any]) -> Iterator[tuple[str, Any]]:
    for name, form in table.items():
        if name in ("attr", "option", "given") and isinstance(form, dict):
            yield from ((f"{name}.{key}", inner) for key, inner in form.items())
        else:
            yield name, form


def _tests(name: str, form: Any, subject: type[ModelView]) -> Iterator[Test]:
    relations = dict(form) if isinstance(form, dict) else {"is": form}
    key = find_fact(relations.pop("by"), subject) if "by" in relations else None
    for word, written in relations.items():
        if word not in _RELATIONS:
            raise ValueError(f"unknown test {word!r} on {name}{did_you_mean(word, _RELATIONS)}")
        relation = _RELATIONS[word]
        operand = _resolve(written)
        if isinstance(operand, dict) != (key is not None):
            raise ValueError(f"the test on {name} needs both a table and `by`, or neither")
        if relation.of_choices and not isinstance(operand, list | dict):
            operand = [operand]
        yield Test(name, find_fact(name, subject), relation, operand, key)


def _resolve(operand: Any) -> Any:
    """Put tables in place of their "@names"; a list of tables is their union."""
    if isinstance(operand, str) and operand.startswith("@"):
        name = operand[1:]
        tables = rule_file("tables.toml")
        if name in default_release().limits:
            return Limit(name)
        if name not in tables:
            raise ValueError(f"unknown table {operand!r}{did_you_mean(name, tables)}")
        return tables[name]
    if not isinstance(operand, list):
        return operand
    parts = [_resolve(part) for part in operand]
    if parts and all(isinstance(part, dict) for part in parts):
        keys = dict.fromkeys(key for part in parts for key in part)
        return {key: [item for part in parts for item in part.get(key, [])] for key in keys}
    return [item for part in parts for item in (part if isinstance(part, list) else [part])]
