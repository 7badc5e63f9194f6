"""The verdict on each node of an ONNX graph."""

from dataclasses import replace

from tidlcheck.model.graph import Graph, Node
from tidlcheck.targets.target import Target
from tidlcheck.tidl.nodes.context import Context
from tidlcheck.tidl.nodes.views import NodeView
from tidlcheck.tidl.partition.fusion import find_fusions
from tidlcheck.tidl.partition.heads import find_detector
from tidlcheck.tidl.partition.lists import Lists, before_all, by_the_rules
from tidlcheck.tidl.partition.order import breadth_first
from tidlcheck.tidl.partition.results import Assessment, Problem
from tidlcheck.tidl.rulebook.judge import ACCEPTED, Verdict, stop


def assess(graph: Graph, target: Target) -> Assessment:
    order, order_problems = _visiting_order(graph, target)
    detector, detector_problems = find_detector(graph, target)
    context = Context(graph, target, detector)
    fusion = find_fusions(context)
    lists = Lists(graph, target)
    custom = set(target.options.items("custom_layers_names_list", "onnx"))

    def verdict_on(node: Node) -> Verdict:
        view = NodeView(context, node)
        if overruling := before_all(view):
            return overruling
        if node.index in fusion.members:
            return ACCEPTED
        if listed := lists.verdict(node):
            return listed
        if node.index in detector.absorbed:
            return ACCEPTED
        verdict = by_the_rules(view)
        unsupported = [reason.rule for reason in verdict.reasons] == ["op.unsupported"]
        return ACCEPTED if unsupported and node.id in custom else verdict

    verdicts = [verdict_on(node) for node in graph.nodes]
    is_doubted = bool(target.release.doubted_patterns)
    for index in fusion.uncertain:
        verdicts[index] = replace(verdicts[index], uncertain=True, is_surveyable=is_doubted)
    return Assessment(
        context=context,
        verdicts=verdicts,
        order=order,
        matches=fusion.matches,
        fused=frozenset(fusion.members),
        layernorm_parts=frozenset(fusion.layernorm_parts),
        problems=(*order_problems, *detector_problems, *fusion.problems),
    )


def _visiting_order(graph: Graph, target: Target) -> tuple[list[Node], list[Problem]]:
    if target.release.visiting_order == "index":
        return list(graph.nodes), []
    order = breadth_first(graph, empty_names_are_edges=target.release.empty_names_are_edges)
    if len(order) == len(graph.nodes):
        return order, []
    reached = {node.index for node in order}
    stuck = tuple(
        n for n in graph.nodes if n.index not in reached and "" in (*n.inputs, *n.outputs)
    )
    text = "TIDL takes an omitted output to feed every omitted input, and so finds a cycle."
    problem = Problem(stop(target, "graph.unsortable", text), stuck)
    return breadth_first(graph, empty_names_are_edges=False), [problem]
