"""TI's chips and their other names."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache

from tidlcheck.errors import UsageError
from tidlcheck.fields import Fields
from tidlcheck.targets.releases import releases, spans
from tidlcheck.targets.rule_files import rule_file
from tidlcheck.words import did_you_mean, listed

SIZES = ("small", "large", "none")


@dataclass(frozen=True)
class Chip:
    id: str
    aliases: tuple[str, ...]
    size: str
    cores: int
    releases: frozenset[str]
    size_assumed: frozenset[str]  # releases in which the limits of its size are only assumed


@cache
def chips() -> Mapping[str, Chip]:
    known = {}
    keys = ("aliases", "size", "cores", "missing", "size_assumed")
    for name, entry in rule_file("chips.toml").items():
        fields = Fields(entry, f"chips.toml, {name}", keys)
        try:
            missing, assumed = (spans(fields.many(key, str)) for key in keys[-2:])
        except ValueError as error:
            fields.fail(str(error))
        known[name] = Chip(
            id=name,
            aliases=fields.many("aliases", str),
            size=fields.choice("size", SIZES),
            cores=fields.get("cores", int),
            releases=frozenset(releases()) - missing,
            size_assumed=assumed,
        )
    return known


def find_chip(text: str) -> Chip:
    names = {name: chip for chip in chips().values() for name in (chip.id, *chip.aliases)}
    name = re.sub("-q1$", "", text.strip().lower())
    if name not in names:
        raise UsageError(
            f"unknown chip {text!r}{did_you_mean(name, names)}: give {listed(chips(), 'or')}, "
            "or another name from `tidlcheck targets`"
        )
    return names[name]
