"""What a model has that none of the measured networks had.

Those were convolutional networks with ReLU, at 8 bits and a batch of 1, on one core and in one piece.
"""

from collections import Counter
from collections.abc import Mapping

from tidlcheck.estimate.sizes import macs_by_node
from tidlcheck.estimate.time.rates import setting
from tidlcheck.model.graph import Node
from tidlcheck.tidl.network.imported import Offload
from tidlcheck.tidl.network.layer import Layer

_UNTESTED_KINDS = {
    "layernorm": "LayerNormalization",
    "deconvolution": "ConvTranspose",
    "table": "activations other than ReLU",
    "softmax": "Softmax",
}


def untested_in(offload: Offload, times: Mapping[Layer, float], total: float) -> tuple[str, ...]:
    context = offload.context
    graph = context.graph
    subgraphs = context.placement.subgraphs
    options = context.target.options
    least, most = setting("measured_macs")
    computed = (node for node in graph.nodes if node.index not in context.detector.absorbed)
    results = (graph.tensors[name] for node in computed for name in node.outputs if name)
    images = (graph.tensors[name].shape or () for name in graph.fed_inputs)
    present = {
        "attention": any(_is_attention(offload, node) for node in graph.nodes),
        "SiLU": any(layer.function in ("Silu", "Swish") for layer in times),
        "16 bits": bool(subgraphs) and options.number("tensor_bits") != 8,
        "several subgraphs": len(subgraphs) > 1,
        "CPU nodes": len(subgraphs) == 1 and len(subgraphs[0].nodes) < len(graph.nodes),
        "a batch": any(len(shape) > 1 and shape[0] > 1 for shape in images),
        "several cores": options.number("num_cores") > 1,
        "squeeze-and-excite": sum(layer.kind == "global-pool" for layer in times) > 2,
        "sizes that depend on the data": not all(tensor.is_static for tensor in results),
        "so few MACs": sum(macs_by_node(graph)) < least,
        "so many MACs": sum(macs_by_node(graph)) > most,
    }
    shares: Counter[str] = Counter()
    for layer, ms in times.items():
        kind = "Transpose" if layer.function == "Transpose" else _UNTESTED_KINDS.get(layer.kind)
        if kind and layer.function not in ("Silu", "Swish"):
            shares.update({kind: ms})
    notable = (kind for kind, ms in shares.most_common() if ms > setting("notable_share") * total)
    return (*(what for what, is_there in present.items() if is_there), *notable)


def _is_attention(offload: Offload, node: Node) -> bool:
    if node.op not in ("MatMul", "BATCH_MATMUL"):
        return node.op == "Attention"
    return all(offload.context.operand(name).kind == "variable" for name in node.inputs)
