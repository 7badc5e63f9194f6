"""What the user chose, from the command line, a settings file or a TI config."""

import math
import os
import re
from collections.abc import Mapping
from dataclasses import dataclass, field, fields, replace
from pathlib import Path
from typing import Any, NamedTuple

from tidlcheck.base.terms import Shape
from tidlcheck.errors import UsageError
from tidlcheck.model.frames.preprocessing import Preprocessing
from tidlcheck.targets.chips import find_chip
from tidlcheck.targets.options import META_ARCH_FILE, META_ARCH_TYPE
from tidlcheck.targets.releases import Release, default_release
from tidlcheck.targets.sdks import chip_of, find_tools
from tidlcheck.targets.survey.answers import read_survey
from tidlcheck.targets.target import Ends, Target, resolve_target


class Listed(NamedTuple):
    """An entry of `targets`."""

    soc: str | None
    tidl: str | None
    options: tuple[tuple[str, object], ...] = ()
    sdk: str | None = None
    survey: Path | None = None


def _release_of(entry: Listed) -> Release:
    return find_tools(entry.tidl or default_release().id, may_be_later=True)[0]


@dataclass(frozen=True)
class Config:
    """The choices from one source. A field is None, or empty, where nothing was chosen."""

    soc: str | None = None
    tidl: str | None = None
    targets: tuple[Listed, ...] = ()  # the two above pick among them
    sdk: str | None = None
    runtime: str | None = None
    ends: Ends | None = None
    slips: tuple[str, ...] = ()
    ort_opt: str | None = None
    options: Mapping[str, object] = field(default_factory=dict)
    input_shapes: Mapping[str, Shape] = field(default_factory=dict)
    limits: Mapping[str, int] = field(default_factory=dict)
    rules: Path | None = None
    survey: Path | None = None
    optimised_first: bool | None = None
    for_runner: bool | None = None
    denied_ranges: tuple[tuple[str, str | None], ...] = ()
    preprocessing: Preprocessing | None = None  # of a TI config
    inputs: Mapping[str, Any] = field(default_factory=dict)  # the settings' [inputs]
    infers_meta_arch_type: bool | None = None  # the prototxt was not given as TI's own option
    fail_on: str | None = None
    max_subgraphs: int | None = None
    max_cpu_nodes: int | None = None
    min_offload: float | None = None
    max_ms: float | None = None
    ignore: tuple[str, ...] = ()
    baseline: Path | None = None

    def __post_init__(self) -> None:
        # Every comparison with NaN is false, so such a gate would always pass.
        for gate, number in (("min-offload", self.min_offload), ("max-ms", self.max_ms)):
            if math.isnan(number or 0):
                raise UsageError(f"{gate} takes a number")

    def over(self, base: "Config") -> "Config":
        """This config, with the values of `base` for what it leaves unset. Tables and lists add up."""
        merged: dict[str, Any] = {}
        for name in (entry.name for entry in fields(self)):
            mine = getattr(self, name)
            theirs = getattr(base, name)
            if isinstance(mine, Mapping):
                merged[name] = {**theirs, **mine}
            elif isinstance(mine, tuple):
                merged[name] = theirs + mine
            else:
                merged[name] = theirs if mine is None else mine
        if self.targets:
            merged |= {"targets": self.targets, "soc": self.soc}
        if self.targets or self.tidl or self.sdk:  # either of the two chooses the tools
            merged |= {"tidl": self.tidl, "sdk": self.sdk}
        return Config(**merged)

    def for_each_target(self, typed: "Config") -> "list[Config]":
        """A config for each listed target. A chip or a release that none has replaces them."""
        entries = list(self.targets)
        chosen_chip = self.soc or (self.sdk and chip_of(self.sdk))
        if entries and self.survey and not chosen_chip:
            surveyed = read_survey(self.survey)
            of_survey = replace(self, soc=surveyed.chip.id, tidl=self.tidl or surveyed.version)
            return of_survey.for_each_target(typed)
        if entries and chosen_chip:
            alike = [e for e in entries if find_chip(e.soc or "") == find_chip(chosen_chip)]
            entries = [entry._replace(soc=self.soc or entry.soc) for entry in alike]
        if self.sdk:
            entries = [entry._replace(tidl=self.tidl, sdk=self.sdk) for entry in entries]
        elif entries and self.tidl:
            release, version = find_tools(self.tidl, may_be_later=True)
            alike = [e for e in entries if _release_of(e).version == release.version]
            if not alike:
                alike = [e._replace(tidl=self.tidl, sdk=None, survey=None) for e in entries]
            elif version != release.version:
                alike = [entry._replace(tidl=self.tidl, sdk=None) for entry in alike]
            entries = alike
        only = Listed(self.soc, self.tidl, sdk=self.sdk)
        chosen = {entry[:2]: entry for entry in entries or [only]}
        return [
            replace(
                self,
                soc=entry.soc,
                tidl=entry.tidl,
                sdk=entry.sdk,
                survey=self.survey or entry.survey,
                targets=(),
                options={**self.options, **dict(entry.options), **typed.options},
            )
            for entry in chosen.values()
        ]

    def target(self, *, may_be_later: bool = False) -> Target:
        level = self.ort_opt or "basic"
        options = dict(self.options)
        if (
            self.infers_meta_arch_type
            and options.get(META_ARCH_FILE)
            and META_ARCH_TYPE not in options
        ):
            from tidlcheck.model.prototxt import implied_type  # protobuf is slow to import

            if (kind := implied_type(Path(str(options[META_ARCH_FILE])))) is not None:
                options[META_ARCH_TYPE] = kind
        target = resolve_target(
            self.soc,
            self.tidl,
            options,
            level,
            self.input_shapes,
            self.limits,
            self.rules,
            sdk=self.sdk,
            runtime=self.runtime,
            survey=self.survey,
            may_be_later=may_be_later,
        )
        return replace(
            target,
            optimised_first=bool(self.optimised_first),
            for_runner=bool(self.for_runner),
            denied_ranges=self.denied_ranges,
            ends=self.ends or Ends(),
            slips=self.slips,
        )


class TiConfig(NamedTuple):
    """What a config of TI's says of one model."""

    path: Path
    model_path: Path | str | None  # text if it is an address
    config: Config
    has_runner_defaults: bool = False
    only_for: str | None = None  # a chip
    why_skipped: str = ""

    def model(self) -> Path:
        if self.model_path is None:
            raise UsageError(f"{self.path}: it names no model")
        model = self.model_path
        advice = f"then give the model with --config {self.path}"
        if isinstance(model, str):
            raise UsageError(f"{self.path}: its model is at {model}; download it, {advice}")
        if os.path.lexists(model):
            return model
        if os.path.lexists(f"{model}.link"):
            raise UsageError(
                f"{self.path}: only {model}.link is here; download the model that it names, {advice}"
            )
        raise UsageError(f"{self.path}: its model {model} is not there; find it, {advice}")


def parse_shape(text: str) -> Shape:
    sizes = re.split(r"[\s,xX×]+", text.strip().strip("[]()").strip())  # noqa: RUF001
    if not all(re.fullmatch("[0-9]{1,10}", size) for size in sizes):
        raise UsageError(f"{text!r} is no shape: write one like 1x3x224x224")
    return tuple(map(int, sizes))
