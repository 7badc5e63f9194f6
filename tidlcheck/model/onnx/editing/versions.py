"""Lowers a model's opset and IR version.

onnx's version converter lacks most downward steps. But most revisions only add types or options, or
move an attribute into an input, and the two schemas show which.
"""

from collections.abc import Mapping
from itertools import product
from typing import Any

import numpy as np
from onnx import ModelProto, NodeProto, TensorProto, defs, helper, numpy_helper

from tidlcheck.base.terms import Shape
from tidlcheck.model.onnx import protos
from tidlcheck.model.onnx.validation import fits_schema

# The highest element type that each IR version knows.
_NEWEST_TYPE = {8: TensorProto.BFLOAT16, 9: TensorProto.FLOAT8E5M2FNUZ, 10: TensorProto.INT4}
_OLD_GRID_MODES = {"linear": "bilinear", "cubic": "bicubic"}
_EMPTY = "tidlcheck.empty"
# An attribute's value, and the opset that brought it. The schemas list these only in prose.
NEWER_VALUES = {
    ("Pad", "mode", "wrap"): 19,
    ("Resize", "coordinate_transformation_mode", "half_pixel_symmetric"): 19,
    **dict.fromkeys(product(("ScatterND", "ScatterElements"), ["reduction"], ("max", "min")), 18),
}


def exists_at(op: str, opset: int) -> bool:
    return defs.has(op, opset) and not defs.get_schema(op, opset).deprecated


class CannotLower(Exception):
    """The opset cannot be lowered. The message names what has no older form."""


def with_ir_version(source: ModelProto, version: int) -> ModelProto:
    model = protos.copy_of(source)
    types = [info.type.tensor_type.elem_type for info in protos.infos_of(model.graph).values()]
    newest = max((*types, *(tensor.data_type for tensor in protos.all_tensors(model))), default=0)
    if newest > _NEWEST_TYPE.get(max(version, min(_NEWEST_TYPE)), newest):
        raise CannotLower(f"IR version {version} has no {protos.type_name(newest)}")
    model.ir_version = min(model.ir_version, version)
    return model


def with_opset(source: ModelProto, opset: int) -> ModelProto:
    model = protos.copy_of(source)
    current = protos.opset_of(source)
    constants: dict[str, TensorProto] = {}
    shapes: dict[str, Shape | None] = {}
    types: dict[str, int] = {}
    for graph in protos.all_graphs(model.graph):
        constants |= protos.constants_of(graph)
        infos = protos.infos_of(graph).items()
        shapes |= {name: protos.shape_of(info) for name, info in infos}
        types |= {name: info.type.tensor_type.elem_type for name, info in infos}
        types |= {name: tensor.data_type for name, tensor in constants.items()}
        for node in graph.node:
            if node.domain in protos.DEFAULT_DOMAINS and defs.has(node.op_type, current):
                _lower(node, current, opset, constants, shapes)
                _check_types(node, opset, types)
    if any(_EMPTY in node.input for graph in protos.all_graphs(model.graph) for node in graph.node):
        model.graph.initializer.append(numpy_helper.from_array(np.zeros(0, np.float32), _EMPTY))
    for entry in model.opset_import:
        if entry.domain in protos.DEFAULT_DOMAINS:
            entry.version = opset
    return model


def _lower(
    node: NodeProto,
    current: int,
    opset: int,
    constants: Mapping[str, TensorProto],
    shapes: Mapping[str, Shape | None],
) -> None:
    op = node.op_type
    new = defs.get_schema(op, current)
    if new.since_version <= opset:
        return
    if not exists_at(op, opset):
        raise CannotLower(f"opset {opset} has no {op}")
    if not fits_schema(node, current):
        raise CannotLower(f"a {op} has inputs or attributes that ONNX does not define")
    old = defs.get_schema(op, opset)
    values = {name: protos.values_of(constants[name]) for name in node.input if name in constants}
    changes = _changed_meanings(node, current, opset, values, shapes)
    for name, formal in list(zip(node.input, new.inputs, strict=False))[old.max_input :]:
        value = values.get(name)
        if name and (formal.name not in old.attributes or value is None or value.ndim > 1):
            raise CannotLower(f"at opset {opset}, {op} has no input {formal.name}")
        if value is not None and value.size:
            changes[formal.name] = value.tolist()
    del node.input[old.max_input :]
    attributes = [
        helper.make_attribute(name, value) for name, value in changes.items() if value is not None
    ]
    for attribute in (a for a in node.attribute if a.name not in changes):
        if attribute.name in old.attributes:
            attributes.append(attribute)
        elif not _is_default(attribute, new):
            raise CannotLower(f"at opset {opset}, {op} has no attribute {attribute.name}")
    protos.replace_all(node.attribute, attributes)


def _check_types(node: NodeProto, opset: int, types: Mapping[str, int]) -> None:
    schema = defs.get_schema(node.op_type, opset)
    for names, formals in ((node.input, schema.inputs), (node.output, schema.outputs)):
        for name, formal in zip(names, formals, strict=False):
            if known := protos.type_name(types.get(name, 0)):
                spelling = TensorProto.DataType.Name(types[name]).lower()
                if f"tensor({spelling})" not in formal.types:
                    raise CannotLower(f"at opset {opset}, {node.op_type} takes no {known}")


def _is_default(attribute: Any, schema: defs.OpSchema) -> bool:
    value = protos.plain_value(attribute)
    formal = schema.attributes.get(attribute.name)
    if attribute.name == "dilations":
        return set(value) == {1}
    return formal is not None and bool(value == protos.plain_value(formal.default_value))


def _changed_meanings(
    node: NodeProto,
    current: int,
    opset: int,
    values: Mapping[str, Any],
    shapes: Mapping[str, Shape | None],
) -> dict[str, Any]:
    """The attributes to set, or with None to drop, where the schemas do not tell."""
    op = node.op_type
    rank = len(shapes.get(node.input[0]) or ()) if node.input else 0

    def revised_at(version: int) -> bool:
        return opset < version <= current

    if op in ("Softmax", "LogSoftmax", "Hardmax") and revised_at(13):
        if protos.attribute_of(node, "axis", -1) not in (-1, rank - 1):
            raise CannotLower(f"before opset 13, {op} takes all axes from its own on")
        return {"axis": -1}
    if op == "Reshape" and revised_at(14) and np.all(values.get(node.input[1], 0)):
        return {"allowzero": None}
    if op == "Split" and revised_at(18) and len({shapes.get(name) for name in node.output}) == 1:
        return {"num_outputs": None}
    if op == "GridSample" and revised_at(20):
        mode = protos.attribute_of(node, "mode", "linear")
        return {"mode": _OLD_GRID_MODES.get(mode, mode)}
    if (
        op in ("QuantizeLinear", "DequantizeLinear")
        and revised_at(13)
        and np.size(values.get(node.input[1], ())) == 1
    ):
        return {"axis": None}
    if op == "RoiAlign" and revised_at(16):
        name = "coordinate_transformation_mode"
        if protos.attribute_of(node, name, "half_pixel") != "output_half_pixel":
            raise CannotLower("before opset 16, RoiAlign does not shift by half a pixel")
        return {name: None}
    for (operator, name, value), since in NEWER_VALUES.items():
        if op == operator and revised_at(since) and protos.attribute_of(node, name) == value:
            raise CannotLower(f"before opset {since}, {op} has no {name} {value}")
    if op == "Resize" and revised_at(13):  # roi and scales could not be omitted then
        node.input[1:3] = [name or _EMPTY for name in (*node.input[1:3], "", "")[:2]]
    return {}
