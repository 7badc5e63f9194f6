"""Facts about a subgraph, and about the tensors that enter and leave it."""

from collections.abc import Sequence
from math import prod

from tidlcheck.base.bounds import MIB
from tidlcheck.base.words import NAME_WIDTH, listed, shortened, some
from tidlcheck.model.graph import Node
from tidlcheck.tidl.network.count import fewest_layers
from tidlcheck.tidl.network.views import BoundaryView, SubgraphView
from tidlcheck.tidl.nodes.operands import entry
from tidlcheck.tidl.nodes.views import NodeView
from tidlcheck.tidl.rulebook.facts.registry import fact, of_boundary, of_subgraph

_NAMES_SHOWN = 6

of_subgraph("subgraph", "the subgraph's number", lambda view: view.subgraph.index)
of_subgraph("input_names", "the inputs", lambda view: _names(view.subgraph.inputs))
of_subgraph("output_names", "the outputs", lambda view: _names(view.subgraph.outputs))
of_subgraph(
    "stranded_heads", "the heads that it does not reach", lambda view: some(_stranded(view))
)
of_boundary("tensor", "the tensor", lambda view: view.tensor.name)
of_boundary("tensor_type", "the tensor's type", lambda view: view.tensor.dtype or "float32")
of_boundary("tensor_rank", "the tensor's rank", lambda view: len(view.tensor.read_shape))
of_boundary(
    "tensor_has_scale", "the tensor has a quantisation scale", lambda view: view.tensor.has_scale
)


def _names(tensors: Sequence[str]) -> str:
    return some([shortened(name, NAME_WIDTH) for name in tensors], _NAMES_SHOWN)


def _holds(view: SubgraphView, node: Node | None) -> bool:
    placed = view.context.placement.subgraph_of
    return node is not None and placed.get(node.index) == view.subgraph.index


@fact("the number of the subgraph's inputs")
def inputs(view: SubgraphView) -> int:
    return len(view.subgraph.inputs)


@fact("the number of the subgraph's outputs")
def outputs(view: SubgraphView) -> int:
    return len(view.subgraph.outputs)


@fact("the fewest layers that the subgraph becomes")
def layers(view: SubgraphView) -> int:
    return fewest_layers(view.imported.parsed, inputs(view) + outputs(view))


@fact("the batch of the first Conv")
def first_conv_batch(view: SubgraphView) -> int:
    convolutions = [node for node in view.subgraph.nodes if node.op == "Conv"]
    return NodeView(view.context, entry(convolutions, 0)).x.size(0)


@fact("the first Conv's batch can be shared among the cores")
def batch_fits_cores(view: SubgraphView) -> bool:
    if all(node.op != "Conv" for node in view.subgraph.nodes):
        return True
    batch = first_conv_batch(view)
    cores = max(view.target.options.number("num_cores"), 1)
    return batch != 1 and (batch <= cores or not batch % cores)


@fact("the detection layer lands in this subgraph")
def holds_detection_layer(view: SubgraphView) -> bool:
    detector = view.context.detector
    return bool(detector.heads) and _holds(
        view, view.graph.producers.get(detector.first_output or "")
    )


def _stranded(view: SubgraphView) -> list[str]:
    return [
        head
        for head in view.context.detector.heads
        if head not in view.subgraph.inputs and not _holds(view, view.graph.producers[head])
    ]


@fact("the detection layer's subgraph produces or takes in every head")
def heads_reach_detection_layer(view: SubgraphView) -> bool:
    return not (holds_detection_layer(view) and _stranded(view))


@fact("the fields that are missing")
def missing_fields(view: SubgraphView) -> str:
    return listed(view.context.detector.missing_fields)


@fact("each caffe_ssd has in_width and in_height, and each prior_box_param a step")
def prototxt_complete(view: SubgraphView) -> bool:
    return not view.context.detector.missing_fields


@fact("the subgraph of the SSD post-processing holds the head convolutions too")
def ssd_pattern_whole(view: SubgraphView) -> bool:
    pattern = [view.graph.nodes[index] for index in view.context.detector.ssd_pattern]
    here = [node for node in pattern if _holds(view, node)]
    return len(here) == len(pattern) or all(node.op != "CUSTOM" for node in here)


@fact("the tensor's first dimension")
def tensor_batch(view: BoundaryView) -> int:
    return view.tensor.read_shape[0] if view.tensor.read_shape else 1


@fact("it is the subgraph's first input")
def first_input(view: BoundaryView) -> bool:
    return view.tensor.name == view.subgraph.inputs[0]


@fact("it is an output of the model")
def model_output(view: BoundaryView) -> bool:
    return view.tensor.name in view.graph.output_set


@fact("a node outside the subgraph reads it")
def read_outside(view: BoundaryView) -> bool:
    return not all(_holds(view, node) for node in view.graph.consumers(view.tensor.name))


@fact("the size of its weights in MiB")
def weight_mebibytes(view: SubgraphView) -> float:
    layers = (n for n in view.subgraph.nodes if n.op in ("Conv", "ConvTranspose", "Gemm", "MatMul"))
    constants = (c for node in layers for c in NodeView(view.context, node).constants)
    elements = sum(prod(constant.listed_shape) for constant in constants)
    return round(elements * view.target.options.number("tensor_bits") / 8 / MIB, 3)


@fact("it holds some of the detector's heads, and another subgraph the rest")
def shares_heads(view: SubgraphView) -> bool:
    placed = view.context.placement.subgraph_of
    places = {placed.get(view.graph.producers[head].index) for head in view.context.detector.heads}
    return None not in places and len(places) > 1 and view.subgraph.index in places
