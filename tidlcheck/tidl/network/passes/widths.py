"""Which tensors and weights have 16 bits, by TI's two lists; and what to add to the list of outputs."""

from collections.abc import Collection, Sequence
from dataclasses import replace

from tidlcheck.targets.options import is_listable
from tidlcheck.tidl.network.layer import Layer, layer_rule
from tidlcheck.tidl.network.network import Network


def widen(network: Network, outputs: Collection[str], weights: Collection[str] = ()) -> Network:
    """Gives 16 bits to the listed tensors, and to all that must have the same width as they."""
    if network.tensor_bits != 8 or not (outputs or weights):
        return network
    alike: dict[str, list[tuple[str, ...]]] = {}
    for layer in network.layers:
        names = (*layer.inputs, *layer.outputs) if _has_one_width(layer) else layer.inputs
        for name in names if layer.kind != "detection" else ():
            alike.setdefault(name, []).append(names)
    listed = set(map(network.source, weights))
    wide_weights = {layer for layer in network.layers if not listed.isdisjoint(layer.outputs)}
    pending = [n for n in map(network.source, outputs) if network.producer(n) or network.readers(n)]
    for layer in wide_weights:
        if _has_one_width(layer) or layer.outputs[0] in network.outputs:
            pending += layer.outputs
    wide: set[str] = set()
    while pending:
        if (name := pending.pop()) not in wide:
            wide.add(name)
            pending += (other for names in alike.get(name, ()) for other in names)
    return replace(network, wide_tensors=frozenset(wide), wide_weights=frozenset(wide_weights))


def _has_one_width(layer: Layer) -> bool:
    if layer.kind == "table":
        return layer.function in layer_rule("one-width-tables")
    return layer.kind in layer_rule("one-width-kinds")


def is_between_widths(network: Network, layer: Layer) -> bool:
    """Whether it joins unlike widths and cannot, so that it gives noise or fails to calibrate."""
    widths = set(map(network.bits, (*layer.inputs, *layer.outputs)))
    return len(widths) > 1 and layer.kind in ("table", "average-pool")


def names_to_widen(network: Network, listed: Sequence[str], wanted: Sequence[str]) -> list[str]:
    """What to add to the list for these tensors, so that no layer is left between unlike widths.

    Nothing, if one of them has no name that the list can hold.
    """
    listed = list(map(network.source, listed))
    names = list(wanted)
    while True:
        widened = widen(network, [*listed, *names])
        ruined = [layer for layer in widened.layers if is_between_widths(widened, layer)]
        if not ruined:
            break
        names += (name for layer in ruined for name in (*layer.inputs, *layer.outputs))
    added = [_listable(network, name) for name in dict.fromkeys(names) if name not in listed]
    return added if all(added) else []


def _listable(network: Network, name: str) -> str:
    """The tensor, or another that always has its width; empty if no such name can be listed."""
    if is_listable(name):
        return name
    alike = sorted(widen(network, [name]).wide_tensors)
    return next((n for n in alike if is_listable(n) and name_in_lists(network, n) == n), "")


def name_in_lists(network: Network, tensor: str) -> str:
    """The name to list for a tensor: a neighbour's, where the import renames the tensor itself."""
    while (layer := network.producer(tensor)) and layer.kind in ("copy", "reshape"):
        tensor = layer.data
    return next((r.outputs[0] for r in network.readers(tensor) if r.kind == "softmax"), tensor)
