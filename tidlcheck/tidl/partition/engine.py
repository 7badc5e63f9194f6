"""Partitions a graph by its runtime's policy."""

from collections.abc import Collection, Sequence
from dataclasses import replace
from functools import lru_cache
from graphlib import CycleError, TopologicalSorter

from tidlcheck.base.words import listed
from tidlcheck.model.graph import Graph, per_graph
from tidlcheck.targets.options import META_ARCH_FILE
from tidlcheck.targets.releases import Release, releases
from tidlcheck.targets.target import Target
from tidlcheck.tidl.network.imported import Offload
from tidlcheck.tidl.nodes.context import Context, Placement, Subgraph
from tidlcheck.tidl.partition import onnx_grouping, onnx_verdicts, tflite_grouping, tflite_verdicts
from tidlcheck.tidl.partition.results import Assessment, Group, Grouping, Partition, Problem
from tidlcheck.tidl.rulebook.judge import Reason, Verdict

_ASSESS = {"onnx": onnx_verdicts.assess, "tflite": tflite_verdicts.assess}
_GROUP = {"onnx": onnx_grouping.group, "tflite": tflite_grouping.group}


def partition(graph: Graph, target: Target) -> Partition:
    assessment = assess(graph, target)
    grouping = regroup(assessment)
    verdicts = list(assessment.verdicts)
    for index, reason in grouping.dropped.items():
        verdicts[index] = Verdict((reason,))
    refused_as = {index: v.reasons[0].rule for index, v in enumerate(verdicts) if v.reasons}
    placement = replace(_placement(assessment, grouping), refused_as=refused_as)
    return Partition(
        assessment=assessment,
        context=replace(assessment.context, placement=placement),
        verdicts=verdicts,
        problems=(*assessment.problems, *grouping.problems, *_cycles(graph, placement)),
        doubts=(*assessment.doubts, *_grouping_doubts(graph, target, grouping)),
    )


def assess(graph: Graph, target: Target) -> Assessment:
    return _ASSESS[graph.format](graph, target)


def regroup(assessment: Assessment, also_accepted: Collection[int] = ()) -> Grouping:
    """Group the accepted nodes, and any others that a what-if supposes accepted."""
    accepted = [v.accepted or index in also_accepted for index, v in enumerate(assessment.verdicts)]
    context = assessment.context
    if context.target.is_standalone and accepted and all(accepted):
        return Grouping([list(context.graph.in_flow_order)])
    return _GROUP[context.graph.format](assessment, accepted)


def supposing_accepted(assessment: Assessment, nodes: Collection[int]) -> Offload:
    """What TIDL would offload if it accepted these nodes too."""
    placement = _placement(assessment, regroup(assessment, nodes))
    return Offload(replace(assessment.context, placement=placement), assessment.lowering)


def _placement(assessment: Assessment, grouping: Grouping) -> Placement:
    subgraphs = _subgraphs_of(assessment.context, grouping.groups)
    return Placement(subgraphs, assessment.fused, assessment.matches, assessment.layernorm_parts)


def _subgraphs_of(context: Context, groups: Sequence[Group]) -> tuple[Subgraph, ...]:
    graph = context.graph
    subgraphs = []
    for index, group in enumerate(groups):
        members = {node.index for node in group}
        made = dict.fromkeys(name for node in group for name in node.outputs if name)
        read = dict.fromkeys(name for node in group for name in node.inputs if name)
        inputs = [name for name in read if name not in made and not graph.tensors[name].stored]
        if graph.format == "tflite":
            variables = (name for name in inputs if context.operand(name).kind == "variable")
            inputs = sorted(variables, key=_tensor_ranks(graph).__getitem__)
        read_outside = {n for n in made if any(r.index not in members for r in graph.consumers(n))}
        leaving = (
            read_outside | graph.output_set.intersection(made) | graph.captured.intersection(made)
        )
        outputs = [name for name in made if name in leaving]
        subgraphs.append(Subgraph(index, tuple(group), tuple(inputs), tuple(outputs)))
    return tuple(subgraphs)


@per_graph
def _tensor_ranks(graph: Graph) -> dict[str, int]:
    return {name: place for place, name in enumerate(graph.tensors)}


def _cycles(graph: Graph, placement: Placement) -> list[Problem]:
    """Finds subgraphs that wait for each other. TIDL does not check this; ONNX Runtime does."""
    placed = placement.subgraph_of
    # A subgraph stands as one node, under the complement of its index.
    units = [~placed[index] if index in placed else index for index in range(len(graph.nodes))]
    sorter: TopologicalSorter[int] = TopologicalSorter()
    for unit, predecessors in zip(units, graph.predecessors, strict=True):
        sorter.add(unit, *(units[index] for index in predecessors if units[index] != unit))
    try:
        sorter.prepare()
    except CycleError as error:
        cycle: list[int] = error.args[1][:-1]
    else:
        return []
    parts = (f"subgraph {~i}" if i < 0 else graph.title(graph.nodes[i]) for i in cycle[:8])
    text = f"{listed(parts)} each wait for another, so ONNX Runtime refuses the session."
    if cycle[0] < 0:
        text = text[0].upper() + text[1:]
    on_cpu = tuple(graph.nodes[index] for index in cycle if index >= 0)
    return [Problem(Reason("partition.cycle", text, "error"), on_cpu)]


def _grouping_doubts(graph: Graph, target: Target, grouping: Grouping) -> list[str]:
    """Says so if an older way of grouping, which this release may still have, gives another count."""
    older = releases().get(target.release.may_group_like)
    if older is None or graph.format != "onnx" or target.is_standalone:
        return []
    seen = {switch.partition(":")[0] for switch in target.survey.switches} if target.survey else ()
    switches = ("visiting_order", "no_op_operators", "subgraph_limit", "strays_in_backbone")
    unseen = [name for name in switches if name not in seen]
    if "strays_in_backbone" in unseen and not target.options.text(META_ARCH_FILE):
        unseen.remove("strays_in_backbone")
    if not unseen:
        return []
    mixed = replace(target, release=_mixed(target.release, older, *unseen))
    count = len(regroup(assess(graph, mixed)).groups)
    if count == len(grouping.groups):
        return []
    return [
        f"If this release still groups nodes as {older.id} does, the subgraph count is {count}."
    ]


@lru_cache(maxsize=64)
def _mixed(release: Release, older: Release, *switches: str) -> Release:
    """Releases compare by identity, so a new one each time would miss the caches of rows."""
    return replace(release, **{name: getattr(older, name) for name in switches})
