"""Which matches of a pattern TIDL fuses."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field

from tidlcheck.model.graph import COPY_SUFFIX
from tidlcheck.targets.rule_files import table
from tidlcheck.tidl.nodes.context import Context
from tidlcheck.tidl.nodes.operands import Undetermined, entry, known, pair
from tidlcheck.tidl.nodes.resize import as_float32
from tidlcheck.tidl.nodes.views import NodeView
from tidlcheck.tidl.partition import matching
from tidlcheck.tidl.partition.results import Group, Problem
from tidlcheck.tidl.rulebook.judge import stop

Members = list[NodeView]


@dataclass
class Fusion:
    matches: list[Group] = field(default_factory=list)  # each joins a group whole
    members: set[int] = field(default_factory=set)
    uncertain: set[int] = field(default_factory=set)
    layernorm_parts: set[int] = field(default_factory=set)
    problems: list[Problem] = field(default_factory=list)


class _MissingAxes(Exception):
    """TIDL reads the axes attribute of a node that has none."""


def find_fusions(context: Context) -> Fusion:
    release = context.target.release
    if release.pattern_search == "consecutive":
        return _consecutive(context)
    fusion = Fusion()
    for name, nodes in matching.by_roles(context, release.patterns):
        indices = [node.index for node in nodes]
        if name in release.doubted_patterns:
            fusion.uncertain.update(indices)
        try:
            if _CONDITIONS.get(name, bool)([NodeView(context, node) for node in nodes]):
                fusion.matches.append(nodes)
                fusion.members.update(indices)
        except _MissingAxes as missing:
            reason = stop(context.target, "fusion.layernorm-crash", str(missing))
            fusion.problems.append(Problem(reason, tuple(nodes)))
            fusion.uncertain.update(indices if reason.uncertain else ())
        except Undetermined:  # TIDL reads an entry or an attribute that is not there
            fusion.uncertain.update(indices)
    return fusion


def _consecutive(context: Context) -> Fusion:
    fusion = Fusion()
    runs = {name: matching.by_position(context, name) for name in context.target.release.patterns}
    for name, found in runs.items():
        indices = [node.index for run in found for node in run]
        if sum(map(bool, runs.values())) > 1:
            fusion.uncertain.update(indices)
        try:  # only the first run is tested, and its result holds for all
            if found and _CONDITIONS.get(name, bool)([NodeView(context, n) for n in found[0]]):
                fusion.members.update(indices)
        except Undetermined:
            fusion.uncertain.update(indices)
    for _, nodes in matching.by_roles(context, ["layernorm"]):
        fusion.layernorm_parts.update(node.index for node in nodes)
    return fusion


def _first(members: Members, count: int) -> Members:
    """A match's first members. TIDL reads past the end of one that has fewer nodes than its pattern."""
    if len(members) < count:
        raise Undetermined
    return members[:count]


def _shuffle(members: Members) -> bool:
    before, transpose, after = _first(members, 3)
    if before.input(1).kind != "constant" or after.input(1).kind != "constant":
        return False
    split, joined = before.input(1).numbers(), after.input(1).numbers()  # -1 and 0 stay as written
    order = known(transpose.attribute("perm"))[1:]
    if len(joined) == 4 and len(split) == 5:
        return bool(order == (2, 1, 3, 4) and split[3:] == joined[2:])
    return bool(
        len(split) == 6
        and order == (1, 4, 2, 5, 3)
        and split[2] == split[3] in table("pixel-shuffle-blocks")
        and joined[1:] == [split[1], split[2] * split[4], split[3] * split[5]]
    )


def _has_constant(node: NodeView, value: float) -> bool:
    return (
        len(node.variables) == len(node.constants) == 1
        and node.constant(0).dtype == "float32"
        and node.constant(0).numbers() == [as_float32(value)]
    )


def _gelu(members: Members) -> bool:
    divide, _, add, multiply, halve = _first(members, 5)
    return (
        all(map(_has_constant, (divide, add, halve), (math.sqrt(2), 1, 0.5)))
        and len(multiply.variables) == 2
        and divide.x.tensor.name in multiply.node.inputs
    )


def _reduces_last_axis(node: NodeView) -> bool:
    axes = node.attribute("axes")
    if axes is None and node.release.layernorm_axes_input:
        if node.node.op != "ReduceMean":
            raise Undetermined
        axes = tuple(node.constant(0).numbers()) if node.constants else ()
    if axes is None:
        raise _MissingAxes(
            f"TIDL reads the axes attribute of {node.node.label}, which has none: from opset 18 "
            "axes is an input. The compiler crashes, whatever the deny list says."
            if node.node.op == "ReduceMean"
            else f"TIDL takes {node.node.label} for the second ReduceMean and crashes reading its "
            "axes. That happens when the exponent is a graph input, or the Pow has a second reader."
        )
    return len(axes) == 1 and axes[0] in (-1, len(node.input(0).listed_shape) - 1)


def _layernorm(members: Members) -> bool:
    mean, subtract, power, variance, divide = *_first(members, 4), members[-1]
    if power.node.op == "Div":
        divide, power, variance = _first(members, 5)[2:]
    on_last_axis = [_reduces_last_axis(node) for node in (mean, variance)]
    centred = {entry(node.node.inputs, 0).partition(COPY_SUFFIX)[0] for node in (mean, subtract)}
    return (
        all(on_last_axis)
        and len(centred) == 1
        and any(k.dtype == "float32" and entry(k.numbers(), 0) == 2 for k in power.constants[:1])
        and entry(divide.node.inputs, 0) == entry(power.node.inputs, 0)
    )


def _patch_merging(members: Members) -> bool:
    release = members[0].release
    graph = members[0].graph
    slices = [member for member in members[1:] if member.node.op != "Concat"]
    if any(len(s.inputs) != 5 or any(o.kind != "constant" for o in s.inputs[1:]) for s in slices):
        return False
    rank = len(entry(slices, 0).input(0).shape)
    if not rank:
        raise Undetermined
    if release.patch_merging == "list-order":
        wanted_axes = [rank - 3, rank - 2] * 4
    else:
        slices.sort(key=lambda member: entry(graph.readers(member.node), 0).op == "Concat")
        wanted_axes = [rank - 3] * 4 + [rank - 2] * 4
    starts, axes, steps = ([n for s in slices for n in s.input(i).integers()] for i in (1, 3, 4))
    if release.patch_merging_negative_axes:
        axes = [axis % rank for axis in axes]
        joins = [
            known(member.attribute("axis")) for member in members if member.node.op == "Concat"
        ]
        if any(axis % rank != rank - 1 for axis in joins):
            return False
    wanted_starts = [int(digit) for digit in table("patch-merging-starts")[release.patch_merging]]
    return steps == [2] * len(slices) and axes == wanted_axes and starts == wanted_starts


def _mul_matmul(members: Members) -> bool:
    multiply, product = _first(members, 2)
    if len(product.constants) != 1 or entry(product.output_shape, -1) != 1:
        return False
    left, right = (operand.listed_shape for operand in pair(multiply.inputs))
    return min(len(left), len(right)) < 3 or (
        (left[:-3], left[-2:]) == (right[:-3], right[-2:]) and 1 in (left[-3], right[-3])
    )


_CONDITIONS: dict[str, Callable[[Members], bool]] = {
    "shuffle": _shuffle,
    "gelu": _gelu,
    "layernorm": _layernorm,
    "patch-merging": _patch_merging,
    "mul-matmul": _mul_matmul,
}
