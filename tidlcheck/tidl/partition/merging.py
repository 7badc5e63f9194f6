"""TIDL appends a group to the first one that produces all that it needs, until none merges."""

import heapq
from collections import OrderedDict, defaultdict
from itertools import islice

from tidlcheck.model.graph import Graph, per_graph
from tidlcheck.tidl.partition.results import Group

_ELSEWHERE = -1  # a CPU node or an input of the model


def merged(graph: Graph, groups: list[Group]) -> list[Group]:
    owner = [_ELSEWHERE] * (len(graph.nodes) + 1)  # the last stands for the model's inputs
    for place, members in enumerate(groups):
        for node in members:
            owner[node.index] = place
    merger = _Merger(groups)
    makers = _makers_of_variables(graph)
    for place, members in enumerate(groups):
        needs = {owner[maker] for node in members for maker in makers[node.index]}
        if not needs:
            merger.needless.add(place)
        elif _ELSEWHERE not in needs:
            merger.depend(place, needs - {place})
    while len(merger.left) > 1 and (pair := merger.first_pair()):
        merger.merge(*pair)
    return list(merger.left.values())


@per_graph
def _makers_of_variables(graph: Graph) -> list[list[int]]:
    """For each node, the nodes that make its inputs, and -1 for an input of the model."""
    makers = {name: -1 for name, tensor in graph.tensors.items() if not tensor.stored}
    makers.update((name, node.index) for name, node in graph.producers.items())
    return [[makers[name] for name in node.inputs if name in makers] for node in graph.nodes]


class _Merger:
    """Merges groups, which go by their first place in the list. Heaps spare a search after each merge."""

    def __init__(self, groups: list[Group]) -> None:
        self.left = OrderedDict((place, list(members)) for place, members in enumerate(groups))
        self.needless: set[int] = set()
        self._suppliers: dict[int, set[int]] = {}
        self._customers: dict[int, set[int]] = defaultdict(set)
        self._supplied_by_one: list[tuple[int, int]] = []
        self._self_sufficient: list[int] = []

    def depend(self, place: int, suppliers: set[int]) -> None:
        self._suppliers[place] = suppliers
        for supplier in suppliers:
            self._customers[supplier].add(place)
        self._enqueue(place)

    def first_pair(self) -> tuple[int, int] | None:
        """The next two groups to merge: the one that stays, and the one that joins it."""
        by_one = self._supplied_by_one
        alone = self._self_sufficient
        while by_one and self._suppliers.get(by_one[0][1]) != {by_one[0][0]}:
            heapq.heappop(by_one)
        first, second = islice(self.left, 2)
        while alone and (alone[0] == first or alone[0] not in self.left):
            heapq.heappop(alone)
        pairs = by_one[:1] + [(first, guest) for guest in alone[:1]]
        if self._suppliers.get(first) == set():
            pairs.append((second, first))
        return min(pairs, default=None)

    def merge(self, host: int, guest: int) -> None:
        self.left[host] += self.left.pop(guest)
        del self._suppliers[guest]
        if host in self.needless:  # it now has needs, and meets them all itself
            self.needless.remove(host)
            self.depend(host, set())
        for customer in filter(self.left.__contains__, self._customers.pop(guest, ())):
            self._suppliers[customer].remove(guest)
            if customer != host:
                self._suppliers[customer].add(host)
                self._customers[host].add(customer)
            self._enqueue(customer)

    def _enqueue(self, place: int) -> None:
        suppliers = self._suppliers[place]
        if not suppliers:
            heapq.heappush(self._self_sufficient, place)
        elif len(suppliers) == 1:
            heapq.heappush(self._supplied_by_one, (min(suppliers), place))
