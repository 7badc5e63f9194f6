"""Where in the user's code a finding's nodes come from."""

import os
import re
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from tidlcheck.base.words import NAME_WIDTH, shortened, some
from tidlcheck.model.graph import Graph, Node, Source
from tidlcheck.workflow.repository import within_package

_CODE_WIDTH = 70


class Place(NamedTuple):
    """One line of code; or without lines, the modules whose names differ only in numbers."""

    source: Source
    nodes: Sequence[Node]

    def __str__(self) -> str:
        source = self.source
        modules = _folded(node.source.module for node in self.nodes)
        if modules and modules[0].replace(".", "").replace("*", "").isdigit():  # of a Sequential
            modules[0] = f"module {modules[0]}"
        words = " in ".join(filter(None, (file_and_line(source), some(modules, 2))))
        # One call may make several nodes, so modules are counted where there are several.
        count = len({node.source.module for node in self.nodes})
        count = count if count > 1 else len(self.nodes)
        times = f" ({count:,} times)" if count > 1 else ""
        code = source.code if len(source.code) <= _CODE_WIDTH else f"{source.code[:_CODE_WIDTH]}..."
        return (words or "the model's own forward") + times + (f": {code}" if code else "")


def places_of(graph: Graph, nodes: Sequence[Node]) -> list[Place]:
    """The places in the user's code that made the nodes, the commonest first."""
    groups: dict[tuple[str, int | None] | str, list[Node]] = {}
    for node in nodes:
        source = node.source
        # Other exporters' names with slashes would only be repeated.
        is_scoped = node.name.startswith("/")
        is_at_root = is_scoped and graph.exporter == "torchscript"
        if source.file:
            groups.setdefault((source.file, source.line), []).append(node)
        elif is_at_root or (source.module and (is_scoped or graph.exporter)):
            groups.setdefault(_pattern(source.module), []).append(node)
    places = (Place(group[0].source, group) for group in groups.values())
    return sorted(places, key=lambda place: -len(place.nodes))


def place_lines(graph: Graph, nodes: Sequence[Node], most: int = 2) -> list[str]:
    places = places_of(graph, nodes)
    lines = list(map(str, places[:most]))
    if len(places) > most:
        lines[-1] += f" (and {len(places) - most:,} more)"
    return lines


def file_name(source: Source) -> str:
    file = within_package(source.file) or source.file.removeprefix(os.getcwd() + os.sep)  # noqa: PTH109
    return shortened(file, NAME_WIDTH)


def file_and_line(source: Source) -> str:
    return file_name(source) + (f":{source.line}" if source.line else "")


def _pattern(module: str) -> str:
    return re.sub("[0-9]+", "*", module)


def _folded(modules: Iterable[str]) -> list[str]:
    """stages.0.se and stages.1.se become stages.*.se. A number that all of them share stays."""
    alike: dict[str, list[list[str]]] = {}
    for module in filter(None, modules):
        alike.setdefault(re.sub("[0-9]+", "0", module), []).append(re.split("([0-9]+)", module))
    names = (
        "".join(part[0] if len(set(part)) == 1 else "*" for part in zip(*splits, strict=True))
        for splits in alike.values()
    )
    return [shortened(name, NAME_WIDTH) for name in names]
