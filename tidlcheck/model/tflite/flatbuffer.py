"""Copies the tables of a TFLite flatbuffer into plain records. Only here can damage raise."""

import mmap
import re
import struct
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import tflite
from flatbuffers.number_types import Int32Flags
from numpy.typing import NDArray

from tidlcheck.base import bounds
from tidlcheck.errors import ModelError
from tidlcheck.model.graph import ChannelScales

DAMAGED = "it is a TFLite model, but cut short or damaged"
# Entries may share a string or a vector, so a small file could name far more than it holds.
_BYTES_READ_PER_BYTE = 8
_BUILTIN_CODE_SLOT = 10
_SMALL_BYTES = 256
# What flatbuffers, numpy and mmap raise for an offset that leads nowhere.
BAD_OFFSET = (struct.error, TypeError, ValueError, OverflowError)


@dataclass(frozen=True)
class Stretch:
    """Where large weights lie in the file. A view of its mapping would kill us once the file shrank."""

    path: Path
    offset: int
    length: int

    def __len__(self) -> int:
        return self.length

    def __bytes__(self) -> bytes:
        with self.path.open("rb") as file:
            file.seek(self.offset)
            return file.read(self.length)


class CodeRecord(NamedTuple):
    builtin: int
    custom: str
    version: int


class TensorRecord(NamedTuple):
    name: str
    dtype: str
    shape: tuple[int, ...]
    signature: tuple[int, ...]
    data: bytes | Stretch | None
    scale: float | None
    zero_point: int
    by_channel: ChannelScales | None
    is_variable: bool


class OperatorRecord(NamedTuple):
    code: int
    inputs: tuple[int, ...]
    outputs: tuple[int, ...]
    options: dict[str, Any]


class Records(NamedTuple):
    """The tables of the main subgraph. No index has been checked."""

    codes: list[CodeRecord]
    tensors: list[TensorRecord]
    operators: list[OperatorRecord]
    inputs: tuple[int, ...]
    outputs: tuple[int, ...]
    codes_in_bodies: set[int]


def read_records(path: Path) -> Records:
    with path.open("rb") as file:
        mapped = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
    try:
        return _Copier(path.absolute(), mapped).records()
    except BAD_OFFSET as error:
        raise ModelError(DAMAGED) from error


@cache
def enum_names(enum: type) -> dict[int, str]:
    return {value: name for name, value in vars(enum).items() if name[0] != "_"}


class _Copier:
    def __init__(self, path: Path, mapped: mmap.mmap) -> None:
        self._path = path
        self._mapped = mapped
        self._address = np.frombuffer(mapped, np.uint8).ctypes.data
        self._model = tflite.Model.GetRootAs(mapped, 0)
        self._allowance = _BYTES_READ_PER_BYTE * len(mapped) + bounds.MIB

    def records(self) -> Records:
        if not self._model.SubgraphsLength():
            raise ModelError("it is a TFLite model without a graph")
        main, *bodies = self._all(self._model, "Subgraphs")
        return Records(
            list(map(self._code, self._all(self._model, "OperatorCodes"))),
            list(map(self._tensor, self._all(main, "Tensors"))),
            list(map(self._operator, self._all(main, "Operators", bounds.MAX_NODES))),
            self._numbers(main.InputsAsNumpy()),
            self._numbers(main.OutputsAsNumpy()),
            {each.OpcodeIndex() for body in bodies for each in self._all(body, "Operators")},
        )

    def _all(self, table: Any, vector: str, most: int = bounds.MAX_TENSORS) -> list[Any]:
        count = getattr(table, f"{vector}Length")()
        self._spend(4 * count)
        if count > most:
            raise ModelError(f"it has more than {most:,} {vector.lower()}")
        return list(map(getattr(table, vector), range(count)))

    def _spend(self, size: int) -> None:
        self._allowance -= size
        if self._allowance < 0:
            raise ModelError(DAMAGED)

    def _text(self, raw: bytes | None) -> str:
        self._spend(len(raw or b""))
        return (raw or b"").decode(errors="replace")

    def _numbers(self, vector: NDArray[Any] | int) -> tuple[int, ...]:
        if isinstance(vector, int):  # what the schema's classes give for a missing vector
            return ()
        self._spend(vector.nbytes)
        return tuple(vector.tolist())

    def _code(self, entry: Any) -> CodeRecord:
        # The class's own BuiltinCode() prefers the deprecated field; TFLite takes the larger.
        newer = entry._tab.GetSlot(_BUILTIN_CODE_SLOT, 0, Int32Flags)
        builtin = max(newer, entry.DeprecatedBuiltinCode())
        return CodeRecord(builtin, self._text(entry.CustomCode()), entry.Version())

    def _tensor(self, entry: Any) -> TensorRecord:
        scaling = entry.Quantization()
        return TensorRecord(
            self._text(entry.Name()),
            enum_names(tflite.TensorType).get(entry.Type(), "unknown").lower(),
            self._numbers(entry.ShapeAsNumpy()),
            self._numbers(entry.ShapeSignatureAsNumpy()),
            self._data(entry.Buffer()),
            scaling.Scale(0) if scaling and scaling.ScaleLength() else None,
            scaling.ZeroPoint(0) if scaling and scaling.ZeroPointLength() else 0,
            self._by_channel(scaling) if scaling and scaling.ScaleLength() > 1 else None,
            entry.IsVariable(),
        )

    def _by_channel(self, scaling: Any) -> ChannelScales:
        scales, zero_points = scaling.ScaleAsNumpy(), scaling.ZeroPointAsNumpy()
        axis = scaling.QuantizedDimension()
        return ChannelScales(self._numbers(scales), self._numbers(zero_points), axis)

    def _data(self, index: int) -> bytes | Stretch | None:
        if index >= self._model.BuffersLength():
            if index:
                raise ModelError(DAMAGED)
            return None
        buffer = self._model.Buffers(index)
        if buffer.Offset() > 1:  # a large model keeps its weights after the flatbuffer
            data = np.frombuffer(self._mapped, np.uint8, buffer.Size(), buffer.Offset())
        elif buffer.DataLength():
            data = buffer.DataAsNumpy()
        else:
            return None
        if data.size <= _SMALL_BYTES:
            return data.tobytes()
        return Stretch(self._path, data.ctypes.data - self._address, data.size)

    def _operator(self, entry: Any) -> OperatorRecord:
        inputs, outputs = map(self._numbers, (entry.InputsAsNumpy(), entry.OutputsAsNumpy()))
        return OperatorRecord(entry.OpcodeIndex(), inputs, outputs, _options(entry))


def _options(operator: Any) -> dict[str, Any]:
    kind_name = enum_names(tflite.BuiltinOptions).get(operator.BuiltinOptionsType(), "")
    kind = getattr(tflite, kind_name, None)
    table = operator.BuiltinOptions()
    if kind is None or table is None:
        return {}
    options = kind()
    options.Init(table.Bytes, table.Pos)
    found = {name: getter(options) for name, getter in _getters(kind).items()}
    if kind is tflite.SqueezeOptions:
        count = min(options.SqueezeDimsLength(), bounds.MAX_RANK)
        found["squeeze_dims"] = tuple(map(options.SqueezeDims, range(count)))
    enums = {"padding": tflite.Padding, "fused_activation_function": tflite.ActivationFunctionType}
    for name in enums.keys() & found.keys():
        found[name] = enum_names(enums[name]).get(found[name], "unknown")
    return {name: value for name, value in found.items() if not isinstance(value, bytes | None)}


@cache
def _getters(kind: type) -> dict[str, Any]:
    """The single-valued fields of an options table, by their names in the schema."""
    return {
        re.sub("(?<!^)(?=[A-Z])", "_", name).lower(): getter
        for name, getter in vars(kind).items()
        if getattr(getattr(getter, "__code__", None), "co_argcount", 0) == 1
        and not name.endswith(("AsNumpy", "Length", "IsNone"))
    }
