"""What the rows find after the partition: in the model, in each subgraph, and in each node."""

from collections.abc import Iterator

from tidlcheck.tidl.network.views import BoundaryView, LayerView, SubgraphView
from tidlcheck.tidl.nodes.views import ModelView
from tidlcheck.tidl.partition.results import Partition, Problem
from tidlcheck.tidl.rulebook.judge import (
    UNEXPLAINED,
    Reason,
    observe,
    observe_offloaded,
    observe_refused,
)


def post_partition_problems(partition: Partition) -> Iterator[Problem]:
    graph = partition.graph
    for caveat in graph.caveats:
        doubted = caveat.severity == "warning"
        yield Problem(Reason(caveat.rule, caveat.text, caveat.severity, uncertain=doubted))
    yield from map(Problem, observe(ModelView(partition.context), ["model"]))
    for imported in partition.offload.imports:
        members = set(imported.subgraph.nodes)
        yield from map(Problem, observe(SubgraphView(imported), ["subgraph"]))
        for name in imported.subgraph.inputs:
            readers = tuple(node for node in graph.consumers(name) if node in members)
            reasons = observe(BoundaryView(imported, name), ["input"])
            yield from (Problem(reason, readers) for reason in reasons)
        for name in imported.subgraph.outputs:
            reasons = observe(BoundaryView(imported, name), ["output"])
            yield from (Problem(reason, (graph.producers[name],)) for reason in reasons)
    yield from _unexplained_operators(partition)
    for node in graph.nodes:
        if not partition.verdicts[node.index].accepted:
            reasons = observe_refused(partition.context, node)
        elif node.index not in partition.context.detector.absorbed:
            reasons = observe_offloaded(LayerView(partition.offload.around(node), node))
        else:
            continue
        yield from (Problem(reason, (node,)) for reason in reasons)


def _unexplained_operators(partition: Partition) -> Iterator[Problem]:
    survey = partition.target.survey
    for node in partition.graph.nodes if survey and survey.doubted_operators else ():
        if survey and node.op in survey.doubted_operators:
            text = f"That was the answer to a probe of {node.op}."
            yield Problem(Reason(UNEXPLAINED, text, "note", uncertain=True), (node,))
