"""The ranges that a quantised model's Q/DQ pairs give, and what the import makes of them."""

from collections.abc import Iterator, Mapping
from dataclasses import replace

from tidlcheck.tidl.network.layer import Activation, GivenRange, Layer, layer_rule
from tidlcheck.tidl.network.network import Merge, Network
from tidlcheck.tidl.network.signs import KEEP_THEIR_SCALE, POOLS


def given_ranges(parsed: Network, network: Network) -> Mapping[str, GivenRange]:
    """By the tensors of `network`, which has no pairs left. Of two in a row, the later counts."""
    pairs = (layer for layer in parsed.layers if layer.given and layer.data)
    return {network.source(layer.data): layer.given for layer in pairs if layer.given}


def apply_ranges(network: Network) -> Network:
    """Gives each layer a Clip to its range, in place of any activation that it had."""

    def clipped() -> Iterator[Merge]:
        for layer in (layer for layer in network.layers if layer.kind not in KEEP_THEIR_SCALE):
            if (given := range_of(network, layer)) is None:
                continue
            low, high = given.low, given.high
            members = [layer]
            if (after := _narrowing(network, layer)) and after.activation:
                low, high = max(low, after.activation.low), min(high, after.activation.high)
                members.append(after)
            yield (
                replace(layer, activation=Activation(low, high, is_clip=True), given=given),
                members,
            )

    return network.merging(clipped())


def _narrowing(network: Network, layer: Layer) -> Layer | None:
    """The Relu or Clip that alone reads the layer's pair, and has no pair of its own."""
    readers = network.followers(layer)
    if len(readers) != 1 or not network.leaving.isdisjoint(layer.outputs):
        return None
    is_activation = readers[0].function in layer_rule("activations")
    return readers[0] if is_activation and readers[0].outputs[0] not in network.given else None


def range_of(network: Network, layer: Layer) -> GivenRange | None:
    """Its own range; or for a Concat or a pool, that of a reader which only passes values on."""
    if own := network.given.get(layer.outputs[0]):
        return own
    if layer.kind not in ("concat", "max-pool", *POOLS):
        return None
    lenders = (r for r in network.followers(layer) if r.function in layer_rule("lend-ranges"))
    return next(filter(None, (network.given.get(reader.outputs[0]) for reader in lenders)), None)


def has_range(network: Network, layer: Layer) -> bool:
    is_clipped = layer.activation is not None and layer.activation.is_clip
    return is_clipped or range_of(network, layer) is not None


def forces_calibration(network: Network, layer: Layer) -> bool:
    """Whether it has no range, and is of a kind that TIDL asks for one."""
    is_spared = layer.kind in ("affine", "table", "reshape", "detection")
    is_spared |= layer.function in layer_rule("need-no-range")
    return not (is_spared or has_range(network, layer))


def range_behind(network: Network, name: str) -> GivenRange | None:
    """The range that sets a tensor's scale: that of the last layer before it which computes."""
    while (layer := network.producer(name)) and layer.kind in KEEP_THEIR_SCALE:
        name = layer.data
    given = network.given.get(name)
    if layer and layer.given and layer.activation:
        return layer.given._replace(low=layer.activation.low, high=layer.activation.high)
    return given
