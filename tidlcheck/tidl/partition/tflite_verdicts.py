"""The verdict on each operator of a TFLite graph."""

from itertools import groupby

from tidlcheck.model.graph import Graph, Node
from tidlcheck.targets.target import Target
from tidlcheck.tidl.nodes.context import Context
from tidlcheck.tidl.nodes.views import NodeView
from tidlcheck.tidl.partition.heads import find_detector
from tidlcheck.tidl.partition.lists import Lists, before_all, by_the_rules
from tidlcheck.tidl.partition.results import Assessment, Problem
from tidlcheck.tidl.partition.tflite_ssd import NotSsd, with_ssd_heads
from tidlcheck.tidl.rulebook.judge import ACCEPTED, Verdict, judge, refusal


def assess(graph: Graph, target: Target) -> Assessment:
    detector, problems = find_detector(graph, target)
    lists = Lists(graph, target)
    not_ssd = None
    if not (detector.has_file or target.is_standalone) and any(
        node.op == "CUSTOM" for node in graph.nodes
    ):
        try:
            detector = with_ssd_heads(Context(graph, target, detector), lists)
        except NotSsd as why:
            not_ssd = refusal("detection.postprocess-pattern", str(why))
    context = Context(graph, target, detector)
    in_runs = frozenset() if target.is_standalone else _pack_runs(graph)

    def verdict_on(node: Node) -> Verdict:
        view = NodeView(context, node)
        if overruling := before_all(view):
            return overruling
        if node.index in in_runs:
            return ACCEPTED
        if listed := lists.verdict(node):
            return listed
        if not_ssd and node.op == "CUSTOM":
            return not_ssd
        return ACCEPTED if node.index in detector.absorbed else by_the_rules(view)

    for inner in graph.inner_nodes:
        reasons = judge(NodeView(context, inner), ("graph",)).reasons
        problems += [Problem(reason) for reason in reasons if reason.severity == "error"]
    verdicts = [verdict_on(node) for node in graph.nodes]
    return Assessment(context, verdicts, fused=in_runs, problems=problems)


def _pack_runs(graph: Graph) -> frozenset[int]:
    """Finds PACK, PACK, RESHAPE by position alone, counting the PACKs in twos."""
    members: set[int] = set()
    for op, run in groupby(graph.nodes, key=lambda node: node.op):
        nodes = list(run)
        after = nodes[-1].index + 1
        ends_in_reshape = after < len(graph.nodes) and graph.nodes[after].op == "RESHAPE"
        if op == "PACK" and not len(nodes) % 2 and ends_in_reshape:
            members.update(range(after - 2, after + 1))
    return frozenset(members)
