"""The one objective by which results are ranked, for the order of causes and for `fix`."""

from collections.abc import Sequence
from typing import NamedTuple

from tidlcheck.cost.tally import Tally, macs_by_node
from tidlcheck.graph import Graph, Node

# How a cut and a subgraph weigh against the whole model's MACs.
_CUT, _SUBGRAPH, _ALL_NODES = 0.03, 0.02, 0.1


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


def harm(
    graph: Graph,
    nodes: Sequence[Node],
    now: Tally,
    without: Tally | None = None,
    *,
    cuts: bool = False,
) -> float:
    """What these CPU nodes add to the score, as one number. `without` is the result without them."""
    macs = sum(macs_by_node(graph)[node.index] for node in nodes)
    saved = max(now.subgraphs - without.subgraphs, 0) if without else 0
    shares = macs / max(now.macs, 1) + _ALL_NODES * len(nodes) / max(now.nodes, 1)
    return shares + _SUBGRAPH * saved + (_CUT if cuts else 0)
