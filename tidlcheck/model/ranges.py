"""What a graph's operators and constants alone say of the size of its values."""

import math
from typing import NamedTuple

from tidlcheck.model.graph import Graph, Node, Tensor, per_graph
from tidlcheck.targets.rule_files import table

# Beyond this, numpy is worth its import.
_MOST_VALUES_IN_A_LIST = 100_000


class Magnitude(NamedTuple):
    largest: float = 1.0  # taking the result of any learnt layer to be about 1
    is_probability: bool = False


def largest_in(tensor: Tensor) -> float | None:
    """The greatest size among a stored float tensor's values, if they can be read."""
    if tensor.dtype != "float32":
        return None
    if tensor.is_large or math.prod(tensor.shape or ()) > _MOST_VALUES_IN_A_LIST:
        values = tensor.values()
        return None if values is None or not values.size else float(abs(values).max())
    numbers = tensor.numbers()
    return max(map(abs, numbers)) if numbers else None


def magnitude(graph: Graph, name: str) -> Magnitude:
    """Follows a tensor back through arithmetic and rearranging, as a detector decodes its boxes."""
    known = _magnitudes(graph)
    pending = [name]
    while pending:
        node = graph.producers.get(pending[-1])
        sources = _sources(node) if node else ()
        if missing := [source for source in sources if source not in known]:
            pending += missing
        elif node:
            known[pending.pop()] = _of_result(graph, node, [known[source] for source in sources])
        else:
            tensor = graph.tensors[pending.pop()]
            largest = largest_in(tensor) if tensor.stored else None
            known[tensor.name] = Magnitude() if largest is None else Magnitude(largest)
    return known[name]


@per_graph
def _magnitudes(graph: Graph) -> dict[str, Magnitude]:
    return {}


def _sources(node: Node) -> tuple[str, ...]:
    if node.op in table("value-keeping-operators"):
        return tuple(filter(None, node.inputs[:1]))
    followed = node.op in ("Add", "Sub", "Mul", "Div", "Pow", "Concat")
    return tuple(filter(None, node.inputs)) if followed else ()


def _of_result(graph: Graph, node: Node, inputs: list[Magnitude]) -> Magnitude:
    if not inputs:
        return Magnitude(is_probability=node.op in ("Sigmoid", "Softmax"))
    sizes = [each.largest for each in inputs]
    if node.op == "Div":
        divisor = graph.tensors[node.inputs[-1]] if node.inputs[-1] else None
        return Magnitude(sizes[0] / sizes[-1] if divisor and divisor.stored and sizes[-1] else 1.0)
    if node.op == "Pow":
        return Magnitude(sizes[0] * sizes[0] if sizes[-1] == 2 else 1.0)
    all_probabilities = all(each.is_probability for each in inputs)
    if node.op == "Mul":
        return Magnitude(math.prod(sizes), all_probabilities)
    # A sum counts as its larger term, or a long chain of residual Adds would pass for pixels.
    return Magnitude(max(sizes), all_probabilities and node.op not in ("Add", "Sub"))
