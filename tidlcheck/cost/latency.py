"""The estimated time of one inference. Layers, CPU nodes and hand-overs take turns, so times add."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Literal

from tidlcheck.cost.c7x import layer_work
from tidlcheck.cost.cpu import conversion_work, crossing_work, is_fused, node_work
from tidlcheck.cost.rates import Bound, Hardware, Work, bound_of, hardware_of, milliseconds, setting
from tidlcheck.cost.sizes import macs_are_exact
from tidlcheck.cost.untested import untested_in
from tidlcheck.graph import Graph, Node
from tidlcheck.layers.imported import import_of
from tidlcheck.layers.layer import Layer
from tidlcheck.nodes.context import Context

Place = Literal["c7x", "cpu", "handover"]


@dataclass(frozen=True, eq=False)
class Cost:
    """Of one layer, one CPU node or one hand-over."""

    place: Place
    work: Work
    node: Node | None = None
    layer: Layer | None = None
    tensor: str = ""  # that is handed over

    @cached_property
    def ms(self) -> float:
        return milliseconds(self.work)

    @property
    def bound(self) -> Bound:
        return bound_of(self.work)


@dataclass(frozen=True, eq=False)
class Latency:
    costs: Sequence[Cost]
    obstacle: str | None  # why the times only serve to rank causes
    untested: tuple[str, ...]  # what the model has that no measured network had

    @cached_property
    def ms(self) -> float:
        return sum(cost.ms for cost in self.costs)

    def ms_at(self, place: Place) -> float:
        return sum(cost.ms for cost in self.costs if cost.place == place)

    @property
    def range(self) -> tuple[float, float]:
        below, above = setting("untested_range" if self.untested else "range")
        return self.ms / below, self.ms * above

    @property
    def layers(self) -> int:
        return sum(int(cost.work.get("layer", 0)) for cost in self.costs)

    @cached_property
    def by_node(self) -> Mapping[int, Cost]:
        """A layer's cost is under the node that the others merge into."""
        return {cost.node.index: cost for cost in self.costs if cost.node}

    def ms_of(self, node: Node) -> float:
        return self.by_node[node.index].ms if node.index in self.by_node else 0.0


def estimate(context: Context) -> Latency:
    """For the placement in `context`."""
    graph, costs = context.graph, [cost for cost in _costs(context) if cost.work]
    known = macs_are_exact(graph) and all(
        graph.tensors[name].is_static for name in graph.fed_inputs
    )
    by_layer = {cost.layer: cost.ms for cost in costs if cost.layer}
    obstacle = None if known else "sizes are unknown"
    if context.target.is_for_pc and context.placement.subgraphs:
        obstacle = "no board runs it"
    return Latency(costs, obstacle, untested_in(context, by_layer, sum(cost.ms for cost in costs)))


def _costs(context: Context) -> Iterator[Cost]:
    graph, placement = context.graph, context.placement
    hardware = hardware_of(context.target.chip)
    known = _cpu_costs(graph, hardware)
    for node in graph.nodes:
        if node.index not in placement.subgraph_of and not is_fused(context, node):
            if node not in known:
                known[node] = Cost("cpu", node_work(graph, hardware, node), node)
            yield known[node]
    for subgraph in placement.subgraphs:
        imported = import_of(context, subgraph)
        yield Cost("handover", {"call": 1})
        for layer in imported.layers:
            yield Cost("c7x", layer_work(imported, layer), layer.main, layer)
        # An input's conversion and its normalisation are one layer.
        normalised = {
            name for layer in imported.layers if layer.kind == "affine" for name in layer.inputs
        }
        for name in (*subgraph.inputs, *subgraph.outputs):
            if name not in graph.input_set and name not in graph.output_set:
                yield Cost("handover", crossing_work(hardware, graph.tensors[name]), tensor=name)
            elif name not in normalised or name not in subgraph.inputs:
                yield Cost("handover", conversion_work(hardware, graph.tensors[name]), tensor=name)


@lru_cache(maxsize=4)
def _cpu_costs(graph: Graph, hardware: Hardware) -> dict[Node, Cost]:
    """Each what-if places the same graph anew, and a node's time on the CPU stays the same."""
    return {}


def time_on_c7x(context: Context) -> float:
    """Of the offloaded nodes alone, without their hand-overs."""
    return sum(cost.ms for cost in _costs(context) if cost.place == "c7x")
