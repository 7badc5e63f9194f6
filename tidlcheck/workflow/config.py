"""What the user chose, from the command line, a settings file or a TI config."""

import math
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
from tidlcheck.targets.releases import default_release, find_release
from tidlcheck.targets.target import Target, resolve_target


class Listed(NamedTuple):
    """An entry of `targets`."""

    soc: str | None
    tidl: str | None
    options: tuple[tuple[str, object], ...] = ()


@dataclass(frozen=True)
class Config:
    """The choices from one source. A field is None, or empty, where nothing was chosen."""

    soc: str | None = None
    tidl: str | None = None
    targets: tuple[Listed, ...] = ()  # the two above pick among them
    ort_opt: str | None = None
    options: Mapping[str, object] = field(default_factory=dict)
    input_shapes: Mapping[str, Shape] = field(default_factory=dict)
    limits: Mapping[str, int] = field(default_factory=dict)
    rules: Path | None = None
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
            merged |= {"targets": self.targets, "soc": self.soc, "tidl": self.tidl}
        return Config(**merged)

    def for_each_target(self, typed: "Config") -> "list[Config]":
        """A config for each listed target. A chip or a release that none has replaces them."""
        entries = list(self.targets)
        if entries and self.soc:
            chip = find_chip(self.soc).id
            entries = [entry for entry in entries if entry.soc == chip]
        if entries and self.tidl:
            release, version = find_release(self.tidl)
            alike = [
                e for e in entries if find_release(e.tidl or default_release().id)[0] == release
            ]
            if not alike or version != release.version:
                alike = [entry._replace(tidl=self.tidl) for entry in alike or entries]
            entries = alike
        chosen = {entry[:2]: entry for entry in entries or [Listed(self.soc, self.tidl)]}
        return [
            replace(
                self,
                soc=soc,
                tidl=tidl,
                targets=(),
                options={**self.options, **dict(own), **typed.options},
            )
            for soc, tidl, own in chosen.values()
        ]

    def target(self) -> Target:
        if self.soc is None:
            raise UsageError(
                "no chip is chosen: give --soc, such as --soc am62a, or set soc in tidlcheck.toml"
            )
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
            self.soc, self.tidl, options, level, self.input_shapes, self.limits, self.rules
        )
        return replace(
            target,
            optimised_first=bool(self.optimised_first),
            for_runner=bool(self.for_runner),
            denied_ranges=self.denied_ranges,
        )


def parse_shape(text: str) -> Shape:
    sizes = re.split(r"[\s,xX×]+", text.strip().strip("[]()").strip())  # noqa: RUF001
    if not all(re.fullmatch("[0-9]{1,10}", size) for size in sizes):
        raise UsageError(f"{text!r} is no shape: write one like 1x3x224x224")
    return tuple(map(int, sizes))
