"""Reads the rows from rules/. A slip fails here, naming its file and row."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from functools import cache, cached_property, lru_cache
from itertools import product
from pathlib import Path
from typing import Any

from tidlcheck.base.fields import Fields
from tidlcheck.base.files import read_toml
from tidlcheck.base.terms import FORMATS, Format, Severity
from tidlcheck.base.words import did_you_mean
from tidlcheck.targets.catalogue import catalogue
from tidlcheck.targets.chips import SIZES, chips
from tidlcheck.targets.releases import between, spans
from tidlcheck.targets.rule_files import RULES, rule_file, table
from tidlcheck.tidl.rulebook import conditions
from tidlcheck.tidl.rulebook.rows import (
    EVERY_OPERATOR,
    FIRST_CONSTANT,
    PLACEHOLDER,
    SUBJECTS,
    VERDICT_STAGES,
    Case,
    Decision,
    Row,
)

_CASE_KEYS = ("decision", "severity", "since", "until", "chips", "formats", "uncertain")
_ROW_KEYS = (
    *FORMATS,
    *_CASE_KEYS,
    *("stage", "rule", "step", "input", "when", "unless", "also"),
    *("doubt", "evidence", "says", "allows", "remedy", "options", "final", "by_release"),
    "unprobed",
)
_EVIDENCE = ("recorded", "source", "doc", "log", "assumed")


class Entry:
    """A `[[row]]` of a file. Its tests are parsed only if a model has one of its operators."""

    def __init__(self, fields: Fields, key: str) -> None:
        self.fields = fields
        self._key = key

    @cached_property
    def rows(self) -> list[Row]:
        try:
            parts = product(self.fields.many("input", object) or (None,), _with_steps(self.fields))
            return [
                _row(Fields(merged, self.fields.where, _ROW_KEYS), position, f"{self._key}.{part}")
                for part, (position, merged) in enumerate(parts)
            ]
        except ValueError as error:
            self.fields.fail(str(error))


@cache
def all_rows() -> tuple[Row, ...]:
    return _in_order(all_entries())


@lru_cache(maxsize=4096)
def rows_for(model_format: Format, op: str) -> tuple[Row, ...]:
    wanted = {op, EVERY_OPERATOR}
    return _in_order(
        e for e in all_entries() if not wanted.isdisjoint(e.fields.table.get(model_format, ()))
    )


def _in_order(entries: Iterable[Entry]) -> tuple[Row, ...]:
    """The entries' rows by stage, and within a stage as the files list them."""
    stages = list(SUBJECTS)
    rows = (row for entry in entries for row in entry.rows)
    return tuple(sorted(rows, key=lambda row: stages.index(row.stage)))


@cache
def all_entries() -> list[Entry]:
    return [entry for path in sorted(RULES.glob("*/*.toml")) for entry in read_entries(path)]


def read_entries(path: Path) -> Iterator[Entry]:
    name = f"{path.parent.name}/{path.name}"
    for number, entry in enumerate(Fields(read_toml(path), name, ("row",)).many("row", dict), 1):
        yield Entry(Fields(entry, f"{name}, row {number}", _ROW_KEYS), f"{path.stem}.{number}")


def _with_steps(fields: Fields) -> Iterator[Mapping[str, Any]]:
    if "step" not in fields:
        yield fields.table
        return
    steps = rule_file("steps.toml")
    for step in steps[fields.choice("step", steps)]:
        yield {**step, **fields.table, "when": [*fields.many("when", dict), step.get("when", {})]}


def _row(fields: Fields, position: object, key: str) -> Row:
    stage = fields.choice("stage", SUBJECTS, "limit")
    subject = SUBJECTS[stage]
    first = _case(fields, stage, None)
    others = (Fields(entry, fields.where, _CASE_KEYS) for entry in fields.many("also", dict))
    refuses = first.decision != "accept"
    rule = fields.get("rule", str) if refuses else ""
    if refuses and rule not in catalogue():
        fields.fail(f"unknown rule {rule!r}{did_you_mean(rule, catalogue())}")
    if not (isinstance(position, int | None) or position == FIRST_CONSTANT):
        fields.fail(f"input must list positions, or {FIRST_CONSTANT!r}")
    row = Row(
        where=fields.where,
        key=key,
        operators=_operators(fields, stage),
        stage=stage,
        rule=rule,
        position=position if isinstance(position, int | str) else None,
        when=tuple(
            t for part in fields.many("when", dict) for t in conditions.parse(part, subject)
        ),
        unless=tuple(conditions.parse(entry, subject) for entry in fields.many("unless", dict)),
        cases=_by_release(fields, first) or (first, *(_case(o, stage, first) for o in others)),
        doubt=spans(fields.many("doubt", str)),
        evidence=_evidence(fields),
        says=fields.get("says", str) if refuses else "",
        allows=fields.get("allows", str, ""),
        remedy=fields.get("remedy", str, None),
        options=fields.get("options", dict, None),
        final=fields.get("final", bool, False),
        unprobed=fields.get("unprobed", str, ""),
    )
    for name, is_limit in PLACEHOLDER.findall(row.says):
        conditions.find_fact(name, subject)
        if is_limit and row.test_on(name) is None:
            fields.fail(f"says quotes the limit of {name}, which the row does not test")
    for name, is_limit in PLACEHOLDER.findall(row.allows):
        if not is_limit or row.test_on(name) is None:
            fields.fail(f"allows may quote only the limits that the row tests, and not {name}")
    return row


def _operators(fields: Fields, stage: str) -> dict[str, tuple[str, ...]]:
    operators = {str(name): fields.many(name, str) for name in FORMATS if name in fields}
    if not operators:
        fields.fail("it names no operator")
    for name, listed_operators in operators.items():
        known = (EVERY_OPERATOR, *table(f"{name}-operators"))
        for op in listed_operators:
            if op not in known and stage not in ("graph", "generic", "cpu"):
                fields.fail(f"unknown operator {op!r}{did_you_mean(op, known)}")
    return operators


def _case(fields: Fields, stage: str, first: Case | None) -> Case:
    """One case of a row. A further one keeps the first's decision or severity, unless it has its own."""
    decision, severity = (first.decision, first.severity) if first else (None, None)
    if "severity" in fields:
        decision = None
        severity = fields.literal("severity", Severity)
    if "decision" in fields or not (decision or severity):
        decision = fields.literal("decision", Decision)
        severity = None
    if decision and ("severity" in fields or stage not in VERDICT_STAGES):
        fields.fail("give a severity, or at a verdict's stage a decision, but not both")
    for key, known in (("chips", (*SIZES, *chips())), ("formats", FORMATS)):
        for name in fields.many(key, str):
            if name not in known:
                fields.fail(f"{key} holds the unknown {name!r}")
    return Case(
        decision=decision,
        severity=severity,
        releases=between(fields.get("since", str, None), fields.get("until", str, None)),
        chips=fields.many("chips", str),
        formats=fields.many("formats", str),
        uncertain=fields.get("uncertain", bool, False),
    )


def _by_release(fields: Fields, first: Case) -> tuple[Case, ...]:
    """The cases of a fault that was seen on one build, by how sure each release is to have it."""
    grades = Fields(fields.get("by_release", dict, {}), fields.where, ("same", "likely", "unread"))
    likely: Severity = "note" if first.severity == "note" else "warning"
    cases = {
        "same": first,
        "likely": replace(first, severity=likely, uncertain=True),
        "unread": replace(first, severity="note", uncertain=True),
    }
    return tuple(
        replace(case, releases=spans(grades.many(grade, str)))
        for grade, case in cases.items()
        if grade in grades
    )


def _evidence(fields: Fields) -> str:
    evidence = fields.get("evidence", str)
    if not all(part.strip().startswith(_EVIDENCE) for part in evidence.split(";")):
        fields.fail(f"each part of evidence must begin with one of {', '.join(_EVIDENCE)}")
    return evidence
