"""Writes a changed graph into a copy of its TFLite file, with the schema's classes from LiteRT."""

import re
import shutil
import zipfile
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import flatbuffers
import numpy as np
from ai_edge_litert import schema_py_generated as schema

from tidlcheck.errors import ModelError
from tidlcheck.model.graph import Graph, Node, Tensor
from tidlcheck.model.tflite import flatbuffer
from tidlcheck.model.tflite.editing import code_of

_OPTIONS = {
    "AVERAGE_POOL_2D": "Pool2D",
    "CONV_2D": "Conv2D",
    "DEPTHWISE_CONV_2D": "DepthwiseConv2D",
    "MAX_POOL_2D": "Pool2D",
    "MEAN": "Reducer",
}  # the others are named after their operator
_ENUMS = {"padding": schema.Padding, "fused_activation_function": schema.ActivationFunctionType}
_LAST_SHORT_CODE = 127


def write(graph: Graph, original: Graph, source: Path, place: Path) -> None:
    """`original` is `source` as it was read. Its signatures, metadata and other graphs are kept."""
    data = source.read_bytes()
    try:
        model = schema.ModelT.InitFromPackedBuf(data, 0)
    except flatbuffer.BAD_OFFSET as error:
        raise ModelError(flatbuffer.DAMAGED) from error
    for buffer in (each for each in model.buffers or () if each.offset > 1):
        buffer.data = np.frombuffer(data[buffer.offset : buffer.offset + buffer.size], np.uint8)
        buffer.offset = buffer.size = 0
    _Rewriter(model, original).put(graph)
    _drop_unused_codes(model)
    _empty_unused_buffers(model)
    builder = flatbuffers.Builder()
    try:
        builder.Finish(model.Pack(builder), file_identifier=b"TFL3")
    except flatbuffers.builder.BuilderSizeError as error:
        raise ModelError("the result would be larger than a TFLite file's 2 GB") from error
    place.write_bytes(builder.Output())
    _copy_packed_files(source, place)


class _Rewriter:
    def __init__(self, model: Any, original: Graph) -> None:
        self._model = model
        self._main = model.subgraphs[0]
        self._original = original
        self._tensors = dict(zip(original.tensors, self._main.tensors, strict=True))
        pairs = zip(original.nodes, self._main.operators or (), strict=True)
        self._operators: dict[str, tuple[Node | None, Any]] = {
            node.id: (node, operator) for node, operator in pairs
        }
        model.buffers = model.buffers or [schema.BufferT()]

    def put(self, graph: Graph) -> None:
        main = self._main
        old_names = list(self._tensors)
        places = {name: index for index, name in enumerate(graph.tensors)}
        tensors = list(map(self._tensor, graph.tensors.values()))

        def indices(names: Iterable[str]) -> list[int]:
            return [places[name] if name else -1 for name in names]

        def moved(index: int) -> int:
            if not 0 <= index < len(old_names):
                raise ModelError(flatbuffer.DAMAGED)
            name = old_names[index]
            if name not in places:  # only an operator's intermediates, or a signature, name it
                places[name] = len(tensors)
                tensors.append(self._tensors[name])
            return places[name]

        main.operators = list(map(self._operator, graph.nodes))
        for node, operator in zip(graph.nodes, main.operators, strict=True):
            operator.inputs, operator.outputs = indices(node.inputs), indices(node.outputs)
            if operator.intermediates is not None:
                operator.intermediates = list(map(moved, operator.intermediates))
        main.inputs, main.outputs = indices(graph.inputs), indices(graph.outputs)
        for signature in (s for s in self._model.signatureDefs or () if s.subgraphIndex == 0):
            for end in (*(signature.inputs or ()), *(signature.outputs or ())):
                end.tensorIndex = moved(end.tensorIndex)
        main.tensors = tensors

    def _tensor(self, tensor: Tensor) -> Any:
        old = self._original.tensors.get(tensor.name)
        entry = self._tensors.get(tensor.name) or schema.TensorT()
        if tensor is old:
            return entry
        entry.name = tensor.file_name or tensor.name
        entry.type = getattr(schema.TensorType, (tensor.dtype or "float32").upper())
        if old is None or (old.shape, old.declared) != (tensor.shape, tensor.declared):
            entry.shape, entry.shapeSignature = list(tensor.shape or ()), None
        if not tensor.has_scale:
            entry.quantization = None
        elif old is None:
            entry.quantization = schema.QuantizationParametersT()
            entry.quantization.scale = [tensor.scale]
            entry.quantization.zeroPoint = [tensor.zero_point]
        if tensor.stored and (old is None or tensor.data is not old.data):
            buffer = schema.BufferT()
            buffer.data = np.frombuffer(np.asarray(tensor.values()).tobytes(), np.uint8)
            entry.buffer, entry.sparsity = len(self._model.buffers), None
            self._model.buffers.append(buffer)
        return entry

    def _operator(self, node: Node) -> Any:
        old, entry = self._operators.get(node.id, (None, None))
        if old is None or (old.op, old.attributes) != (node.op, node.attributes):
            entry = _new_operator(node.op, node.attributes)
        code = schema.OperatorCodeT()
        code.builtinCode, code.version = code_of(node), node.version
        code.deprecatedBuiltinCode = min(code.builtinCode, _LAST_SHORT_CODE)
        code.customCode = node.attributes.get("custom_code")
        entry.opcodeIndex = len(self._model.operatorCodes)
        self._model.operatorCodes.append(code)
        return entry


def _new_operator(op: str, attributes: Mapping[str, Any]) -> Any:
    operator = schema.OperatorT()
    if attributes:
        kind = f"{_OPTIONS.get(op, op.title().replace('_', ''))}Options"
        operator.builtinOptionsType = getattr(schema.BuiltinOptions, kind)
        operator.builtinOptions = getattr(schema, f"{kind}T")()
    for name, value in attributes.items():
        field = re.sub("_(.)", lambda match: match[1].upper(), name)
        number = getattr(_ENUMS[name], value) if name in _ENUMS else value
        setattr(operator.builtinOptions, field, number)
    return operator


def _drop_unused_codes(model: Any) -> None:
    """A runtime refuses a file for a code that it lacks, even if no operator has it."""
    places: dict[tuple[Any, ...], int] = {}
    codes: list[Any] = []
    for operator in (each for graph in model.subgraphs for each in graph.operators or ()):
        if operator.opcodeIndex >= len(model.operatorCodes):
            raise ModelError(flatbuffer.DAMAGED)
        code = model.operatorCodes[operator.opcodeIndex]
        key = (max(code.builtinCode, code.deprecatedBuiltinCode), code.version, code.customCode)
        if key not in places:
            places[key] = len(codes)
            codes.append(code)
        operator.opcodeIndex = places[key]
    model.operatorCodes = codes


def _empty_unused_buffers(model: Any) -> None:
    used = {tensor.buffer for graph in model.subgraphs for tensor in graph.tensors or ()}
    used.update(entry.buffer for entry in model.metadata or ())
    used.update(() if model.metadataBuffer is None else model.metadataBuffer)
    for index, buffer in enumerate(model.buffers):
        if index not in used:
            buffer.data = None


def _copy_packed_files(source: Path, place: Path) -> None:
    """Labels and the like follow the model as a zip archive."""
    if not zipfile.is_zipfile(source):
        return
    try:
        with zipfile.ZipFile(source) as packed, zipfile.ZipFile(place, "a") as copy:
            for entry in packed.infolist():
                with packed.open(entry) as old, copy.open(entry.filename, "w") as new:
                    shutil.copyfileobj(old, new)
    except zipfile.BadZipFile as error:
        raise ModelError(f"the files that are packed with it are damaged: {error}") from error
