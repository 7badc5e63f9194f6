"""Reads a TFLite flatbuffer. Large weights are read only if a rule asks."""

import mmap
import re
import struct
from collections import Counter
from dataclasses import dataclass, replace
from functools import cache, partial
from math import prod
from pathlib import Path
from typing import Any

import numpy as np
import tflite
from flatbuffers.number_types import Int32Flags
from numpy.typing import NDArray

from tidlcheck import bounds
from tidlcheck.errors import ModelError
from tidlcheck.graph import Graph, Node, Shape, Source, Tensor

POST_PROCESS = "TFLite_Detection_PostProcess"
# Converters store its outputs as scalars; TFLite sizes them from the number of detections.
_POST_PROCESS_SHAPES = ((1, 0, 4), (1, 0), (1, 0), (1,))
# Entries may share a string or a vector, so a small file could name far more than it holds.
_BYTES_READ_PER_BYTE = 8
_BUILTIN_CODE_SLOT = 10
_SMALL_BYTES = 256
_WITH_BODIES = ("IF", "WHILE", "STABLEHLO_COMPOSITE")
# What flatbuffers raises for an offset that leads nowhere.
_DAMAGE = (struct.error, TypeError, ValueError, LookupError, OverflowError)


def read(path: Path) -> Graph:
    try:
        with path.open("rb") as file:
            mapped = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
        return _Reader(path.absolute(), mapped).graph()
    except _DAMAGE as error:
        raise ModelError("it is a TFLite model, but cut short or damaged") from error


@cache
def _names(enum: type) -> dict[int, str]:
    return {value: name for name, value in vars(enum).items() if name[0] != "_"}


def operator_names() -> list[str]:
    return list(_names(tflite.BuiltinOperator).values())


@dataclass(frozen=True)
class _Stretch:
    path: Path
    offset: int
    length: int

    def __len__(self) -> int:
        return self.length

    def __bytes__(self) -> bytes:
        with self.path.open("rb") as file:
            file.seek(self.offset)
            return file.read(self.length)


class _Reader:
    def __init__(self, path: Path, mapped: mmap.mmap) -> None:
        self._path = path
        self._address = np.frombuffer(mapped, np.uint8).ctypes.data
        self._mapped = mapped
        self._model = tflite.Model.GetRootAs(mapped, 0)
        self._allowance = _BYTES_READ_PER_BYTE * len(mapped) + bounds.MIB

    def graph(self) -> Graph:
        model = self._model
        if not model.SubgraphsLength():
            raise ModelError("it is a TFLite model without a graph")
        main = model.Subgraphs(0)
        codes = [
            self._code(model.OperatorCodes(i)) for i in self._range(model.OperatorCodesLength())
        ]
        tensors = self._tensors(main)
        operators = self._range(main.OperatorsLength(), bounds.MAX_NODES, "operators")
        nodes = tuple(self._node(i, main.Operators(i), codes, tensors) for i in operators)
        in_bodies = self._codes_in_bodies()
        inner = frozenset(code.op for index, code in enumerate(codes) if index in in_bodies)
        nodes = tuple(
            replace(n, inner_operators=inner) if n.op in _WITH_BODIES else n for n in nodes
        )
        by_name = {tensor.name: tensor for tensor in tensors}
        for node in nodes:
            if node.attributes.get("custom_code") == POST_PROCESS:
                for name, shape in zip(node.outputs, _POST_PROCESS_SHAPES, strict=False):
                    if name and not by_name[name].shape:
                        by_name[name] = replace(by_name[name], **_shapes(shape))
        return Graph(
            format="tflite",
            nodes=nodes,
            tensors=by_name,
            inputs=self._tensor_names(main.InputsAsNumpy(), tensors),
            outputs=self._tensor_names(main.OutputsAsNumpy(), tensors),
            inner_nodes=self._inner_nodes(codes, in_bodies),
        )

    def _range(self, count: int, most: int = bounds.MAX_TENSORS, what: str = "entries") -> range:
        self._spend(4 * count)
        if count > most:
            raise ModelError(f"it has more than {most:,} {what}")
        return range(count)

    def _spend(self, size: int) -> None:
        self._allowance -= size
        if self._allowance < 0:
            raise ValueError("it names more than the file can hold")

    def _text(self, raw: bytes | None) -> str:
        self._spend(len(raw or b""))
        return (raw or b"").decode(errors="replace")

    def _numbers(self, vector: NDArray[Any] | int) -> tuple[int, ...]:
        if isinstance(vector, int):  # what the schema's classes give for a missing vector
            return ()
        self._spend(vector.nbytes)
        return tuple(vector.tolist())

    def _tensor_names(self, vector: NDArray[Any] | int, tensors: list[Tensor]) -> tuple[str, ...]:
        indices = self._numbers(vector)
        if min(indices, default=0) < -1:
            raise ValueError("a negative tensor index")
        return tuple("" if index == -1 else tensors[index].name for index in indices)

    def _code(self, entry: Any) -> Node:
        """An operator code, as a node that is nowhere yet."""
        # The class's own BuiltinCode() prefers the deprecated field; TFLite takes the larger.
        code = max(
            entry._tab.GetSlot(_BUILTIN_CODE_SLOT, 0, Int32Flags), entry.DeprecatedBuiltinCode()
        )
        op = _names(tflite.BuiltinOperator).get(code, f"BUILTIN_{code}")
        attributes = {"custom_code": self._text(entry.CustomCode())} if op == "CUSTOM" else {}
        return Node(-1, "", "", op, (), (), "", attributes, code=code, version=entry.Version())

    def _codes_used_in(self, subgraph: int) -> set[int]:
        graph = self._model.Subgraphs(subgraph)
        return {graph.Operators(i).OpcodeIndex() for i in self._range(graph.OperatorsLength())}

    def _codes_in_bodies(self) -> set[int]:
        return set().union(
            *map(self._codes_used_in, self._range(self._model.SubgraphsLength())[1:])
        )

    def _inner_nodes(self, codes: list[Node], in_bodies: set[int]) -> tuple[Node, ...]:
        """TFLite resolves every builtin code in the table, and each custom one that is used."""
        in_main = self._codes_used_in(0)
        return tuple(
            code
            for index, code in enumerate(codes)
            if index not in in_main and (code.op != "CUSTOM" or index in in_bodies)
        )

    def _tensors(self, graph: Any) -> list[Tensor]:
        indices = self._range(graph.TensorsLength(), bounds.MAX_TENSORS, "tensors")
        entries = [graph.Tensors(index) for index in indices]
        names = [self._text(entry.Name()) for entry in entries]
        uses = Counter(names)
        tensors = []
        for index, (entry, name) in enumerate(zip(entries, names, strict=True)):
            key = name if name and uses[name] == 1 else f"{name}#{index}"
            while key != name and key in uses:
                key += "#"
            tensors.append(self._tensor(entry, key, name))
        return tensors

    def _tensor(self, entry: Any, key: str, name: str) -> Tensor:
        shape = self._numbers(entry.ShapeAsNumpy())
        if len(shape) > bounds.MAX_RANK:
            raise ModelError(f"a tensor has more than {bounds.MAX_RANK} dimensions")
        dtype = _names(tflite.TensorType).get(entry.Type(), "unknown").lower()
        data, quantization = self._buffer(entry.Buffer()), entry.Quantization()
        return Tensor(
            name=key,
            dtype=dtype,
            declared=self._numbers(entry.ShapeSignatureAsNumpy()) or shape,
            stored=data is not None,
            data=None if data is None else partial(_values, self._source(data), dtype, shape),
            scale=quantization.Scale(0) if quantization and quantization.ScaleLength() else None,
            zero_point=quantization.ZeroPoint(0)
            if quantization and quantization.ZeroPointLength()
            else 0,
            is_state=entry.IsVariable(),
            file_name=name,
            **_shapes(shape),
        )

    def _source(self, data: NDArray[np.uint8]) -> bytes | _Stretch:
        """No view of the mapping is kept: reading one kills the process once the file has shrunk."""
        if data.size <= _SMALL_BYTES:
            return data.tobytes()
        return _Stretch(self._path, data.ctypes.data - self._address, data.size)

    def _buffer(self, index: int) -> NDArray[np.uint8] | None:
        if index >= self._model.BuffersLength():
            if index:
                raise ValueError("no such buffer")
            return None
        buffer = self._model.Buffers(index)
        if buffer.Offset() > 1:  # a large model keeps its weights after the flatbuffer
            return np.frombuffer(self._mapped, np.uint8, buffer.Size(), buffer.Offset())
        return buffer.DataAsNumpy() if buffer.DataLength() else None

    def _node(self, index: int, operator: Any, codes: list[Node], tensors: list[Tensor]) -> Node:
        code: Node = codes[operator.OpcodeIndex()]
        outputs = self._tensor_names(operator.OutputsAsNumpy(), tensors)
        label = tensors[operator.Outputs(0)].file_name if outputs and outputs[0] else ""
        return replace(
            code,
            index=index,
            id=str(index),
            inputs=self._tensor_names(operator.InputsAsNumpy(), tensors),
            outputs=outputs,
            label=label,
            source=Source(_module_in(label)),
            attributes={**code.attributes, **_options(operator)},
        )


def _shapes(shape: Shape) -> dict[str, Any]:
    return {"shape": shape, "read_shape": shape, "written_shape": shape}


def _values(source: bytes | _Stretch, dtype: str, shape: Shape) -> NDArray[Any] | None:
    if dtype not in np.sctypeDict or len(source) > bounds.MAX_CONSTANT_BYTES:
        return None
    data = bytes(source)
    fits = min(shape, default=1) > 0 and prod(shape) * np.dtype(dtype).itemsize == len(data)
    return np.frombuffer(data, dtype).reshape(shape) if fits else None


def _options(operator: Any) -> dict[str, Any]:
    kind = getattr(
        tflite, _names(tflite.BuiltinOptions).get(operator.BuiltinOptionsType(), ""), None
    )
    table = operator.BuiltinOptions()
    if kind is None or table is None:
        return {}
    options = kind()
    options.Init(table.Bytes, table.Pos)
    found = {name: getter(options) for name, getter in _getters(kind).items()}
    enums = {"padding": tflite.Padding, "fused_activation_function": tflite.ActivationFunctionType}
    for name in enums.keys() & found.keys():
        found[name] = _names(enums[name]).get(found[name], "unknown")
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


def _module_in(name: str) -> str:
    """The converter joins the names of all the operations that it fused, with semicolons."""
    return ".".join(filter(None, name.partition(";")[0].split("/")[:-1]))
