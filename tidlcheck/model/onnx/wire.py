"""Parses an ONNX file while seeking past its large weights.

protobuf can only parse a whole message, so this walks the wire format down to the tensors, copies
everything else as it is, and hands the small remainder to protobuf.
"""

from collections.abc import Iterator
from math import prod
from pathlib import Path
from typing import BinaryIO, NamedTuple

from google.protobuf.message import DecodeError
from onnx import ModelProto, TensorProto

from tidlcheck.base import bounds
from tidlcheck.errors import ModelError

# Up to this many elements a tensor keeps its values: shapes, scales and axes are among them.
SMALL_ELEMENTS = 1024
# Integer tensors are indices, which shape inference and constant folding do look at.
_INDEX_TYPES = (TensorProto.INT32, TensorProto.INT64, TensorProto.BOOL)
_INDEX_BYTES = 4 * bounds.MIB
# The external_data location of a tensor whose values were left in the model file.
IN_MODEL_FILE = "<model file>"

_INT32_DATA_KEY = "tidlcheck.int32_data"  # marks such a tensor whose values were left in the file
_PAGE = 4096
_LONGEST_VARINT = 10
_WORTH_OPENING = 4096
_VARINT, _FIXED64, _DELIMITED, _FIXED32 = 0, 1, 2, 5
_DATA_FIELDS = frozenset({4, 5, 7, 9, 10, 11})
# Field numbers of onnx.proto that lead to tensors.
_CHILDREN = {
    "model": {7: "graph", 25: "function"},
    "function": {7: "node"},
    "graph": {1: "node", 5: "tensor"},
    "node": {5: "attribute"},
    "attribute": {5: "tensor", 6: "graph", 10: "tensor", 11: "graph"},
}
_LEVELS_PER_BODY = 3  # node, attribute, graph


class _Field(NamedTuple):
    number: int
    start: int
    payload: int
    end: int


def is_small(tensor: TensorProto, size_in_bytes: int) -> bool:
    return prod(tensor.dims) <= SMALL_ELEMENTS or (
        tensor.data_type in _INDEX_TYPES and size_in_bytes <= _INDEX_BYTES
    )


def is_in_int32_data(tensor: TensorProto) -> bool:
    return bool(tensor.int32_data) or any(e.key == _INT32_DATA_KEY for e in tensor.metadata_props)


def point_at(tensor: TensorProto, location: str, offset: int, length: int) -> None:
    tensor.data_location = TensorProto.EXTERNAL
    del tensor.external_data[:]
    for key, value in (("location", location), ("offset", offset), ("length", length)):
        tensor.external_data.add(key=key, value=str(value))


def parse(file: BinaryIO, size: int) -> ModelProto:
    """The model, its large tensors pointing at their own place in the file."""
    return ModelProto.FromString(_Walker(file).message("model", 0, size, depth=0))


class _Walker:
    def __init__(self, file: BinaryIO) -> None:
        self._file = file
        self._copied = 0

    def message(self, kind: str, start: int, end: int, depth: int) -> bytes:
        if depth > _LEVELS_PER_BODY * (bounds.MAX_BODY_DEPTH + 1) + 1:
            raise ModelError(f"its bodies nest more than {bounds.MAX_BODY_DEPTH} deep")
        if kind == "tensor":
            return self._tensor(start, end)
        pieces = []
        copied_to = start
        for field in self._fields(start, end, shortest=_WORTH_OPENING):
            if child := _CHILDREN[kind].get(field.number):
                pieces.append(self._copy(copied_to, field.start))
                inner = self.message(child, field.payload, field.end, depth + 1)
                pieces += [_encode(field.number << 3 | _DELIMITED), _encode(len(inner)), inner]
                copied_to = field.end
        pieces.append(self._copy(copied_to, end))
        return b"".join(pieces)

    def _tensor(self, start: int, end: int) -> bytes:
        pieces = []
        data_field = None
        for field in self._fields(start, end):
            if field.number in _DATA_FIELDS:
                data_field = field.number
            else:
                pieces.append(self._copy(field.start, field.end))
        header = TensorProto.FromString(b"".join(pieces))
        if is_small(header, end - start) or header.data_type == TensorProto.STRING:
            return self._copy(start, end)
        point_at(header, IN_MODEL_FILE, start, end - start)
        if data_field == TensorProto.INT32_DATA_FIELD_NUMBER:
            header.metadata_props.add(key=_INT32_DATA_KEY)
        return header.SerializeToString()

    def _fields(self, position: int, end: int, shortest: int = 0) -> Iterator[_Field]:
        while position < end:
            self._file.seek(position)
            head = self._file.read(2 * _LONGEST_VARINT)
            key, used = _varint(head, 0)
            wire_type = key & 7
            if wire_type in (_VARINT, _DELIMITED):
                number, used = _varint(head, used)
                length = number if wire_type == _DELIMITED else 0
            elif wire_type in (_FIXED64, _FIXED32):
                length = 8 if wire_type == _FIXED64 else 4
            else:
                raise DecodeError("unknown wire type")
            payload = position + used
            if payload + length > end or key >> 3 == 0:
                raise DecodeError("a field runs past its end")
            if length >= shortest:
                yield _Field(key >> 3, position, payload, payload + length)
            position = payload + length

    def _copy(self, start: int, end: int) -> bytes:
        self._copied += end - start
        if self._copied > bounds.MAX_STRUCTURE_BYTES:
            limit = bounds.MAX_STRUCTURE_BYTES // bounds.MIB
            raise ModelError(f"without its weights it is still larger than {limit} MiB")
        self._file.seek(start)
        return self._file.read(end - start)


def _varint(data: bytes, start: int) -> tuple[int, int]:
    """The number, and where it ends."""
    if start < len(data) and data[start] < 0x80:  # as most are
        return data[start], start + 1
    value = 0
    for place, byte in enumerate(data[start : start + _LONGEST_VARINT]):
        value |= (byte & 0x7F) << 7 * place
        if byte < 0x80:
            return value, start + place + 1
    raise DecodeError("a number does not end")


def _encode(number: int) -> bytes:
    encoded = bytearray()
    while number >= 0x80:
        encoded.append(number & 0x7F | 0x80)
        number >>= 7
    return bytes([*encoded, number])


def append_aligned(path: Path, data: bytes) -> int:
    """Add a tensor's data to a file, at an offset that the runtime can map, and give that offset."""
    with path.open("ab") as file:
        file.write(bytes(-file.tell() % _PAGE))
        offset = file.tell()
        file.write(data)
    return offset
