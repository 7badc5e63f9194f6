"""What one of TI's messages means. Texts come in lower case, with single spaces."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cache, lru_cache
from typing import Any

from tidlcheck.targets.rule_files import rule_file
from tidlcheck.tidl.network.layer import layer_rule

Sign = tuple[str, str, Sequence[str]]  # a rule, a text, and the other texts that must be there too
_TABLES = ("notes", "warnings", "failures")
_ANY = "any"
# How a message names the operator, where no column does.
_SUBJECT = re.compile(r"pool|convtranspose|deconv|depthtospace|argmax")
_OPERATORS = {"pool": "maxpool", "deconv": "convtranspose"}


def setting(name: str) -> Any:
    return rule_file("logs.toml")[name]


def _signs(table: Mapping[str, Sequence[Sequence[str]]]) -> list[Sign]:
    return [(rule, texts[0], texts[1:]) for rule, lists in table.items() for texts in lists]


@cache
def _signs_in(table: str) -> list[Sign]:
    return _signs(setting(table))


@lru_cache(maxsize=512)
def _reasons_for(op: str) -> list[Sign]:
    """The operator's own first, then those of any operator, then the others'."""
    op = layer_rule("tflite-functions").get(op.upper(), op).lower()
    groups = sorted(
        setting("reasons").items(),
        key=lambda group: (op not in group[0].lower().split(), group[0] != _ANY),
    )
    return [sign for _, table in groups for sign in _signs(table)]


def _first(signs: Iterable[Sign], text: str) -> str | None:
    for rule, first, others in signs:
        if first in text and all(other in text for other in others):
            return rule
    return None


def rule_for(text: str, table: str) -> str | None:
    return _first(_signs_in(table), text)


@lru_cache(maxsize=4096)
def reason_for(text: str, op: str = "") -> str | None:
    """The rule that keeps a node on the CPU."""
    if not op and (subject := _SUBJECT.search(text)):
        op = _OPERATORS.get(subject[0], subject[0])
    return _first(_reasons_for(op or "conv"), text)


def events_in(text: str) -> set[str]:
    return {name for name, texts in setting("events").items() if any(t in text for t in texts)}


def harmless_in(text: str) -> tuple[str, str] | None:
    """The alarming words, and why they are harmless."""
    entries = setting("harmless").items()
    return next(((words, str(why)) for words, why in entries if words.lower() in text), None)


def known_texts() -> Iterator[str]:
    """A line that holds none of these means nothing, unless it is an error."""
    yield from map(str.lower, setting("harmless"))
    yield from (text for texts in setting("events").values() for text in texts)
    yield from (first for _, first, _ in _all_signs())


def _all_signs() -> list[Sign]:
    return [*(sign for table in _TABLES for sign in _signs_in(table)), *_reasons_for("")]


def rules_for_message(message: str) -> list[str]:
    """The rules for a whole message, or for a part of one as a user may type it."""
    text = " ".join(message.lower().split())
    if rule := next(filter(None, (rule_for(text, table) for table in _TABLES)), None):
        return [rule]
    # Pools and convolutions share some words.
    operators = ("",) if _SUBJECT.search(text) or "conv" in text else ("maxpool", "conv")
    if found := [rule for op in operators if (rule := reason_for(text, op))]:
        return list(dict.fromkeys(found))
    partly = (rule for rule, first, rest in _all_signs() if text in " ".join((first, *rest)))
    return list(dict.fromkeys(partly))
