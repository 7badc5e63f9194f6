"""What the user chose, as flags for the commands that a report suggests."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, replace

from tidlcheck.base.files import shareable_path
from tidlcheck.base.words import dims
from tidlcheck.targets.options import META_ARCH_FILE
from tidlcheck.targets.target import TIDL_RT, Target

Flag = tuple[str, str]
_PATH_FLAGS = ("--config", "--meta-arch", "--rules", "--survey")


@dataclass(frozen=True)
class Invocation:
    target_flags: tuple[Flag, ...] = ()
    input_flags: tuple[Flag, ...] = ()  # --inputs, and those that go with it
    settings_name_inputs: bool = False

    @property
    def has_inputs(self) -> bool:
        return self.settings_name_inputs or any(name == "--inputs" for name, _ in self.input_flags)

    @classmethod
    def of(cls, target: Target) -> Invocation:
        """The target spelled out, so that it needs no settings."""
        flags = [("--soc", target.chip_as_typed or target.chip.id), ("--tidl", target.version)]
        if target.sdk:
            flags.append(("--sdk", target.sdk.name))
        if target.is_for_tidl_rt:
            flags.append(("--runtime", TIDL_RT))
        elif target.ort_opt != "basic":
            flags.append(("--ort-opt", target.ort_opt))
        if target.team.path:
            flags.append(("--rules", str(target.team.path)))
        if target.survey:
            flags.append(("--survey", str(target.survey.path)))
        flags += pair_flags("-O", target.given_options)
        flags += shape_flags(target)
        flags += pair_flags("--limit", target.team.limits)
        return cls(tuple(flags))

    def without(self, flag: str) -> Invocation:
        return replace(self, target_flags=tuple(f for f in self.target_flags if f[0] != flag))

    def overridden(self, flags: Iterable[Flag]) -> Invocation:
        """The invocation with these flags in place of any on the same subject."""
        by_subject = {_subject(flag): flag for flag in (*self.target_flags, *flags)}
        return replace(self, target_flags=tuple(by_subject.values()))

    def shareable(self) -> Invocation:
        """The invocation without absolute paths."""
        return replace(self, target_flags=tuple(map(_shareable, self.target_flags)))


def pair_flags(flag: str, values: Mapping[str, object]) -> list[Flag]:
    return [(flag, f"{name}={value}" if name else str(value)) for name, value in values.items()]


def shape_flags(target: Target) -> list[Flag]:
    return pair_flags("--input-shape", {n: dims(s) for n, s in target.input_shapes.items()})


def words_of(flags: Iterable[Flag]) -> Iterator[str]:
    return (word for flag in flags for word in flag if word)


def _subject(flag: Flag) -> Flag:
    name, value = flag
    if name == "--input-shape":
        return name, value.rpartition("=")[0]
    if name in ("-O", "--limit"):
        return name, value.partition("=")[0]
    return name, value if name == "--config" else ""


def _shareable(flag: Flag) -> Flag:
    name, value = flag
    if name == "-O" and value.startswith(f"{META_ARCH_FILE}="):
        return name, f"{META_ARCH_FILE}={shareable_path(value.partition('=')[2])}"
    return name, shareable_path(value) if name in _PATH_FLAGS else value
