"""Facts about QuantizeLinear (Q) and DequantizeLinear (DQ) nodes, and the constants behind them."""

from math import prod

from tidlcheck.model.graph import COPY_SUFFIX, Node
from tidlcheck.tidl.network.views import LayerView, SubgraphView
from tidlcheck.tidl.nodes.operands import DEQUANTIZE, QUANTIZE, Undetermined, known
from tidlcheck.tidl.nodes.views import ModelView, NodeView
from tidlcheck.tidl.rulebook.facts.registry import fact, of_layer

of_layer("converts_variable", "it converts a variable", lambda view: bool(view.layer.inputs))


@fact("a QuantizeLinear is offloaded")
def offloads_pairs(model: ModelView) -> bool:
    subgraphs = model.context.placement.subgraphs
    return any(node.op == QUANTIZE for subgraph in subgraphs for node in subgraph.nodes)


@fact("the one conversion that the subgraph consists of")
def only_conversion(view: SubgraphView) -> str:
    operators = {node.op for node in view.subgraph.nodes}
    return (
        min(operators)
        if view.subgraph.inputs and operators in ({QUANTIZE}, {DEQUANTIZE})
        else "none"
    )


def _readers(view: LayerView, name: str, function: str) -> list[Node]:
    return [layer.main for layer in view.parsed.readers(name) if layer.function == function]


@fact("the number of its uses in the subgraph, each with a DequantizeLinear")
def dequantised_uses(view: LayerView) -> int:
    return len(_readers(view, view.node.id, DEQUANTIZE))


@fact("the number of the model's own DequantizeLinear nodes that read it")
def own_dequantisers(view: LayerView) -> int:
    return sum(COPY_SUFFIX not in node.id for node in _readers(view, view.node.id, DEQUANTIZE))


@fact("the number of QuantizeLinear nodes that read its input")
def quantisers_of_input(view: LayerView) -> int:
    return len(_readers(view, view.layer.data, QUANTIZE))


@fact("its second use is outside the subgraph")
def second_use_leaves(view: LayerView) -> bool:
    readers = _readers(view, view.node.id, DEQUANTIZE)
    copies = [node.id for node in readers if COPY_SUFFIX in node.id]
    return len(copies) < len(readers) and not view.parsed.leaving.isdisjoint(copies)


@fact("its first output feeds a QuantizeLinear, and another is used")
def first_part_quantised(view: LayerView) -> bool:
    first, *others = view.layer.outputs
    return bool(_readers(view, first, QUANTIZE)) and any(map(view.parsed.uses, others))


@fact("the CPU node that reads it")
def cpu_reader(view: LayerView) -> str:
    placed = view.context.placement.subgraph_of
    readers = (node for node in view.graph.readers(view.node) if node.index not in placed)
    return next((node.op for node in readers), "none")


@fact("integers enter or leave the subgraph through it")
def integers_cross(view: LayerView) -> bool:
    if only_conversion(SubgraphView(view.imported)) != "none":  # that has a rule of its own
        return False
    if view.node.op == QUANTIZE:
        return view.node.id in view.parsed.leaving
    return view.layer.data in view.parsed.inputs


@fact("the number of its unlike scales")
def unlike_scales(node: NodeView) -> int:
    scale = node.input(1).source
    if scale is None or prod(scale.shape or ()) == 1:
        return 1
    return len(set(known(scale.numbers())))


@fact("its axis is the first one longer than 1")
def scales_first_axis(node: NodeView) -> bool:
    shape = known(node.input(0).tensor.shape)
    longer = [axis for axis, size in enumerate(shape) if size > 1]
    return not longer or node.attribute("axis", 1) % len(shape) == longer[0]


@fact("it reads a stored tensor")
def reads_stored(node: NodeView) -> bool:
    return node.input(0).tensor.stored


@fact("its stored input has its values in int32_data")
def reads_typed_data(node: NodeView) -> bool:
    return node.input(0).tensor.in_int32_data


@fact("how far rounding moves its stored input, as a share of that input's size")
def rounding_share(view: LayerView) -> float:
    import numpy as np

    given = known(view.layer.given)
    weights = known(view.input(0).tensor.values())
    scale, zero = (view.input(n).source for n in (1, 2))
    shape = [1] * weights.ndim
    if prod(known(scale).shape or ()) > 1 and weights.ndim:
        shape[view.attribute("axis", 1) % weights.ndim] = -1
    steps = known(known(scale).values()).reshape(shape)
    zeros = known(zero.values()).astype(np.float32).reshape(shape) if zero else np.zeros(())
    if any(size not in (1, whole) for size, whole in zip(steps.shape, weights.shape, strict=True)):
        raise Undetermined
    least, most = (end / given.step + given.zero_point for end in (given.low, given.high))
    with np.errstate(all="ignore"):
        rounded = ((np.rint(weights / steps) + zeros).clip(least, most) - zeros) * steps
        size = float(np.linalg.norm(weights))
        return round(float(np.linalg.norm(weights - rounded)) / size, 3) if size else 0.0
