"""A node's inputs as TIDL classifies them."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from math import prod
from typing import TYPE_CHECKING, Any, Literal, TypeVar

from tidlcheck.base.terms import Shape
from tidlcheck.model.graph import Graph, Node, Tensor
from tidlcheck.targets.rule_files import table

if TYPE_CHECKING:
    from numpy.typing import NDArray

QUANTIZE = "QuantizeLinear"
DEQUANTIZE = "DequantizeLinear"
_NO_TENSOR = Tensor("")
T = TypeVar("T")


class Undetermined(Exception):
    """A fact cannot be told from the model. No other exception means "unknown"."""


def known(value: T | None) -> T:
    if value is None:
        raise Undetermined
    return value


def entry(values: Sequence[T], position: int) -> T:
    """An entry of a list from the model, which may be too short."""
    if not -len(values) <= position < len(values):
        raise Undetermined
    return values[position]


def pair(values: Sequence[T]) -> tuple[T, T]:
    return entry(values, 0), entry(values, 1)


@dataclass(frozen=True)
class Operand:
    kind: Literal["absent", "omitted", "constant", "variable"]
    tensor: Tensor = _NO_TENSOR
    source: Tensor | None = None  # the stored tensor, behind any Q and DQ nodes
    readable: bool = False
    scale: tuple[Tensor, Tensor | None] | None = None  # and zero point, if TIDL dequantises it
    import_scale: tuple[Tensor, Tensor | None] | None = None  # the import does so for int32 too

    @property
    def named(self) -> bool:
        return self.kind in ("constant", "variable")

    @property
    def listed_shape(self) -> Shape:
        """The stored shape; empty both for a scalar and where none is stored."""
        if self.kind == "constant" and self.source is not None:
            return self.source.shape or ()
        return self.tensor.read_shape

    @property
    def shape(self) -> Shape:
        shape = self.listed_shape
        if shape or self.kind == "constant" or self.tensor.shape == ():
            return shape
        raise Undetermined

    @property
    def dtype(self) -> str:
        constant = self.source if self.kind == "constant" else None
        return (constant or self.tensor).dtype or "float32"  # TIDL's reading of a missing type

    def size(self, axis: int) -> int:
        return entry(self.sizes(slice(axis, axis + 1 or None)), 0)

    def sizes(self, axes: slice = slice(None)) -> Shape:
        sizes = self.shape[axes]
        if 0 in sizes and self.kind == "variable":
            raise Undetermined
        return sizes

    @property
    def elements(self) -> int:
        return prod(self.sizes())

    def array(self) -> NDArray[Any]:
        values = self.source.values() if self.source else None
        if values is None:
            raise Undetermined
        if self.scale is None:
            return values
        scale, zero = (tensor.values() if tensor else None for tensor in self.scale)
        if scale is None or any(
            a.size not in (1, values.size) for a in (scale, zero) if a is not None
        ):
            raise Undetermined
        levels = values.astype("float32").ravel() - (0 if zero is None else zero.ravel())
        dequantized: NDArray[Any] = (levels * scale.ravel()).astype("float32")
        return dequantized

    def numbers(self) -> list[Any]:
        if self.scale is not None:
            return list(self.array().ravel().tolist())
        return known(known(self.source).numbers())

    def integers(self) -> list[int]:
        numbers = self.numbers()
        if not all(isinstance(number, int) for number in numbers):
            raise Undetermined
        return numbers


ABSENT = Operand("absent")
OMITTED = Operand("omitted")


def span(shape: Shape) -> int:
    """TI's "non-singleton dimensions": the rank after dropping the leading 1s."""
    leading = next((axis for axis, size in enumerate(shape) if size != 1), len(shape) - 1)
    return len(shape) - leading if shape else 0


def classify(graph: Graph, name: str) -> Operand:
    if not name:
        return OMITTED
    return (_onnx_operand if graph.format == "onnx" else _tflite_operand)(graph, name)


def quantizes_stored(graph: Graph, node: Node | None) -> bool:
    return node is not None and node.op == QUANTIZE and _reads_stored(graph, node)


def first_feeder(graph: Graph, node: Node) -> Node | None:
    return graph.producers.get(node.inputs[0]) if node.inputs else None


def _reads_stored(graph: Graph, node: Node) -> bool:
    return bool(node.inputs and node.inputs[0]) and graph.tensors[node.inputs[0]].stored


def _trace(graph: Graph, name: str) -> Tensor | None:
    while name in graph.producers:
        producer = graph.producers[name]
        if producer.op not in (QUANTIZE, DEQUANTIZE) or not producer.inputs:
            return None
        name = producer.inputs[0]
    return graph.tensors[name] if name and graph.tensors[name].stored else None


def _onnx_operand(graph: Graph, name: str) -> Operand:
    tensor = graph.tensors[name]
    producer = graph.producers.get(name)
    constant = tensor.stored
    if producer and not constant:
        is_dequantized = producer.op == DEQUANTIZE and _reads_stored(graph, producer)
        constant = is_dequantized or quantizes_stored(graph, first_feeder(graph, producer))
    source = _trace(graph, name)
    import_scale = None
    if source is not None and source.dtype != "float32" and graph.consumers(source.name):
        last = graph.consumers(source.name)[-1]
        if last.op == DEQUANTIZE:
            _, factor, zero, *_ = (_trace(graph, name) for name in (*last.inputs, "", ""))
            import_scale = (factor, zero) if factor else None
    is_narrow = source is not None and source.dtype in table("readable-quantized-types")
    scale = import_scale if is_narrow else None
    readable = source is not None and (source.dtype in table("readable-types") or bool(scale))
    kind: Literal["constant", "variable"] = "constant" if constant else "variable"
    return Operand(kind, tensor, source, readable, scale, import_scale)


def _tflite_operand(graph: Graph, name: str) -> Operand:
    tensor = graph.tensors[name]
    producer = graph.producers.get(name)
    if producer is None:
        variable = name in graph.input_set and not tensor.stored
    else:
        folded = producer.op == "DEQUANTIZE" and _reads_stored(graph, producer)
        variable = not folded and producer.op not in ("SHAPE", "RANK", "DENSIFY")
    kind: Literal["constant", "variable"] = (
        "variable" if variable and not tensor.is_state else "constant"
    )
    return Operand(kind, tensor, tensor if tensor.stored else None, tensor.stored)
