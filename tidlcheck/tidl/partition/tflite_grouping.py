"""TensorFlow Lite's grouping: alternating stages of accepted and refused nodes."""

import heapq
from collections.abc import Sequence
from itertools import pairwise

from tidlcheck.model.graph import Graph
from tidlcheck.tidl.partition.limit import beyond_limit
from tidlcheck.tidl.partition.results import Assessment, Group, Grouping

_CONTROL_FLOW = ("IF", "WHILE", "CALL_ONCE")


def group(assessment: Assessment, accepted: Sequence[bool]) -> Grouping:
    graph = assessment.context.graph
    groups = [stage for stage in _stages(graph, accepted) if accepted[stage[0].index]]
    most = assessment.context.target.options.number("max_num_subgraphs")
    kept = groups if most < 0 else groups[:most]
    return Grouping(kept, beyond_limit(groups, kept, assessment.context.target))


def _stages(graph: Graph, accepted: Sequence[bool]) -> list[Group]:
    followers = {index: set(after) for index, after in enumerate(graph.successors)}
    for earlier, later in pairwise(_with_side_effects(graph)):
        followers[earlier].add(later)
    waiting = [0] * len(graph.nodes)
    for index in (index for after in followers.values() for index in after):
        waiting[index] += 1
    free = [index for index, count in enumerate(waiting) if not count]
    ready = {kind: [index for index in free if accepted[index] == kind] for kind in (False, True)}
    stages = []
    while any(ready.values()):
        queue = min(filter(None, ready.values()), key=lambda heap: heap[0])
        stage = []
        while queue:
            index = heapq.heappop(queue)
            stage.append(graph.nodes[index])
            for follower in followers[index]:
                waiting[follower] -= 1
                if not waiting[follower]:
                    heapq.heappush(ready[accepted[follower]], follower)
        stages.append(stage)
    return stages


def _with_side_effects(graph: Graph) -> list[int]:
    """The operators that keep their order, whatever the wiring."""
    return [
        node.index
        for node in graph.in_flow_order
        if node.op in _CONTROL_FLOW
        or any(n and graph.tensors[n].dtype == "resource" for n in (*node.inputs, *node.outputs))
    ]
