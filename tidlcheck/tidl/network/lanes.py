"""The Softmax that writes floats works in vectors, and adds their spare lanes to its denominator."""

from tidlcheck.targets.rule_files import rule_file
from tidlcheck.tidl.network.layer import Layer
from tidlcheck.tidl.network.network import Network


def spare_lanes(network: Network, layer: Layer) -> int:
    """0 unless it is a Softmax of 8-bit logits along the last axis, which only gives an output."""
    if layer.kind != "softmax" or layer.axis != -1 or network.bits(layer.data) != 8:
        return 0
    result = layer.results[0]
    if result.dtype != "float32" or result.name not in network.outputs or network.followers(layer):
        return 0
    width = int(rule_file("quantisation.toml")["softmax_lanes"].get(network.target.chip.id, 0))
    length = (result.shape or (0,))[-1]
    return -length % width if length > width > 0 else 0
