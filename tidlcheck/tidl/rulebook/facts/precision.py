"""Facts about structures that 8 bits ruin, whatever the weights.

A range or a mask may come from nodes on the CPU, so those facts walk the graph.
"""

from tidlcheck.model.graph import Node
from tidlcheck.model.ranges import largest_in, magnitude
from tidlcheck.targets.options import OUTPUTS_16BIT, WEIGHTS_16BIT
from tidlcheck.targets.rule_files import table
from tidlcheck.tidl.network.lanes import spare_lanes
from tidlcheck.tidl.network.passes.widths import is_between_widths
from tidlcheck.tidl.network.signs import is_unsigned
from tidlcheck.tidl.network.views import LayerView
from tidlcheck.tidl.nodes.views import ModelView, NodeView
from tidlcheck.tidl.rulebook.facts.registry import fact

_LONGEST_WAY_TO_A_SOFTMAX = 6
_MASKING = ("Add", "Sub", "Where")


@fact("the width of its result in bits")
def output_bits(view: LayerView) -> int:
    network = view.imported.network
    layer = network.layer_of.get(view.node)
    return network.bits(layer.outputs[0] if layer else "")


@fact("its layer cannot change width, and a 16-bit list names only one of its sides")
def between_unlike_widths(view: LayerView) -> bool:
    if not any(map(view.target.options.text, (OUTPUTS_16BIT, WEIGHTS_16BIT))):
        return False  # every node is asked, so the network is not built for this alone
    network = view.imported.network
    layer = network.layer_of.get(view.node)
    return layer is not None and layer.main is view.node and is_between_widths(network, layer)


@fact("the chip takes quantization_scale_type 4")
def chip_is_asymmetric(model: ModelView) -> bool:
    return model.target.chip.asymmetric


@fact("one of its inputs holds probabilities")
def joins_probabilities(node: NodeView) -> bool:
    return any(
        _is_activated(node, operand.tensor.name)
        and magnitude(node.graph, operand.tensor.name).is_probability
        for operand in node.variables
    )


def _is_activated(node: NodeView, name: str) -> bool:
    """Whether a Sigmoid or Softmax lies behind it at all. This reads no constant, so it goes first."""
    pending = [name]
    seen = set()
    while pending:
        producer = node.graph.producers.get(pending.pop())
        if producer is None or producer in seen:
            continue
        seen.add(producer)
        if producer.op in ("Mul", "Concat"):
            pending += producer.inputs
        elif producer.op in table("value-keeping-operators"):
            pending += producer.inputs[:1]
        elif producer.op not in ("Sigmoid", "Softmax"):
            return False
    return bool(seen)


@fact("the size to which the graph's constants scale its largest input")
def scaled_to(node: NodeView) -> float:
    return max(magnitude(node.graph, operand.tensor.name).largest for operand in node.variables)


def _mask_of(node: NodeView) -> float:
    constants = node.constants if node.node.op in _MASKING else []
    return max((largest_in(operand.tensor) or 0.0 for operand in constants), default=0.0)


def _passes_logits(node: Node) -> bool:
    return node.op in (*_MASKING, *table("value-keeping-operators"))


@fact("the size of the mask that it adds before a Softmax")
def mask_size(node: NodeView) -> float:
    reached = [node.node]
    for _ in range(_LONGEST_WAY_TO_A_SOFTMAX):
        readers = dict.fromkeys(r for each in reached for r in node.graph.readers(each))
        if any(reader.op == "Softmax" for reader in readers):
            return _mask_of(node)
        reached = list(filter(_passes_logits, readers))
    return 0.0


@fact("the size of the mask that the CPU adds to its input")
def incoming_mask_size(softmax: NodeView) -> float:
    placed = softmax.context.placement.subgraph_of
    reached = [softmax.node]
    largest = 0.0
    for _ in range(_LONGEST_WAY_TO_A_SOFTMAX):
        feeders = dict.fromkeys(f for each in reached for f in softmax.graph.feeders(each))
        reached = list(filter(_passes_logits, feeders))
        on_cpu = (softmax.of(node) for node in reached if node.index not in placed)
        largest = max((largest, *map(_mask_of, on_cpu)))
    return largest


@fact("it reads a tensor that TIDL stores without a sign")
def reads_unsigned(view: LayerView) -> bool:
    network = view.imported.network
    return is_unsigned(network, network.source(view.layer.data))


@fact("the greatest size among its constants")
def largest_constant(view: LayerView) -> float:
    return max((largest_in(each.tensor) or 0.0 for each in view.layer.constants), default=0.0)


@fact("the number of spare lanes in its last vector")
def softmax_spare_lanes(view: LayerView) -> int:
    network = view.imported.network
    layer = network.layer_of.get(view.node)
    return spare_lanes(network, layer) if layer else 0


@fact("the length of its last axis")
def softmax_length(view: LayerView) -> int:
    return view.layer.x.size(-1)
