"""TIDL releases. Code asks a release's switches, and never compares versions."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, fields, replace
from functools import cache, lru_cache
from typing import Any, get_origin

from tidlcheck.base.fields import Fields
from tidlcheck.base.words import listed
from tidlcheck.errors import UsageError
from tidlcheck.targets.rule_files import rule_file

_VERSION = re.compile(
    r"(?:tidl[ _-]*)?[vr]?(\d{1,2}(?:[._]\d{1,2}){1,3})", re.ASCII | re.IGNORECASE
)
# A release inherits how its predecessor behaves, but not what is known of it.
_WITHOUT_EVIDENCE = {"evidence": "read", "basis": "an earlier release", "assumed": True}
_CHOICES = {
    "evidence": ("recorded", "read"),
    "visiting_order": ("index", "breadth-first"),
    "pattern_search": ("consecutive", "roles"),
    "patch_merging": ("list-order", "by-stage"),
    "subgraph_limit": ("first", "heaviest"),
}


@dataclass(frozen=True, eq=False)
class Release:
    id: str
    line: str
    first_patch: int
    version: str  # the build that the bare line stands for
    evidence: str
    basis: str  # what its rules were recorded or read from
    assumed: bool  # another release's rules stand in, so every result is uncertain
    firmware: str
    onnx_runtime: str
    opset_without_kernels: int  # its runtime loads it, but cannot run most of what it revised
    has_newer_rewrites: bool  # than those of the recorded release's runtime
    copies_shared_dq: bool
    has_recorded_crashes: bool  # those that the catalogue marks with `crash`
    dynamic_input_fails: bool
    meta_arch_types: list[int]
    visiting_order: str
    empty_names_are_edges: bool
    pattern_search: str
    patterns: list[str]
    doubted_patterns: list[str]
    graph_ends_stand_for_nodes: bool
    patch_merging: str
    patch_merging_negative_axes: bool
    layernorm_axes_input: bool
    scalar_constants_are_vectors: bool
    unchecked_inputs: dict[str, list[int]]
    unchecked_outputs: list[str]
    strays_in_backbone: bool
    no_op_operators: list[str]
    drops_isolated_no_ops: bool
    drops_scalar_outputs: bool
    splits_groups: bool
    subgraph_limit: str
    may_group_like: str  # a release whose way of grouping this one may still have
    unchecked_parameters: list[str]  # operators that are offloaded even with a computed parameter
    unit_conv_is_scale: bool
    gelu_includes_half: bool  # the closing Mul by 0.5 is a part of the import's pattern
    scale_type_4_stops_fold: bool
    lowered_after_first_shapes: list[str]
    limits: dict[str, int]


@cache
def releases() -> Mapping[str, Release]:
    kinds: dict[str, Any] = {f.name: get_origin(f.type) or f.type for f in fields(Release)}
    known: dict[str, Release] = {}
    record: dict[str, Any] = {}
    for number, changes in enumerate(rule_file("releases.toml")["release"], start=1):
        entry = Fields(changes, f"releases.toml, release {number}", kinds)
        limits = entry.get("limits", dict, {})
        if record:
            Fields(limits, entry.where, record["limits"])
        limits = {**record.get("limits", {}), **limits}
        record = {**record, **_WITHOUT_EVIDENCE, **changes, "limits": limits}
        merged = Fields(record, entry.where, kinds)
        for key, choices in _CHOICES.items():
            merged.choice(key, choices)
        known[entry.get("id", str)] = Release(
            **{k: merged.get(k, kind) for k, kind in kinds.items()}
        )
    return known


def default_release() -> Release:
    return releases()[rule_file("releases.toml")["default"]]


@lru_cache(maxsize=512)
def numbers_of(text: str) -> tuple[int, ...]:
    """The numbers of a version as people paste it; none if it is no version."""
    match = _VERSION.fullmatch(text.strip())
    return tuple(map(int, re.split("[._]", match[1]))) if match else ()


def find_release(text: str, *, may_be_later: bool = False) -> tuple[Release, str]:
    """The release of a line or of a full version, and the version to show.

    For a survey, a line that has no record is taken to follow the last one before it.
    """
    major, minor, *build = numbers_of(text) or (0, 0)
    patch = build[0] if build else 0
    version = "_".join(f"{n:02}" for n in (major, minor, *build, 0, 0)[:4])
    line = [
        r for r in releases().values() if r.line == f"{major}.{minor}" and r.first_patch <= patch
    ]
    earlier = [r for r in releases().values() if numbers_of(r.line) < (major, minor)]
    if not line and earlier and may_be_later:
        basis = f"the rules of {earlier[-1].version}, taken for this release"
        unread = replace(earlier[-1], evidence="read", basis=basis, assumed=True, first_patch=0)
        return replace(unread, line=f"{major}.{minor}", version=version), version
    if not line:
        lines = dict.fromkeys(release.line for release in releases().values())
        raise UsageError(
            f"unknown TIDL release {text!r}: give {listed(lines, 'or')}, "
            f"or a full version such as {default_release().version}"
            + ("; `tidlcheck survey` serves a later one" if earlier else "")
        )
    return line[-1], version if build else line[-1].version


def patches_of(release: Release) -> tuple[int, int]:
    """The first and the last patch number of its line that have its rules."""
    line = (other.first_patch for other in releases().values() if other.line == release.line)
    later = [patch for patch in line if patch > release.first_patch]
    return release.first_patch, min(later, default=100) - 1


def between(since: str | None, until: str | None) -> frozenset[str]:
    """The ids of the releases from one to another, both included. Raises ValueError on a slip."""
    ids = list(releases())
    for end in (since, until):
        if end and end not in ids:
            raise ValueError(f"unknown release {end!r}")
    return frozenset(
        ids[ids.index(since) if since else 0 : ids.index(until) + 1 if until else None]
    )


@lru_cache(maxsize=512)
def spans(texts: tuple[str, ...]) -> frozenset[str]:
    """The ids in spans such as "9.2", "-9.1", "10.0-11.1" and "11.2-"."""
    ends = [text.split("-") for text in texts]
    return frozenset().union(*(between(end[0], end[-1]) for end in ends))


def describe(ids: frozenset[str]) -> str:
    """Release ids in words: "up to 9.2 and from 11.2"."""
    order = list(releases())
    runs: list[list[str]] = []
    for position, name in enumerate(order):
        if name in ids:
            if not runs or runs[-1][-1] != order[position - 1]:
                runs.append([])
            runs[-1].append(name)
    return listed(_describe_run(run[0], run[-1], order) for run in runs)


def _describe_run(first: str, last: str, order: list[str]) -> str:
    if first == last:
        return first
    if last == order[-1]:
        return "all" if first == order[0] else f"from {first}"
    return f"up to {last}" if first == order[0] else f"{first} to {last}"
