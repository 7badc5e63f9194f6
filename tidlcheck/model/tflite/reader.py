"""Reads a TFLite model into a graph. Large weights are read only if a rule asks."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from math import prod
from pathlib import Path
from typing import Any

import numpy as np
import tflite
from numpy.typing import NDArray

from tidlcheck.base import bounds
from tidlcheck.base.terms import Shape
from tidlcheck.errors import ModelError
from tidlcheck.model.graph import Graph, Node, Source, Tensor
from tidlcheck.model.tflite import flatbuffer

POST_PROCESS = "TFLite_Detection_PostProcess"
# Converters store its outputs as scalars; TFLite sizes them from the number of detections.
_POST_PROCESS_SHAPES = ((1, 0, 4), (1, 0), (1, 0), (1,))
# TensorFlow's names for the operation in a layer with weights.
_OWN_OPERATION = re.compile("(?i)(conv[12]d|convolution|depthwise|matmul)")
_WITH_WEIGHTS = ("CONV_2D", "DEPTHWISE_CONV_2D", "FULLY_CONNECTED", "TRANSPOSE_CONV")
_WITH_BODIES = ("IF", "WHILE", "STABLEHLO_COMPOSITE")


def read(path: Path) -> Graph:
    file = flatbuffer.read_records(path)
    codes = list(map(_template, file.codes))
    tensors = list(_tensors(file.tensors))
    by_name = {tensor.name: tensor for tensor in tensors}
    inner = frozenset(code.op for index, code in enumerate(codes) if index in file.codes_in_bodies)
    nodes = []
    for index, operator in enumerate(file.operators):
        if operator.code >= len(codes):
            raise ModelError(flatbuffer.DAMAGED)
        code = codes[operator.code]
        outputs = _names(operator.outputs, tensors)
        label = by_name[outputs[0]].file_name if outputs and outputs[0] else ""
        inputs = _names(operator.inputs, tensors)
        weights = by_name[inputs[1]].file_name if inputs[1:] and inputs[1] else ""
        node = replace(
            code,
            index=index,
            id=str(index),
            name=label,
            label=label,
            inputs=inputs,
            outputs=outputs,
            source=Source(_module_in(label), layer=_layer_in(code.op, label, weights)),
            attributes={**code.attributes, **operator.options},
            inner_operators=inner if code.op in _WITH_BODIES else frozenset(),
        )
        nodes.append(node)
        if node.attributes.get("custom_code") == POST_PROCESS:
            for name, shape in zip(outputs, _POST_PROCESS_SHAPES, strict=False):
                if name and not by_name[name].shape:
                    by_name[name] = by_name[name]._replace(**_shapes(shape))
    # TFLite resolves every builtin code in the table, and each custom one that is used.
    in_main = {operator.code for operator in file.operators}
    others = tuple(
        code
        for index, code in enumerate(codes)
        if index not in in_main and (code.op != "CUSTOM" or index in file.codes_in_bodies)
    )
    ends = _names(file.inputs, tensors), _names(file.outputs, tensors)
    return Graph("tflite", tuple(nodes), by_name, *ends, inner_nodes=others)


def operator_names() -> list[str]:
    return list(flatbuffer.enum_names(tflite.BuiltinOperator).values())


def _template(code: flatbuffer.CodeRecord) -> Node:
    """What all nodes of an operator code have in common."""
    op = flatbuffer.enum_names(tflite.BuiltinOperator).get(code.builtin, f"BUILTIN_{code.builtin}")
    attributes = {"custom_code": code.custom} if op == "CUSTOM" else {}
    return Node(-1, "", "", op, (), (), "", attributes, code=code.builtin, version=code.version)


def _names(indices: Sequence[int], tensors: Sequence[Tensor]) -> tuple[str, ...]:
    if not all(-1 <= index < len(tensors) for index in indices):
        raise ModelError(flatbuffer.DAMAGED)
    return tuple("" if index == -1 else tensors[index].name for index in indices)


def _tensors(records: Sequence[flatbuffer.TensorRecord]) -> Iterator[Tensor]:
    uses = Counter(record.name for record in records)
    for index, record in enumerate(records):
        if len(record.shape) > bounds.MAX_RANK:
            raise ModelError(f"a tensor has more than {bounds.MAX_RANK} dimensions")
        name = record.name if record.name and uses[record.name] == 1 else f"{record.name}#{index}"
        while name != record.name and name in uses:
            name += "#"
        yield Tensor(
            name=name,
            dtype=record.dtype,
            declared=record.signature or record.shape,
            stored=record.data is not None,
            data=None if record.data is None else partial(_values, record),
            scale=record.scale,
            by_channel=record.by_channel,
            zero_point=record.zero_point,
            is_state=record.is_variable,
            file_name=record.name,
            **_shapes(record.shape),
        )


def _shapes(shape: Shape) -> dict[str, Any]:
    return {"shape": shape, "read_shape": shape, "written_shape": shape}


def _values(record: flatbuffer.TensorRecord) -> NDArray[Any] | None:
    stored = record.data or b""
    dtype = record.dtype
    shape = record.shape
    if dtype not in np.sctypeDict or len(stored) > bounds.MAX_CONSTANT_BYTES:
        return None
    data = bytes(stored)
    fits = min(shape, default=1) > 0 and prod(shape) * np.dtype(dtype).itemsize == len(data)
    return np.frombuffer(data, dtype).reshape(shape) if fits else None


def _module_in(name: str) -> str:
    """The module in a tensor's name, which joins the names of all fused operations with semicolons."""
    return ".".join(filter(None, name.partition(";")[0].split("/")[:-1]))


def _layer_in(op: str, name: str, weights: str) -> str:
    """The Keras layer, from names of the form model/layer/operation.

    The converter joins those of all that it fuses, and also of layers that merely share a constant.
    A layer's own convolution comes after those. An output has no such name, but its weights do.
    """
    is_weighted = op in _WITH_WEIGHTS
    names = name if "/" in name or not is_weighted else weights
    paths = [path for each in names.split(";") if len(path := each.split("/")) > 1]
    own = [path for path in paths if is_weighted and _OWN_OPERATION.match(path[-1])]
    scopes = (own[-1] if own else paths[0])[:-1] if paths else []
    if scopes[2:] and scopes[0].startswith(f"{scopes[1]}_"):  # Keras 3 may name the model twice
        del scopes[0]
    return "/".join(scopes[1:] or scopes)
