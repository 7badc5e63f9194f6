"""The import of a subgraph: its nodes lowered to layers, and then the passes in TIDL's order."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cached_property

from tidlcheck.base.terms import Shape
from tidlcheck.model.graph import Node
from tidlcheck.targets.options import OUTPUTS_16BIT, PREQUANTIZED, SCALE_TYPE, WEIGHTS_16BIT
from tidlcheck.tidl.network import signs
from tidlcheck.tidl.network.forms import Form, forms_of
from tidlcheck.tidl.network.layer import GivenRange, Layer
from tidlcheck.tidl.network.lowering import onnx, tflite
from tidlcheck.tidl.network.network import Network
from tidlcheck.tidl.network.passes import activations, affine, ranges, vanishing, widths
from tidlcheck.tidl.network.passes.patterns import merge_patterns
from tidlcheck.tidl.network.provisional import wrong_shapes
from tidlcheck.tidl.nodes.context import Context, Subgraph
from tidlcheck.tidl.nodes.views import NodeView

_LOWERINGS = {"onnx": onnx.lower, "tflite": tflite.lower}


class Lowering:
    """The layer of each node. Every what-if places the same nodes anew, so they are kept."""

    def __init__(self, context: Context) -> None:
        self._context = context
        self._layers: dict[Node, Layer] = {}

    def of(self, node: Node) -> Layer:
        if node not in self._layers:
            lower = _LOWERINGS[self._context.graph.format]
            self._layers[node] = lower(NodeView(self._context, node))
        return self._layers[node]


class Imported:
    """One subgraph at three points of its import. Each is worked out when it is first asked for."""

    def __init__(self, context: Context, subgraph: Subgraph, lowering: Lowering) -> None:
        self.context = context
        self.subgraph = subgraph
        self.lowering = lowering

    @cached_property
    def parsed(self) -> Network:
        """The network with a layer for each node, but for Identities and the Pads that fold."""
        return vanishing.fold_pads(vanishing.drop_identities(self._lowered()))

    @cached_property
    def merged(self) -> Network:
        """The network after the merges that have faults. A Cast or a Q/DQ pair is still in their way."""
        return self._with_merges(self.parsed, {})

    @cached_property
    def network(self) -> Network:
        """The network as it runs."""
        network = vanishing.drop_conversions(self.parsed)
        if network is self.parsed:
            network = self.merged
        else:
            given = ranges.given_ranges(self.parsed, network) if self.is_prequantised else {}
            network = self._with_merges(network, given)
        network = vanishing.drop_constant_layers(network)
        network = activations.merge_silu(network)
        network = activations.merge_biases(network)
        network = activations.merge_activations(network)
        network = ranges.apply_ranges(network) if network.given else network
        network = self._with_detection_layer(network)
        return widths.widen(
            network, self.context.listed(OUTPUTS_16BIT), self.context.listed(WEIGHTS_16BIT)
        )

    @cached_property
    def is_prequantised(self) -> bool:
        """Whether TIDL takes its ranges from the model's Q/DQ pairs."""
        return self.context.target.options.number(PREQUANTIZED) == 1

    @cached_property
    def without_range(self) -> list[Layer]:
        """The layers for whose sake TIDL calibrates a quantised model after all."""
        network = self.network
        return [layer for layer in network.layers if ranges.forces_calibration(network, layer)]

    @property
    def is_calibrated(self) -> bool:
        if self.context.graph.is_8_bit:
            return self.context.target.options.number(SCALE_TYPE) != 3
        return not self.is_prequantised or bool(self.without_range)

    def _with_merges(self, network: Network, given: Mapping[str, GivenRange]) -> Network:
        network = merge_patterns(network, self.context.placement.matches)  # across pairs too
        network = affine.join_steps(replace(network, given=given))
        # The second round is for a Concat whose convolutions have just taken steps of their own.
        network = affine.merge_steps_back(affine.merge_steps_back(network))
        return affine.fold_steps_forward(network)

    def pattern_of(self, node: Node) -> Layer | None:
        layer = (self.network if self.is_prequantised else self.merged).layer_of.get(node)
        return layer if layer and layer.parts else None

    def in_pattern(self, node: Node) -> bool:
        return node.index in self.context.placement.fused or self.pattern_of(node) is not None

    @cached_property
    def wrong_shapes(self) -> Mapping[str, Shape | None]:
        return wrong_shapes(self.parsed, self.in_pattern)

    @cached_property
    def forms(self) -> Mapping[str, Form]:
        return forms_of(self.parsed, self.context.graph)

    @cached_property
    def zero_point_takers(self) -> Mapping[Layer, bool]:
        return signs.zero_point_takers(self.network)

    def names_to_widen(self, tensors: Sequence[str]) -> list[str]:
        """What to add to the user's list of 16-bit outputs, for these to have 16 bits."""
        return widths.names_to_widen(self.network, self.context.listed(OUTPUTS_16BIT), tensors)

    @cached_property
    def _absorbed(self) -> list[Node]:
        absorbed = self.context.detector.absorbed
        return self.context.graph.in_order(n for n in self.subgraph.nodes if n.index in absorbed)

    def _lowered(self) -> Network:
        subgraph = self.subgraph
        members = self.context.graph.in_order(set(subgraph.nodes).difference(self._absorbed))
        layers = tuple(map(self.lowering.of, members))
        ends = (*subgraph.inputs, *subgraph.outputs, *self.context.detector.heads)
        tensors = {name: self.context.graph.tensors[name] for name in ends}
        for layer in layers:
            tensors.update((each.tensor.name, each.tensor) for each in layer.operands)
            tensors.update((each.name, each) for each in layer.results)
        made = {name for layer in layers for name in layer.outputs}
        read_later = (*subgraph.outputs, *(name for node in self._absorbed for name in node.inputs))
        leaving = frozenset(made.intersection(read_later))
        return Network(
            self.context.target, layers, tensors, subgraph.inputs, subgraph.outputs, leaving
        )

    def _with_detection_layer(self, network: Network) -> Network:
        if not (nodes := tuple(self._absorbed)):
            return network
        heads = tuple(map(network.source, self.context.detector.heads))
        made = {name for node in nodes for name in node.outputs}
        outputs = tuple(name for name in self.subgraph.outputs if name in made)
        layer = Layer("detection", "Detection", nodes[-1], nodes, heads, outputs)
        return replace(network, layers=(*network.layers, layer))


class Offload:
    """A placement of the nodes, with the import of each subgraph."""

    def __init__(self, context: Context, lowering: Lowering | None = None) -> None:
        self.context = context
        lowering = lowering or Lowering(context)
        self.imports = [Imported(context, each, lowering) for each in context.placement.subgraphs]

    @property
    def networks(self) -> list[Network]:
        return [imported.network for imported in self.imports]

    @property
    def is_calibrated(self) -> bool:
        return any(imported.is_calibrated for imported in self.imports)

    def around(self, node: Node) -> Imported:
        """The import of an offloaded node's subgraph."""
        return self.imports[self.context.placement.subgraph_of[node.index]]
