"""The axes that a node works on, whether an attribute or an input names them."""

from tidlcheck.targets.rule_files import table
from tidlcheck.tidl.nodes.operands import entry
from tidlcheck.tidl.nodes.views import NodeView


def axes(node: NodeView) -> tuple[int, ...]:
    written = node.attribute("axes")
    given = node.input(3 if node.node.op == "Slice" else 1)
    return tuple(written if written is not None else given.integers() if given.named else ())


def written_axis(node: NodeView) -> int:
    op = node.node.op
    if op == "ARG_MAX":
        return entry(node.input(1).integers(), 0)
    if op == "Slice":
        return (axes(node) or (0,))[0]
    if op.startswith("Reduce"):
        return entry(axes(node), 0)
    return int(node.attribute("axis", table("default-axis").get(op, 0)))


def slice_range(node: NodeView) -> tuple[int, int]:
    """The start and the end of a Slice of one axis, as written."""
    starts, ends = (
        node.attribute(name) or node.input(position).integers()
        for position, name in enumerate(("starts", "ends"), start=1)
    )
    return entry(starts, 0), entry(ends, 0)


def permutation(node: NodeView) -> tuple[int, ...]:
    if node.graph.format == "tflite":
        return tuple(node.input(1).integers())
    return tuple(node.attribute("perm") or reversed(range(len(node.x.shape))))


def axis(node: NodeView) -> int:
    """The node's axis, counted from the end, and so negative in a valid model."""
    written = written_axis(node)
    return written if written < 0 else written - len(node.x.shape)
