"""The subjects that facts are asked of after the partition."""

from tidlcheck.model.graph import Node
from tidlcheck.tidl.network.imported import Imported
from tidlcheck.tidl.network.layer import Layer
from tidlcheck.tidl.network.network import Network
from tidlcheck.tidl.nodes.views import ModelView, NodeView


class SubgraphView(ModelView):
    def __init__(self, imported: Imported) -> None:
        super().__init__(imported.context)
        self.imported = imported
        self.subgraph = imported.subgraph


class BoundaryView(SubgraphView):
    """A tensor that enters or leaves a subgraph."""

    def __init__(self, imported: Imported, name: str) -> None:
        super().__init__(imported)
        self.tensor = self.graph.tensors[name]


class LayerView(NodeView):
    """An offloaded node, as a layer among its neighbours."""

    def __init__(self, imported: Imported, node: Node) -> None:
        super().__init__(imported.context, node)
        self.imported = imported

    @property
    def parsed(self) -> Network:
        return self.imported.parsed

    def feeder(self, name: str, *functions: str) -> Layer | None:
        """The layer that makes a tensor, if it has one of the functions and is in no pattern."""
        layer = self.parsed.producer(self.parsed.source(name), *functions)
        return layer if layer and not self.imported.in_pattern(layer.main) else None

    @property
    def layer(self) -> Layer:
        """The node's own layer, before any merge but that of a Pad into it."""
        layer = self.parsed.layer_of.get(self.node)
        if layer and layer.pad and layer.main is not self.node:
            return layer.pad
        return layer or self.imported.lowering.of(self.node)
