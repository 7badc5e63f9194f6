"""Who reads what inside one subgraph, as the import sees it."""

from collections.abc import Collection
from functools import cached_property

from tidlcheck.graph import Node
from tidlcheck.layers.padding import pad_folds
from tidlcheck.nodes.context import Context, Subgraph
from tidlcheck.nodes.operands import Undetermined
from tidlcheck.nodes.padding import PADS
from tidlcheck.nodes.views import NodeView


class Wiring:
    """Nodes of the `vanishing` operators, and Pads that fold, are not in the way.

    The nodes that a detection layer absorbs are no members; together they are one reader outside.
    """

    def __init__(self, context: Context, subgraph: Subgraph, vanishing: Collection[str]) -> None:
        self.context, self.subgraph, self._graph = context, subgraph, context.graph
        members = [n for n in subgraph.nodes if n.index not in context.detector.absorbed]
        self._views = {node: NodeView(context, node) for node in self._graph.in_order(members)}
        self._sources: dict[str, str] = {}
        self._readers: dict[str, list[Node]] = {}
        self._folded_pads: dict[str, Node] = {}
        self.nodes: list[Node] = []  # in flow order, without those that vanish
        for node, view in self._views.items():
            folds = node.op in PADS and _folds(view)
            is_wired = any(node.inputs[:1]) and any(node.outputs[:1])
            if (folds or node.op in vanishing) and is_wired:
                self._sources[node.outputs[0]] = self.source(node.inputs[0])
                if pad := node if folds else self._folded_pads.get(node.inputs[0]):
                    self._folded_pads[node.outputs[0]] = pad
                continue
            self.nodes.append(node)
            for name in dict.fromkeys(map(self.source, filter(None, node.inputs))):
                self._readers.setdefault(name, []).append(node)

    @cached_property
    def _leaving(self) -> set[str]:
        absorbed = (node for node in self.subgraph.nodes if node not in self._views)
        names = (*self.subgraph.outputs, *(name for node in absorbed for name in node.inputs))
        return {self.source(name) for name in names if self.producer(name) or name in self._sources}

    def view(self, node: Node) -> NodeView:
        return self._views[node]

    def source(self, name: str) -> str:
        """The tensor itself, or the one that reaches it through vanishing nodes."""
        return self._sources.get(name, name)

    def producer(self, name: str, *operators: str) -> Node | None:
        """The member that makes the tensor, if it has one of the operators, or none are given."""
        node = self._graph.producers.get(self.source(name))
        return node if node in self._views and (not operators or node.op in operators) else None

    def readers(self, name: str) -> list[Node]:
        return self._readers.get(self.source(name), [])

    def leaves(self, name: str) -> bool:
        return self.source(name) in self._leaving

    def uses(self, name: str) -> int:
        return len(self.readers(name)) + self.leaves(name)

    def only_use(self, node: Node, *operators: str) -> Node | None:
        """The one use of a node's one output, if that is a node of one of the operators."""
        if len(node.outputs) != 1 or self.uses(node.outputs[0]) != 1:
            return None
        readers = self.readers(node.outputs[0])
        return next((n for n in readers if not operators or n.op in operators), None)

    def data(self, node: Node) -> str:
        """The source of a node's first variable input; empty if it has none."""
        variables = self._views[node].variables
        return self.source(variables[0].tensor.name) if variables else ""

    def sole_feeder(self, node: Node, *operators: str) -> Node | None:
        """The node whose only use this one is, by its first variable input."""
        feeder = self.producer(self.data(node), *operators)
        return feeder if feeder and self.only_use(feeder) is node else None

    def folded_pad(self, node: Node) -> Node | None:
        """The Pad that folds into a convolution or a pool."""
        return self._folded_pads.get(node.inputs[0]) if node.inputs else None


def _folds(pad: NodeView) -> bool:
    try:
        return pad_folds(pad)
    except Undetermined:  # the rows on the Pad itself make the report uncertain
        return False
