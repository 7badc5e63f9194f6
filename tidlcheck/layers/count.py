"""The fewest layers that a subgraph becomes, to hold against TIDL's limit."""

from math import prod

from tidlcheck.layers.resize import known_stages
from tidlcheck.nodes.resize import RESIZES
from tidlcheck.nodes.views import NodeView, SubgraphView
from tidlcheck.targets.rule_files import table


def fewest_layers(view: SubgraphView) -> int:
    subgraph, absorbed = view.subgraph, view.context.detector.absorbed
    nodes = (NodeView(view.context, n) for n in subgraph.nodes if n.index not in absorbed)
    return len(subgraph.inputs) + len(subgraph.outputs) + sum(map(_fewest_for, nodes))


def passes_of(node: NodeView) -> int:
    """The import spells a LayerNormalization out, unless its scales are free."""
    options = node.target.options
    whole = (
        options.number("quantization_scale_type") == 4 or options.number("prequantized_model") == 1
    )
    spelled_out = node.node.op == "LayerNormalization" and not whole
    return int(table("layers")[node.node.op]) if spelled_out else 1


def _fewest_for(node: NodeView) -> int:
    op = node.node.op
    if op in RESIZES:
        return sum(stage != 1 for stage in known_stages(node))
    if op in ("Add", "Mul", "ADD", "MUL"):
        return int(len(node.variables) == 2)
    if op == "LayerNormalization":
        return passes_of(node)
    if (
        op == "MatMul"
        and node.constants
        and any(prod(t.written_shape[:-1]) > 1 for t in node.outputs)
    ):
        return int(table("layers")[op]) + 1
    return int(table("layers").get(op, 0))
