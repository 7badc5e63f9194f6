"""What the rows find after the partition: in the model, in each subgraph, and in each node."""

from collections.abc import Iterator
from dataclasses import replace

from tidlcheck.nodes.views import BoundaryView, ModelView, NodeView, SubgraphView
from tidlcheck.partition.results import Partition, Problem
from tidlcheck.rulebook.judge import Reason, observe, observe_offloaded


def post_partition_problems(partition: Partition) -> Iterator[Problem]:
    context, graph = partition.context, partition.graph
    for caveat in graph.caveats:
        doubted = caveat.severity == "warning"
        yield Problem(Reason(caveat.rule, caveat.text, caveat.severity, uncertain=doubted))
    yield from map(Problem, observe(ModelView(context), ["model"]))
    for subgraph in partition.subgraphs:
        members = set(subgraph.nodes)
        yield from map(Problem, observe(SubgraphView(context, subgraph), ["subgraph"]))
        for name in subgraph.inputs:
            readers = tuple(node for node in graph.consumers(name) if node in members)
            reasons = observe(BoundaryView(context, subgraph, name), ["input"])
            yield from (Problem(reason, readers) for reason in reasons)
        for name in subgraph.outputs:
            reasons = observe(BoundaryView(context, subgraph, name), ["output"])
            yield from (Problem(reason, (graph.producers[name],)) for reason in reasons)
    for node in graph.nodes:
        offloaded = partition.verdicts[node.index].accepted
        if not (offloaded and node.index in context.detector.absorbed):
            view = NodeView(context, node)
            for reason in observe_offloaded(view) if offloaded else observe(view, ["cpu"], node.op):
                # For TFLite, what follows the partition was read and not recorded.
                doubted = offloaded and graph.format == "tflite" and reason.severity == "error"
                yield Problem(replace(reason, uncertain=True) if doubted else reason, (node,))
