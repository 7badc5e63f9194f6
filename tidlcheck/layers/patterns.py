"""Groups of nodes that the import replaces as a whole."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

from tidlcheck.graph import Node
from tidlcheck.layers.wiring import Wiring


@dataclass(frozen=True, eq=False)
class Pattern:
    kind: Literal["layernorm", "gelu", "fused"]
    nodes: tuple[Node, ...]  # a LayerNorm's and a GELU's in the order of their formulas


def find_patterns(wiring: Wiring) -> Iterator[Pattern]:
    """The import takes any LayerNorm or GELU for the usual one, whatever its constants and axes."""
    taken: set[Node] = set()
    for node in wiring.nodes:
        pattern = _layernorm(wiring, node) or _gelu(wiring, node)
        if pattern and taken.isdisjoint(pattern.nodes):
            taken.update(pattern.nodes)
            yield pattern
    free = set(wiring.nodes) - taken
    for match in wiring.context.placement.matches:
        if nodes := [node for node in match if node in free]:
            free.difference_update(nodes)
            yield Pattern("fused", tuple(wiring.context.graph.in_order(set(nodes))))


def _chain(wiring: Wiring, first: Node, *operators: str) -> list[Node] | None:
    """`first`, and then nodes of these operators, each the only use of the one before."""
    nodes = [first]
    for op in operators:
        following = wiring.only_use(nodes[-1], op)
        if following is None:
            return None
        nodes.append(following)
    return nodes


def _layernorm(wiring: Wiring, mean: Node) -> Pattern | None:
    subtract = wiring.only_use(mean, "Sub") if mean.op == "ReduceMean" else None
    if subtract is None or wiring.source(subtract.inputs[-1]) != mean.id:
        return None
    readers = {reader.op: reader for reader in wiring.readers(subtract.id)}
    if readers.keys() != {"Pow", "Div"} or wiring.uses(subtract.id) != 2:
        return None
    rest = _chain(wiring, readers["Pow"], "ReduceMean", "Add", "Sqrt", "Div")
    if rest is None or rest[-1] is not readers["Div"] or wiring.data(rest[-1]) != subtract.id:
        return None
    return Pattern("layernorm", (mean, subtract, *rest))


def _gelu(wiring: Wiring, scale: Node) -> Pattern | None:
    halving = ["Mul"] if wiring.context.target.release.gelu_includes_half else []
    nodes = (
        _chain(wiring, scale, "Erf", "Add", "Mul", *halving) if scale.op in ("Div", "Mul") else None
    )
    if nodes is None:
        return None
    views = [wiring.view(node) for node in nodes]
    with_constants = (views[0], views[2], *views[4:])
    if not all(len(view.variables) == len(view.constants) == 1 for view in with_constants):
        return None
    divides_constant = scale.op == "Div" and views[0].input(0).kind == "constant"
    if divides_constant or wiring.data(scale) not in map(wiring.source, nodes[3].inputs):
        return None
    return Pattern("gelu", tuple(nodes))
