"""The fewest layers that a subgraph becomes, to hold against TIDL's limit."""

from math import prod

from tidlcheck.targets.rule_files import table
from tidlcheck.tidl.network.layer import Layer
from tidlcheck.tidl.network.network import Network


def fewest_layers(parsed: Network, ends: int) -> int:
    """A lower bound on the layers. `ends` counts the inputs and outputs, each of which is one."""
    return ends + sum(_fewest_for(parsed, layer) for layer in parsed.layers)


def passes_of(network: Network, layer: Layer) -> int:
    """The number of layers that it becomes. A LayerNormalization is several, unless its scales are free."""
    if layer.function != "LayerNormalization":
        return 1
    number = network.target.options.number
    is_whole = number("quantization_scale_type") == 4 or number("prequantized_model") == 1
    return 1 if is_whole else int(table("layers")[layer.function])


def _fewest_for(network: Network, layer: Layer) -> int:
    if layer.stages:
        return sum(stage != 1 for stage in layer.stages)
    if layer.function in ("Add", "Mul"):
        return int(len(layer.variables) == 2)
    if layer.function == "LayerNormalization":
        return passes_of(network, layer)
    has_rows = any(prod(result.written_shape[:-1]) > 1 for result in layer.results)
    is_reshaped = layer.function == "MatMul" and bool(layer.constants) and has_rows
    return int(table("layers").get(layer.function, 0)) + is_reshaped
