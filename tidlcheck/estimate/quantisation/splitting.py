"""The layers that round something. A Div and a LayerNormalization are each several of them."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from tidlcheck.estimate.quantisation.draft import ADDED, Draft
from tidlcheck.model.graph import Tensor
from tidlcheck.model.onnx.editing.clips import Clips
from tidlcheck.tidl.network.imported import Imported
from tidlcheck.tidl.network.layer import Activation, Kind, Layer
from tidlcheck.tidl.network.network import Network
from tidlcheck.tidl.nodes.operands import DEQUANTIZE, QUANTIZE, Operand


def rounding_layers(imported: Imported, draft: Draft, clips: Clips) -> Network:
    """The network of the layers that have real results, split as they are in the draft.

    `clips` has new bounds for some Clips.
    """
    _drop_pairs(imported.parsed, draft)
    network = imported.network
    layers: list[Layer] = []
    wide = set(network.wide_tensors)
    wide_weights: set[Layer] = set()
    for layer in network.layers:
        floats = tuple(n for n in layer.outputs if network.tensors[n].holds_reals)
        if floats and layer.kind != "detection" and is_in(draft, layer):
            parts = list(_split(_with_bounds(replace(layer, outputs=floats), clips), draft))
            layers += parts
            wide.update(part.outputs[0] for part in parts if floats[0] in wide)
            wide_weights.update(parts if layer in network.wide_weights else ())
    split = replace(network, layers=tuple(layers))
    return replace(split, wide_tensors=frozenset(wide), wide_weights=frozenset(wide_weights))


def _drop_pairs(parsed: Network, draft: Draft) -> None:
    """Takes out the whole pairs of variables, since TIDL rounds in its own way."""
    for first in (layer for layer in parsed.layers if layer.function == QUANTIZE and layer.inputs):
        readers = parsed.followers(first)
        if first.outputs[0] not in parsed.leaving and all(
            r.function == DEQUANTIZE for r in readers
        ):
            for layer in (layer for layer in (first, *readers) if is_in(draft, layer)):
                draft.replace(layer.main, "Identity", draft.inputs_of(layer.main)[:1])


def _with_bounds(layer: Layer, clips: Clips) -> Layer:
    ends = clips.get(layer.nodes[-1].id)
    return replace(layer, activation=Activation(*ends, is_clip=True)) if ends else layer


def is_in(draft: Draft, layer: Layer) -> bool:
    return all(map(draft.has, layer.nodes))


def _split(layer: Layer, draft: Draft) -> Iterator[Layer]:
    node = layer.main
    name = layer.main.id
    added = f"{ADDED}{name}"

    def part(kind: Kind, function: str, output: str, *operands: Operand) -> Layer:
        inputs = tuple(each.tensor.name for each in operands if each.kind == "variable")
        main = replace(node, id=output)
        return Layer(kind, function, main, layer.nodes, inputs, (output,), operands, layer.results)

    def variable(name: str) -> Operand:
        return Operand("variable", Tensor(name))

    if (
        layer.function == "Div"
        and layer.kind == "elementwise"
        and layer.operand(1).kind == "variable"
    ):
        dividend, divisor = draft.inputs_of(node)
        inverse = draft.add_before(node, "Reciprocal", [divisor], f"{added}/inverse")
        draft.replace(node, "Mul", [dividend, inverse])
        yield part("table", "Reciprocal", inverse, variable(layer.inputs[-1]))
        operands = (layer.operands[0], variable(inverse))
        yield replace(
            layer, function="Mul", operands=operands, inputs=(*layer.inputs[:-1], inverse)
        )
    elif layer.function == "LayerNormalization" and layer.constants and len(node.outputs) == 1:
        _, gain, *bias = filter(None, draft.inputs_of(node))
        normal = part("layernorm", layer.function, f"{added}/normal", variable(layer.data))
        draft.add_copy_before(node, normal.main.id)
        draft.set_input(normal.main, 1, draft.constant(np.ones(layer.operand(1).shape)))
        draft.set_input(normal.main, 2, "")
        yield normal
        last = normal.main.id
        if bias:
            last = draft.add_before(node, "Mul", [last, gain], f"{added}/scaled")
            yield part("elementwise", "Mul", last, variable(normal.main.id), layer.operand(1))
        function = "Add" if bias else "Mul"
        draft.replace(node, function, [last, *(bias or [gain])])
        yield part("elementwise", function, name, variable(last), layer.operand(1 + len(bias)))
    else:
        yield layer
