"""Finds an SSD's heads behind TFLite_Detection_PostProcess, as the delegate does without a file."""

from dataclasses import replace

from tidlcheck.model.graph import Node
from tidlcheck.tidl.nodes.context import Context, Detector
from tidlcheck.tidl.nodes.views import NodeView
from tidlcheck.tidl.partition.heads import absorbed_beyond
from tidlcheck.tidl.partition.lists import Lists

_ANCHOR_BYTES = 16  # four float32, whatever the tensor's type
_ANCHOR_TOLERANCE = 1e-4


class NotSsd(Exception):
    """The graph does not end in the pattern; the message says where it departs."""


class _Trail:
    """Walks back from the post-processing, and remembers what it met."""

    def __init__(self, context: Context, start: Node) -> None:
        self._context = context
        self.nodes = {start}

    def behind(self, op: str, tensors: list[str]) -> list[str]:
        producers = (self._context.graph.producers.get(name) for name in dict.fromkeys(tensors))
        nodes = [n for n in producers if n and n.op == op and n.outputs[0] in tensors]
        self.nodes.update(nodes)
        return [o.tensor.name for node in nodes for o in NodeView(self._context, node).variables]


def with_ssd_heads(context: Context, lists: Lists) -> Detector:
    graph = context.graph
    custom = [NodeView(context, node) for node in graph.nodes if node.op == "CUSTOM"]
    tail = custom[0]
    if len(custom) != 1 or len(tail.outputs) != 4 or len(tail.variables) != 2:
        raise NotSsd(
            "TIDL looks for one custom operator, with two variable inputs and four outputs."
        )
    levels = _anchor_levels(tail)
    trail = _Trail(context, tail.node)
    ends = [operand.tensor.name for operand in tail.variables]
    boxes = trail.behind("CONCATENATION", trail.behind("RESHAPE", ends) or ends)
    classes = trail.behind("CONCATENATION", _raw_scores(context, trail, ends))
    heads = [trail.behind("RESHAPE", joined) for joined in (boxes, classes)]
    if any(len(found) != levels for found in (boxes, classes, *heads)):
        is_float = tail.input(2).dtype == "float32"
        quantised = "" if is_float else " It reads them as float32 even if they are not."
        raise NotSsd(
            f"TIDL counts {levels} levels in the anchors, but finds {len(heads[0])} box and "
            f"{len(heads[1])} class heads behind RESHAPE and CONCATENATION.{quantised}"
        )
    names = (*heads[0], *heads[1])
    convolutions = [graph.producers[name] for name in names if name in graph.producers]
    if [node.op for node in convolutions] != ["CONV_2D"] * len(names):
        raise NotSsd("A head is not the output of a CONV_2D.")
    tensors = {name for node in trail.nodes for name in (*node.inputs, *node.outputs)}
    if any(str(node.code) in lists.denied_types for node in trail.nodes) or any(
        name and graph.tensors[name].file_name in lists.denied_names for name in tensors
    ):
        raise NotSsd("A deny list names a part of the post-processing.")
    return replace(
        context.detector,
        heads=names,
        absorbed=absorbed_beyond(convolutions, graph, context.target),
        ssd_pattern=frozenset(node.index for node in (*trail.nodes, *convolutions)),
    )


def _anchor_levels(tail: NodeView) -> int:
    """Counts the levels. A new one begins where both coordinates of the centres fall back."""
    import numpy as np

    values = tail.input(2).tensor.values()
    if values is None:
        raise NotSsd("The anchors are not stored in the file as they are.")
    data = values.tobytes()
    rows = np.frombuffer(data, "<f4", len(data) // _ANCHOR_BYTES * 4).reshape(-1, 4)[:, :2]
    with np.errstate(all="ignore"):
        return 1 + int((rows[:-1] - rows[1:] > _ANCHOR_TOLERANCE).all(axis=1).sum())


def _raw_scores(context: Context, trail: _Trail, ends: list[str]) -> list[str]:
    found = [scores for op in ("LOGISTIC", "SOFTMAX") if (scores := trail.behind(op, ends))]
    if len(found) != 1:
        raise NotSsd("The scores do not come from exactly one of LOGISTIC and SOFTMAX.")
    producer = context.graph.producers.get(found[0][0])
    if producer is None or producer.op != "DIV":
        return found[0]
    divisor = NodeView(context, producer).input(1)
    values = divisor.tensor.values()
    if divisor.dtype != "float32" or values is None or values.ravel().tolist() != [1.0]:
        raise NotSsd("The scores are divided by something other than 1.")
    return trail.behind("DIV", found[0])
