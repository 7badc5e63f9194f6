"""Fences: nodes through which no rewrite reaches, put where only newer runtimes would rewrite."""

from collections import Counter, defaultdict
from collections.abc import Mapping

from onnx import GraphProto, NodeProto, TensorProto, helper

from tidlcheck.base.terms import Shape
from tidlcheck.model.onnx import protos

_ON_OUTPUT = "tidlcheck.fence.output"
_ON_INPUT = "tidlcheck.fence.input"
# No Transpose is pushed beyond these.
_ENDS_TRANSPOSITION = ("Conv", "ConvTranspose", "MatMul", "Gemm", "Reshape", "Gather", "Shape")

PASS_PAIRS_ON = ("MaxPool", "Reshape", "Transpose", "Squeeze", "Unsqueeze")


def stop_copies_of_pairs(graph: GraphProto) -> None:
    """1.15 copies a Q/DQ pair past a node that only moves values, but not a Slice, nor to several readers."""
    uses = Counter(name for node in graph.node for name in node.input)
    uses.update(output.name for output in graph.output)
    quantised = {
        n for node in graph.node if node.op_type == "QuantizeLinear" for n in node.input[:1]
    }
    types = {name: info.type.tensor_type.elem_type for name, info in protos.infos_of(graph).items()}
    carrying: set[str] = set()  # what a pair may be copied from
    nodes = []
    for index, node in enumerate(graph.node):
        if node.op_type == "DequantizeLinear":
            carrying.update(node.output)
        moves = node.op_type in (*PASS_PAIRS_ON, "Slice") and node.input and node.output
        if not moves or types.get(node.output[0]) != TensorProto.FLOAT:
            nodes.append(node)
            continue
        data, result = node.input[0], node.output[0]
        is_barrier = node.op_type == "Slice" or uses[result] > 1
        if data in carrying and not is_barrier:
            carrying.add(result)
        elif data in carrying and result not in quantised:
            node.input[0] = f"{_ON_INPUT}.pair.{index}"
            nodes.append(_fence(data, node.input[0], _ON_INPUT))
        nodes.append(node)
        if node.op_type == "Slice" and result in quantised and data not in carrying:
            node.output[0] = f"{_ON_OUTPUT}.pair.{index}"  # nor is one copied backwards
            nodes.append(_fence(node.output[0], result, _ON_OUTPUT))
    protos.replace_all(graph.node, nodes)


def may_be_needed(graph: GraphProto) -> bool:
    return any(node.op_type in ("ConvTranspose", "MatMul", "Transpose") for node in graph.node)


def insert(graph: GraphProto, folded: GraphProto) -> None:
    """Fence `graph`. `folded` is the same graph after constant folding alone, with its shapes."""
    infos = protos.infos_of(folded)
    shapes: dict[str, Shape | None] = {name: protos.shape_of(i) for name, i in infos.items()}
    shapes.update((tensor.name, tuple(tensor.dims)) for tensor in folded.initializer)
    shapes = {name: protos.shape_of(i) for name, i in protos.infos_of(graph).items()} | shapes
    surviving = {name for node in folded.node for name in node.output}
    floats = {n for n, i in infos.items() if i.type.tensor_type.elem_type == TensorProto.FLOAT}
    outputs = {output.name for output in graph.output}
    producer = {name: i for i, node in enumerate(graph.node) for name in node.output}
    transposed: set[str] = set()
    after: dict[int, list[NodeProto]] = defaultdict(list)

    for index, node in enumerate(graph.node):
        if not node.output or not node.input or node.output[0] not in surviving:
            continue
        data = node.input[0]
        result = node.output[0]
        if node.op_type == "Transpose" or (
            node.op_type not in _ENDS_TRANSPOSITION and transposed.intersection(node.input)
        ):
            transposed.update(node.output)
        if result not in floats:
            continue
        if _fuses_forward(node, shapes) and result not in outputs:
            node.output[0] = f"{_ON_OUTPUT}.{index}"
            after[index].append(_fence(node.output[0], result, _ON_OUTPUT))
        elif (
            data in transposed
            and _lets_transpose_pass(node, shapes)
            and graph.node[producer[data]].op_type != "DequantizeLinear"
        ):
            node.input[0] = f"{_ON_INPUT}.{index}"
            after[producer[data]].append(_fence(data, node.input[0], _ON_INPUT))
    fenced = [item for index, node in enumerate(graph.node) for item in (node, *after[index])]
    protos.replace_all(graph.node, fenced)


def remove(graph: GraphProto) -> None:
    renamed = {}
    kept = []
    for node in graph.node:
        if node.doc_string == _ON_OUTPUT:
            renamed[node.input[0]] = node.output[0]
        elif node.doc_string == _ON_INPUT:
            renamed[node.output[0]] = node.input[0]
        else:
            kept.append(node)
    if not renamed:
        return
    for node in kept:
        node.input[:] = [renamed.get(name, name) for name in node.input]
        node.output[:] = [renamed.get(name, name) for name in node.output]
    protos.replace_all(graph.node, kept)
    protos.replace_all(graph.value_info, [i for i in graph.value_info if i.name not in renamed])


def _fence(source: str, result: str, kind: str) -> NodeProto:
    return helper.make_node("LpNormalization", [source], [result], doc_string=kind)


def _fuses_forward(node: NodeProto, shapes: Mapping[str, Shape | None]) -> bool:
    if node.op_type == "MatMul":
        return any(len(shapes.get(name) or ()) != 2 for name in node.input)
    return node.op_type == "ConvTranspose"


def _lets_transpose_pass(node: NodeProto, shapes: Mapping[str, Shape | None]) -> bool:
    if node.op_type != "Reshape":
        return node.op_type == "Gather"
    return not protos.only_moves_ones(shapes.get(node.input[0]), shapes.get(node.output[0]))
