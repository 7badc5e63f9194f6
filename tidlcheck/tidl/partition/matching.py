"""TIDL's search for fused patterns, with its quirks: a match may hold too few nodes, or too many."""

from collections.abc import Iterator, Mapping, Sequence
from functools import cache
from typing import NamedTuple

from tidlcheck.base.fields import Fields
from tidlcheck.model.graph import Node
from tidlcheck.targets.rule_files import rule_file
from tidlcheck.tidl.nodes.context import Context
from tidlcheck.tidl.nodes.views import NodeView
from tidlcheck.tidl.rulebook.facts.node import shapes_known

_ANY = "*"
_FIRST_ROLE = "a"


class Role(NamedTuple):
    op: str
    feeders: tuple[str, ...]
    readers: tuple[str, ...]
    ordered: bool


Pattern = Mapping[str, Role]
Neighbours = Sequence[Node | None]  # None is a graph input or output that stands for no node


@cache
def patterns() -> Mapping[str, Pattern]:
    known: dict[str, dict[str, Role]] = {}
    for name, roles in rule_file("patterns.toml").items():
        for letter, entry in roles.items():
            fields = Fields(entry, f"patterns.toml, {name}.{letter}", Role.__annotations__)
            role = known.setdefault(name, {})[letter] = Role(
                op=fields.get("op", str),
                feeders=fields.many("feeders", str),
                readers=fields.many("readers", str),
                ordered=fields.get("ordered", bool, False),
            )
            if not {*role.feeders, *role.readers} <= {*roles, _ANY}:
                fields.fail("it names an unknown role")
    return known


def by_roles(context: Context, names: Sequence[str]) -> Iterator[tuple[str, list[Node]]]:
    """Each match with its pattern's name. A match holds its members even if it is then dropped."""
    search = _Search(context)
    tried = {name: pattern for name, pattern in patterns().items() if name in names}
    held: set[int] = set()
    for node in context.graph.nodes:
        for name, pattern in tried.items():
            if node.index in held or pattern[_FIRST_ROLE].op != node.op:
                continue
            members: list[Node] = []
            if search.fits(node, pattern[_FIRST_ROLE], pattern, members):
                held.update(member.index for member in members)
                yield name, members


def by_position(context: Context, name: str) -> list[list[Node]]:
    """Runs of consecutive nodes that have the pattern's operators, however they are wired."""
    nodes = context.graph.nodes
    wanted = [role.op for role in patterns()[name].values()]
    runs = (list(nodes[start : start + len(wanted)]) for start in range(len(nodes)))
    return [run for run in runs if [node.op for node in run] == wanted]


class _Search:
    # Far more than any pattern's roles; it ends a search that wanders along a repeating graph.
    _MOST_MEMBERS = 200

    def __init__(self, context: Context) -> None:
        self._context = context
        self._graph = context.graph
        self._ends_are_nodes = context.target.release.graph_ends_stand_for_nodes
        self._input_places = {name: place for place, name in enumerate(self._graph.inputs)}

    def fits(self, node: Node, role: Role, pattern: Pattern, members: list[Node]) -> bool:
        if node in members:
            return True
        if len(members) > self._MOST_MEMBERS or not shapes_known(NodeView(self._context, node)):
            return False
        members.append(node)  # and it stays, even if it turns out not to fit
        feeders = self._feeders(node)
        readers = self._readers(node)
        return (
            _have_operators(feeders, role.feeders, pattern, ordered=role.ordered)
            and _have_operators(readers, role.readers, pattern, ordered=False)
            and all(
                self._fills(
                    feeders[place : place + 1] if role.ordered else feeders, name, pattern, members
                )
                for place, name in enumerate(role.feeders)
                if name != _ANY and not (role.ordered and feeders[place] is None)
            )
            and all(
                any(self.fits(reader, pattern[name], pattern, members) for name in role.readers)
                for reader in (filter(None, readers) if role.readers else ())
            )
        )

    def _fills(self, feeders: Neighbours, name: str, pattern: Pattern, members: list[Node]) -> bool:
        filled = False
        for feeder in filter(None, feeders):
            if feeder in members:
                filled = True  # but the run goes on, and may take in a bystander
            elif self.fits(feeder, pattern[name], pattern, members):
                return True
        return filled

    def _feeders(self, node: Node) -> Neighbours:
        graph = self._graph
        feeders: list[Node | None] = []
        for name in node.inputs:
            if name in graph.producers:
                feeders.append(graph.producers[name])
            elif name in self._input_places:  # TIDL takes the input's place for a node index
                place = self._input_places[name]
                known = self._ends_are_nodes and place < len(graph.nodes)
                feeders.append(graph.nodes[place] if known else None)
        return feeders

    def _readers(self, node: Node) -> Neighbours:
        exits = () if self._ends_are_nodes else self._graph.output_set.intersection(node.outputs)
        return [*self._graph.readers(node), *(None for _ in exits)]


def _have_operators(
    nodes: Neighbours, roles: Sequence[str], pattern: Pattern, *, ordered: bool
) -> bool:
    if not roles:
        return True
    operators = [node.op if node else None for node in nodes]
    return len(nodes) == len(roles) and all(
        pattern[name].op in (operators[place : place + 1] if ordered else operators)
        for place, name in enumerate(roles)
        if name != _ANY and not (ordered and nodes[place] is None)
    )
