"""Folds BatchNormalization into large Convs, as the runtime would, but without the arithmetic.

The runtime would compute every new weight, and hold them all twice. No rule reads their values.
"""

from collections import Counter

from onnx import ModelProto, NodeProto, TensorProto

from tidlcheck.load.onnx import protos
from tidlcheck.load.onnx.ort_disabled import fixed_constants

_FIRST_OPSET_FOLDED = 7


def without_batch_norms(source: ModelProto) -> ModelProto:
    """A model for judging only. Any pair but the plainest is left to the runtime."""
    norms = {n.input[0]: n for n in source.graph.node if _is(n, "BatchNormalization", (5,))}
    if not norms or protos.opset_of(source) < _FIRST_OPSET_FOLDED:
        return source
    model, constants = protos.copy_of(source), fixed_constants(source)
    graph = model.graph
    reads = Counter(name for n in graph.node for name in (*n.input, *protos.captured_by(n)))
    reads.update(output.name for output in graph.output)
    folded = set()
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
            conv.input[2:], conv.output[0] = [norm.input[2]], norm.output[0]
    protos.replace_all(graph.node, [n for n in graph.node if folded.isdisjoint(n.input)])
    return model


def _is(node: NodeProto, op: str, input_counts: tuple[int, ...]) -> bool:
    plain = node.domain in protos.DEFAULT_DOMAINS and len(node.output) == 1
    return node.op_type == op and plain and len(node.input) in input_counts
