"""Layers that leave nothing behind, or only a property of their neighbour."""

from dataclasses import replace

from tidlcheck.tidl.network.layer import Layer, layer_rule
from tidlcheck.tidl.network.network import Network


def drop_identities(network: Network) -> Network:
    return network.bypassing(lambda layer: layer.function == "Identity")


def drop_conversions(network: Network) -> Network:
    """Removes Casts and Q/DQ nodes."""
    return network.bypassing(lambda layer: layer.function in layer_rule("conversions"))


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
