"""Which of a graph's nodes an older opset can express."""

from collections.abc import Iterator
from functools import partial

from onnx import defs

from tidlcheck.advice.rewrites.choosing import replacement_at_opset
from tidlcheck.advice.rewrites.site import Replacement
from tidlcheck.model.graph import Node
from tidlcheck.model.onnx.editing.versions import NEWER_VALUES, exists_at
from tidlcheck.targets.target import Target
from tidlcheck.tidl.nodes.context import Context
from tidlcheck.tidl.nodes.views import NodeView


def newest_opset(target: Target) -> int:
    opset = target.limits["DOCUMENTED_OPSET"]
    return opset - (opset == target.release.opset_without_kernels)


def spelled_out(
    context: Context, opset: int, *, read_weights: bool = True
) -> Iterator[tuple[Node, Replacement | None]]:
    """The nodes that the opset lacks, each with its rewrite into older operators, if it has one."""
    for node in context.graph.nodes:
        has_newer_value = any(
            node.op == op and node.attributes.get(name) == value and since > opset
            for (op, name, value), since in NEWER_VALUES.items()
        )
        if has_newer_value or (defs.has(node.op) and not exists_at(node.op, opset)):
            view = NodeView(context, node)
            exists = partial(exists_at, opset=opset)
            yield node, replacement_at_opset(view, exists, read_weights=read_weights)


def can_lower(context: Context) -> bool:
    """Whether `fix` can lower the opset. A node without sizes counts, since `fix` stores them first."""
    graph = context.graph
    lacking = spelled_out(context, newest_opset(context.target), read_weights=False)
    read = (filter(None, node.inputs) for node, replacement in lacking if not replacement)
    return not any(all(graph.tensors[name].is_static for name in names) for names in read)
