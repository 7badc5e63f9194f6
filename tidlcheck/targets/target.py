"""The target of a check."""

from collections.abc import Mapping, Sequence, Sized
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from tidlcheck.base import bounds
from tidlcheck.base.terms import Shape
from tidlcheck.base.words import listed
from tidlcheck.errors import UsageError
from tidlcheck.targets.chips import Chip, find_chip
from tidlcheck.targets.options import Options
from tidlcheck.targets.releases import Release, default_release, find_release, numbers_of, spans
from tidlcheck.targets.rule_files import table
from tidlcheck.targets.sdks import (
    Sdk,
    build_for,
    chip_of,
    find_sdk,
    other_build_advice,
    sdk_numbered,
)
from tidlcheck.targets.survey.answers import Survey, read_survey
from tidlcheck.targets.survey.inference import infer
from tidlcheck.targets.survey.observed import Observed
from tidlcheck.targets.team_rules import TeamRules, limit_name, read_team_rules

ORT_LEVELS = ("basic", "disable")
TIDL_RT = "tidl-rt"
# A model's format chooses between the first two.
RUNTIME_NAMES = ("onnxrt", "tflitert", TIDL_RT)


@dataclass(frozen=True)
class Ends:
    """The tensors at which the standalone importer begins and stops, if not the model's own."""

    inputs: tuple[str, ...] = ()
    outputs: tuple[str, ...] = ()


class RowScope(NamedTuple):
    """All that decides which rows are in force. Targets that differ only in options share one."""

    chip: Chip
    release: Release
    survey: Observed | None
    switched_off: frozenset[str]  # by the team's rule file


@dataclass(frozen=True, eq=False)
class Target:
    chip: Chip
    release: Release  # how the tools behave
    named: Release  # what they are called; only a survey makes the two differ
    version: str
    given_options: Mapping[str, object] = field(default_factory=dict)
    ort_opt: str = "basic"
    release_given: bool = True
    input_shapes: Mapping[str, Shape] = field(default_factory=dict)
    team: TeamRules = field(default_factory=TeamRules)
    optimised_first: bool = False  # TI's runner rewrites the model before it compiles
    for_runner: bool = False  # a config of TI's runner implies that runner's defaults
    denied_ranges: tuple[tuple[str, str | None], ...] = ()  # a TI config's start and end nodes
    sdk: Sdk | None = None
    is_for_tidl_rt: bool = False  # the board runs one network from C, with no CPU nodes
    is_standalone: bool = False  # and TIDL-RT's own importer compiles it
    ends: Ends = field(default_factory=Ends)
    slips: tuple[str, ...] = ()  # what TI's tools would misread in the config
    survey: Observed | None = None
    chip_as_typed: str = ""

    @cached_property
    def options(self) -> Options:
        return Options(self.release, self.given_options, self.is_standalone)

    @cached_property
    def limits(self) -> Mapping[str, int]:
        return {**self.release.limits, **self.team.limits}

    @cached_property
    def scope(self) -> RowScope:
        return RowScope(self.chip, self.release, self.survey, self.team.switched_off)

    @property
    def chip_name(self) -> str:
        """As the user named it, which may be a part number or a board."""
        typed = self.chip_as_typed or self.chip.id
        return typed.upper() if typed.islower() else typed

    @property
    def name(self) -> str:
        return f"{self.chip_name}, TIDL {self.version}"

    @property
    def evidence(self) -> str:
        """How the rules are known."""
        if self.survey and self.survey.is_whole:
            return "observed"
        return "recorded" if self.is_recorded_build else "read"

    @property
    def is_recorded_build(self) -> bool:
        """Only the very build that was run counts."""
        return self.named.evidence == "recorded" and self.version == self.named.version

    @property
    def basis(self) -> str:
        """Where the rules come from, in words."""
        if self.survey:
            part = f", {self.survey.answered} of {self.survey.asked} probes"
            return "rules observed on your tools" + (
                "" if self.survey.is_whole else f" in part{part}"
            )
        release = self.release
        if self.version != release.version and (
            release.first_patch or release.evidence == "recorded"
        ):
            return f"rules of {release.version}, assumed to hold for this build"
        return f"rules {release.evidence} from {release.basis}"

    @property
    def tools_advice(self) -> str:
        """Which of TI's tools the board takes, where the user's choice tells that or cannot work."""
        if self.sdk:
            return self.sdk.advice(self.version)
        if self.survey or not self.release_given:
            return ""
        return other_build_advice(self.chip, self.chip_name, self.version)

    def is_among(self, releases: str) -> bool:
        """Whether the table of this name lists the release."""
        return self.release.id in spans(tuple(table(releases)))

    @property
    def is_for_pc(self) -> bool:
        """Whether the options ask for float, which TIDL computes only on a PC."""
        return self.options.number("tensor_bits") == int(table("bits-of-float"))

    @property
    def has_scale_type_3(self) -> bool:
        return self.chip.asymmetric and self.is_among("releases-with-scale-type-3")

    @property
    def has_scale_type_4(self) -> bool:
        return self.chip.asymmetric and self.is_among("releases-with-scale-type-4")

    def with_options(self, options: Mapping[str, object]) -> "Target":
        return replace(self, given_options={**self.given_options, **options}) if options else self

    def through_runtime(self) -> "Target":
        """As compile.py compiles it. TIDL-RT loads that too, if it is one subgraph with no CPU node."""
        return replace(self, is_standalone=False) if self.is_standalone else self

    def on(self, release: Release) -> "Target":
        version = release.version
        return replace(self, release=release, named=release, version=version, sdk=None, survey=None)


def resolve_target(
    soc: str | None,
    tidl: str | None = None,
    options: Mapping[str, object] | None = None,
    ort_opt: str = "basic",
    input_shapes: Mapping[str, Sequence[int]] | None = None,
    limits: Mapping[str, int] | None = None,
    rules: Path | None = None,
    *,
    sdk: str | None = None,
    runtime: str | None = None,
    survey: Path | None = None,
    may_be_later: bool = False,
) -> Target:
    """A target from what a user types."""
    soc = chip_of(str(sdk)) if soc is None and sdk is not None else soc
    answers = read_survey(survey) if survey else None
    if answers:
        soc = soc or answers.chip.id
        tidl = surveyed_build(answers, find_chip(str(soc)), tidl)
    if soc is None:
        raise UsageError(
            "no chip is chosen: give --soc, such as --soc am62a, or set soc in tidlcheck.toml"
        )
    chip = find_chip(str(soc))
    try:
        board, build = _board_and_build(chip, sdk, tidl)
    except UsageError as error:
        if answers is None:
            raise
        raise UsageError(f"{answers.path} is a survey of {answers.version}, and {error}") from error
    named, version = find_release(build, may_be_later=may_be_later or bool(answers))
    release, observed = infer(answers, named) if answers else (named, None)
    is_standalone = runtime is not None and runtime_named(str(runtime)) == TIDL_RT
    level = str(ort_opt).strip().lower()
    if level not in ORT_LEVELS:
        raise UsageError(f"unknown ONNX Runtime level {ort_opt!r}: give basic or disable")
    for name, given in (("options", options), ("input_shapes", input_shapes), ("limits", limits)):
        if not isinstance(given, Mapping | None):
            raise UsageError(f"{name} must be a dictionary, by name")
    team = read_team_rules(rules, chip, named) if rules else TeamRules()
    own_limits = {
        limit_name(str(name)): _positive(n, f"the limit {name}")
        for name, n in (limits or {}).items()
    }
    return Target(
        chip=chip,
        release=release,
        named=named,
        survey=observed,
        chip_as_typed=" ".join(str(soc).split()),
        version=version,
        given_options={str(name): value for name, value in (options or {}).items()},
        ort_opt="disable" if is_standalone else level,
        release_given=tidl is not None or sdk is not None,
        sdk=board,
        is_for_tidl_rt=is_standalone,
        is_standalone=is_standalone,
        input_shapes={name: _shape(name, shape) for name, shape in (input_shapes or {}).items()},
        team=replace(team, path=rules, limits={**team.limits, **own_limits}),
    )


def runtime_named(text: str) -> str:
    name = text.strip().lower().replace("_", "-").replace("tidlrt", TIDL_RT)
    if name not in RUNTIME_NAMES:
        raise UsageError(f"unknown runtime {text!r}: give {listed(RUNTIME_NAMES, 'or')}")
    return name


def surveyed_build(survey: Survey, chip: Chip, tidl: str | None) -> str:
    """The survey's build, if the user's choice allows it. A bare line allows those that have its rules."""
    if chip != survey.chip:
        raise UsageError(
            f"{survey.path} is a survey of the {survey.chip.id.upper()}, not of the {chip.id.upper()}"
        )
    if tidl is None:
        return survey.version
    board = sdk_numbered(str(tidl))
    release, version = find_release(board.stock if board else str(tidl), may_be_later=True)
    surveyed = find_release(survey.version, may_be_later=True)[0]
    is_alike = (release.id, release.line) == (surveyed.id, surveyed.line)
    if version != survey.version and not (is_alike and len(numbers_of(str(tidl))) == 2):
        raise UsageError(f"{survey.path} is a survey of TIDL {survey.version}, not of {version}")
    return str(tidl) if board else survey.version


def _board_and_build(chip: Chip, sdk: str | None, tidl: str | None) -> tuple[Sdk | None, str]:
    tools = None if tidl is None else str(tidl)
    if sdk is None and tools and sdk_numbered(tools):
        sdk, tools = tools, None
    if sdk is None:
        return None, default_release().id if tools is None else tools
    board = find_sdk(str(sdk), chip)
    return board, build_for(board, tools)


def _shape(name: str, sizes: Sequence[int]) -> Shape:
    if not isinstance(sizes, Sized) or len(sizes) > bounds.MAX_RANK:
        raise UsageError(f"the shape of {name} must be a list of up to {bounds.MAX_RANK} sizes")
    return tuple(_positive(size, f"each size of {name or 'the input'}") for size in sizes)


def _positive(number: int, what: str) -> int:
    if not hasattr(number, "__index__") or not 0 < number < 1 << 31:
        raise UsageError(f"{what} must be a whole number from 1 to 2147483647, not {number!r}")
    return int(number)
