"""Which tensors TIDL stores without a sign, and which layers can take a zero point."""

from collections.abc import Mapping

from tidlcheck.targets.rule_files import rule_file
from tidlcheck.tidl.network.layer import Layer
from tidlcheck.tidl.network.network import Network
from tidlcheck.tidl.nodes.operands import Operand

KEEP_THEIR_SCALE = ("reshape", "copy", "max-pool", "resize")
POOLS = ("average-pool", "global-pool")


def inherits_sign(layer: Layer) -> bool:
    """Whether its result is unsigned just if all its operands are."""
    is_sum_or_product = layer.kind == "elementwise" and layer.function in ("Add", "Mul")
    return not layer.activation and (is_sum_or_product or layer.kind in ("concat", *POOLS))


def is_never_negative(layer: Layer, *, asymmetric: bool) -> bool:
    """Whether TIDL knows that from the layer's function or its activation."""
    if layer.activation:
        return layer.activation.low >= 0
    lists = rule_file("quantisation.toml")
    with_type_4 = lists["unsigned_with_type_4"] if asymmetric else []
    return layer.function in (*lists["unsigned"], *with_type_4)


def is_unsigned(network: Network, name: str) -> bool:
    """It walks back from the tensor, and reads constants only if all else is unsigned."""
    asymmetric = network.target.options.number("quantization_scale_type") == 4
    pending = [name]
    seen = {name}
    constants: list[Operand] = []
    while pending:
        layer = network.producer(pending.pop())
        if layer is None:
            return False
        if layer.kind in KEEP_THEIR_SCALE:
            sources = {layer.data}
        elif inherits_sign(layer):
            sources = set(layer.inputs)
            constants += layer.constants
        elif is_never_negative(layer, asymmetric=asymmetric):
            continue
        else:
            return False
        pending += sources - seen
        seen |= sources
    return all(min(constant.numbers(), default=0) >= 0 for constant in constants)


def zero_point_takers(network: Network) -> Mapping[Layer, bool]:
    """For each layer, whether it takes zero points under scale type 4."""
    takes: dict[Layer, bool] = {}
    for layer in reversed(network.layers):
        if layer.kind in KEEP_THEIR_SCALE:
            takes[layer] = not layer.interpolates and all_uses_take(network, layer, takes)
        else:
            takes[layer] = _takes_zero_points(network, layer)
    return takes


def all_uses_take(network: Network, layer: Layer, takes: Mapping[Layer, bool]) -> bool:
    """An output of the subgraph is a use that takes no zero point."""
    stays = network.leaving.isdisjoint(layer.outputs)
    return stays and all(map(takes.get, network.followers(layer)))


def _takes_zero_points(network: Network, layer: Layer) -> bool:
    bits = network.bits(layer.outputs[0])
    changes_width = any(network.bits(name) != bits for name in layer.inputs)
    if layer.kind == "convolution":
        return not (changes_width and layer.groups > 1)
    if layer.kind == "dense":
        is_one_row = layer.function == "Gemm" and (layer.results[0].shape or (1,))[0] == 1
        has_weights = any(operand.kind == "constant" for operand in layer.operands[:2])
        return bool(layer.weight_shape) and has_weights and not is_one_row
    if layer.kind == "elementwise":
        is_able = layer.function in ("Add", "Sub") or (layer.function == "Mul" and bits == 8)
        return is_able and not changes_width
    return layer.kind in ("concat", "softmax", "layernorm", "table") and layer.function != "PRelu"
