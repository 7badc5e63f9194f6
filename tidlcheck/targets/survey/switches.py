"""A release's switches by name. `patterns:gelu` is one item of a list, or one key of a table."""

from dataclasses import replace
from typing import Any

from tidlcheck.targets.releases import Release


def value_of(release: Release, switch: str) -> Any:
    name, _, item = switch.partition(":")
    whole = getattr(release, name)
    if not item:
        return whole
    return item in whole if isinstance(whole, list) else whole.get(item, [])


def with_value(release: Release, switch: str, value: Any) -> Release:
    name, _, item = switch.partition(":")
    whole = getattr(release, name)
    if value == value_of(release, switch):
        return release
    if item and isinstance(whole, list):
        value = [*whole, item] if value else [each for each in whole if each != item]
    elif item:
        value = {**whole, item: value}
    return replace(release, **{name: value})
