"""Turns an int8 or uint8 model back into float."""

from dataclasses import replace

from tidlcheck.model.graph import Graph, Node, Tensor
from tidlcheck.model.tflite.editing import rebuilt

_CONVERSIONS = ("QUANTIZE", "DEQUANTIZE")
# A converter may leave it to the range of these to clip, and drop their activation.
_CLIPPED_BY_RANGE = ("ADD", "CONV_2D", "DEPTHWISE_CONV_2D", "FULLY_CONNECTED", "TRANSPOSE_CONV")


def can_dequantise(graph: Graph) -> bool:
    """A state or a body would keep its integers, and 16-bit activations are not TIDL's."""
    tensors = graph.tensors.values()
    has_odd_integers = any(t.is_state or (t.has_scale and t.dtype == "int16") for t in tensors)
    return not has_odd_integers and not any(node.inner_operators for node in graph.nodes)


def dequantised(graph: Graph) -> Graph:
    """The model in float32, with its inputs and outputs as the real values that they stood for."""
    tensors = {name: _in_float(tensor) for name, tensor in graph.tensors.items()}
    nodes = []
    aliases = {}
    for node in graph.in_flow_order:
        if node.op in _CONVERSIONS and tensors[node.inputs[0]].dtype == "float32":
            aliases[node.outputs[0]] = node.inputs[0]
        else:
            nodes.append(with_implied_activation(node, graph))
    return rebuilt(graph, nodes, tensors, aliases)


def _in_float(tensor: Tensor) -> Tensor:
    if not tensor.has_scaled_integers:
        return tensor
    data = tensor.reals if tensor.stored else None
    return tensor._replace(dtype="float32", data=data, scale=None, zero_point=0, by_channel=None)


def with_implied_activation(node: Node, graph: Graph) -> Node:
    if node.op not in _CLIPPED_BY_RANGE:
        return node
    result = graph.tensors[node.outputs[0]]
    fused = node.attributes.get("fused_activation_function", "NONE")
    if not result.is_8_bit or fused != "NONE" or result.real_range[0]:
        return node
    reaches_6 = abs(result.real_range[1] - 6) < (result.scale or 0) / 2
    activation = {"fused_activation_function": "RELU6" if reaches_6 else "RELU"}
    return replace(node, attributes={**node.attributes, **activation})
