"""The catalogue of rule ids."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache

from tidlcheck.errors import UsageError
from tidlcheck.fields import Fields
from tidlcheck.targets.rule_files import rule_file
from tidlcheck.words import did_you_mean


@dataclass(frozen=True)
class Rule:
    id: str
    summary: str
    remedy: str
    harmless: bool
    crash: bool
    deniable: bool


@cache
def catalogue() -> Mapping[str, Rule]:
    rules = {}
    for name, entry in rule_file("catalogue.toml").items():
        fields = Fields(
            entry, f"catalogue.toml, {name}", ("summary", "remedy", "harmless", "crash", "deniable")
        )
        rules[name] = Rule(
            id=name,
            summary=fields.get("summary", str),
            remedy=fields.get("remedy", str),
            harmless=fields.get("harmless", bool, False),
            crash=fields.get("crash", bool, False),
            deniable=fields.get("deniable", bool, False),
        )
    return rules


def find_rule(name: str) -> Rule:
    rule = catalogue().get(name.strip().lower())
    if rule is None:
        raise UsageError(f"unknown rule {name!r}{did_you_mean(name, catalogue())}")
    return rule
