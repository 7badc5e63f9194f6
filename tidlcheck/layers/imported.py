"""One subgraph as the import leaves it. Each part is worked out when a rule first asks for it."""

from collections.abc import Mapping, Sequence
from functools import cached_property

from tidlcheck.graph import Node, Shape
from tidlcheck.layers.affine import AffineStep, affine_steps
from tidlcheck.layers.layer import Layer
from tidlcheck.layers.lowering import layer_rule, lower
from tidlcheck.layers.patterns import Pattern, find_patterns
from tidlcheck.layers.provisional import wrong_shapes
from tidlcheck.layers.widths import Widths, made_safe, spread
from tidlcheck.layers.wiring import Wiring
from tidlcheck.nodes.context import Context, Subgraph
from tidlcheck.nodes.views import NodeView
from tidlcheck.targets.options import OUTPUTS_16BIT, WEIGHTS_16BIT, is_listable


class Imported:
    def __init__(self, context: Context, subgraph: Subgraph) -> None:
        self.context, self.subgraph = context, subgraph

    @cached_property
    def wiring(self) -> Wiring:
        """As the import's merges and their faults see it: a Cast or a Q/DQ pair is still there."""
        return Wiring(self.context, self.subgraph, ["Identity"])

    @cached_property
    def patterns(self) -> Mapping[Node, Pattern]:
        return {node: pattern for pattern in find_patterns(self.wiring) for node in pattern.nodes}

    def in_pattern(self, node: Node) -> bool:
        return node in self.patterns or node.index in self.context.placement.fused

    @cached_property
    def _pattern_nodes(self) -> set[Node]:
        return set(filter(self.in_pattern, self.wiring.nodes))

    @cached_property
    def folded_steps(self) -> Mapping[Node, AffineStep]:
        """By convolution, the affine step before it that the import folds into it."""
        steps = affine_steps(self.wiring, self._pattern_nodes)
        return {step.folded_into: step for step in steps if step.folded_into}

    @cached_property
    def wrong_shapes(self) -> Mapping[str, Shape | None]:
        return wrong_shapes(self.wiring, self._pattern_nodes)

    @cached_property
    def final_wiring(self) -> Wiring:
        """Without any of the nodes that make no layer."""
        vanishing = set(layer_rule("vanishing"))
        if all(node.op not in vanishing for node in self.wiring.nodes):
            return self.wiring
        return Wiring(self.context, self.subgraph, vanishing)

    @cached_property
    def layers(self) -> Sequence[Layer]:
        return lower(self.final_wiring)

    @cached_property
    def layer_of(self) -> Mapping[Node, Layer]:
        return {node: layer for layer in self.layers for node in layer.nodes}

    @cached_property
    def _leaving(self) -> set[str]:
        return set(map(self.final_wiring.source, self.subgraph.outputs))

    def _listed(self, option: str) -> list[str]:
        names = self.context.target.options.items(option, self.context.graph.format)
        return list(map(self.final_wiring.source, names))

    @cached_property
    def widths(self) -> Widths:
        bits = self.context.target.options.number("tensor_bits")
        lists = self._listed(OUTPUTS_16BIT), self._listed(WEIGHTS_16BIT)
        return (
            spread(self.layers, self._leaving, *lists) if bits == 8 and any(lists) else Widths(bits)
        )

    def names_for_16_bits(self, nodes: Sequence[Node]) -> list[str]:
        """What to add to the list of 16-bit outputs, for these nodes' results to have 16 bits."""
        return self.safe_16_bit_names(
            [self.layer_of[n].outputs[0] for n in nodes if n in self.layer_of]
        )

    def safe_16_bit_names(self, wanted: Sequence[str]) -> list[str]:
        """What to add to that list for these tensors, so that no layer is left between unlike widths.

        Nothing, if one of them has no name that the list can hold.
        """
        listed = self._listed(OUTPUTS_16BIT)
        safe = made_safe(self.layers, self._leaving, [*listed, *wanted])
        names = [self._listable(name) for name in safe if name not in listed]
        return names if all(names) else []

    def _listable(self, name: str) -> str:
        """The tensor, or another that always has its width; empty if no such name can be listed."""
        if is_listable(name):
            return name
        alike = sorted(spread(self.layers, self._leaving, [name]).wide_tensors)
        return next((n for n in alike if is_listable(n) and self.name_in_lists(n) == n), "")

    def name_in_lists(self, tensor: str) -> str:
        """The import renames a Softmax's input and what only moves data, so a neighbour is named for those."""
        while (node := self.final_wiring.producer(tensor)) and node in self.layer_of:
            layer = self.layer_of[node]
            if layer.kind not in ("copy", "reshape") or not layer.inputs:
                break
            tensor = layer.inputs[0]
        return next((n.id for n in self.final_wiring.readers(tensor) if n.op == "Softmax"), tensor)


def import_of(context: Context, subgraph: Subgraph) -> Imported:
    if subgraph.index not in context.imports:
        context.imports[subgraph.index] = Imported(context, subgraph)
    imported: Imported = context.imports[subgraph.index]
    return imported


def import_around(node: NodeView) -> Imported:
    """That of an offloaded node's subgraph."""
    placement = node.context.placement
    return import_of(node.context, placement.subgraphs[placement.subgraph_of[node.node.index]])
