"""Questions about ONNX protos that several steps ask.

A repeated field is sliced where that is done for every node, since a list iterates faster.
"""

from collections.abc import Iterator
from math import prod
from operator import attrgetter
from typing import Any

import numpy as np
from numpy.typing import NDArray
from onnx import (
    AttributeProto,
    GraphProto,
    ModelProto,
    NodeProto,
    SparseTensorProto,
    TensorProto,
    ValueInfoProto,
    helper,
    numpy_helper,
)

from tidlcheck.base.terms import Shape
from tidlcheck.errors import ModelError
from tidlcheck.model.graph import bits_of

DEFAULT_DOMAINS = ("", "ai.onnx")
_OF_BODIES = (AttributeProto.GRAPH, AttributeProto.GRAPHS)
_DIM_VALUE = attrgetter("dim_value")
_TYPE_NAMES = {code: name.lower() for name, code in TensorProto.DataType.items() if code}
_TYPE_NAMES |= {TensorProto.FLOAT: "float32", TensorProto.DOUBLE: "float64"}
_NUMPY_TYPES = frozenset(code for code, name in _TYPE_NAMES.items() if name in np.sctypeDict)
_CONSTANT_FORMS = {
    AttributeProto.FLOAT: np.float32,
    AttributeProto.FLOATS: np.float32,
    AttributeProto.INT: np.int64,
    AttributeProto.INTS: np.int64,
    AttributeProto.STRING: np.object_,
    AttributeProto.STRINGS: np.object_,
}


def type_name(code: int) -> str | None:
    return _TYPE_NAMES.get(code)


def opset_of(model: ModelProto) -> int:
    return max((o.version for o in model.opset_import if o.domain in DEFAULT_DOMAINS), default=0)


def shape_of(info: ValueInfoProto) -> Shape | None:
    tensor_type = info.type.tensor_type
    if not tensor_type.HasField("shape"):
        return None
    return tuple(map(_DIM_VALUE, tensor_type.shape.dim[:]))


def is_static(shape: Shape | None) -> bool:
    return shape is not None and min(shape, default=1) > 0


def only_moves_ones(before: Shape | None, after: Shape | None) -> bool:
    """Whether two shapes differ only in where their 1s are, which ONNX Runtime takes for a Transpose."""
    if before is None or after is None or len(before) != len(after):
        return False
    return [size for size in before if size != 1] == [size for size in after if size != 1]


def infos_of(graph: GraphProto) -> dict[str, ValueInfoProto]:
    return {info.name: info for info in (*graph.value_info, *graph.output, *graph.input)}


def fed_inputs(graph: GraphProto) -> list[ValueInfoProto]:
    stored = {tensor.name for tensor in graph.initializer}
    return [info for info in graph.input if info.name not in stored]


def byte_size(tensor: TensorProto) -> int:
    return (prod(tensor.dims) * bits_of(type_name(tensor.data_type) or "") + 7) // 8


def values_of(tensor: TensorProto) -> NDArray[Any] | None:
    """The values of a tensor that holds them itself, in one of numpy's own types."""
    if tensor.data_location == TensorProto.EXTERNAL or tensor.data_type not in _NUMPY_TYPES:
        return None
    try:
        return numpy_helper.to_array(tensor)
    except ValueError:  # the data does not fill the shape
        return None


def raw_data_of(tensor: TensorProto) -> bytes:
    if tensor.raw_data:
        return tensor.raw_data
    try:
        return numpy_helper.from_array(numpy_helper.to_array(tensor)).raw_data
    except ValueError as error:
        raise ModelError(f"the data of {tensor.name!r} does not fill its shape") from error


def densified(sparse: SparseTensorProto) -> TensorProto:
    """The same values as a dense tensor; one without data if they cannot be read."""
    dense = TensorProto(
        name=sparse.values.name, dims=sparse.dims, data_type=sparse.values.data_type
    )
    values = values_of(sparse.values)
    places = values_of(sparse.indices)
    if values is None or places is None:
        return dense
    array = np.zeros(sparse.dims, values.dtype)
    try:
        if places.ndim == 2:
            array[tuple(places.T)] = values
        else:
            array.reshape(-1)[places] = values
    except (IndexError, ValueError) as error:
        raise ModelError(
            f"the indices of the sparse tensor {dense.name!r} do not fit it"
        ) from error
    return numpy_helper.from_array(array, dense.name)


def sparse_tensors(model: ModelProto) -> Iterator[SparseTensorProto]:
    for graph in all_graphs(model.graph):
        yield from graph.sparse_initializer
        attributes = (attribute for node in graph.node for attribute in node.attribute[:])
        yield from (a.sparse_tensor for a in attributes if a.HasField("sparse_tensor"))


def bodies(node: NodeProto) -> Iterator[GraphProto]:
    for attribute in node.attribute[:]:
        if (kind := attribute.type) in _OF_BODIES:
            yield from [attribute.g] if kind == AttributeProto.GRAPH else attribute.graphs


def all_graphs(graph: GraphProto) -> Iterator[GraphProto]:
    yield graph
    for node in graph.node:
        for body in bodies(node):
            yield from all_graphs(body)


def all_tensors(model: ModelProto) -> Iterator[TensorProto]:
    graphs = list(all_graphs(model.graph))
    function_nodes = [node for function in model.functions for node in function.node]
    graphs += [g for node in function_nodes for body in bodies(node) for g in all_graphs(body)]
    for graph in graphs:
        yield from graph.initializer
        for sparse in graph.sparse_initializer:
            yield from (sparse.values, sparse.indices)
    for node in (*function_nodes, *(node for graph in graphs for node in graph.node)):
        for attribute in node.attribute[:]:
            if attribute.HasField("t"):
                yield attribute.t
            if attribute.HasField("sparse_tensor"):
                yield from (attribute.sparse_tensor.values, attribute.sparse_tensor.indices)
            yield from attribute.tensors[:]


def captured_by(node: NodeProto) -> list[str]:
    """The outer tensors that a node's bodies read."""
    captured: dict[str, None] = {}
    for body in bodies(node):
        local = {"", *(i.name for i in body.input), *(t.name for t in body.initializer)}
        local.update(name for inner in body.node for name in inner.output)
        read = [name for inner in body.node for name in (*inner.input, *captured_by(inner))]
        read += [output.name for output in body.output]
        captured.update(dict.fromkeys(name for name in read if name not in local))
    return list(captured)


def is_sorted(graph: GraphProto) -> bool:
    places = {
        name: place for place, node in enumerate(graph.node) for name in node.output[:] if name
    }
    read = ((place, name) for place, node in enumerate(graph.node) for name in node.input[:])
    return all(places.get(name, -1) < place for place, name in read)


def constant_of(node: NodeProto) -> TensorProto | None:
    """What a Constant node holds, as an initializer."""
    if node.op_type != "Constant" or not node.output or not node.attribute:
        return None
    attribute = node.attribute[0]
    tensor = TensorProto()
    if attribute.name == "value":
        tensor.CopyFrom(attribute.t)
    elif attribute.name == "sparse_value":
        tensor = densified(attribute.sparse_tensor)
    elif attribute.type in _CONSTANT_FORMS:
        value = helper.get_attribute_value(attribute)
        tensor = numpy_helper.from_array(np.array(value, _CONSTANT_FORMS[attribute.type]))
    else:
        return None
    tensor.name = node.output[0]
    return tensor


def constants_of(graph: GraphProto) -> dict[str, TensorProto]:
    held = filter(None, map(constant_of, graph.node))
    return {tensor.name: tensor for tensor in (*graph.initializer, *held)}


def attribute_of(node: NodeProto, name: str, default: Any = None) -> Any:
    for attribute in node.attribute:
        if attribute.name == name:
            return plain_value(attribute)
    return default


def plain_value(attribute: AttributeProto) -> Any:
    """An attribute as numbers and text. Tensors and graphs are only named."""
    match attribute.type:
        case AttributeProto.INT:
            return attribute.i
        case AttributeProto.FLOAT:
            return attribute.f
        case AttributeProto.STRING:
            return attribute.s.decode(errors="replace")
        case AttributeProto.INTS:
            return tuple(attribute.ints[:])
        case AttributeProto.FLOATS:
            return tuple(attribute.floats)
        case AttributeProto.STRINGS:
            return tuple(text.decode(errors="replace") for text in attribute.strings)
    return f"({AttributeProto.AttributeType.Name(attribute.type).lower()})"


def copy_of(model: ModelProto) -> ModelProto:
    copy = ModelProto()
    copy.CopyFrom(model)
    return copy


def replace_all(field: Any, items: list[Any]) -> None:
    """Refill a repeated field; the items may come from it."""
    del field[:]
    field.extend(items)
