"""A model as TIDL sees it, in the same terms for ONNX and TFLite."""

from __future__ import annotations

import heapq
import re
import struct
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, lru_cache, wraps
from graphlib import TopologicalSorter
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, NamedTuple, TypeVar
from weakref import WeakKeyDictionary

from tidlcheck.base.terms import Format, Severity, Shape
from tidlcheck.base.words import shortened
from tidlcheck.errors import ModelError
from tidlcheck.targets.runtimes import RUNTIMES, Runtime

if TYPE_CHECKING:
    from numpy.typing import NDArray

T = TypeVar("T")
Exporter = Literal["dynamo", "torchscript"]  # PyTorch's current one, and its older one

# What ONNX Runtime appends to the names of its copies of a shared DequantizeLinear.
COPY_SUFFIX = "/duplicated"
SHAPE_READERS = ("Shape", "Size", "SHAPE", "RANK")
_INTEGER_RANGES = {"int8": (-128, 127), "uint8": (0, 255)}
_STRUCT_CODES = {"float32": "=f", "int32": "=i", "int64": "=q", "int8": "=b", "uint8": "=B"}


@lru_cache(maxsize=64)
def bits_of(dtype: str) -> int:
    """The width of an element: the first number in its type's name, or a byte."""
    width = re.search(r"\d+", dtype)
    return int(width[0]) if width else 8


class ChannelScales(NamedTuple):
    scales: tuple[float, ...]
    zero_points: tuple[int, ...]
    axis: int


class Tensor(NamedTuple):
    """Not a dataclass, which takes several times as long to make and to pickle."""

    name: str
    dtype: str | None = None
    shape: Shape | None = None  # the true shape, as far as it can be inferred
    # TIDL infers nothing, and looks a shape up in different lists for inputs and for outputs.
    read_shape: Shape = ()
    written_shape: Shape = ()
    listed_as_scalar: bool = False
    listings: int = 0  # entries in ONNX's value_info
    declared: tuple[int | str, ...] | None = None  # a graph input's dimensions, as written
    stored: bool = False
    # Small values come as bytes, large ones as a function that reads them from the file.
    data: bytes | Callable[[], NDArray[Any] | None] | None = None
    is_empty: bool = False  # a size is really 0, not just unknown
    scale: float | None = None  # in TFLite; the first, if each channel has its own
    zero_point: int = 0
    by_channel: ChannelScales | None = None
    in_int32_data: bool = False  # ONNX's other way to store small integers, beside raw_data
    is_state: bool = False  # TFLite's is_variable
    file_name: str = ""  # TFLite names need not be unique; `name` is

    def values(self) -> NDArray[Any] | None:
        """The stored values, read from the user's file if they are large."""
        if not isinstance(self.data, bytes):
            return self.data() if self.data else None
        import numpy as np

        return np.frombuffer(self.data, self.dtype).reshape(self.shape or ())

    def reals(self) -> NDArray[Any]:
        """What the stored integers of a tensor with a scale stand for."""
        import numpy as np

        levels = self.values()
        if levels is None:
            raise ModelError(f"its weight {self.name} is too large, or of a type that is not read")
        scales, zero_points, axis = self.by_channel or ((self.scale,), (self.zero_point,), 0)
        axis = min(axis, levels.ndim - 1)  # some converters give a bias the axis of its weights
        shape = [len(scales) if each == axis else 1 for each in range(levels.ndim)]
        if len(scales) > 1 and levels.shape[axis:][:1] != (len(scales),):
            raise ModelError(f"its weight {self.name} has scales that fit none of its axes")
        offsets = np.resize(zero_points or (0,), shape)
        return np.asarray((levels - offsets) * np.reshape(np.array(scales), shape), np.float32)

    def numbers(self) -> list[Any] | None:
        """The values in a flat list. Importing numpy for this would add a tenth to a check."""
        if isinstance(self.data, bytes) and self.dtype in _STRUCT_CODES:
            return [
                number for (number,) in struct.iter_unpack(_STRUCT_CODES[self.dtype], self.data)
            ]
        values = self.values()
        return None if values is None else list(values.ravel().tolist())

    @property
    def has_scale(self) -> bool:
        return self.scale is not None

    @property
    def has_scaled_integers(self) -> bool:
        return bool(self.scale) and "int" in (self.dtype or "")

    @property
    def is_8_bit(self) -> bool:
        return self.has_scale and self.dtype in _INTEGER_RANGES

    @property
    def holds_reals(self) -> bool:
        """Whether TIDL gives it a scale of its own. Whole numbers get none."""
        return self.dtype in ("float32", None) or self.is_8_bit

    @property
    def real_range(self) -> tuple[float, float]:
        """What the integers of an 8-bit tensor can stand for."""
        least, greatest = _INTEGER_RANGES[self.dtype or ""]
        step = self.scale or 0.0
        return (least - self.zero_point) * step, (greatest - self.zero_point) * step

    @property
    def is_large(self) -> bool:
        return callable(self.data)

    @property
    def is_fixed_but_empty(self) -> bool:
        """Whether it has a fixed size of 0, which TIDL takes for an open one."""
        return self.is_empty and all(isinstance(s, int) and s >= 0 for s in self.declared or ())

    @property
    def is_static(self) -> bool:
        return self.shape is not None and min(self.shape, default=1) > 0


@dataclass(frozen=True)
class Source:
    """What made a node, as far as the exporter tells. The file is only ever text to us."""

    module: str = ""  # such as backbone.stem.conv
    file: str = ""
    line: int | None = None
    code: str = ""  # the text of that line
    layer: str = ""  # its Keras layer


@dataclass(frozen=True, eq=False)
class Node:
    index: int
    id: str
    name: str
    op: str
    inputs: tuple[str, ...]  # "" for an omitted one
    outputs: tuple[str, ...]
    label: str  # what allow and deny lists match
    attributes: Mapping[str, Any] = field(default_factory=dict)
    captured: tuple[str, ...] = ()  # outer tensors that its bodies read
    inner_operators: frozenset[str] = frozenset()  # in its bodies, or the function that it calls
    code: int | None = None  # TFLite's builtin code
    version: int = 1  # TFLite's operator version
    source: Source = Source()
    valid: bool = True  # its inputs, attributes and shapes are as ONNX prescribes

    @property
    def short_name(self) -> str:
        return self.source.layer or self.label


class Caveat(NamedTuple):
    """Something met while loading that the user must hear of."""

    rule: str
    text: str
    severity: Severity = "warning"  # an error if no runtime loads the model


@dataclass(frozen=True, eq=False)
class Graph:
    format: Format
    nodes: tuple[Node, ...]
    tensors: Mapping[str, Tensor]
    inputs: tuple[str, ...]  # as listed, so with any initializers among them
    outputs: tuple[str, ...]
    opset: int = 0
    ir_version: int = 0
    rewritten: bool = False  # ONNX Runtime's basic optimisations changed it
    shapes_missing: bool = False  # the file stores fewer shapes than inference finds
    unsorted: bool = False  # in the file, a node reads what a later one produces
    inner_nodes: tuple[Node, ...] = ()  # TFLite operators outside the main subgraph
    caveats: tuple[Caveat, ...] = ()
    data_files: frozenset[Path] = frozenset()  # ONNX's external data
    exporter: Exporter | None = None

    @property
    def runtime(self) -> Runtime:
        return RUNTIMES[self.format]

    @property
    def is_onnx(self) -> bool:
        return self.format == "onnx"

    @property
    def can_be_cut(self) -> bool:
        return self.is_onnx

    @property
    def can_be_resized(self) -> bool:
        """Whether it can be loaded with other input shapes. For TFLite that takes LiteRT, and so `fix`."""
        return self.is_onnx

    @property
    def channel_axis(self) -> int:
        """The axis of the channels in a map of rank 4."""
        return 3 if self.format == "tflite" else 1

    @property
    def why_unloadable(self) -> str | None:
        return next((caveat.text for caveat in self.caveats if caveat.severity == "error"), None)

    @property
    def has_quantised_weights(self) -> bool:
        return any(tensor.has_scale and tensor.stored for tensor in self.tensors.values())

    @cached_property
    def is_8_bit(self) -> bool:
        """Whether it computes in TFLite's integers. A float file may have 8-bit weights too."""
        made = (self.tensors[name] for name in self.producers)
        return any(tensor.is_8_bit for tensor in made)

    @property
    def lacks_weights(self) -> bool:
        return any(
            c.rule in ("model.values-missing", "model.weights-missing") for c in self.caveats
        )

    @cached_property
    def producers(self) -> Mapping[str, Node]:
        return {name: node for node in self.nodes for name in node.outputs if name}

    @cached_property
    def _consumers(self) -> Mapping[str, list[Node]]:
        consumers = defaultdict(list)
        for node in self.nodes:
            for name in dict.fromkeys(node.inputs):
                consumers[name].append(node)
        return consumers

    def consumers(self, tensor: str) -> list[Node]:
        """The nodes that read a tensor, each once, by index."""
        return self._consumers.get(tensor, []) if tensor else []

    def readers(self, node: Node) -> list[Node]:
        return [reader for name in node.outputs for reader in self.consumers(name)]

    def feeders(self, node: Node) -> list[Node]:
        return [self.producers[name] for name in node.inputs if name in self.producers]

    @cached_property
    def fed_inputs(self) -> tuple[str, ...]:
        """The inputs that the application supplies."""
        return tuple(name for name in self.inputs if not self.tensors[name].stored)

    @cached_property
    def dynamic_inputs(self) -> list[Tensor]:
        tensors = [self.tensors[name] for name in self.fed_inputs]
        if self.format == "tflite":  # a dynamic batch is stored as 1, which is what people want
            return [tensor for tensor in tensors if -1 in (tensor.declared or ())[1:]]
        return [tensor for tensor in tensors if not tensor.is_static]

    @cached_property
    def data_nodes(self) -> frozenset[int]:
        """The nodes that compute on the values of the model's inputs, not just on their shapes."""
        carrying = set(self.fed_inputs)
        nodes = set()
        for node in self.in_flow_order:
            reads_data = not carrying.isdisjoint(node.inputs + node.captured)
            if reads_data and node.op not in SHAPE_READERS:
                nodes.add(node.index)
                carrying.update(filter(None, node.outputs))
        return frozenset(nodes)

    @cached_property
    def input_set(self) -> frozenset[str]:
        return frozenset(self.inputs)

    @cached_property
    def output_set(self) -> frozenset[str]:
        return frozenset(self.outputs)

    @cached_property
    def captured(self) -> frozenset[str]:
        return frozenset(name for node in self.nodes for name in node.captured)

    @cached_property
    def predecessors(self) -> Sequence[Sequence[int]]:
        """For each node, the indices of those whose results it reads, in its bodies too."""
        made_by = self.producers
        read = ((*node.inputs, *node.captured) for node in self.nodes)
        return [sorted({made_by[n].index for n in names if n in made_by}) for names in read]

    @cached_property
    def successors(self) -> Sequence[Sequence[int]]:
        successors: list[list[int]] = [[] for _ in self.nodes]
        for index, predecessors in enumerate(self.predecessors):
            for predecessor in predecessors:
                successors[predecessor].append(index)
        return successors

    @cached_property
    def in_flow_order(self) -> tuple[Node, ...]:
        """Each node after those that feed it; a file need not be sorted. Raises CycleError."""
        if all(max(before, default=-1) < i for i, before in enumerate(self.predecessors)):
            return self.nodes
        sorter = TopologicalSorter(dict(enumerate(self.predecessors)))
        sorter.prepare()
        ready: list[int] = []
        order = []
        while sorter.is_active():
            for index in sorter.get_ready():
                heapq.heappush(ready, index)
            order.append(self.nodes[heapq.heappop(ready)])
            sorter.done(order[-1].index)
        return tuple(order)

    def in_order(self, nodes: Iterable[Node]) -> list[Node]:
        """Some of the nodes, in flow order."""
        return sorted(nodes, key=self._flow_ranks.__getitem__)

    @cached_property
    def _flow_ranks(self) -> Mapping[Node, int]:
        return {node: rank for rank, node in enumerate(self.in_flow_order)}

    @cached_property
    def _seen_edges(self) -> tuple[Sequence[Sequence[int]], Sequence[Sequence[int]]]:
        """Predecessors and successors as TIDL sees them: without what only a body reads."""
        blind = (
            replace(self, nodes=tuple(replace(n, captured=()) for n in self.nodes))
            if self.captured
            else self
        )
        return blind.predecessors, blind.successors

    def upstream(self, nodes: Iterable[Node], short_of: Collection[str] = ()) -> set[int]:
        """The nodes and their ancestors, by the edges that TIDL sees, short of some operators."""
        before, _ = self._seen_edges
        if not short_of:
            return _reach(nodes, before.__getitem__)
        return _reach(nodes, lambda i: [n for n in before[i] if self.nodes[n].op not in short_of])

    def needed_for(self, tensors: Iterable[str]) -> set[int]:
        """The nodes that compute them, with those that only a body reads."""
        start = (self.producers[name] for name in tensors if name in self.producers)
        return _reach(start, self.predecessors.__getitem__)

    def downstream(self, nodes: Iterable[Node]) -> set[int]:
        """The nodes and their descendants, by the edges that TIDL sees."""
        return _reach(nodes, self._seen_edges[1].__getitem__)

    def connected_parts(self, nodes: Sequence[Node]) -> Iterator[set[Node]]:
        """Those of the nodes that reach each other without leaving them, in either direction."""
        left = {node.index for node in nodes}

        def neighbours(index: int) -> set[int]:
            return left.intersection((*self.predecessors[index], *self.successors[index]))

        for node in nodes:
            if node.index in left:
                part = _reach([node], neighbours)
                left -= part
                yield {self.nodes[index] for index in part}

    def title(self, node: Node, width: int | None = None) -> str:
        """How a message refers to a node. `width` shortens its name."""
        label = shortened(node.short_name, width) if width else node.short_name
        return f"{node.index}:{node.op} {label}".rstrip() if self.format == "tflite" else label


def per_graph(compute: Callable[[Graph], T]) -> Callable[[Graph], T]:
    """Keeps a function's result for as long as the graph lives."""
    results: WeakKeyDictionary[Graph, T] = WeakKeyDictionary()

    @wraps(compute)
    def kept(graph: Graph) -> T:
        if graph not in results:
            results[graph] = compute(graph)
        return results[graph]

    return kept


def _reach(start: Iterable[Node], neighbours: Callable[[int], Iterable[int]]) -> set[int]:
    reached: set[int] = set()
    pending = [node.index for node in start]
    while pending:
        if (index := pending.pop()) not in reached:
            reached.add(index)
            pending += neighbours(index)
    return reached
