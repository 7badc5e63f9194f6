"""The work of a node on the Arm cores, and of handing a tensor to or from the C7x."""

from collections.abc import Sequence, Set
from math import prod

from tidlcheck.estimate.sizes import macs_by_node, size_in_bytes, values_in
from tidlcheck.estimate.time.c7x import pass_work
from tidlcheck.estimate.time.rates import Hardware, Work, milliseconds
from tidlcheck.model.graph import SHAPE_READERS, Graph, Node, Tensor, bits_of, per_graph
from tidlcheck.tidl.network.layer import function_of, kinds, layer_rule

_COPY_NOTHING = ("Identity", *SHAPE_READERS)


def node_work(graph: Graph, hardware: Hardware, node: Node) -> Work:
    """Its multiply-accumulates, and the values that it writes or, if they are more, goes through."""
    if node.op in _COPY_NOTHING or kinds().get(function_of(node)) == "reshape":
        return {}
    macs = {f"{hardware.arm}_mac": macs_by_node(graph)[node.index]}
    stored = (graph.tensors[name] for name in node.inputs if name and graph.tensors[name].stored)
    # A dense layer of one row uses each weight once, and waits for memory.
    loading = {
        f"{hardware.arm}_copied_byte": sum(map(size_in_bytes, stored)) if any(macs.values()) else 0
    }
    return {**max(macs, loading, key=milliseconds), f"{hardware.arm}_value": _values(graph, node)}


@per_graph
def fusing_feeders(graph: Graph) -> Sequence[Set[int]]:
    """For each node, those that take it in on the CPU: an activation is free after a Conv or an Add."""
    activations = layer_rule("activations")
    return [
        {feeder.index for feeder in graph.feeders(node) if feeder.op in ("Conv", "Add")}
        if node.op in activations
        else frozenset()
        for node in graph.nodes
    ]


def _values(graph: Graph, node: Node) -> int:
    written = sum(values_in(graph.tensors[name]) for name in node.outputs if name)
    if "kernel_shape" in node.attributes and node.op.endswith("Pool"):
        return written * int(prod(node.attributes["kernel_shape"]))
    if "filter_height" in node.attributes:
        return written * int(node.attributes["filter_height"] * node.attributes["filter_width"])
    if node.op.startswith(("Reduce", "Global", "Arg")) or node.op in layer_rule("scanning"):
        return max((written, *(values_in(graph.tensors[name]) for name in node.inputs if name)))
    return written


def conversion_work(hardware: Hardware, tensor: Tensor) -> Work:
    """The C7x's pass between a tensor in the model's own type and one in TIDL's."""
    values = values_in(tensor)
    width = bits_of(tensor.dtype or "float32") / 8
    work = dict(pass_work(hardware, values, values))
    work[f"{hardware.size}_ddr_byte"] += values * max(width - 1, 0)
    return work


def copying_work(hardware: Hardware, tensor: Tensor) -> Work:
    """The Arm's copy of it, into or out of the memory that it shares with the C7x."""
    return {f"{hardware.arm}_copied_byte": size_in_bytes(tensor)}
