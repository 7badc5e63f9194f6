"""The network of layers that TIDL makes of one subgraph."""

from collections import deque
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Literal

from tidlcheck.model.graph import Node, Tensor
from tidlcheck.targets.target import Target
from tidlcheck.tidl.network.layer import GivenRange, Layer

Certainty = Literal["yes", "perhaps", "no"]
Merge = tuple[Layer, Sequence[Layer]]  # a new layer, and those that it takes the place of


@dataclass(frozen=True, eq=False)
class Network:
    target: Target
    layers: tuple[Layer, ...]  # in flow order
    tensors: Mapping[str, Tensor]  # with their channels first, and any scale that the file gives
    inputs: tuple[str, ...]
    outputs: tuple[str, ...]
    leaving: frozenset[str]  # the outputs, and what a detection layer reads
    aliases: Mapping[str, str] = field(default_factory=dict)  # the results of layers that vanished
    given: Mapping[str, GivenRange] = field(default_factory=dict)  # by a quantised model's pairs
    wide_tensors: frozenset[str] = frozenset()  # at 16 bits in a network of 8
    wide_weights: frozenset[Layer] = frozenset()

    def source(self, name: str) -> str:
        """The tensor itself, or the one that reached it through layers that vanished."""
        return self.aliases.get(name, name)

    @cached_property
    def layer_of(self) -> Mapping[Node, Layer]:
        return {node: layer for layer in self.layers for node in layer.nodes}

    @cached_property
    def _producers(self) -> Mapping[str, Layer]:
        return {name: layer for layer in self.layers for name in layer.outputs}

    @cached_property
    def _readers(self) -> Mapping[str, list[Layer]]:
        readers: dict[str, list[Layer]] = {}
        for layer in self.layers:
            for name in layer.inputs:
                readers.setdefault(name, []).append(layer)
        return readers

    def producer(self, name: str, *functions: str) -> Layer | None:
        """The layer that makes the tensor, if it has one of the functions, or none are given."""
        layer = self._producers.get(name)
        return layer if layer and (not functions or layer.function in functions) else None

    def readers(self, name: str) -> list[Layer]:
        return self._readers.get(name, [])

    def followers(self, layer: Layer) -> list[Layer]:
        return [reader for name in layer.outputs for reader in self.readers(name)]

    def uses(self, name: str) -> int:
        return len(self.readers(name)) + (name in self.leaving)

    def only_use(self, layer: Layer, *functions: str) -> Layer | None:
        """The one use of a layer's one output, if that is a layer of one of the functions."""
        if len(layer.outputs) != 1 or self.uses(layer.outputs[0]) != 1:
            return None
        if layer.outputs[0] in self.given:  # the pair is in the way of every merge
            return None
        readers = self.readers(layer.outputs[0])
        return next((r for r in readers if not functions or r.function in functions), None)

    def sole_feeder(self, layer: Layer, *functions: str) -> Layer | None:
        """The layer that makes its data, and has no other use."""
        feeder = self.producer(layer.data, *functions)
        return feeder if feeder and self.only_use(feeder) is layer else None

    def meets_first(self, name: str, fits: Callable[[Layer], bool]) -> Certainty:
        """Whether a tensor's first reader fits: surely if all others do too, or come after one that does."""
        readers = self.readers(name)
        later = {reader for reader in readers if fits(reader)}
        if not later:
            return "no"
        pending = deque(later)
        while pending and not later.issuperset(readers):
            fresh = set(self.followers(pending.popleft())) - later
            later |= fresh
            pending += fresh
        return "yes" if later.issuperset(readers) else "perhaps"

    @cached_property
    def tensor_bits(self) -> int:
        return self.target.options.number("tensor_bits")

    def bits(self, name: str) -> int:
        return 16 if name in self.wide_tensors else self.tensor_bits

    def weight_bits(self, layer: Layer) -> int:
        """The width of the layer's weights: 16 bits if it is listed, or has such an input or output."""
        is_wide = layer in self.wide_weights or not self.wide_tensors.isdisjoint(
            (*layer.inputs, *layer.outputs)
        )
        return 16 if is_wide else self.tensor_bits

    def merging(self, merges: Iterable[Merge]) -> "Network":
        """The network with each new layer in place of its members, where the last of them stood."""
        changes: dict[Layer, Layer | None] = {}
        places: dict[Layer, int] = {}
        for merged, unordered in merges:
            places = places or {layer: place for place, layer in enumerate(self.layers)}
            members = sorted(unordered, key=places.__getitem__)
            made = [name for layer in reversed(members) for name in layer.outputs]
            read = dict.fromkeys(name for layer in members for name in layer.inputs)
            used = (
                n for n in made if n in self.leaving or set(self.readers(n)).difference(members)
            )
            changes.update(dict.fromkeys(members))
            changes[members[-1]] = replace(
                merged,
                nodes=tuple(node for layer in members for node in layer.nodes),
                inputs=tuple(name for name in read if name not in made),
                outputs=tuple(used) or tuple(made[:1]),
            )
        if not changes:
            return self
        layers = (changes.get(layer, layer) for layer in self.layers)
        return replace(self, layers=tuple(filter(None, layers)))

    def bypassing(self, vanishes: Callable[[Layer], bool]) -> "Network":
        """The network without those layers. Whatever read one reads its input."""
        sources: dict[str, str] = {}

        def renamed(names: Iterable[str]) -> tuple[str, ...]:
            return tuple(dict.fromkeys(sources.get(name, name) for name in names))

        layers = []
        for layer in self.layers:
            if vanishes(layer) and layer.operand(0).named and layer.outputs:
                (sources[layer.outputs[0]],) = renamed([self.source(layer.operands[0].tensor.name)])
            elif sources.keys().isdisjoint(layer.inputs):
                layers.append(layer)
            else:
                layers.append(replace(layer, inputs=renamed(layer.inputs)))
        if not sources:
            return self
        aliases = {name: sources.get(source, source) for name, source in self.aliases.items()}
        return replace(
            self,
            layers=tuple(layers),
            outputs=renamed(self.outputs),
            leaving=frozenset(renamed(self.leaving)),
            aliases=aliases | sources,
        )
