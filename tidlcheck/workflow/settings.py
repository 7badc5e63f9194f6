"""Settings in tidlcheck.toml, or under [tool.tidlcheck] in pyproject.toml."""

import fnmatch
import os
from collections.abc import Mapping
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

from tidlcheck.base.fields import Fields
from tidlcheck.base.files import read_toml, relative_path
from tidlcheck.errors import UsageError
from tidlcheck.targets.catalogue import find_rule
from tidlcheck.targets.chips import find_chip
from tidlcheck.targets.options import META_ARCH_FILE, META_ARCH_TYPE
from tidlcheck.targets.releases import find_release
from tidlcheck.targets.target import ORT_LEVELS
from tidlcheck.targets.team_rules import limit_name
from tidlcheck.workflow.config import Config, parse_shape

VERSION = 1
_KEYS = (
    "soc", "tidl", "targets", "ort-opt", "options", "meta-arch", "meta-arch-type", "input-shapes",
    "limits", "rules", "fail-on", "max-subgraphs", "max-cpu-nodes", "min-offload", "max-ms",
    "ignore", "baseline",
)  # fmt: skip


class Settings(NamedTuple):
    path: Path
    common: Config
    overrides: tuple[tuple[tuple[str, ...], Config], ...]
    exclude: tuple[str, ...]  # models that a change to another file does not have checked

    def excludes(self, model: Path) -> bool:
        relative = relative_path(model, self.path.parent)
        return any(_matches(relative, pattern) for pattern in self.exclude)

    def for_model(self, model: Path) -> Config:
        relative = relative_path(model, self.path.parent)
        config = self.common
        for patterns, override in self.overrides:
            if any(_matches(relative, pattern) for pattern in patterns):
                config = override.over(config)
        return config


def _matches(path: Path, pattern: str) -> bool:
    """Whether the model matches. A pattern without a slash is for the file's name, wherever it lies."""
    pattern = pattern.replace("\\", "/").removeprefix("./")
    subject = path.as_posix() if "/" in pattern else path.name
    return any(fnmatch.fnmatchcase(subject, form) for form in (pattern, pattern.replace("**/", "")))


def find_settings(model: Path) -> Settings | None:
    """The nearest settings above the model, or else above the working folder."""
    for start in (Path(os.path.normpath(model.absolute())).parent, Path.cwd()):
        for folder in (start, *start.parents):
            if settings := _settings_in(folder):
                return settings
            if (folder / ".git").exists():
                break
    return None


@cache
def _settings_in(folder: Path) -> Settings | None:
    for path in (folder / "tidlcheck.toml", folder / "pyproject.toml"):
        if path.is_file() and (table := _own_table(path)) is not None:
            return _settings(table, path)
    return None


def read_settings(path: Path) -> Settings:
    table = _own_table(path)
    if table is None:
        raise UsageError(f"{path}: it has no [tool.tidlcheck] table")
    return _settings(table, path)


def _own_table(path: Path) -> Any:
    file = read_toml(path)
    tools = file.get("tool")
    own = tools.get("tidlcheck") if isinstance(tools, dict) else None
    return file if own is None and path.name != "pyproject.toml" else own


def _settings(table: Any, path: Path) -> Settings:
    folder = path.absolute().parent
    top = Fields(_tidied(table), str(path), (*_KEYS, "version", "overrides", "exclude"))
    top.check_version(VERSION)
    overrides = []
    for number, entry in enumerate(top.many("overrides", dict), start=1):
        override = Fields(_tidied(entry), f"{path}, override {number}", (*_KEYS, "files"))
        if not override.many("files", str):
            override.fail("files is missing")
        overrides.append((override.many("files", str), _config(override, folder)))
    return Settings(
        path.absolute(), _config(top, folder), tuple(overrides), top.many("exclude", str)
    )


def _tidied(table: Any) -> Any:
    if not isinstance(table, Mapping):
        return table
    return {key.strip().lower().replace("_", "-"): value for key, value in table.items()}


def _config(table: Fields, folder: Path) -> Config:
    def file(key: str) -> Path | None:
        return folder / table.get(key, str) if key in table else None

    options = dict(table.get("options", dict, {}))
    if "meta-arch-type" in table:
        options[META_ARCH_TYPE] = table.get("meta-arch-type", int)
    if prototxt := table.get("meta-arch", str, None) or options.get(META_ARCH_FILE):
        options[META_ARCH_FILE] = str(relative_path(folder / str(prototxt)))
    limits = Fields(
        table.get("limits", dict, {}), f"{table.where}, limits", table.get("limits", dict, {})
    )
    targets = _targets(table)
    with table.errors_named():
        return Config(
            soc=find_chip(table.get("soc", str)).id if "soc" in table else None,
            tidl=None if targets else _version(table),
            targets=targets,
            ort_opt=table.choice("ort-opt", ORT_LEVELS, "") or None,
            options=options,
            input_shapes={
                k: parse_shape(str(v)) for k, v in table.get("input-shapes", dict, {}).items()
            },
            limits={limit_name(name): limits.get(name, int) for name in limits.table},
            rules=file("rules"),
            fail_on=table.choice("fail-on", ("error", "warning"), "") or None,
            max_subgraphs=_within(table, "max-subgraphs", table.get("max-subgraphs", int, None)),
            max_cpu_nodes=_within(table, "max-cpu-nodes", table.get("max-cpu-nodes", int, None)),
            min_offload=_within(table, "min-offload", table.get("min-offload", float, None), 100),
            max_ms=_within(table, "max-ms", table.get("max-ms", float, None)),
            ignore=tuple(find_rule(name).id for name in table.many("ignore", str)),
            baseline=file("baseline"),
        )


def _version(table: Fields) -> str | None:
    return find_release(str(table.get("tidl", object)))[1] if "tidl" in table else None


def _targets(table: Fields) -> tuple[tuple[str, str | None], ...]:
    """The listed chips and releases. A `tidl` beside the list is for those that name none."""
    entries = table.many("targets", dict)
    if "targets" in table and ("soc" in table or not entries):
        table.fail("give either soc, or targets with at least one entry")
    with table.errors_named():
        common = _version(table)
    pairs = []
    for number, entry in enumerate(entries, start=1):
        target = Fields(_tidied(entry), f"{table.where}, target {number}", ("soc", "tidl"))
        chip = target.get("soc", str)
        with target.errors_named():
            pairs.append((find_chip(chip).id, _version(target) or common))
    return tuple(pairs)


def _within(table: Fields, key: str, number: Any, most: float = float("inf")) -> Any:
    if number is not None and not 0 <= number <= most:
        table.fail(f"{key} cannot be {number}")
    return number
