"""The order in which TIDL visits the nodes of an ONNX graph."""

from collections import defaultdict, deque

from tidlcheck.model.graph import Graph, Node


def breadth_first(graph: Graph, *, empty_names_are_edges: bool) -> list[Node]:
    """The nodes in TIDL's order, one root at a time. With empty names for edges, some are missed."""
    produced = {
        name for node in graph.nodes for name in node.outputs if name or empty_names_are_edges
    }
    waiting = [produced.intersection(node.inputs) for node in graph.nodes]
    consumers = defaultdict(list)
    for node in graph.nodes:
        for name in waiting[node.index]:
            consumers[name].append(node)
    order = []
    for root in [node for node in graph.nodes if not waiting[node.index]]:
        queue = deque([root])
        while queue:
            node = queue.popleft()
            order.append(node)
            for name in node.outputs:
                for consumer in consumers.pop(name, ()):
                    waiting[consumer.index].remove(name)
                    if not waiting[consumer.index]:
                        queue.append(consumer)
    return order
