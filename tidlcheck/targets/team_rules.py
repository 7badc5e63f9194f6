"""The --rules file, in which a team records what it learnt on its own boards."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import cast

from tidlcheck.base.fields import Fields
from tidlcheck.base.files import read_toml
from tidlcheck.base.terms import SEVERITIES, Severity
from tidlcheck.base.words import did_you_mean, listed
from tidlcheck.errors import UsageError
from tidlcheck.targets.catalogue import find_rule
from tidlcheck.targets.chips import Chip, find_chip
from tidlcheck.targets.releases import Release, default_release, releases
from tidlcheck.targets.sdks import find_tools

VERSION = 1
_SCOPE = ("chips", "tidl", "since", "until", "reason")


@dataclass(frozen=True)
class TeamRules:
    """The entries that hold for one chip and release; of two on one subject, the later wins."""

    limits: Mapping[str, int] = field(default_factory=dict)
    severities: Mapping[str, Severity] = field(default_factory=dict)
    switched_off: frozenset[str] = frozenset()
    accepted: frozenset[str] = frozenset()  # operators, in lower case
    refused: Mapping[str, str] = field(default_factory=dict)  # operator: the team's reason
    operators: tuple[str, ...] = ()  # as written, from every entry
    path: Path | None = None

    def is_off(self, rule: str) -> bool:
        return rule in self.switched_off


def limit_name(text: str) -> str:
    names = default_release().limits
    if text.strip().upper() not in names:
        hint = did_you_mean(text, names) or f" (the limits are {listed(names)})"
        raise UsageError(f"unknown limit {text!r}{hint}")
    return text.strip().upper()


def read_team_rules(path: Path, chip: Chip, release: Release) -> TeamRules:
    file = Fields(read_toml(path), str(path), ("version", "limit", "rule", "operator"))
    file.get("version", int)
    file.check_version(VERSION)
    limits, severities, verdicts = {}, {}, {}
    for entry in _entries(file, "limit", ("name", "value")):
        with entry.errors_named():
            name = limit_name(entry.get("name", str))
            value = entry.get("value", int)
            if value < 1:
                entry.fail("value must be 1 or more")
            if _holds(entry, chip, release):
                limits[name] = value
    for entry in _entries(file, "rule", ("id", "severity")):
        with entry.errors_named():
            rule = find_rule(entry.get("id", str))
            severity = entry.choice("severity", (*SEVERITIES, "off"))
            if _holds(entry, chip, release):
                severities[rule.id] = severity
    for entry in _entries(file, "operator", ("name", "verdict")):
        with entry.errors_named():
            op = entry.get("name", str)
            verdict = entry.choice("verdict", ("accept", "refuse"))
            if _holds(entry, chip, release):
                verdicts[op.strip().lower()] = verdict, entry.get("reason", str, "")
    return TeamRules(
        limits=limits,
        severities={rule: cast(Severity, s) for rule, s in severities.items() if s != "off"},
        switched_off=frozenset(rule for rule, severity in severities.items() if severity == "off"),
        operators=tuple(entry["name"].strip() for entry in file.many("operator", dict)),
        accepted=frozenset(op for op, (verdict, _) in verdicts.items() if verdict == "accept"),
        refused={op: reason for op, (verdict, reason) in verdicts.items() if verdict == "refuse"},
    )


def _entries(file: Fields, kind: str, keys: tuple[str, ...]) -> Iterator[Fields]:
    for number, entry in enumerate(file.many(kind, dict), start=1):
        yield Fields(entry, f"{file.where}, {kind} {number}", (*keys, *_SCOPE))


def _holds(entry: Fields, chip: Chip, release: Release) -> bool:
    order = list(releases().values())
    chips = [find_chip(name) for name in entry.many("chips", str)]
    named, since, until = (
        [_builds(text) for text in entry.many(key, object)] for key in ("tidl", "since", "until")
    )
    place = order.index(release)
    return (
        (not chips or chip in chips)
        and (not named or any(release in builds for builds in named))
        and all(order.index(builds[0]) <= place for builds in since)
        and all(place <= order.index(builds[-1]) for builds in until)
    )


def _builds(version: object) -> list[Release]:
    """The builds that a version stands for: all of a bare line, or else its own."""
    release, _ = find_tools(str(version))
    is_line = len(str(version).replace("_", ".").split(".")) == 2
    return [r for r in releases().values() if r.line == release.line] if is_line else [release]
