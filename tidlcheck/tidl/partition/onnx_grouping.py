"""From accepted ONNX nodes to subgraphs: group, merge, split, and keep the allowed number."""

import math
from collections.abc import Iterator, Sequence

from tidlcheck.model.graph import Graph, Node
from tidlcheck.targets.rule_files import table
from tidlcheck.targets.target import Target
from tidlcheck.tidl.partition.limit import beyond_limit
from tidlcheck.tidl.partition.merging import merged
from tidlcheck.tidl.partition.results import Assessment, Group, Grouping, Problem
from tidlcheck.tidl.rulebook.judge import Reason

_NO_COMPUTE = Reason("partition.no-compute", "They lie between CPU nodes, and compute nothing.")
_ISOLATED = Reason("partition.isolated-no-op", "No neighbour of theirs is in their subgraph.")
_SCALAR_OUTPUT = Reason("partition.scalar-output", "Its output is a scalar that a CPU node reads.")


def group(assessment: Assessment, accepted: Sequence[bool]) -> Grouping:
    graph = assessment.context.graph
    target = assessment.context.target
    dropped: dict[int, Reason] = {}
    weights: dict[str, int] = {}
    runs = _runs(assessment, accepted, weights)
    groups = merged(
        graph, [kept for run in runs if (kept := _without_no_ops(run, assessment, dropped))]
    )
    if target.release.drops_scalar_outputs:
        groups = _without_scalar_outputs(graph, groups, dropped)
    problems: list[Problem] = []
    if target.release.splits_groups:
        fused_names = {node.name for match in assessment.matches for node in match}
        groups = [p for whole in groups for p in _split(whole, _cap(target), fused_names, problems)]
    final = _within_limit(groups, target, weights)
    dropped |= beyond_limit(groups, final, target)
    return Grouping(final, dropped, problems)


def _runs(
    assessment: Assessment, accepted: Sequence[bool], weights: dict[str, int]
) -> Iterator[Group]:
    """The accepted nodes between two refused ones, in visiting order."""
    absorbed = assessment.context.detector.absorbed
    match_of = {node.index: match for match in reversed(assessment.matches) for node in match}
    joined: set[int] = set()
    run: Group = []
    for node in assessment.order:
        if node.index in joined:
            continue
        if not accepted[node.index]:
            yield run
            run = []
        elif node.index in match_of:
            members = [
                m for m in match_of[node.index] if m.index not in joined and accepted[m.index]
            ]
            run += members
            joined.update(member.index for member in members)
            # Weights are kept by name, so all unnamed nodes share the last one set.
            weights.update((member.name, 0) for member in members)
            weights[node.name] = 1
        else:
            run.append(node)
            weights[node.name] = -1 if node.index in absorbed else 1
    yield run


def _without_no_ops(run: Group, assessment: Assessment, dropped: dict[int, Reason]) -> Group:
    graph = assessment.context.graph
    release = assessment.context.target.release
    no_ops = [node for node in run if node.op in release.no_op_operators]
    if len(no_ops) == len(run):
        dropped.update((node.index, _NO_COMPUTE) for node in run)
    elif release.drops_isolated_no_ops:
        members = set(run)
        alone = (n for n in no_ops if members.isdisjoint((*graph.feeders(n), *graph.readers(n))))
        dropped.update((node.index, _ISOLATED) for node in alone)
    return [node for node in run if node.index not in dropped]


def _without_scalar_outputs(
    graph: Graph, groups: list[Group], dropped: dict[int, Reason]
) -> list[Group]:
    placed = {node.index for members in groups for node in members}
    for node in reversed(graph.in_flow_order):  # readers first, so that one pass settles it
        scalars = [name for name in node.outputs if name and graph.tensors[name].listed_as_scalar]
        readers = (reader for name in scalars for reader in graph.consumers(name))
        if node.index in placed and any(reader.index not in placed for reader in readers):
            placed.remove(node.index)
            dropped[node.index] = _SCALAR_OUTPUT
    return [kept for members in groups if (kept := [n for n in members if n.index in placed])]


def _cap(target: Target) -> int:
    asked = target.options.number("max_num_subgraph_nodes")
    kind = "prequantized" if target.options.number("prequantized_model") == 1 else "float"
    return asked if asked > 0 else int(table("max-group-nodes")[kind])


def _split(
    whole: Group, cap: int, fused_names: set[str], problems: list[Problem]
) -> Iterator[Group]:
    size = len(whole)
    step = size // math.ceil(size / cap)
    start = 0
    while start + step < size:
        end = start + step  # inclusive, so a piece may exceed the cap by one
        while end >= start and whole[end].name in fused_names:
            end -= 1
        if end < start:
            problems.append(_hang(whole[start], size, cap))
            break
        yield whole[start : end + 1]
        start = end + 1
    if start < size:
        yield whole[start:]
    if start:
        text = f"A subgraph of {size:,} nodes is cut into pieces of about {cap:,} at most."
        problems.append(Problem(Reason("partition.split", text, "note")))


def _hang(node: Node, size: int, cap: int) -> Problem:
    why = "" if node.name else " Unnamed nodes all count as fused if one of them is."
    text = (
        f"TIDL cuts a subgraph of {size} nodes into pieces of {cap}, but never at a fused node. "
        f"Here it finds no place to cut, and loops until memory runs out.{why}"
    )
    return Problem(Reason("partition.split-hang", text, "error"), (node,))


def _within_limit(groups: list[Group], target: Target, weights: dict[str, int]) -> list[Group]:
    most = target.options.number("max_num_subgraphs")
    if most < 0 or len(groups) <= most:
        return groups
    if target.release.subgraph_limit == "first" or most == 0:
        return groups[:most]
    totals = [sum(weights[node.name] for node in members) for members in groups]
    lightest = sorted(totals, reverse=True)[most - 1]
    # With ties, this can drop the heaviest group.
    return [members for members, total in zip(groups, totals, strict=True) if total >= lightest][
        :most
    ]
