"""Keeps a picture's edges few enough for Graphviz, whose work grows steeply with their length."""

from collections.abc import Collection
from graphlib import TopologicalSorter

Edge = tuple[str, str]
# Graphviz gives an edge an invisible node on each rank that it skips. This many are quickly placed.
_MOST_SKIPPED_RANKS = 500
_MOST_EDGES_INTO_A_BOX = 24
_MOST_SPARE_EDGES = 200


def too_costly(edges: Collection[Edge]) -> set[Edge]:
    """The edges to leave out, the longest first. Each box keeps its shortest one."""
    sources: dict[str, list[str]] = {}
    for source, sink in edges:
        sources.setdefault(sink, []).append(source)
    rank: dict[str, int] = {}
    for box in TopologicalSorter(sources).static_order():
        rank[box] = max((rank[source] + 1 for source in sources.get(box, ())), default=0)
    for box in rank.keys() - sources.keys():  # Graphviz moves an input down to its first reader
        rank[box] = -1
    for source, sink in edges:
        if source not in sources and not 0 <= rank[source] < rank[sink]:
            rank[source] = rank[sink] - 1
    spare: list[Edge] = []
    left_out: set[Edge] = set()
    for sink, feeding in sources.items():
        _, *others = [(source, sink) for source in sorted(feeding, key=lambda s: -rank[s])]
        spare += others[:_MOST_EDGES_INTO_A_BOX]
        left_out.update(others[_MOST_EDGES_INTO_A_BOX:])
    skipped = 0
    for count, (source, sink) in enumerate(sorted(spare, key=lambda e: rank[e[1]] - rank[e[0]])):
        skipped += rank[sink] - rank[source] - 1
        if skipped > _MOST_SKIPPED_RANKS or count >= max(_MOST_SPARE_EDGES, len(sources) // 2):
            left_out.add((source, sink))
    return left_out
