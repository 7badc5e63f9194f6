"""Boards' SDKs and images, and the tools that go with each."""

import re
from collections.abc import Sequence
from functools import cache, lru_cache
from typing import NamedTuple

from tidlcheck.base.fields import Fields
from tidlcheck.base.words import did_you_mean, listed
from tidlcheck.errors import UsageError
from tidlcheck.targets.chips import Chip, chips
from tidlcheck.targets.releases import Release, find_release, numbers_of
from tidlcheck.targets.rule_files import rule_file

_BUILDS = ("patches", "optional", "updates")
_KEYS = ("name", "versions", "aliases", "chip", "lacks", "stock", "doubt", *_BUILDS)
_UPDATE = "TI's firmware patch (update_target.sh)"


class Sdk(NamedTuple):
    name: str
    is_image: bool
    spellings: tuple[str, ...]  # an SDK's full versions, or an image's other names
    chips: tuple[str, ...]
    stock: str
    patches: tuple[str, ...]
    optional: tuple[str, ...]
    updates: tuple[str, ...]
    doubt: str

    @property
    def title(self) -> str:
        return self.name if self.is_image else f"SDK {self.name}"

    @property
    def builds(self) -> tuple[str, ...]:
        return (self.stock, *self.patches, *self.optional, *self.updates)

    def needs_patch(self, build: str) -> bool | None:
        """Whether the board's firmware needs a patch for that build; None if that is not known."""
        return build in self.updates if build in self.builds else None

    def advice(self, build: str) -> str:
        """The tools to install, and what the board needs for them."""
        if build in self.updates:
            firmware = f"The board needs {_UPDATE}, and then refuses older artifacts."
        elif build in self.optional:
            firmware = f"Only its new features need {_UPDATE}."
        elif build in self.builds:
            firmware = "The firmware needs no patch."
        else:
            firmware = f"TI's table lacks that build, so it may need {_UPDATE}."
        doubt = self.doubt if build == self.stock else ""
        return f"For {self.title}, install TI's tools {build}. {firmware} {doubt}".strip()


@cache
def sdks() -> Sequence[Sdk]:
    file = rule_file("sdks.toml")
    return [_sdk(entry, is_image=kind == "image") for kind in file for entry in file[kind]]


def _sdk(entry: dict[str, object], *, is_image: bool) -> Sdk:
    fields = Fields(entry, f"sdks.toml, {entry.get('name')}", _KEYS)
    lacks = fields.many("lacks", str)
    with_c7x = tuple(chip.id for chip in chips().values() if chip.cores and chip.id not in lacks)
    return Sdk(
        name=fields.get("name", str),
        is_image=is_image,
        spellings=fields.many("aliases" if is_image else "versions", str),
        chips=fields.many("chip", str) or with_c7x,
        stock=fields.get("stock", str),
        patches=fields.many("patches", str),
        optional=fields.many("optional", str),
        updates=fields.many("updates", str),
        doubt=fields.get("doubt", str, ""),
    )


@lru_cache(maxsize=64)
def sdk_numbered(text: str) -> Sdk | None:
    """The SDK that has exactly this full version."""
    numbers = numbers_of(text)
    numbered = (sdk for sdk in sdks() if numbers and not sdk.is_image)
    return next((sdk for sdk in numbered if numbers in map(numbers_of, sdk.spellings)), None)


def find_tools(text: str, *, may_be_later: bool = False) -> tuple[Release, str]:
    """The release and the build for what was given as --tidl, which may be an SDK's version."""
    sdk = sdk_numbered(text)
    return find_release(sdk.stock if sdk else text, may_be_later=may_be_later)


def sdks_named(text: str) -> list[Sdk]:
    """An image, or the SDKs of a version. One line has several, for different chips."""
    images = {_bare(n): sdk for sdk in sdks() if sdk.is_image for n in (sdk.name, *sdk.spellings)}
    if image := images.get(_bare(text)):
        return [image]
    version = re.sub(r"(?i)^(?:(?:processor|edge ?ai|linux|rtos|p?sdk)[\s_-]*)+", "", text.strip())
    if exact := sdk_numbered(version):
        return [exact]
    numbers = numbers_of(version)
    numbered = [sdk for sdk in sdks() if not sdk.is_image]
    # The last number is a chip's own count of builds, so it need not be one that we know.
    found = [sdk for sdk in numbered if numbers and _line(numbers_of(sdk.name)) == _line(numbers)]
    if not found:
        names = [sdk.name for sdk in sdks() if sdk.is_image]
        is_build = any(numbers == numbers_of(b) for sdk in sdks() for b in sdk.builds)
        hint = " (that is a build of the tools, for --tidl)" if is_build else ""
        raise UsageError(
            f"unknown SDK {text!r}{hint or did_you_mean(text, names)}: give "
            f"{listed(dict.fromkeys(sdk.name for sdk in numbered), 'or')}, "
            "or an image from `tidlcheck targets`"
        )
    return found


def find_sdk(text: str, chip: Chip) -> Sdk:
    named = sdks_named(text)
    # The small chips and the large ones number one SDK differently.
    alike = [*named, *(sdk for sdk in sdks() if sdk.name == named[0].name)]
    if found := next((sdk for sdk in alike if chip.id in sdk.chips), None):
        return found
    own = dict.fromkeys(sdk.name for sdk in sdks() if chip.id in sdk.chips and not sdk.is_image)
    if named[0].is_image:
        raise UsageError(f"{named[0].name} is for the {listed(map(str.upper, named[0].chips))}")
    raise UsageError(
        f"there is no {named[0].title} for the {chip.id.upper()}; it has {listed(own) or 'none'}"
    )


def chip_of(text: str) -> str | None:
    """The chip that an SDK or an image implies."""
    possible = {chip for sdk in sdks_named(text) for chip in sdk.chips}
    return possible.pop() if len(possible) == 1 else None


def build_for(sdk: Sdk, tidl: str | None) -> str:
    """The stock tools, or the SDK's build that --tidl asks for."""
    if tidl is None:
        return sdk.stock
    release, version = find_tools(tidl)
    alike = [build for build in sdk.builds if find_release(build)[0] == release]
    if len(numbers_of(tidl)) == 2 and alike:
        return sdk.stock if sdk.stock in alike else alike[-1]
    is_others = any(version in other.builds for other in sdks())
    if version in sdk.builds or (sdk.stock in alike and not is_others):
        return version
    raise UsageError(
        f"a board with {sdk.title} refuses what TIDL {version} compiles; "
        f"its tools are {listed(sdk.builds, 'or')}"
    )


def is_built_for(chip: Chip, build: str) -> bool:
    return any(build in sdk.builds and chip.id in sdk.chips for sdk in sdks() if not sdk.is_image)


@lru_cache(maxsize=64)
def other_build_advice(chip: Chip, name: str, build: str) -> str:
    """Which builds to take, if this one is only for the SDKs of other chips."""
    numbered = [sdk for sdk in sdks() if not sdk.is_image]
    if is_built_for(chip, build) or all(build != sdk.stock for sdk in numbered):
        return ""
    line = find_release(build)[0].line
    ways = []
    for sdk in (sdk for sdk in reversed(numbered) if chip.id in sdk.chips):
        if builds := [each for each in sdk.builds if find_release(each)[0].line == line]:
            is_stock = sdk.stock in builds
            taken = sdk.stock if is_stock else f"{listed(builds, 'or')}, with {_UPDATE}"
            ways.append(f"on {sdk.title} take {taken}")
    return f"No SDK of the {name} has {build}: {'; '.join(ways[:2])}." if ways else ""


def _line(numbers: Sequence[int]) -> tuple[int, ...]:
    return (*numbers, 0)[:3]


def _bare(name: str) -> str:
    return re.sub(r"[\W_]", "", name.lower())
