"""TI's chips and their other names."""

import re
from collections.abc import Mapping
from functools import cache, lru_cache
from typing import NamedTuple

from tidlcheck.base.fields import Fields
from tidlcheck.base.words import did_you_mean, listed
from tidlcheck.errors import UsageError
from tidlcheck.targets.releases import releases, spans
from tidlcheck.targets.rule_files import rule_file, table

SIZES = ("small", "large", "none")


class Chip(NamedTuple):
    id: str
    aliases: tuple[str, ...]
    size: str
    cores: int
    asymmetric: bool  # it takes quantization_scale_type 4
    releases: frozenset[str]
    size_assumed: frozenset[str]  # releases in which the limits of its size are only assumed


@cache
def chips() -> Mapping[str, Chip]:
    known = {}
    keys = ("aliases", "boards", "size", "cores", "asymmetric", "missing", "size_assumed")
    for name, entry in rule_file("chips.toml").items():
        fields = Fields(entry, f"chips.toml, {name}", keys)
        try:
            missing, assumed = (spans(fields.many(key, str)) for key in keys[-2:])
        except ValueError as error:
            fields.fail(str(error))
        known[name] = Chip(
            id=name,
            aliases=(*fields.many("aliases", str), *fields.many("boards", str)),
            asymmetric=fields.get("asymmetric", bool, True),
            size=fields.choice("size", SIZES),
            cores=fields.get("cores", int),
            releases=frozenset(releases()) - missing,
            size_assumed=assumed,
        )
    return known


@lru_cache(maxsize=64)
def find_chip(text: str) -> Chip:
    names = {name: chip for chip in chips().values() for name in (chip.id, *chip.aliases)}
    name = _bare(re.sub("-q1$", "", text.strip().lower()))
    if name in table("unknown-chips"):
        raise UsageError(
            f"the {text.strip().upper()} has a C7x, but TIDL's rules for it are not known"
        )
    chip = next((chip for known, chip in names.items() if _bare(known) == name), None)
    if chip is None:
        # TDA4 begins the names of several chips, so the nearest would be a guess.
        begun = [known for known in names if name and _bare(known).startswith(name)]
        hint = (
            f" (which of {listed(begun, 'or')}?)" if len(begun) > 1 else did_you_mean(name, names)
        )
        raise UsageError(
            f"unknown chip {text!r}{hint}: give {listed(chips(), 'or')}, "
            "or another name from `tidlcheck targets`"
        )
    return chip


def _bare(name: str) -> str:
    return re.sub(r"[\s_-]", "", name)
