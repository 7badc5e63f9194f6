"""From an ONNX proto to a Graph."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from itertools import chain

from onnx import GraphProto, ModelProto, NodeProto, TensorProto, ValueInfoProto

from tidlcheck.base.terms import Shape
from tidlcheck.model.graph import COPY_SUFFIX, Node, Tensor
from tidlcheck.model.onnx import protos
from tidlcheck.model.onnx.reading.sources import sources_of
from tidlcheck.model.onnx.validation import checked_attributes, invalid_nodes
from tidlcheck.model.onnx.weights import Weight


def nodes_of(model: ModelProto, original: ModelProto, *, is_sound: bool) -> tuple[Node, ...]:
    """The nodes of `model`, which is what ONNX Runtime made of `original`."""
    # Folded constants can show a misfit that the original hid.
    is_alike = is_sound and len(model.graph.node) == len(original.graph.node)
    invalid = invalid_nodes(model, shapes_fit=is_alike)
    sources = sources_of(model.graph, original.graph)
    functions = {function.name: function.node for function in model.functions}
    nodes = []
    for index, node in enumerate(model.graph.node):
        outputs = tuple(node.output[:])
        has_inside = node.op_type in functions or next(protos.bodies(node), None) is not None
        converted = Node(
            index=index,
            id=next(filter(None, outputs), f"#{index}"),
            name=node.name,
            op=node.op_type,
            inputs=tuple(node.input[:]),
            outputs=outputs,
            label=node.name or next(iter(outputs), ""),
            attributes=checked_attributes(node),
            source=sources[index],
            valid=index not in invalid,
            inner_operators=_inner_operators(node, functions) if has_inside else frozenset(),
            captured=tuple(protos.captured_by(node)) if has_inside else (),
        )
        nodes.append(converted)
    return tuple(nodes)


def _inner_operators(
    node: NodeProto, functions: Mapping[str, Iterable[NodeProto]]
) -> frozenset[str]:
    found: set[str] = set()
    pending = [node]
    uncalled = dict(functions)
    while pending:
        outer = pending.pop()
        inner = [each for body in protos.bodies(outer) for each in body.node]
        inner += uncalled.pop(outer.op_type, ())  # once each, since a function may call itself
        found.update(each.op_type for each in inner)
        pending += inner
    return frozenset(found)


def tensors_of(
    graph: GraphProto, inferred: GraphProto, data: Mapping[str, Weight | bytes]
) -> dict[str, Tensor]:
    """Every tensor of `graph`. `inferred` has the shapes that TIDL does not work out."""
    inputs = {info.name: info for info in graph.input}
    outputs = {info.name: info for info in graph.output}
    listed: dict[str, list[ValueInfoProto]] = defaultdict(list)
    for info in graph.value_info:
        listed[info.name].append(info)
    truths = protos.infos_of(inferred)
    stored = {tensor.name: tensor for tensor in graph.initializer}
    for sparse in graph.sparse_initializer:
        stored[sparse.values.name] = TensorProto(
            dims=sparse.dims, data_type=sparse.values.data_type
        )

    def own_shape(infos: Mapping[str, ValueInfoProto], name: str) -> Shape:
        return (protos.shape_of(infos[name]) or ()) if name in infos else ()

    tensors: dict[str, Tensor] = {}
    produced = (name for node in graph.node for name in node.output[:])
    names = filter(None, chain(inputs, stored, produced))
    for name in sorted(names, key=lambda name: COPY_SUFFIX in name):  # originals before copies
        entries = [protos.shape_of(info) for info in listed.get(name, ())]
        # TIDL strings together the dimensions of all the entries of one name.
        inner = tuple(chain.from_iterable(filter(None, entries)))
        as_output = own_shape(outputs, name)
        read_shape = own_shape(inputs, name) or inner or as_output
        original = tensors.get(name.partition(COPY_SUFFIX)[0]) if COPY_SUFFIX in name else None
        truth = truths.get(name)
        constant = stored.get(name)
        shape: Shape | None
        if constant:
            shape = tuple(constant.dims[:])
            element_type = constant.data_type
            is_empty = 0 in shape
        else:
            is_listed = len(entries) == 1 and truth is listed[name][0]
            shape = entries[0] if is_listed else protos.shape_of(truth) if truth else None
            element_type = truth.type.tensor_type.elem_type if truth else 0
            is_empty = truth is not None and 0 in (shape or ()) and _has_zero_size(truth)
        tensors[name] = Tensor(
            name=name,
            dtype=protos.type_name(element_type),
            shape=shape,
            read_shape=read_shape or (original.read_shape if original else ()),
            written_shape=as_output or inner,
            listed_as_scalar=() in entries,
            listings=len(entries),
            declared=_declared(inputs[name]) if name in inputs else None,
            stored=constant is not None,
            data=data.get(name),
            is_empty=is_empty,
            file_name=name,
        )
    return tensors


def _has_zero_size(info: ValueInfoProto) -> bool:
    return any(d.HasField("dim_value") and not d.dim_value for d in info.type.tensor_type.shape.dim)


def _declared(info: ValueInfoProto) -> tuple[int | str, ...] | None:
    if protos.shape_of(info) is None:
        return None
    return tuple(
        dim.dim_value if dim.HasField("dim_value") else str(dim.dim_param) or "?"
        for dim in info.type.tensor_type.shape.dim
    )
