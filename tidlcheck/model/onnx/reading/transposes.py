"""Tells where ONNX Runtime 1.15 may move Transposes otherwise than the installed runtime did.

Both push a Transpose towards a later one, so that the two cancel. But 1.15 also pushes through a
Resize, and forks.py follows it past most forks, not all. So the two may differ wherever a Transpose
is left from which another one can be reached.
"""

from onnx import GraphProto, NodeProto

from tidlcheck.model.onnx import protos
from tidlcheck.targets.rule_files import table


def uncancelled_transposes(graph: GraphProto) -> list[NodeProto]:
    if all(node.op_type != "Transpose" for node in graph.node):
        return []
    passable = {*table("transposable-operators")}
    shapes = {name: protos.shape_of(info) for name, info in protos.infos_of(graph).items()}

    def acts_as_transpose(node: NodeProto) -> bool:
        if node.op_type != "Reshape":
            return node.op_type == "Transpose"
        return protos.only_moves_ones(shapes.get(node.input[0]), shapes.get(node.output[0]))

    leading: set[str] = set()  # the tensors from which a Transpose can be reached
    for node in reversed(graph.node):
        if acts_as_transpose(node) or (
            node.op_type in passable and leading.intersection(node.output)
        ):
            leading.update(node.input)
    return [n for n in graph.node if n.op_type == "Transpose" and leading.intersection(n.output)]
