"""Which tools wrote a network, by its stamp or by the size of its I/O file."""

from collections.abc import Sequence

from tidlcheck.base.words import listed
from tidlcheck.targets.releases import find_release
from tidlcheck.targets.rule_files import rule_file
from tidlcheck.targets.target import Target


def versions_with(stamp: int) -> Sequence[str]:
    return list(rule_file("logs.toml")["stamps"].get(f"{stamp:08x}", ()))


def stamps_of_build(build: str) -> list[int]:
    stamps = rule_file("logs.toml")["stamps"].items()
    return [int(stamp, 16) for stamp, versions in stamps if build in versions]


def stamp_in_words(stamp: int) -> str:
    versions = versions_with(stamp)
    unknown = f"an unknown release (stamp 0x{stamp:08x})"
    return f"TIDL {listed(versions, 'or')}" if versions else unknown


def size_in_words(size: int) -> str:
    seen = rule_file("logs.toml")["io_sizes"].get(str(size))
    return f"TIDL {seen}" if seen else "an unknown release"


def stamps_for(target: Target) -> tuple[list[int], list[int]]:
    """The stamps of the target's release, if that of its build is known; and those of other lines."""
    own, others = [], []
    is_known = False
    for stamp, versions in rule_file("logs.toml")["stamps"].items():
        found = [find_release(version)[0] for version in versions]
        is_known |= target.version in versions or target.named.line in versions
        own += [int(stamp, 16)] if target.named in found else []
        others += [int(stamp, 16)] if all(r.line != target.named.line for r in found) else []
    return own if is_known else [], others
