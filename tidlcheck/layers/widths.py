"""Which tensors and weights have 16 bits, by tensor_bits and TI's two lists."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass

from tidlcheck.layers.layer import Layer
from tidlcheck.layers.lowering import layer_rule


@dataclass(frozen=True)
class Widths:
    base: int  # tensor_bits
    wide_tensors: frozenset[str] = frozenset()
    wide_weights: frozenset[Layer] = frozenset()

    def of_tensor(self, name: str) -> int:
        return 16 if name in self.wide_tensors else self.base

    def of_weights(self, layer: Layer) -> int:
        """A layer with a 16-bit input or output has 16-bit weights."""
        tensors = map(self.of_tensor, (*layer.inputs, *layer.outputs))
        return max((16 if layer in self.wide_weights else self.base, *tensors))


def has_one_width(layer: Layer) -> bool:
    if layer.kind == "table":
        return layer.main.op in layer_rule("one-width-tables")
    return layer.kind in layer_rule("one-width-kinds")


def spread(
    layers: Sequence[Layer],
    leaving: Collection[str],
    outputs_named: Collection[str],
    weights_named: Collection[str] = (),
) -> Widths:
    """At 8 bits: widen tensors until all inputs of a layer are alike, and its output where it must be."""
    alike: dict[str, list[tuple[str, ...]]] = {}
    for layer in layers:
        names = (*layer.inputs, *layer.outputs) if has_one_width(layer) else layer.inputs
        for name in names if layer.kind != "detection" else ():
            alike.setdefault(name, []).append(names)
    weights = {layer for layer in layers if not set(layer.outputs).isdisjoint(weights_named)}
    known = {name for layer in layers for name in (*layer.inputs, *layer.outputs)}
    pending = [name for name in outputs_named if name in known]
    for layer in weights:
        if has_one_width(layer) or layer.outputs[0] in leaving:
            pending += layer.outputs
    wide: set[str] = set()
    while pending:
        if (name := pending.pop()) not in wide:
            wide.add(name)
            pending += (other for names in alike.get(name, ()) for other in names)
    return Widths(8, frozenset(wide), frozenset(weights))


def ruined_by(layers: Sequence[Layer], widths: Widths) -> Iterator[Layer]:
    """The layers that give noise, or fail to calibrate, since they lie between unlike widths."""
    for layer in layers:
        unlike = len(set(map(widths.of_tensor, (*layer.inputs, *layer.outputs)))) > 1
        if unlike and layer.kind in ("table", "average-pool"):
            yield layer


def made_safe(layers: Sequence[Layer], leaving: Collection[str], names: Sequence[str]) -> list[str]:
    """The names, and those that must join them so that no layer is ruined."""
    safe = list(names)
    while ruined := list(ruined_by(layers, spread(layers, leaving, safe))):
        safe += (name for layer in ruined for name in (*layer.inputs, *layer.outputs))
    return list(dict.fromkeys(safe))
