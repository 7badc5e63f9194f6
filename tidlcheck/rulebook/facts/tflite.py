"""Facts about what TensorFlow Lite itself makes of an operator."""

from tidlcheck.nodes.operands import Operand
from tidlcheck.nodes.views import NodeView
from tidlcheck.rulebook.facts.registry import fact
from tidlcheck.targets.rule_files import table


def _source(node: NodeView, operand: Operand) -> str:
    producer = node.graph.producers.get(operand.tensor.name)
    return producer.op if producer else "none"


@fact
def code(node: NodeView) -> int:
    """The builtin code."""
    return node.node.code or 0


@fact
def version(node: NodeView) -> int:
    """The operator's version."""
    return node.node.version


@fact
def highest_version(node: NodeView) -> int:
    """The highest version in TI's TensorFlow Lite."""
    return next(
        (int(top) for top, ops in table("tflite-versions").items() if node.node.op in ops), 1
    )


@fact
def version_too_new(node: NodeView) -> bool:
    """Its version is newer than TI's TensorFlow Lite."""
    return node.node.op != "CUSTOM" and version(node) > highest_version(node)


@fact
def sized_at_run_time(node: NodeView) -> bool:
    """Its output's size is known only at run time."""
    op = node.node.op
    if op == "UNIQUE":
        return True
    if op == "SLICE" and -1 not in (node.outputs[0].declared or ()):
        return False
    strict = [node.input(i) for i in table("tflite-sizing-inputs").get(op, ())]
    lenient = [node.input(i) for i in table("tflite-sizing-inputs-or-shape").get(op, ())]
    strict += [operand for operand in lenient if _source(node, operand) != "SHAPE"]
    return any(operand.named and not operand.tensor.stored for operand in strict)


@fact
def operand_source(node: NodeView) -> str:
    """The operator that produces it."""
    return _source(node, node.operand)


@fact
def operand_has_scale(node: NodeView) -> bool:
    """It has a quantisation scale."""
    return node.operand.tensor.has_scale


@fact
def operand_bytes(node: NodeView) -> int:
    """Its size in bytes."""
    return node.operand.array().nbytes
