"""An ONNX model without its large weights."""

import os
from collections.abc import Mapping
from math import prod
from pathlib import Path, PureWindowsPath
from typing import NamedTuple

from google.protobuf.message import DecodeError
from onnx import GraphProto, ModelProto, TensorProto

from tidlcheck.base import bounds
from tidlcheck.base.words import some
from tidlcheck.errors import ModelError
from tidlcheck.model.graph import Caveat
from tidlcheck.model.onnx import protos, wire
from tidlcheck.model.onnx.weights import Weight

# Every large tensor points at the start of this file, which holds only zeros.
ZEROS = "zeros.bin"
# ONNX Runtime saves its rewritten model under this name, beside the zeros.
SAVED = "saved.onnx"
_WEIGHT_KEY = "tidlcheck.weight"


class StrippedModel(NamedTuple):
    model: ModelProto
    weights: Mapping[str, Weight]  # by `weight_key`; a missing data file leaves no entry
    caveats: tuple[Caveat, ...] = ()
    data_files: frozenset[Path] = frozenset()


def weight_key(tensor: TensorProto) -> str | None:
    """The key of a weight. Names will not do: they are optional, and repeat across bodies."""
    return next((entry.value for entry in tensor.metadata_props if entry.key == _WEIGHT_KEY), None)


def make_placeholder(tensor: TensorProto, key: str) -> None:
    """Turn a tensor that holds no data into the stand-in for a weight."""
    wire.point_at(tensor, ZEROS, 0, protos.byte_size(tensor))
    tensor.metadata_props.add(key=_WEIGHT_KEY, value=key)


def parse(path: Path) -> ModelProto:
    try:
        with path.open("rb") as file:
            model = wire.parse(file, path.stat().st_size)
    except DecodeError as error:
        raise ModelError("it is not an ONNX or TFLite model, or is cut short or damaged") from error
    if not model.ir_version or not model.HasField("graph"):
        raise ModelError("it is not an ONNX or TFLite model: it holds no graph")
    if not model.opset_import:
        raise ModelError("it is cut short or damaged: it names no opset")
    if not all(0 <= opset.version < 1 << 31 for opset in model.opset_import):
        raise ModelError("it is damaged: its opset is impossible")
    return model


def read(path: Path) -> StrippedModel:
    model = parse(path)
    _check_structure(model.graph, depth=0)
    weights: dict[str, Weight] = {}
    missing: dict[str, bool] = {}  # data file: whether a small tensor is in it
    files = set()
    for tensor in protos.all_tensors(model):
        _check_tensor(tensor)
        if tensor.data_location != TensorProto.EXTERNAL:
            continue
        small = wire.is_small(tensor, protos.byte_size(tensor))
        weight = locate(tensor, path)
        files.add(weight.path if weight else path)
        if weight is None:
            location = str(location_of(tensor))
            missing[location] = missing.get(location, False) or small
        elif small:
            tensor.CopyFrom(weight.tensor())
            continue
        key = str(len(weights)) if weight else ""
        if weight:
            weights[key] = weight
        make_placeholder(tensor, key)
    _check_sparse_tensors(model)
    return StrippedModel(model, weights, _missing_data(missing), frozenset(files - {path}))


def _place(tensor: TensorProto) -> Mapping[str, str]:
    return {entry.key: entry.value for entry in tensor.external_data}


def location_of(tensor: TensorProto) -> str:
    return _place(tensor).get("location", "")


def locate(tensor: TensorProto, model_path: Path) -> Weight | None:
    """Where an external tensor's data lies; None if it is not there."""
    place = _place(tensor)
    location = place.get("location", "")
    try:
        if not isinstance(location, str) or "\0" in location:
            raise ValueError("the location is no path")
        offset, length = int(place.get("offset", 0)), int(place.get("length", 0))
        path = model_path if location == wire.IN_MODEL_FILE else _data_file(location, model_path)
    except ValueError as error:
        raise ModelError(f"the external data of {tensor.name!r} is described wrongly") from error
    if location != wire.IN_MODEL_FILE:
        length = protos.byte_size(tensor)
    if not path.is_file() or not 0 <= offset <= offset + length <= path.stat().st_size:
        return None
    if location == wire.IN_MODEL_FILE:
        return Weight(path, offset, length, None)
    header = TensorProto(name=tensor.name, dims=tensor.dims, data_type=tensor.data_type)
    return Weight(path, offset, length, header.SerializeToString())


def _data_file(location: str, model_path: Path) -> Path:
    """The data file's path. It refuses a place outside the model's folder, but follows a link."""
    relative = os.path.normpath(location.replace("\\", "/"))
    if PureWindowsPath(relative).anchor or Path(relative).parts[:1] == (os.pardir,):
        raise ModelError(f"its external data {location!r} lies outside the model's folder")
    return model_path.parent / relative


def _missing_data(missing: Mapping[str, bool]) -> tuple[Caveat, ...]:
    if not missing:
        return ()
    text = f"The external data in {some(list(missing))} is missing or cut short"
    if any(missing.values()):
        return (Caveat("model.values-missing", f"{text}, and it holds shapes, axes or scales."),)
    return (
        Caveat("model.weights-missing", f"{text}; the partition does not depend on it.", "note"),
    )


def _check_tensor(tensor: TensorProto) -> None:
    sizes = tensor.dims[:]
    sound = len(sizes) <= bounds.MAX_RANK and min(sizes, default=0) >= 0
    if not sound or prod(sizes) >= 1 << 48 or not protos.type_name(tensor.data_type):
        raise ModelError(f"the stored tensor {tensor.name!r} has an impossible shape or type")


def _check_sparse_tensors(model: ModelProto) -> None:
    """Refuses sparse tensors that would be too large once they are made dense."""
    size = 0
    for sparse in protos.sparse_tensors(model):
        dense = TensorProto(
            name=sparse.values.name, dims=sparse.dims, data_type=sparse.values.data_type
        )
        _check_tensor(dense)
        size += protos.byte_size(dense)
    if size > bounds.MAX_STRUCTURE_BYTES:
        limit = bounds.MAX_STRUCTURE_BYTES // bounds.MIB
        raise ModelError(f"made dense, its sparse tensors are larger than {limit} MiB")


def _check_structure(graph: GraphProto, depth: int) -> None:
    if depth > bounds.MAX_BODY_DEPTH:
        raise ModelError(f"its bodies nest more than {bounds.MAX_BODY_DEPTH} deep")
    if len(graph.node) > bounds.MAX_NODES:
        raise ModelError(f"it has more than {bounds.MAX_NODES:,} nodes")
    infos = (*graph.input, *graph.output, *graph.value_info)
    if len(infos) + len(graph.initializer) > bounds.MAX_TENSORS:
        raise ModelError(f"it has more than {bounds.MAX_TENSORS:,} tensors")
    if any(len(info.type.tensor_type.shape.dim) > bounds.MAX_RANK for info in infos):
        raise ModelError(f"a tensor has more than {bounds.MAX_RANK} dimensions")
    names = [info.name for info in infos] + [tensor.name for tensor in graph.initializer]
    for node in graph.node:
        names += (node.name, node.op_type, node.domain, *node.input[:], *node.output[:])
        names += (attribute.name for attribute in node.attribute[:])
        for body in protos.bodies(node):
            _check_structure(body, depth + 1)
    # protobuf hands over bytes in place of a string that is not UTF-8.
    if not all(isinstance(name, str) for name in names):
        raise ModelError("it is damaged: a name is not UTF-8 text")
