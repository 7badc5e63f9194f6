"""The one objective by which results are ranked, for the order of causes and for `fix`."""

from collections.abc import Sequence
from typing import NamedTuple

from tidlcheck.estimate.tally import Tally
from tidlcheck.estimate.time.rates import setting
from tidlcheck.model.graph import Node


class FaultCounts(NamedTuple):
    model_errors: int = 0
    broken_nodes: int = 0  # offloaded, and then ruined or not run
    doubts: int = 0  # warnings about the result, one for each node


class Score(NamedTuple):
    """Lower is better, and an earlier field outweighs all later ones."""

    faults: FaultCounts
    excess_cpu_nodes: int  # beyond those that the user allows
    ms: float  # with a surcharge for each CPU node and each subgraph


def score(tally: Tally, most_cpu_nodes: int | None, faults: FaultCounts) -> Score:
    excess = 0 if most_cpu_nodes is None else max(0, tally.cpu_nodes - most_cpu_nodes)
    ms = tally.latency.ms * (1 + tally.subgraphs * float(setting("subgraph_surcharge")))
    return Score(faults, excess, round(with_surcharge(ms, tally.cpu_nodes), 6))


def with_surcharge(ms: float, cpu_nodes: int) -> float:
    """Adds a cost for each CPU node, so that one stays there only if moving it is clearly slower."""
    return ms + cpu_nodes * float(setting("cpu_node_surcharge"))


def is_clearly_faster(ms: float, than: float) -> bool:
    return ms < than * float(setting("clearly_faster"))


def saving(now: Tally, changed: Tally) -> float:
    """The milliseconds that a change saves; negative if it costs some."""
    return now.latency.ms - changed.latency.ms


def time_of(nodes: Sequence[Node], now: Tally) -> float:
    return sum(map(now.latency.ms_of, nodes))
