"""The estimated time of one inference. Layers, CPU nodes and hand-overs take turns, so times add."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from math import ceil
from typing import Literal

from tidlcheck.estimate.sizes import macs_are_exact, sized
from tidlcheck.estimate.time import rates
from tidlcheck.estimate.time.c7x import layer_work
from tidlcheck.estimate.time.cpu import conversion_work, copying_work, fusing_feeders, node_work
from tidlcheck.estimate.time.rates import Bound, Hardware, Work
from tidlcheck.estimate.time.untested import untested_in
from tidlcheck.model.graph import Graph, Node, per_graph
from tidlcheck.tidl.network.imported import Offload
from tidlcheck.tidl.network.layer import Layer
from tidlcheck.tidl.nodes.context import Context, Subgraph

Place = Literal["c7x", "cpu", "handover"]


@dataclass(frozen=True, eq=False)
class Cost:
    """The work of one layer, one CPU node or one hand-over."""

    place: Place
    work: Work
    node: Node | None = None
    layer: Layer | None = None
    tensor: str = ""  # that is handed over
    subgraph: Subgraph | None = None  # of a hand-over

    @cached_property
    def ms(self) -> float:
        return rates.milliseconds(self.work)

    @property
    def bound(self) -> Bound:
        return rates.bound_of(self.work)


@dataclass(frozen=True, eq=False)
class Latency:
    costs: Sequence[Cost]
    obstacle: str | None  # why the times only serve to rank causes
    offload: Offload

    @cached_property
    def untested(self) -> tuple[str, ...]:
        """What the model has that no measured network had."""
        return untested_in(self.offload, {c.layer: c.ms for c in self.costs if c.layer}, self.ms)

    @cached_property
    def ms(self) -> float:
        return sum(cost.ms for cost in self.costs)

    def ms_at(self, place: Place) -> float:
        return sum(cost.ms for cost in self.costs if cost.place == place)

    @property
    def range(self) -> tuple[float, float]:
        below, above = rates.setting("untested_range" if self.untested else "range")
        return self.ms / below, self.ms * above

    @property
    def layers(self) -> int:
        return round(sum(n for c in self.costs for name, n in c.work.items() if _is_fixed(name)))

    @property
    def is_for_one_core(self) -> bool:
        """Whether the options split a frame over the cores, for which no time is published."""
        number = self.offload.context.target.options.number
        return number("inference_mode") == 2 and number("num_cores") > 1

    @cached_property
    def by_node(self) -> Mapping[int, Cost]:
        """The costs by node index. A layer's is under the node that the others merge into."""
        return {cost.node.index: cost for cost in self.costs if cost.node}

    def ms_of(self, node: Node) -> float:
        return self.by_node[node.index].ms if node.index in self.by_node else 0.0


def estimate(offload: Offload) -> Latency:
    context = offload.context
    graph = offload.context.graph
    hardware = rates.hardware_of(context.target.chip)
    costs = [
        cost for cost in (*_on_cpu(context, hardware), *_offloaded(offload, hardware)) if cost.work
    ]
    has_sizes = macs_are_exact(graph) and all(graph.tensors[n].is_static for n in graph.fed_inputs)
    obstacle = None if has_sizes else "sizes are unknown"
    if context.target.is_for_pc and offload.imports:
        obstacle = "no board runs it"
    return Latency(costs, obstacle, offload)


def time_on_c7x(offload: Offload) -> float:
    """The time of the layers alone, without their hand-overs."""
    hardware = rates.hardware_of(offload.context.target.chip)
    layers = ((network, layer) for network in offload.networks for layer in network.layers)
    return sum(
        rates.milliseconds(layer_work(network, hardware, layer)) for network, layer in layers
    )


def _on_cpu(context: Context, hardware: Hardware) -> Iterator[Cost]:
    graph = context.graph
    offloaded = context.placement.subgraph_of
    fusing = fusing_feeders(graph)
    known = _known_costs(graph).setdefault(hardware, {})
    for node in graph.nodes:
        if node.index not in offloaded and offloaded.keys() >= fusing[node.index]:
            if node not in known:
                known[node] = Cost("cpu", node_work(graph, hardware, node), node)
            yield known[node]


@per_graph
def _known_costs(_: Graph) -> dict[Hardware, dict[Node, Cost]]:
    """A cache of the nodes' costs on the CPU, which all what-ifs on a graph share."""
    return {}


def _offloaded(offload: Offload, hardware: Hardware) -> Iterator[Cost]:
    graph = offload.context.graph
    is_from_python = not offload.context.target.is_for_tidl_rt
    for imported in offload.imports:
        subgraph = imported.subgraph
        is_first = is_from_python and imported is offload.imports[0]
        yield Cost("handover", {"call": 1, f"{hardware.arm}_session": is_first}, subgraph=subgraph)
        share = _share_of_one_core(offload.context, subgraph)
        for layer in imported.network.layers:
            work = layer_work(imported.network, hardware, layer)
            if share < 1:
                work = {name: n if _is_fixed(name) else n * share for name, n in work.items()}
            yield Cost("c7x", work, layer.main, layer)
        for name in (*subgraph.inputs, *subgraph.outputs):
            # An input's conversion and its normalisation are one layer.
            is_normalised = name in subgraph.inputs and any(
                reader.kind == "affine" for reader in imported.network.readers(name)
            )
            tensor = graph.tensors[name]
            is_inner = name not in graph.input_set and name not in graph.output_set
            converted = conversion_work(hardware, tensor) if is_inner or not is_normalised else {}
            work = {**converted, **copying_work(hardware, tensor)}
            yield Cost("handover", work, tensor=name, subgraph=subgraph)


def _is_fixed(rate: str) -> bool:
    return rate.endswith("_layer")


def _share_of_one_core(context: Context, subgraph: Subgraph) -> float:
    """In inference_mode 1, each core takes its own items of the batch."""
    number = context.target.options.number
    if number("inference_mode") != 1 or not subgraph.inputs:
        return 1
    batch = next(iter(sized(context.graph.tensors[subgraph.inputs[0]])), 1)
    return ceil(batch / max(number("num_cores"), 1)) / batch
