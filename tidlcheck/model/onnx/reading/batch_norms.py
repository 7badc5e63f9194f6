"""Folds BatchNormalization into large Convs, as the runtime would, but computes only the biases.

The runtime would compute every new weight, and hold them all twice. No rule reads their values.
"""

from collections import Counter

import numpy as np
from onnx import ModelProto, NodeProto, TensorProto, numpy_helper

from tidlcheck.base.terms import DEFAULT_EPSILON
from tidlcheck.model.onnx import protos, stripped
from tidlcheck.model.onnx.reading.ort_disabled import fixed_constants

_FIRST_OPSET_FOLDED = 7


def without_batch_norms(source: ModelProto) -> tuple[ModelProto, set[str]]:
    """The model with BatchNormalizations folded, for judging only; and its outdated weights.

    Any pair but the plainest is left to the runtime.
    """
    norms = {n.input[0]: n for n in source.graph.node if _is(n, "BatchNormalization", (5,))}
    if not norms or protos.opset_of(source) < _FIRST_OPSET_FOLDED:
        return source, set()
    model = protos.copy_of(source)
    constants = fixed_constants(source)
    graph = model.graph
    reads = Counter(name for n in graph.node for name in (*n.input, *protos.captured_by(n)))
    reads.update(output.name for output in graph.output)
    folded, stale = set(), set()
    for conv in (n for n in graph.node if _is(n, "Conv", (2, 3)) and n.output[0] in norms):
        norm = norms[conv.output[0]]
        names = (*conv.input[1:], *norm.input[1:])
        tensors = [constants[name] for name in names if name in constants]
        if len(tensors) < len(names) or reads[conv.output[0]] != 1 or reads[conv.input[1]] != 1:
            continue
        weight, *vectors = tensors
        if (
            weight.data_location == TensorProto.EXTERNAL
            and all(tensor.data_type == TensorProto.FLOAT for tensor in tensors)
            and all(vector.dims == weight.dims[:1] for vector in vectors)
        ):
            folded.add(conv.output[0])
            stale.add(conv.input[1])
            bias = _folded_bias(vectors, protos.attribute_of(norm, "epsilon", DEFAULT_EPSILON))
            bias.name = f"ConvBnFusion_BN_B_{norm.input[2]}"
            while bias.name in reads:
                bias.name += "_"
            reads[bias.name] = 1
            graph.initializer.append(bias)
            conv.input[2:] = [bias.name]
            conv.output[0] = norm.output[0]
    protos.replace_all(graph.node, [n for n in graph.node if folded.isdisjoint(n.input)])
    return model, stale


def _folded_bias(vectors: list[TensorProto], epsilon: float) -> TensorProto:
    """The new bias, from the Conv's own and the norm's scale, bias, mean and variance."""
    arrays = [array for array in map(protos.values_of, vectors) if array is not None]
    if len(arrays) < len(vectors):
        bias = TensorProto(dims=vectors[0].dims, data_type=TensorProto.FLOAT)
        stripped.make_placeholder(bias, key="")
        return bias
    *own, scale, shift, mean, variance = arrays
    with np.errstate(all="ignore"):
        return numpy_helper.from_array(
            (sum(own) - mean) * scale / np.sqrt(variance + epsilon) + shift
        )


def _is(node: NodeProto, op: str, input_counts: tuple[int, ...]) -> bool:
    plain = node.domain in protos.DEFAULT_DOMAINS and len(node.output) == 1
    return node.op_type == op and plain and len(node.input) in input_counts
