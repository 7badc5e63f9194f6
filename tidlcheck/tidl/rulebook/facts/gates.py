"""Facts about what the import takes for a SiLU, and about what follows an activation."""

from tidlcheck.tidl.network.layer import Layer
from tidlcheck.tidl.network.network import Certainty
from tidlcheck.tidl.network.views import LayerView
from tidlcheck.tidl.nodes.operands import entry
from tidlcheck.tidl.rulebook.facts.registry import fact


def _other_parts(sigmoid: LayerView) -> set[str]:
    split = sigmoid.feeder(sigmoid.layer.data, "Split")
    return set(split.outputs) - {sigmoid.layer.data} if split else set()


def _multiplies(view: LayerView, layer: Layer, names: set[str]) -> bool:
    is_product = layer.function == "Mul" and not names.isdisjoint(layer.inputs)
    return is_product and not view.imported.in_pattern(layer.main)


@fact("it reads one output of a Split, and its only use is a Mul by another")
def gates_other_part(sigmoid: LayerView) -> bool:
    product = sigmoid.parsed.only_use(sigmoid.layer)
    return product is not None and _multiplies(sigmoid, product, _other_parts(sigmoid))


@fact(
    "whether, of its several readers, the first is a Mul by its input or by another part of its Split"
)
def shared_gate(sigmoid: LayerView) -> Certainty:
    result = entry(sigmoid.layer.outputs, 0)
    if sigmoid.layer.holds_integers or len(sigmoid.parsed.readers(result)) < 2:
        return "no"
    gated = {sigmoid.layer.data, *_other_parts(sigmoid)}
    return sigmoid.parsed.meets_first(result, lambda layer: _multiplies(sigmoid, layer, gated))


@fact("its only reader is a MUL by its input, and it leaves the subgraph too")
def gate_leaves(sigmoid: LayerView) -> bool:
    layer = sigmoid.layer
    gating = [_multiplies(sigmoid, r, {layer.data}) for r in sigmoid.parsed.followers(layer)]
    return gating == [True] and not sigmoid.parsed.leaving.isdisjoint(layer.outputs)


@fact("the SiLU or GELU whose only use it is")
def activation_before(relu: LayerView) -> str:
    if relu.parsed.sole_feeder(relu.layer, "Mul") is None:
        return "none"
    network = relu.imported.network
    own = network.layer_of.get(relu.node)
    table = network.sole_feeder(own, "Silu", "Gelu") if own else None
    return {"Silu": "SiLU", "Gelu": "GELU"}[table.function] if table else "none"


@fact("it merges into a Mul that is an element-wise layer")
def clips_product(clip: LayerView) -> bool:
    if clip.parsed.sole_feeder(clip.layer, "Mul") is None:
        return False
    host = clip.imported.network.layer_of.get(clip.node)
    return host is not None and (host.kind, host.function) == ("elementwise", "Mul")
