"""The hardware figures and fitted rates of rules/latency.toml."""

from collections.abc import Mapping
from functools import cache
from typing import Any, Literal, NamedTuple

from tidlcheck.base.fields import Fields
from tidlcheck.targets.chips import Chip
from tidlcheck.targets.rule_files import rule_file

Bound = Literal["arithmetic", "memory", "overhead"]
Work = Mapping[str, float]  # units of work, by the name of their rate


class Rate(NamedTuple):
    ms: float
    bound: Bound
    evidence: str


class Hardware(NamedTuple):
    side: int
    on_chip_bytes: int
    arm: str
    size: str


@cache
def rates() -> Mapping[str, Rate]:
    known = {}
    for name, entry in rule_file("latency.toml")["rate"].items():
        fields = Fields(entry, f"latency.toml, {name}", ("ms", "bound", "evidence"))
        known[name] = Rate(
            fields.get("ms", float), fields.literal("bound", Bound), fields.get("evidence", str)
        )
    return known


def hardware_of(chip: Chip) -> Hardware:
    entry = rule_file("latency.toml")["chip"][chip.id]
    return Hardware(entry["side"], entry["on_chip_kb"] * 1024, entry["arm"], chip.size)


def setting(name: str) -> Any:
    return rule_file("latency.toml")["estimate"][name]


def milliseconds(work: Work) -> float:
    known = rates()
    return sum(amount * known[name].ms for name, amount in work.items())


def bound_of(work: Work) -> Bound:
    times: dict[Bound, float] = {}
    for name, amount in work.items():
        rate = rates()[name]
        times[rate.bound] = times.get(rate.bound, 0) + amount * rate.ms
    return max(times, key=times.__getitem__, default="overhead")
