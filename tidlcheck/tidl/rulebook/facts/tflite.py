"""Facts about what TensorFlow Lite itself makes of an operator."""

from tidlcheck.targets.rule_files import table
from tidlcheck.tidl.nodes.operands import Operand
from tidlcheck.tidl.nodes.views import NodeView
from tidlcheck.tidl.rulebook.facts.registry import fact, of_node

of_node("code", "the builtin code", lambda node: node.node.code or 0)
of_node("operand_source", "the operator that produces it", lambda node: _source(node, node.operand))
of_node(
    "operand_has_scale", "it has a quantisation scale", lambda node: node.operand.tensor.has_scale
)
of_node("operand_bytes", "its size in bytes", lambda node: node.operand.array().nbytes)


def _source(node: NodeView, operand: Operand) -> str:
    producer = node.graph.producers.get(operand.tensor.name)
    return producer.op if producer else "none"


@fact("the operator's version")
def version(node: NodeView) -> int:
    return node.node.version


@fact("the highest version in TI's TensorFlow Lite")
def highest_version(node: NodeView) -> int:
    return highest_version_of(node.node.op)


def highest_version_of(op: str) -> int:
    return next((int(top) for top, ops in table("tflite-versions").items() if op in ops), 1)


@fact("its version is newer than TI's TensorFlow Lite")
def version_too_new(node: NodeView) -> bool:
    return node.node.op != "CUSTOM" and version(node) > highest_version(node)


@fact("its output's size is known only at run time")
def sized_at_run_time(node: NodeView) -> bool:
    op = node.node.op
    if op == "UNIQUE":
        return True
    if op == "SLICE" and -1 not in (node.output.declared or ()):
        return False
    strict = [node.input(i) for i in table("tflite-sizing-inputs").get(op, ())]
    lenient = [node.input(i) for i in table("tflite-sizing-inputs-or-shape").get(op, ())]
    strict += [operand for operand in lenient if _source(node, operand) != "SHAPE"]
    return any(operand.named and not operand.tensor.stored for operand in strict)
