"""Groups of layers that the import replaces as a whole, whatever their constants and axes."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

from tidlcheck.model.graph import Node
from tidlcheck.tidl.network.layer import Kind, Layer
from tidlcheck.tidl.network.network import Merge, Network


def merge_patterns(network: Network, fused: Iterable[Sequence[Node]]) -> Network:
    """Makes one layer of each LayerNorm, GELU, and pattern in `fused`, which the partitioner matched."""
    return network.merging(_patterns(network, fused))


def _patterns(network: Network, fused: Iterable[Sequence[Node]]) -> Iterator[Merge]:
    taken: set[Layer] = set()

    def as_one(parts: Sequence[Layer], kind: Kind, function: str) -> Merge:
        taken.update(parts)
        merged = replace(parts[-1], kind=kind, function=function, parts=tuple(parts), is_step=False)
        return merged, parts

    for layer in network.layers:
        if (parts := _layernorm(network, layer)) and taken.isdisjoint(parts):
            yield as_one(parts, "layernorm", "LayerNorm")
        elif (parts := _gelu(network, layer)) and taken.isdisjoint(parts):
            yield as_one(parts, "table", "Gelu")
    for match in fused:
        members = {network.layer_of[node] for node in match if node in network.layer_of} - taken
        if parts := [layer for layer in network.layers if layer in members] if members else []:
            yield as_one(parts, _fused_kind(parts), "Fused")


def _fused_kind(parts: Sequence[Layer]) -> Kind:
    kinds = {part.kind for part in parts}
    if kinds <= {"reshape", "copy", "concat"}:
        return "copy"
    return "table" if "table" in kinds else "other"


def _chain(network: Network, first: Layer, *functions: str) -> list[Layer] | None:
    """`first`, and then layers of these functions, each the only use of the one before."""
    layers = [first]
    for function in functions:
        following = network.only_use(layers[-1], function)
        if following is None:
            return None
        layers.append(following)
    return layers


def _layernorm(network: Network, mean: Layer) -> list[Layer] | None:
    subtract = network.only_use(mean, "Sub") if mean.function == "ReduceMean" else None
    if subtract is None or network.source(subtract.operands[-1].tensor.name) != mean.outputs[0]:
        return None
    centred = subtract.main.id
    readers = {reader.function: reader for reader in network.readers(centred)}
    if readers.keys() != {"Pow", "Div"} or network.uses(centred) != 2:
        return None
    rest = _chain(network, readers["Pow"], "ReduceMean", "Add", "Sqrt", "Div")
    if rest is None or rest[-1] is not readers["Div"] or rest[-1].data != centred:
        return None
    return [mean, subtract, *rest]


def _gelu(network: Network, scale: Layer) -> list[Layer] | None:
    if scale.function not in ("Div", "Mul"):
        return None
    halving = ["Mul"] if network.target.release.gelu_includes_half else []
    parts = _chain(network, scale, "Erf", "Add", "Mul", *halving)
    if parts is None or scale.data not in parts[3].inputs:
        return None
    with_constants = (scale, parts[2], *parts[4:])
    if not all(len(part.variables) == len(part.constants) == 1 for part in with_constants):
        return None
    return None if scale.function == "Div" and scale.operand(0).kind == "constant" else parts
