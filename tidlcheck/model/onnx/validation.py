"""Holds nodes against ONNX's schemas, so that rules and rewrites can trust what they read."""

import re
from collections.abc import Mapping
from functools import cache
from typing import Any, cast

from onnx import AttributeProto, ModelProto, NodeProto, defs

from tidlcheck.errors import ModelError
from tidlcheck.model.onnx import protos, shapes

_POSITIVE = ("blocksize", "dilations", "group", "kernel_shape", "strides")
_FAILED_NODE = re.compile(r"\(op_type:(\w+)(?:, node name: (.*?))?\): ")


@cache
def _attribute_types(op: str) -> Mapping[str, set[int]] | None:
    """Each attribute's types over all versions of the operator, since TIDL reads it at any opset."""
    if not defs.has(op):
        return None
    types: dict[str, set[int]] = {}
    version = defs.onnx_opset_version()
    while version > 0 and defs.has(op, version):
        schema = defs.get_schema(op, version)
        for name, attribute in schema.attributes.items():
            types.setdefault(name, set()).add(int(cast(int, attribute.type)))
        version = schema.since_version - 1
    return types


def checked_attributes(node: NodeProto) -> dict[str, Any]:
    """The attributes as plain values. Of an operator that ONNX has, only those that ONNX defines."""
    types = _attribute_types(node.op_type)
    attributes = {}
    for attribute in node.attribute[:]:
        if types is not None and attribute.name not in types:
            continue
        value = protos.plain_value(attribute)
        fault = _fault(attribute, value, types[attribute.name]) if types else None
        if fault is None:
            attributes[attribute.name] = value
        elif node.domain in protos.DEFAULT_DOMAINS:  # a plug-in may give the name another meaning
            where = f"{node.name or next(iter(node.output), 'a node')} ({node.op_type})"
            raise ModelError(f"it is not a valid graph: {attribute.name} of {where} {fault}")
    return attributes


def _fault(attribute: AttributeProto, value: Any, types: set[int]) -> str | None:
    if attribute.type not in types:
        has, wanted = map(AttributeProto.AttributeType.Name, (attribute.type, min(types)))
        return f"is of type {has}, not {wanted}"
    numbers = value if isinstance(value, tuple) else (value,)
    if attribute.name in _POSITIVE and min(numbers, default=1) < 1:
        return "must be above 0"
    return None


def invalid_nodes(model: ModelProto, *, shapes_fit: bool) -> set[int]:
    """The nodes with the wrong inputs or attributes, or whose stored shapes do not fit them."""
    failed: set[tuple[str, str]] = set()
    try:
        if not shapes_fit:
            shapes.infer(model, strict=True)
    except shapes.InferenceFailed as error:
        failed.update(_FAILED_NODE.findall(str(error)))
        if not failed:  # it stopped before the first node, so it vouches for none
            return set(range(len(model.graph.node)))
    opset = protos.opset_of(model)
    return {
        index
        for index, node in enumerate(model.graph.node)
        if (node.op_type, node.name) in failed or not fits_schema(node, opset)
    }


@cache
def _schema(op: str, opset: int) -> tuple[range, int, frozenset[str], frozenset[str]] | None:
    """The numbers of inputs, the fewest outputs, and the required and the possible attributes."""
    if not defs.has(op, opset):
        return None
    schema = defs.get_schema(op, opset)
    required = frozenset(name for name, a in schema.attributes.items() if a.required)
    counts = range(schema.min_input, schema.max_input + 1)
    return counts, schema.min_output, required, frozenset(schema.attributes)


def fits_schema(node: NodeProto, opset: int) -> bool:
    schema = _schema(node.op_type, opset) if node.domain in protos.DEFAULT_DOMAINS else None
    if schema is None:
        return False
    inputs, outputs, required, possible = schema
    return (
        len(node.input) in inputs
        and len(node.output) >= outputs
        and all((*node.input[: inputs.start], *node.output[:outputs]))
        and required <= {attribute.name for attribute in node.attribute[:]} <= possible
    )
