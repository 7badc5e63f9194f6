"""Facts about a subgraph, and about the tensors that enter and leave it."""

import contextlib
from collections.abc import Sequence
from math import prod

from tidlcheck.graph import Node
from tidlcheck.nodes.operands import UNKNOWABLE
from tidlcheck.nodes.views import BoundaryView, NodeView, SubgraphView
from tidlcheck.rulebook.facts.registry import fact
from tidlcheck.rulebook.facts.resize import resize_stages
from tidlcheck.targets.rule_files import table
from tidlcheck.words import NAME_WIDTH, listed, shortened, some

RESIZES = ("Resize", "Upsample", "RESIZE_BILINEAR", "RESIZE_NEAREST_NEIGHBOR")
_NAMES_SHOWN = 6


def _names(tensors: Sequence[str]) -> str:
    return some([shortened(name, NAME_WIDTH) for name in tensors], _NAMES_SHOWN)


def _holds(view: SubgraphView, node: Node | None) -> bool:
    placed = view.context.placement.subgraph_of
    return node is not None and placed.get(node.index) == view.subgraph.index


def stages_of(node: NodeView) -> list[float]:
    """A Resize's stages, or none if they cannot be told."""
    with contextlib.suppress(*UNKNOWABLE):
        return resize_stages(node)
    return []


def _layers_of(node: NodeView) -> int:
    op, options = node.node.op, node.target.options
    if op in RESIZES:
        return sum(stage != 1 for stage in stages_of(node))
    if op in ("Add", "Mul", "ADD", "MUL"):
        return int(len(node.variables) == 2)
    if op == "LayerNormalization" and (
        options.number("quantization_scale_type") == 4 or options.number("prequantized_model") == 1
    ):
        return 1
    extra = op == "MatMul" and bool(node.constants) and prod(node.outputs[0].written_shape[:-1]) > 1
    return int(table("layers").get(op, 0)) + extra


@fact
def subgraph(view: SubgraphView) -> int:
    """The subgraph's number."""
    return view.subgraph.index


@fact
def inputs(view: SubgraphView) -> int:
    """The number of the subgraph's inputs."""
    return len(view.subgraph.inputs)


@fact
def outputs(view: SubgraphView) -> int:
    """The number of the subgraph's outputs."""
    return len(view.subgraph.outputs)


@fact
def input_names(view: SubgraphView) -> str:
    """The inputs."""
    return _names(view.subgraph.inputs)


@fact
def output_names(view: SubgraphView) -> str:
    """The outputs."""
    return _names(view.subgraph.outputs)


@fact
def layers(view: SubgraphView) -> int:
    """The fewest layers that the subgraph becomes."""
    absorbed = view.context.detector.absorbed
    nodes = (NodeView(view.context, n) for n in view.subgraph.nodes if n.index not in absorbed)
    return inputs(view) + outputs(view) + sum(map(_layers_of, nodes))


@fact
def first_conv_batch(view: SubgraphView) -> int:
    """The batch of the first Conv."""
    convolutions = [node for node in view.subgraph.nodes if node.op == "Conv"]
    return NodeView(view.context, convolutions[0]).x.size(0)


@fact
def batch_fits_cores(view: SubgraphView) -> bool:
    """The first Conv's batch can be shared among the cores."""
    batch, cores = first_conv_batch(view), view.target.options.number("num_cores")
    return batch != 1 and (batch <= cores or not batch % cores)


@fact
def holds_detection_layer(view: SubgraphView) -> bool:
    """The detection layer lands in this subgraph."""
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


@fact
def stranded_heads(view: SubgraphView) -> str:
    """The heads that it does not reach."""
    return some(_stranded(view))


@fact
def heads_reach_detection_layer(view: SubgraphView) -> bool:
    """The detection layer's subgraph produces or takes in every head."""
    return not (holds_detection_layer(view) and _stranded(view))


@fact
def missing_fields(view: SubgraphView) -> str:
    """The fields that are missing."""
    return listed(view.context.detector.missing_fields)


@fact
def prototxt_complete(view: SubgraphView) -> bool:
    """Each caffe_ssd has in_width and in_height, and each prior_box_param a step."""
    return not view.context.detector.missing_fields


@fact
def ssd_pattern_whole(view: SubgraphView) -> bool:
    """The subgraph of the SSD post-processing holds the head convolutions too."""
    pattern = [view.graph.nodes[index] for index in view.context.detector.ssd_pattern]
    here = [node for node in pattern if _holds(view, node)]
    return len(here) == len(pattern) or all(node.op != "CUSTOM" for node in here)


@fact
def tensor(view: BoundaryView) -> str:
    """The tensor."""
    return view.tensor.name


@fact
def tensor_type(view: BoundaryView) -> str:
    """The tensor's type."""
    return view.tensor.dtype or "float32"


@fact
def tensor_rank(view: BoundaryView) -> int:
    """The tensor's rank."""
    return len(view.tensor.read_shape)


@fact
def tensor_batch(view: BoundaryView) -> int:
    """The tensor's first dimension."""
    return view.tensor.read_shape[0]


@fact
def tensor_has_scale(view: BoundaryView) -> bool:
    """The tensor has a quantisation scale."""
    return view.tensor.has_scale


@fact
def first_input(view: BoundaryView) -> bool:
    """It is the subgraph's first input."""
    return view.tensor.name == view.subgraph.inputs[0]


@fact
def model_output(view: BoundaryView) -> bool:
    """It is an output of the model."""
    return view.tensor.name in view.graph.output_set


@fact
def read_outside(view: BoundaryView) -> bool:
    """A node outside the subgraph reads it."""
    return not all(_holds(view, node) for node in view.graph.consumers(view.tensor.name))
