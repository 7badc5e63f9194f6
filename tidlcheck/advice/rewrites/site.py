"""The place where a rewrite works: one node, and the nodes drafted to replace it.

Each drafted node is judged at once. If TIDL would refuse it, it is rewritten in turn, so a rewrite
can state its idea and leave axes, strides and releases to the others.
"""

import contextlib
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import count, zip_longest
from math import prod
from typing import Any, Literal, NamedTuple, TypeVar

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray

from tidlcheck.base import bounds
from tidlcheck.base.terms import Shape
from tidlcheck.model.extremes import is_moderate
from tidlcheck.model.graph import Graph, Node, Tensor
from tidlcheck.targets.catalogue import catalogue
from tidlcheck.targets.target import Target
from tidlcheck.tidl.network.imported import Offload
from tidlcheck.tidl.network.views import LayerView
from tidlcheck.tidl.nodes.context import Context, Placement, Subgraph
from tidlcheck.tidl.nodes.operands import OMITTED, Operand, Undetermined, entry, known
from tidlcheck.tidl.nodes.views import NodeView
from tidlcheck.tidl.rulebook.judge import judge, observe_offloaded

_MOST_STEPS = 200
_READABLE = {"onnx": ("float32", "int64"), "tflite": ("float32", "int32")}
Made = TypeVar("Made")
# How drafted nodes are judged: with no rewrite of their own; as parts of a LayerNorm, which some
# releases require; as parts of a pattern, which the import replaces as a whole; or with the range
# of the Q/DQ pair that follows the node.
Judging = Literal["as it is", "in a LayerNorm", "in a pattern", "with its pair"]


class NotApplicable(Exception):
    """The rewrite does not fit this node, or TIDL would refuse what it makes."""


@dataclass(frozen=True, eq=False)
class Value:
    """A tensor with a known shape."""

    operand: Operand

    @property
    def name(self) -> str:
        return self.operand.tensor.name

    @property
    def shape(self) -> Shape:
        return self.operand.tensor.shape or ()

    @property
    def rank(self) -> int:
        return len(self.shape)

    @property
    def dtype(self) -> str:
        return self.operand.tensor.dtype or "float32"


NOTHING = Value(OMITTED)
Results = Value | Sequence[Value]


class Rewrite(NamedTuple):
    name: str
    summary: str
    operators: tuple[str, ...]
    rules: tuple[str, ...]
    any_type: bool
    precedence: int
    apply: Callable[["Site"], Results]


@dataclass
class Replacement:
    """What replaces a node: `results` stand for its outputs, in order."""

    node: Node
    rewrite: Rewrite
    rewrites_for: Callable[[Collection[str], str], list[Rewrite]]  # for the new nodes, in turn
    reads_weights: bool
    # While the opset is lowered: whether the older one has an operator.
    exists: Callable[[str], bool] | None = None
    steps: list[Node] = field(default_factory=list)
    authors: dict[str, Rewrite] = field(default_factory=dict)  # of each step, by its id
    constants: dict[str, NDArray[Any]] = field(default_factory=dict)
    tensors: dict[str, Tensor] = field(default_factory=dict)
    results: tuple[str, ...] = ()
    names: Iterator[int] = field(default_factory=count)
    ms: float = 0.0  # what the new nodes would take on the C7x

    @property
    def further(self) -> list[Rewrite]:
        authors = (self.authors[step.id] for step in self.steps)
        return [author for author in authors if author is not self.rewrite]

    def drafted(self, target: Target, model: Graph) -> Offload:
        """The new nodes as a graph of their own, all offloaded."""
        nodes = tuple(replace(step, index=index) for index, step in enumerate(self.steps))
        made = {name for node in nodes for name in node.outputs}
        read = dict.fromkeys(name for node in nodes for name in node.inputs if name)
        entering = tuple(n for n in read if n not in made and not self.tensors[n].stored)
        graph = Graph(model.format, nodes, self.tensors, entering, self.results, opset=model.opset)
        subgraph = Subgraph(0, nodes, entering, tuple(n for n in self.results if n in made))
        return Offload(Context(graph, target, placement=Placement(subgraphs=(subgraph,))))

    def shape_of(self, output: str) -> NDArray[np.int64]:
        return np.array(self.tensors[output].shape, np.int64)


def require(condition: object) -> None:
    if not condition:
        raise NotApplicable


def broadcast(*shapes: Shape) -> Shape:
    """The shape that these broadcast to. numpy's function refuses huge sizes."""
    columns = [set(sizes) - {1} for sizes in zip_longest(*(s[::-1] for s in shapes), fillvalue=1)]
    require(all(len(sizes) <= 1 for sizes in columns))
    return tuple(max(sizes, default=1) for sizes in reversed(columns))


def require_few(*counts: int) -> None:
    """Refuses a count that would make a rewrite loop for long."""
    require(all(abs(count) <= bounds.MAX_POSITIONS for count in counts))


def require_room(shape: Iterable[int], dtype: DTypeLike = "float32") -> None:
    """Refuses a shape that would make a rewrite allocate much."""
    require(prod(shape) * np.dtype(dtype).itemsize <= bounds.MAX_CONSTANT_BYTES)


class Site:
    def __init__(
        self, view: NodeView, replacement: Replacement, model: Graph, chain: tuple[Rewrite, ...]
    ) -> None:
        self.view = view
        self.op = view.node.op
        self.opset = model.opset
        self.attribute = view.attribute
        self._replacement = replacement
        self._model = model
        self._chain = chain
        self._judging = frozenset[Judging]()

    def run(self) -> Sequence[Value]:
        rewriting = self._chain[-1]
        try:
            require(rewriting.any_type or self.x.dtype == "float32")
            with np.errstate(all="raise", under="ignore"):
                made = rewriting.apply(self)
        except (Undetermined, FloatingPointError) as error:
            raise NotApplicable from error
        results = [made] if isinstance(made, Value) else made
        require([value.shape for value in results] == self.output_shapes[: len(results)])
        unreplaced = filter(None, self.view.node.outputs[len(results) :])
        graph = self.view.graph
        leaving = graph.output_set | graph.captured
        require(not any(graph.consumers(name) or name in leaving for name in unreplaced))
        return results

    # What the node has

    @property
    def rules(self) -> list[str]:
        return [reason.rule for reason in judge(self.view).reasons]

    def value(self, name: str) -> Value:
        operand = self.view.context.operand(name)
        require(operand.tensor.is_static)
        return Value(operand)

    def producer(self, name: str, *operators: str) -> Node:
        node = known(self.view.graph.producers.get(name))
        require(node.op in operators and node.valid)
        return node

    def number(self, name: str) -> float:
        numbers = self.view.context.operand(name).numbers()
        require(len(numbers) == 1)
        return float(numbers[0])

    def scalar(self, position: int) -> float:
        require(self.array(position).size == 1)
        return float(self.array(position).item())

    def has(self, position: int) -> bool:
        return self.view.input(position).named

    def input(self, position: int) -> Value:
        return self.value(self.view.node.inputs[position]) if self.has(position) else NOTHING

    @property
    def x(self) -> Value:
        require(self.has(0))
        return self.input(0)

    @property
    def inputs(self) -> list[Value]:
        return [self.input(position) for position in range(len(self.view.inputs))]

    @property
    def output_shapes(self) -> list[Shape | None]:
        return [tensor.shape if tensor.is_static else None for tensor in self.view.outputs]

    @property
    def shape(self) -> Shape:
        """The shape of the first output."""
        shape = entry(self.output_shapes, 0)
        if shape is None:
            raise NotApplicable
        return shape

    def is_cut_across(self, x: Value, axis: int) -> bool:
        """Whether a Slice, Split or Gather made x, along the other one of the last two axes."""
        made = next((step for step in self._replacement.steps if x.name in step.outputs), None)
        cut = made or self._model.producers.get(x.name)
        if cut is None or cut.op not in ("Slice", "Split", "Gather"):
            return False
        before = (self._replacement.tensors if made else self._model.tensors)[
            cut.inputs[0]
        ].shape or ()
        other = -1 if axis == x.rank - 2 else -2
        return len(before) == x.rank > 1 and before[other] != x.shape[other]

    def require_sizes_fixed(self) -> None:
        """Refuses sizes that the application supplies, since they may change with each call."""
        require(set(self.view.node.inputs[1:]).isdisjoint(self._model.fed_inputs))

    def require_moderate(self) -> None:
        """Refuses huge or infinite values, which a product with 0 or a difference would spoil."""
        names = filter(None, self._replacement.node.inputs)
        require(all(is_moderate(self._model, name) for name in names))

    @property
    def lowers_opset(self) -> bool:
        return self._replacement.exists is not None

    def array(self, position: int) -> NDArray[Any]:
        return self.values(self.view.input(position).tensor)

    def values(self, tensor: Tensor) -> NDArray[Any]:
        if (
            tensor.is_large
            and not self._replacement.reads_weights
            and tensor.name in self._model.tensors
        ):
            require_room(tensor.shape or (), tensor.dtype or "float32")
            return np.broadcast_to(np.zeros((), tensor.dtype), tensor.shape or ())
        values = tensor.values()
        if values is None:
            raise NotApplicable
        return values

    def integers(
        self, position: int, attribute: str = "", default: Sequence[int] = ()
    ) -> list[int]:
        """A parameter that is an input in later opsets and an attribute in earlier ones."""
        if self.has(position):
            return [int(number) for number in self.array(position).ravel()]
        return list(self.attribute(attribute, default))

    def axis(self, default: int) -> int:
        require(self.x.rank)
        return int(self.attribute("axis", default)) % self.x.rank

    # Drafting

    def constant(self, values: ArrayLike, dtype: str = "float32") -> Value:
        require_room(np.shape(values), dtype)
        try:
            array = np.asarray(values, dtype)
        except OverflowError as error:  # a product of sizes that the model merely declares
            raise NotApplicable from error
        tensor = self._tensor(array.shape, dtype)._replace(stored=True, data=lambda: array)
        self._replacement.constants[tensor.name] = array
        return Value(
            Operand("constant", tensor, tensor, readable=dtype in _READABLE[self._model.format])
        )

    def zeros(self, shape: Shape) -> Value:
        """A weight of which only the shape matters."""
        require_room(shape)
        return self.constant(np.broadcast_to(np.float32(0), shape))

    def emit(
        self, op: str, *inputs: Value, shape: Sequence[int] | None = None, **attributes: Any
    ) -> Value:
        """Draft a node of one output. Without `shape`, the inputs broadcast."""
        shape = broadcast(*(value.shape for value in inputs)) if shape is None else shape
        return self.emit_many(op, inputs, [(tuple(shape), inputs[0].dtype)], **attributes)[0]

    def emit_with(
        self,
        op: str,
        inputs: Sequence[Value],
        attributes: Mapping[str, Any],
        shape: Shape | None = None,
    ) -> Value:
        return self.emit(op, *inputs, shape=shape, **attributes)

    def emit_many(
        self,
        op: str,
        inputs: Sequence[Value],
        outputs: Sequence[tuple[Shape, str]],
        **attributes: Any,
    ) -> Sequence[Value]:
        require(len(self._replacement.steps) < _MOST_STEPS)
        tensors = [self._tensor(tuple(map(int, shape)), dtype) for shape, dtype in outputs]
        view = self._alone(op, list(inputs), tensors, attributes)
        rules = self._objections(view)
        if not rules:
            self._replacement.steps.append(view.node)
            self._replacement.authors[view.node.id] = self._chain[-1]
            self._replacement.tensors.update(view.graph.tensors)
            return [Value(Operand("variable", tensor)) for tensor in tensors]
        require("as it is" not in self._judging)
        others = [r for r in self._replacement.rewrites_for(rules, op) if r not in self._chain]
        sites = (
            Site(view, self._replacement, self._model, (*self._chain, other)) for other in others
        )
        return self.first_of(*(site.run for site in sites))

    def emit_same_op(
        self, *inputs: Value, shape: Sequence[int] | None = None, **changes: Any
    ) -> Value:
        """The node's own operator, with other inputs or attributes; None removes one."""
        attributes = {**self.view.node.attributes, **changes}
        shape = self.shape if shape is None else shape
        return self.emit(self.op, *(inputs or self.inputs), shape=shape, **attributes)

    def emit_again(self, inputs: Sequence[Value]) -> Sequence[Value]:
        """The node as it is, with all its outputs, on other inputs."""
        outputs = [(self.value(t.name).shape, t.dtype or "float32") for t in self.view.outputs]
        return self.emit_many(self.op, inputs, outputs, **self.view.node.attributes)

    def first_of(self, *forms: Callable[[], Made]) -> Made:
        for form in forms:
            drafted = len(self._replacement.steps)
            try:
                return form()
            except NotApplicable:
                del self._replacement.steps[drafted:]
        raise NotApplicable

    @contextlib.contextmanager
    def judging(self, how: Judging) -> Iterator[None]:
        before, self._judging = self._judging, self._judging | {how}
        try:
            yield
        finally:
            self._judging = before

    def _objections(self, view: LayerView) -> list[str]:
        """The rules by which TIDL would refuse a drafted node, or compute it wrongly."""
        if self._replacement.exists:
            return [] if self._replacement.exists(view.node.op) else ["op.unsupported"]
        # What 16 bits cure is no objection, since `fix` returns the list of names.
        found = (r for r in observe_offloaded(view) if not catalogue()[r.rule].widen)
        if "with its pair" in self._judging:
            found = (r for r in found if r.rule != "quantized.range-missing")
        late = (r for r in found if catalogue()[r.rule].is_avoided(r.severity))
        return [reason.rule for reason in judge(view).reasons or late]

    def _tensor(self, shape: Shape, dtype: str) -> Tensor:
        node = self._replacement.node
        layer = node.source.layer  # a name of Keras's form keeps it
        stem = f"fix/{layer}/{node.id.rpartition('/')[2]}_" if layer else f"{node.id}/fix"
        names = (f"{stem}{number}" for number in self._replacement.names)
        name = next(name for name in names if name not in self._model.tensors)
        return Tensor(
            name, dtype, shape, read_shape=shape, written_shape=shape, listed_as_scalar=not shape
        )

    def _alone(
        self, op: str, inputs: list[Value], outputs: list[Tensor], attributes: dict[str, Any]
    ) -> LayerView:
        """A drafted node in a graph of its own, for the rows to judge."""
        while inputs[-1] is NOTHING:
            inputs.pop()
        given = ((name, value) for name, value in attributes.items() if value is not None)
        plain = {name: tuple(value) if isinstance(value, list) else value for name, value in given}
        lists = (value for value in plain.values() if isinstance(value, tuple))
        # onnx tells a list's type from its items, which a damaged attribute may not allow.
        require(all(len({isinstance(item, str) for item in items}) == 1 for items in lists))
        names = tuple(tensor.name for tensor in outputs)
        node = Node(0, names[0], "", op, tuple(value.name for value in inputs), names, "", plain)
        if op == self.op:  # its settings may need that version of a TFLite operator
            node = replace(node, version=self.view.node.version)
        # Whatever the file stores now, `fix` will store each shape.
        operands = {value.name: value.operand for value in inputs if value.name}
        for value in (v for v in inputs if v.name and v.operand.tensor.read_shape != v.shape):
            stored = value.operand.tensor._replace(read_shape=value.shape)
            operands[value.name] = replace(value.operand, tensor=stored)
        tensors = {
            tensor.name: tensor for tensor in (*(o.tensor for o in operands.values()), *outputs)
        }
        graph = Graph(self._model.format, (node,), tensors, (), names, opset=self.opset)
        variables = tuple(name for name, o in operands.items() if o.kind == "variable")
        placement = Placement(
            subgraphs=(Subgraph(0, (node,), variables, names),),
            fused=frozenset({0} if "in a pattern" in self._judging else ()),
            layernorm_parts=frozenset({0} if "in a LayerNorm" in self._judging else ()),
        )
        context = Context(graph, self.view.target, placement=placement, operands=operands)
        return LayerView(Offload(context).around(node), node)
