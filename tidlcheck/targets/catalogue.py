"""The catalogue of rule ids. rules/catalogue.toml explains the keys."""

from collections.abc import Mapping
from dataclasses import dataclass, fields
from functools import cache
from typing import Any, Literal

from tidlcheck.base.fields import Fields
from tidlcheck.base.terms import Severity
from tidlcheck.base.words import did_you_mean
from tidlcheck.errors import UsageError
from tidlcheck.targets.releases import spans
from tidlcheck.targets.rule_files import rule_file

Subject = Literal["node", "operator", "tensor", "grouping", "subgraph", "model", "chip"]
Harm = Literal["run", "values", "precision", "nothing"]
Doubt = Literal["nothing", "nodes", "report"]
FixedAs = Literal["nodes", "pattern", "model"]
_FLAGS = ("harmless", "chosen", "crash", "no_layer", "widen", "deniable")


@dataclass(frozen=True)
class Rule:
    id: str
    summary: str
    remedy: str
    subject: Subject
    harmless: bool
    chosen: bool
    crash: bool
    harms: Harm
    no_layer: bool
    options: Mapping[str, object]
    widen: bool
    older: Mapping[str, str]  # by release id
    deniable: bool
    doubts: Doubt
    fixed_as: FixedAs

    def is_avoided(self, severity: Severity | None) -> bool:
        """Whether `fix` avoids it. A fault that is only a note on this release may well be there too."""
        of_import = self.id.startswith(("values.", "resize.", "compile.", "quantized."))
        return severity != "note" or (of_import and self.harms in ("run", "values"))


@cache
def catalogue() -> Mapping[str, Rule]:
    keys = [field.name for field in fields(Rule)]
    return {
        name: _rule(name, Fields(entry, f"catalogue.toml, {name}", keys))
        for name, entry in rule_file("catalogue.toml").items()
    }


def _rule(name: str, entry: Fields) -> Rule:
    flags: dict[str, Any] = {flag: entry.get(flag, bool, False) for flag in _FLAGS}
    older = entry.get("older", dict, {})
    return Rule(
        id=name,
        summary=entry.get("summary", str),
        remedy=entry.get("remedy", str),
        subject=entry.literal("subject", Subject),
        harms=entry.literal("harms", Harm),
        options=entry.get("options", dict, {}),
        older={release: older[span] for span in older for release in spans((span,))},
        doubts=entry.literal("doubts", Doubt),
        fixed_as=entry.literal("fixed_as", FixedAs),
        **flags,
    )


def find_rule(name: str) -> Rule:
    rule = catalogue().get(name.strip().lower())
    if rule is None:
        raise UsageError(f"unknown rule {name!r}{did_you_mean(name, catalogue())}")
    return rule
