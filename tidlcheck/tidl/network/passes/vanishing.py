"""Layers that leave nothing behind, or only a property of their neighbour."""

from dataclasses import replace

from tidlcheck.model.graph import Tensor
from tidlcheck.tidl.network.layer import Layer, layer_rule
from tidlcheck.tidl.network.network import Network
from tidlcheck.tidl.nodes.operands import DEQUANTIZE, QUANTIZE


def drop_identities(network: Network) -> Network:
    return network.bypassing(lambda layer: layer.function == "Identity")


def drop_conversions(network: Network) -> Network:
    """Removes Casts and Q/DQ nodes. Their scale stays, on the tensor that it was given for."""
    dropped = network.bypassing(lambda layer: layer.function in layer_rule("conversions"))
    scaled: dict[str, Tensor] = {}
    for layer in network.layers:
        if layer.function in (QUANTIZE, DEQUANTIZE) and layer.data:
            name = dropped.source(layer.data)
            if tensor := _with_scale(network.tensors[name], layer):
                scaled.setdefault(name, tensor)
    return replace(dropped, tensors={**network.tensors, **scaled}) if scaled else dropped


def _with_scale(tensor: Tensor, conversion: Layer) -> Tensor | None:
    scale, zero_point = (conversion.operand(position).source for position in (1, 2))
    scales = scale.numbers() if scale and not scale.is_large else None
    if not scales:  # TFLite's tensors have their own
        return None
    zero_points = zero_point.numbers() if zero_point and not zero_point.is_large else None
    return replace(tensor, scale=scales[0], zero_point=zero_points[0] if zero_points else 0)


def fold_pads(network: Network) -> Network:
    pads = (layer for layer in network.layers if layer.function == "Pad")
    pairs = ((pad, network.only_use(pad)) for pad in pads)
    return network.merging(
        (replace(reader, pad=pad), (pad, reader))
        for pad, reader in pairs
        if reader and pad.data and reader.data == pad.outputs[0] and takes_pad(reader, pad)
    )


def takes_pad(reader: Layer, pad: Layer) -> bool | None:
    """Whether the Pad folds into its reader; None if that cannot be told."""
    if reader.kind not in ("convolution", "max-pool"):
        return reader.kind in ("average-pool", "global-pool")
    if pad.pad_sides is None or reader.window is None:
        return None
    return tuple(map(max, pad.pad_sides)) == tuple(side // 2 for side in reader.window.kernel)


def drop_constant_layers(network: Network) -> Network:
    """Removes the layers that read only constants, and the outputs that nothing uses."""
    layers = []
    for layer in (layer for layer in network.layers if layer.inputs):
        used = tuple(filter(network.uses, layer.outputs)) if layer.outputs[1:] else layer.outputs
        layers.append(
            layer if used == layer.outputs else replace(layer, outputs=used or layer.outputs[:1])
        )
    return network if tuple(layers) == network.layers else replace(network, layers=tuple(layers))
