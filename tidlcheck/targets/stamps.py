"""Which tools wrote a network, by its stamp or by the size of its I/O file."""

from collections.abc import Sequence

from tidlcheck.base.words import listed
from tidlcheck.targets.rule_files import rule_file


def versions_with(stamp: int) -> Sequence[str]:
    return list(rule_file("logs.toml")["stamps"].get(f"{stamp:08x}", ()))


def stamp_in_words(stamp: int) -> str:
    versions = versions_with(stamp)
    unknown = f"an unknown release (stamp 0x{stamp:08x})"
    return f"TIDL {listed(versions, 'or')}" if versions else unknown


def size_in_words(size: int) -> str:
    seen = rule_file("logs.toml")["io_sizes"].get(str(size))
    return f"TIDL {seen}" if seen else "an unknown release"
