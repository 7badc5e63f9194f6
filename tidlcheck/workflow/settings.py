"""Settings in tidlcheck.toml, or under [tool.tidlcheck] in pyproject.toml."""

import fnmatch
import os
from collections.abc import Mapping
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple, get_args

from tidlcheck.base.fields import Fields
from tidlcheck.base.files import read_toml, relative_path
from tidlcheck.errors import UsageError
from tidlcheck.model.frames.preprocessing import Resize, numbers_in
from tidlcheck.targets.catalogue import find_rule
from tidlcheck.targets.chips import find_chip
from tidlcheck.targets.options import META_ARCH_FILE, META_ARCH_TYPE
from tidlcheck.targets.releases import numbers_of
from tidlcheck.targets.sdks import build_for, find_sdk, find_tools, sdk_numbered, sdks_named
from tidlcheck.targets.survey.answers import read_survey
from tidlcheck.targets.target import ORT_LEVELS, runtime_named, surveyed_build
from tidlcheck.targets.team_rules import limit_name
from tidlcheck.workflow.config import Config, Listed, parse_shape

VERSION = 1
_KEYS = (
    "soc", "tidl", "targets", "ort-opt", "options", "meta-arch", "meta-arch-type", "input-shapes",
    "limits", "rules", "fail-on", "max-subgraphs", "max-cpu-nodes", "min-offload", "max-ms",
    "ignore", "baseline", "inputs", "sdk", "runtime", "survey",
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

    options = _options(table, folder)
    if "meta-arch-type" in table:
        options[META_ARCH_TYPE] = table.get("meta-arch-type", int)
    if prototxt := table.get("meta-arch", str, None):
        options[META_ARCH_FILE] = str(relative_path(folder / prototxt))
    limits = Fields(
        table.get("limits", dict, {}), f"{table.where}, limits", table.get("limits", dict, {})
    )
    targets = _targets(table, folder)
    with table.errors_named():
        return Config(
            soc=_chip(table.get("soc", str)) if "soc" in table else None,
            tidl=None if targets else _version(table),
            targets=targets,
            sdk=None if targets else _sdk(table),
            runtime=runtime_named(table.get("runtime", str)) if "runtime" in table else None,
            ort_opt=table.choice("ort-opt", ORT_LEVELS, "") or None,
            options=options,
            input_shapes={
                k: parse_shape(str(v)) for k, v in table.get("input-shapes", dict, {}).items()
            },
            limits={limit_name(name): limits.get(name, int) for name in limits.table},
            rules=file("rules"),
            survey=file("survey"),
            fail_on=table.choice("fail-on", ("error", "warning"), "") or None,
            max_subgraphs=_within(table, "max-subgraphs", table.get("max-subgraphs", int, None)),
            max_cpu_nodes=_within(table, "max-cpu-nodes", table.get("max-cpu-nodes", int, None)),
            min_offload=_within(table, "min-offload", table.get("min-offload", float, None), 100),
            max_ms=_within(table, "max-ms", table.get("max-ms", float, None)),
            ignore=tuple(find_rule(name).id for name in table.many("ignore", str)),
            baseline=file("baseline"),
            inputs=_inputs(table, folder),
            infers_meta_arch_type=True if "meta-arch" in table else None,
        )


def _inputs(table: Fields, folder: Path) -> dict[str, Any]:
    keys = ("path", "test-path", "mean", "scale", "resize", "bgr", "white")
    inputs = Fields(_tidied(table.get("inputs", dict, {})), f"{table.where}, inputs", keys)
    said: dict[str, Any] = {}
    for key in filter(inputs.__contains__, keys):
        if key.endswith("path"):
            said[key] = relative_path(folder / inputs.get(key, str))
        elif key in ("mean", "scale"):
            with inputs.errors_named():
                said[key] = numbers_in(str(inputs.get(key, object)), key)
        elif key == "resize":
            said[key] = inputs.choice(key, get_args(Resize))
        elif key == "white":
            said[key] = _within(inputs, key, inputs.get(key, float))
        else:
            said[key] = inputs.get(key, bool)
    return said


def _chip(text: str) -> str:
    """As it was written, since the report names it so."""
    find_chip(text)
    return text


def _version(table: Fields) -> str | None:
    """As it was written, since a line or an SDK's version says more than the build for it."""
    if "tidl" not in table:
        return None
    text = str(table.get("tidl", object))
    version = find_tools(text, may_be_later="survey" in table)[1]
    return text if sdk_numbered(text) or "sdk" in table or len(numbers_of(text)) == 2 else version


def _sdk(table: Fields) -> str | None:
    if "sdk" not in table:
        return None
    text = str(table.get("sdk", object))
    sdks_named(text)
    return text


def _options(table: Fields, folder: Path) -> dict[str, object]:
    options = dict(table.get("options", dict, {}))
    if prototxt := options.get(META_ARCH_FILE):
        options[META_ARCH_FILE] = str(relative_path(folder / str(prototxt)))
    return options


def _targets(table: Fields, folder: Path) -> tuple[Listed, ...]:
    """The listed chips and releases. A `tidl` or `sdk` beside the list is for those that name neither."""
    entries = table.many("targets", dict)
    if "targets" in table and ("soc" in table or not entries):
        table.fail("give either soc, or targets with at least one entry")
    if entries and "survey" in table:
        table.fail("a survey is of one chip and build: put it into its entry of targets")
    with table.errors_named():
        common = (_version(table), _sdk(table))
    found: dict[tuple[str | None, str | None], Listed] = {}
    for number, entry in enumerate(entries, start=1):
        keys = ("soc", "tidl", "sdk", "options", "survey")
        target = Fields(_tidied(entry), f"{table.where}, target {number}", keys)
        chip = target.get("soc", str)
        options = tuple(_options(target, folder).items())
        with target.errors_named():
            own = (_version(target), _sdk(target))
            tidl, sdk = own if any(own) else common
            if sdk:
                tidl = build_for(find_sdk(sdk, find_chip(chip)), tidl)
            survey = folder / target.get("survey", str) if "survey" in target else None
            if survey:
                tidl = surveyed_build(read_survey(survey), find_chip(chip), tidl)
            build = tidl and find_tools(tidl, may_be_later=True)[1]
            listed = Listed(_chip(chip), tidl, options, sdk, survey)
        if found.setdefault((find_chip(chip).id, build), listed)[2:] != listed[2:]:
            target.fail("an earlier target has the same chip and release, with other options")
    return tuple(found.values())


def _within(table: Fields, key: str, number: Any, most: float = float("inf")) -> Any:
    if number is not None and not 0 <= number <= most:
        table.fail(f"{key} cannot be {number}")
    return number
