"""What a model has that none of the measured networks had.

Those were convolutional networks with ReLU, at 8 bits and a batch of 1, on one core and in one piece.
"""

from collections import Counter
from collections.abc import Mapping

from tidlcheck.cost.rates import setting
from tidlcheck.cost.sizes import macs_by_node
from tidlcheck.graph import Graph, Node
from tidlcheck.layers.layer import Layer
from tidlcheck.nodes.context import Context

_UNTESTED_KINDS = {
    "layernorm": "LayerNormalization",
    "deconvolution": "ConvTranspose",
    "table": "activations other than ReLU",
    "softmax": "Softmax",
}


def untested_in(context: Context, times: Mapping[Layer, float], total: float) -> tuple[str, ...]:
    graph, options, subgraphs = context.graph, context.target.options, context.placement.subgraphs
    least, most = setting("measured_macs")
    offloaded = sum(len(subgraph.nodes) for subgraph in subgraphs)
    produced = (
        graph.tensors[n]
        for node in graph.nodes
        for n in node.outputs
        if n and node.index not in context.detector.absorbed
    )
    images = (graph.tensors[name].shape or () for name in graph.fed_inputs)
    present = {
        "attention": any(_is_attention(context, node) for node in graph.nodes),
        "SiLU": any(_is_silu(graph, node) for node in graph.nodes),
        "16 bits": bool(subgraphs) and options.number("tensor_bits") != 8,
        "several subgraphs": len(subgraphs) > 1,
        "CPU nodes": len(subgraphs) == 1 and offloaded < len(graph.nodes),
        "a batch": any(len(shape) > 1 and shape[0] > 1 for shape in images),
        "several cores": options.number("num_cores") > 1,
        "squeeze-and-excite": sum(layer.kind == "global-pool" for layer in times) > 2,
        "sizes that depend on the data": not all(tensor.is_static for tensor in produced),
        "so few MACs": sum(macs_by_node(graph)) < least,
        "so many MACs": sum(macs_by_node(graph)) > most,
    }
    shares: Counter[str] = Counter()
    for layer, ms in times.items():
        is_transpose = layer.main.op in ("Transpose", "TRANSPOSE")
        kind = "Transpose" if is_transpose else _UNTESTED_KINDS.get(layer.kind)
        if kind and not any(_is_silu(graph, node) for node in layer.nodes):
            shares.update({kind: ms})
    notable = (kind for kind, ms in shares.most_common() if ms > setting("notable_share") * total)
    return (*(what for what, is_there in present.items() if is_there), *notable)


def _is_attention(context: Context, node: Node) -> bool:
    if node.op not in ("MatMul", "BATCH_MATMUL"):
        return node.op == "Attention"
    return all(context.operand(name).kind == "variable" for name in node.inputs)


def _is_silu(graph: Graph, node: Node) -> bool:
    if node.op not in ("Mul", "MUL"):
        return node.op == "Swish"
    gates = (feeder for feeder in graph.feeders(node) if feeder.op in ("Sigmoid", "LOGISTIC"))
    return any(not set(gate.inputs).isdisjoint(node.inputs) for gate in gates)
