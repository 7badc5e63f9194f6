"""The work of a node on the Arm cores, and of handing a tensor to or from the C7x."""

from collections import Counter
from math import prod

from tidlcheck.cost.c7x import pass_work
from tidlcheck.cost.rates import Hardware, Work, milliseconds
from tidlcheck.cost.sizes import macs_by_node, size_in_bytes, values_in
from tidlcheck.graph import Graph, Node, Tensor, bits_of
from tidlcheck.layers.lowering import layer_rule
from tidlcheck.nodes.context import Context

_COPY_NOTHING = ("Identity", "Shape", "Size", "SHAPE", "RANK")


def node_work(graph: Graph, hardware: Hardware, node: Node) -> Work:
    """Its multiply-accumulates, and the values that it writes or, if they are more, goes through."""
    if node.op in (*_COPY_NOTHING, *layer_rule("kinds")["reshape"]):
        return {}
    macs = {f"{hardware.arm}_mac": macs_by_node(graph)[node.index]}
    stored = (graph.tensors[name] for name in node.inputs if name and graph.tensors[name].stored)
    # A dense layer of one row uses each weight once, and waits for memory.
    loading = {
        f"{hardware.arm}_copied_byte": sum(map(size_in_bytes, stored)) if any(macs.values()) else 0
    }
    return {**max(macs, loading, key=milliseconds), f"{hardware.arm}_value": _values(graph, node)}


def is_fused(context: Context, node: Node) -> bool:
    """An activation takes no time of its own after a Conv or an Add on the CPU."""
    if node.op not in layer_rule("activations"):
        return False
    feeders = context.graph.feeders(node)
    on_cpu = (feeder for feeder in feeders if feeder.index not in context.placement.subgraph_of)
    return any(feeder.op in ("Conv", "Add") for feeder in on_cpu)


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
    values, width = values_in(tensor), bits_of(tensor.dtype or "float32") / 8
    work = Counter(pass_work(hardware, values, values))
    work.update({f"{hardware.size}_ddr_byte": values * (width - 1)} if width > 1 else {})
    return work


def crossing_work(hardware: Hardware, tensor: Tensor) -> Work:
    """At a cut the Arm copies the tensor too."""
    return {
        **conversion_work(hardware, tensor),
        f"{hardware.arm}_copied_byte": size_in_bytes(tensor),
    }
