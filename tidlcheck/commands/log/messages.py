"""What one of TI's messages means."""

from collections.abc import Mapping, Sequence

from tidlcheck.targets.rule_files import rule_file


def signs(table: str) -> Mapping[str, Sequence[Sequence[str]]]:
    found: Mapping[str, Sequence[Sequence[str]]] = rule_file("logs.toml")[table]
    return found


def rule_for(text: str, table: str) -> str | None:
    """The rule for a line of a log, given in lower case and with single spaces."""
    entries = signs(table).items()
    return next(
        (rule for rule, lists in entries if any(all(t in text for t in each) for each in lists)),
        None,
    )


def harmless_in(text: str) -> tuple[str, str] | None:
    """The alarming words, and why they are harmless."""
    entries = signs("harmless").items()
    return next(((words, str(why)) for words, why in entries if words.lower() in text), None)


def rules_for_message(message: str) -> list[str]:
    """The rules for a whole message, or for a part of one as a user may type it."""
    text = " ".join(message.lower().split())
    tables = ("reasons", "failures")
    if rule := next(filter(None, (rule_for(text, table) for table in tables)), None):
        return [rule]
    entries = (entry for table in tables for entry in signs(table).items())
    return [
        rule
        for rule, lists in entries
        if any(text in " ".join(each) or each[0] in text for each in lists)
    ]
