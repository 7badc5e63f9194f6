"""What a partition costs: nodes and multiply-accumulates on each side, bytes that cross, and time."""

from collections.abc import Collection
from dataclasses import dataclass, replace

from tidlcheck.estimate.sizes import macs_by_node, size_in_bytes, weight_bytes
from tidlcheck.estimate.time.latency import Latency, estimate
from tidlcheck.model.graph import Graph
from tidlcheck.tidl.network.imported import Offload


@dataclass(frozen=True)
class Tally:
    nodes: int
    offloaded: int
    subgraphs: int
    macs: int
    offloaded_macs: int
    crossing_bytes: int  # in the model's own types, without its inputs and outputs
    weight_bytes: int
    latency: Latency

    @property
    def ms(self) -> float | None:
        return None if self.latency.obstacle else self.latency.ms

    @property
    def cpu_nodes(self) -> int:
        return self.nodes - self.offloaded

    @property
    def cpu_macs(self) -> int:
        return self.macs - self.offloaded_macs

    def without(self, graph: Graph, nodes: Collection[int]) -> "Tally":
        """The tally if these nodes were not offloaded."""
        macs = sum(macs_by_node(graph)[index] for index in nodes)
        return replace(
            self, offloaded=self.offloaded - len(nodes), offloaded_macs=self.offloaded_macs - macs
        )

    @property
    def offloaded_share(self) -> float:
        """The C7x's share of the MACs, or of the nodes in a model that has no MACs."""
        part, whole = (
            (self.offloaded_macs, self.macs) if self.macs else (self.offloaded, self.nodes)
        )
        return part / whole if whole else 0.0


def tally(offload: Offload) -> Tally:
    graph = offload.context.graph
    subgraphs = offload.context.placement.subgraphs
    macs = macs_by_node(graph)
    offloaded = [node.index for subgraph in subgraphs for node in subgraph.nodes]
    entering = [name for s in subgraphs for name in s.inputs if name not in graph.input_set]
    leaving = [name for s in subgraphs for name in s.outputs if name not in graph.output_set]
    return Tally(
        nodes=len(graph.nodes),
        offloaded=len(offloaded),
        subgraphs=len(subgraphs),
        macs=sum(macs),
        offloaded_macs=sum(macs[index] for index in offloaded),
        crossing_bytes=sum(size_in_bytes(graph.tensors[name]) for name in (*entering, *leaving)),
        weight_bytes=weight_bytes(graph),
        latency=estimate(offload),
    )
