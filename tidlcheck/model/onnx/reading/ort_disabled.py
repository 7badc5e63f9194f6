"""What TI's ONNX Runtime does to a graph even with its optimisations off."""

from collections import defaultdict
from collections.abc import Collection
from functools import cache
from itertools import count

from onnx import (
    AttributeProto,
    GraphProto,
    ModelProto,
    NodeProto,
    TensorProto,
    ValueInfoProto,
    defs,
)

from tidlcheck.model.graph import COPY_SUFFIX
from tidlcheck.model.onnx import protos

FIRST_IR_WITH_FREE_INITIALIZERS = 4


def load_unoptimised(source: ModelProto, *, copy_shared_dq: bool) -> ModelProto:
    model = protos.copy_of(source)
    store_constants(model)
    copied = copy_shared_dq and _copy_shared_dequantizers(model.graph)
    if copied or model.graph.sparse_initializer:
        _write_anew(model)
    return model


def fixed_constants(model: ModelProto) -> dict[str, TensorProto]:
    """The constants, without the initializers that the application may override."""
    constants = protos.constants_of(model.graph)
    if model.ir_version >= FIRST_IR_WITH_FREE_INITIALIZERS:
        for info in model.graph.input:
            constants.pop(info.name, None)
    return constants


def store_constants(model: ModelProto) -> None:
    """Turn Constant nodes into initializers."""
    graph = model.graph
    kept = []
    for node in graph.node:
        tensor = protos.constant_of(node)
        if tensor is None:
            kept.append(node)
            continue
        graph.initializer.append(tensor)
        if model.ir_version < FIRST_IR_WITH_FREE_INITIALIZERS:
            info = graph.input.add(name=tensor.name).type.tensor_type
            info.elem_type = tensor.data_type
            info.shape.SetInParent()
            for size in tensor.dims:
                info.shape.dim.add(dim_value=size)
    if len(kept) < len(graph.node):
        protos.replace_all(graph.node, kept)


def _runtime_order(graph: GraphProto) -> list[int]:
    """The runtime's order: depth first from the last nodes backwards, the highest index first."""
    producer = {name: i for i, node in enumerate(graph.node) for name in node.output if name}
    feeders = [
        sorted({producer[n] for n in (*node.input, *protos.captured_by(node)) if n in producer})
        for node in graph.node
    ]
    consumed = {index for indices in feeders for index in indices}
    # Only a cycle leaves nodes unreached; they go last, and the graph is refused later.
    starts = sorted(range(len(feeders)), key=lambda index: (index not in consumed, index))
    stack = [(index, False) for index in starts]
    order: list[int] = []
    reached: set[int] = set()
    while stack:
        index, fed = stack.pop()
        if fed:
            order.append(index)
        elif index not in reached:
            reached.add(index)
            stack.append((index, True))
            stack.extend((feeder, False) for feeder in feeders[index])
    return order


def sort_nodes(graph: GraphProto) -> None:
    protos.replace_all(graph.node, [graph.node[index] for index in _runtime_order(graph)])


def _copy_shared_dequantizers(graph: GraphProto) -> bool:
    """Give each use of a DequantizeLinear a node of its own."""
    nodes = list(graph.node)
    if not any(node.op_type == "DequantizeLinear" for node in nodes):
        return False
    uses: dict[str, list[tuple[NodeProto, int]]] = defaultdict(list)
    for node in nodes:
        for position, name in enumerate(node.input):
            uses[name].append((node, position))
    spoken_for = {output.name for output in graph.output}
    spoken_for.update(name for node in nodes for name in protos.captured_by(node))
    tensor_names = {*uses, *(name for node in nodes for name in node.output)}
    node_names = {node.name for node in nodes}
    tokens = count()

    def fresh(original: str, taken: set[str]) -> str:
        name = original + COPY_SUFFIX
        while name in taken:
            name = f"{original}{COPY_SUFFIX}_token_{next(tokens)}"
        taken.add(name)
        return name

    for original in [nodes[index] for index in _runtime_order(graph)]:
        if original.op_type != "DequantizeLinear" or not original.output:
            continue
        output = original.output[0]
        for consumer, position in uses[output][0 if output in spoken_for else 1 :]:
            copy = graph.node.add()
            copy.CopyFrom(original)
            copy.output[0] = consumer.input[position] = fresh(output, tensor_names)
            copy.name = fresh(original.name, node_names)
    return len(graph.node) > len(nodes)


def rejoin_dequantizers(graph: GraphProto, own: Collection[str]) -> None:
    """Undo a newer runtime's copying. The first of equal nodes stays, under the original's names.

    The tensors in `own` are no copies, whatever their names.
    """
    alike: dict[tuple[object, ...], list[NodeProto]] = defaultdict(list)
    for node in graph.node:
        if node.op_type == "DequantizeLinear":
            original = node.output[0]
            if original not in own:
                original = original.partition(COPY_SUFFIX)[0]
            alike[(original, *node.input)].append(node)
    renamed: dict[str, str] = {}
    for first, *others in alike.values():
        survivor = min((first, *others), key=lambda node: len(node.output[0]))
        renamed.update((node.output[0], survivor.output[0]) for node in (first, *others))
        first.name = survivor.name
        first.output[0] = survivor.output[0]
        for node in others:
            node.Clear()
    for node in graph.node:
        node.input[:] = [renamed.get(name, name) for name in node.input]
    protos.replace_all(graph.node, [node for node in graph.node if node.op_type])


def _write_anew(model: ModelProto) -> None:
    graph = model.graph
    sort_nodes(graph)
    versions = {opset.domain: opset.version for opset in model.opset_import}
    versions[""] = protos.opset_of(model)
    for node in graph.node:
        written = {attribute.name for attribute in node.attribute}
        defaults = _defaults(node.op_type, node.domain, versions.get(node.domain, 0))
        node.attribute.extend(default for default in defaults if default.name not in written)
    outputs = {output.name for output in graph.output}
    once: dict[str, ValueInfoProto] = {i.name: i for i in graph.value_info if i.name not in outputs}
    protos.replace_all(graph.value_info, list(once.values()))


@cache
def _defaults(op: str, domain: str, version: int) -> list[AttributeProto]:
    if not 0 < version < 1 << 31 or not defs.has(op, version, domain):
        return []
    attributes = defs.get_schema(op, version, domain).attributes.values()
    return [attribute.default_value for attribute in attributes if attribute.default_value.name]
