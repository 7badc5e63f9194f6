"""For the rules that real networks meet: a model that breaks the rule, and one that does not."""

import re
from collections.abc import Mapping
from functools import cache
from typing import NamedTuple

from tidlcheck.base.fields import Fields
from tidlcheck.targets.catalogue import catalogue
from tidlcheck.targets.releases import default_release
from tidlcheck.targets.rule_files import rule_file


class Sample(NamedTuple):
    nodes: tuple[str, ...]  # in ONNX's text syntax
    tensors: Mapping[str, str | list[float]]  # a shape, or the values of a constant

    def lines(self) -> list[str]:
        tensors = (f"{name} is {value}" for name, value in self.tensors.items())
        return [f"# {'; '.join(tensors)}", *self.nodes]


class Example(NamedTuple):
    soc: str
    tidl: str
    bad: Sample
    good: Sample


@cache
def examples() -> Mapping[str, Example]:
    file = Fields(rule_file("examples.toml"), "examples.toml", catalogue())
    keys = ("soc", "tidl", "tensors", "bad", "good")
    return {
        rule: _example(Fields(table, f"examples.toml, {rule}", keys))
        for rule, table in file.table.items()
    }


def _example(entry: Fields) -> Example:
    def sample(key: str) -> Sample:
        nodes = entry.many(key, str)
        used = set(re.findall(r"\w+", " ".join(nodes)))
        return Sample(nodes, {k: v for k, v in entry.get("tensors", dict).items() if k in used})

    soc = entry.get("soc", str, "am62a")
    tidl = entry.get("tidl", str, default_release().id)
    return Example(soc, tidl, sample("bad"), sample("good"))
