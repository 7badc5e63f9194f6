"""What merges into the layer before it: the Mul of a SiLU, a MatMul's bias, a Relu or a Clip."""

from dataclasses import replace

from tidlcheck.tidl.network.layer import layer_rule
from tidlcheck.tidl.network.network import Network


def merge_silu(network: Network) -> Network:
    gates = (
        layer
        for layer in network.layers
        if layer.function == "Sigmoid" and not layer.holds_integers
    )
    return network.merging(
        (replace(gate, function="Silu"), (gate, product))
        for gate in gates
        if (product := network.only_use(gate, "Mul")) and gate.data in product.inputs
    )


def merge_biases(network: Network) -> Network:
    target = network.target
    if target.options.number("quantization_scale_type") != 4 or not target.chip.asymmetric:
        return network
    products = (layer for layer in network.layers if layer.function == "MatMul" and layer.constants)
    return network.merging(
        (replace(product, bias=add), (product, add))
        for product in products
        if (add := network.only_use(product, "Add"))
        and add.kind == "elementwise"
        and [len(constant.listed_shape) for constant in add.constants] == [1]
    )


def merge_activations(network: Network) -> Network:
    functions = layer_rule("activations")
    return network.merging(
        (replace(host, activation=layer.activation), (host, layer))
        for layer in network.layers
        if layer.function in functions
        and not layer.holds_integers
        and (host := network.sole_feeder(layer))
        and host.kind in layer_rule("take-activations")
        and host.function not in functions
    )
