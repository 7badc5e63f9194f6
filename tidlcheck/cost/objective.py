"""The one objective by which results are ranked, for the order of causes and for `fix`."""

from collections.abc import Sequence
from typing import NamedTuple

from tidlcheck.cost.tally import Tally
from tidlcheck.graph import Node


class Score(NamedTuple):
    """Lower is better, and an earlier field outweighs all later ones."""

    errors: int
    cpu_macs: int
    subgraphs: int
    cpu_nodes: int
    risky_nodes: int  # offloaded, but with a warning


PERFECT = Score(0, 0, 1, 0, 0)


def score(tally: Tally, errors: int = 0, risky_nodes: int = 0) -> Score:
    return Score(errors, tally.cpu_macs, tally.subgraphs, tally.cpu_nodes, risky_nodes)


def saving(now: Tally, changed: Tally) -> float:
    """The milliseconds that a change saves; negative if it costs some."""
    return now.latency.ms - changed.latency.ms


def time_of(nodes: Sequence[Node], now: Tally) -> float:
    return sum(map(now.latency.ms_of, nodes))
