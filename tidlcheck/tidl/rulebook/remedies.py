"""The remedy that fits one node, where its rule has several."""

from collections.abc import Mapping, Sequence
from functools import cache

from tidlcheck.base.fields import Fields
from tidlcheck.targets.catalogue import catalogue
from tidlcheck.targets.rule_files import rule_file
from tidlcheck.tidl.nodes.views import ModelView, NodeView
from tidlcheck.tidl.rulebook import conditions
from tidlcheck.tidl.rulebook.conditions import Condition


@cache
def advice_by_rule() -> Mapping[str, Sequence[tuple[Condition, str]]]:
    found: dict[str, list[tuple[Condition, str]]] = {}
    for number, table in enumerate(rule_file("advice.toml")["advice"], start=1):
        entry = Fields(table, f"advice.toml, entry {number}", ("rule", "when", "remedy"))
        condition = conditions.parse(entry.get("when", dict), NodeView)
        cases = found.setdefault(entry.choice("rule", catalogue()), [])
        cases.append((condition, entry.get("remedy", str)))
    return found


def remedy_for(rule: str, view: ModelView) -> str | None:
    cases = advice_by_rule().get(rule, ()) if isinstance(view, NodeView) else ()
    return next((remedy for when, remedy in cases if conditions.holds(when, view)), None)
