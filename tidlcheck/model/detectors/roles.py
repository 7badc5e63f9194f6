"""A head's role, by where its values go. Channels and order mislead: 64 classes look like a box."""

from collections.abc import Iterator
from math import prod
from typing import Any, Literal, NamedTuple

from tidlcheck.model.detectors import walks
from tidlcheck.model.graph import Graph, Node

Role = Literal["bins", "sides", "offsets", "sigmoid", "softmax", "angle", "points", "raw"]
_CARRY = walks.MOVES | walks.PICKS | {"Concat", "GatherND", "GatherElements"}


class _Span(NamedTuple):
    """Where a head's channels lie in a tensor that it shares with others."""

    axis: int
    start: int
    end: int


def role_of(graph: Graph, head: Node) -> Role:
    readers = list(_first_computations(graph, head))
    first = {walks.op_of(node) for node in readers}

    def later(through: frozenset[str]) -> set[str]:
        return first.union(
            walks.op_of(node) for reader in readers for node in walks.ahead(graph, reader, through)
        )

    if "Softmax" in first:  # its expectation is a weighted sum
        weighted = later(walks.MOVES) & {"Conv", "MatMul", "Gemm", "Mul"}
        return "bins" if weighted and not walks.map_of(graph, head)[0] % 4 else "softmax"
    if "Cos" in later(walks.MOVES | walks.ARITHMETIC):
        return "angle"
    if first == {"Sigmoid"}:
        return "sigmoid"
    if "Exp" in later(_CARRY | walks.ARITHMETIC | {"Clip", "Min"}):
        return "offsets"
    if (
        walks.map_of(graph, head)[0] == 4
        and first
        and first <= {"Add", "Sub", "Relu"} | ({"Mul", "Neg"} if "Add" in first else set())
    ):
        return "sides"
    return "points" if first & walks.ARITHMETIC else "raw"


def _first_computations(graph: Graph, head: Node) -> Iterator[Node]:
    """The nodes that first do more with the head's values than move them."""
    axis = 3 if graph.format == "tflite" else 1
    pending: list[tuple[str, _Span | None]] = [
        (walks.tensor_of(head), _Span(axis, 0, walks.map_of(graph, head)[0]))
    ]
    seen: set[str] = set()
    while pending:
        name, span = pending.pop()
        for reader in graph.consumers(name) if name not in seen else ():
            if walks.op_of(reader) in _CARRY:
                pending += _carried(graph, reader, name, span)
            elif walks.op_of(reader) != "Shape":
                yield reader
        seen.add(name)


def _carried(
    graph: Graph, node: Node, name: str, span: _Span | None
) -> Iterator[tuple[str, _Span | None]]:
    """The node's outputs that hold some of the span, and where; None once that cannot be followed."""
    op = walks.op_of(node)
    before = graph.tensors[name].shape or ()
    after = walks.shape_of(graph, node)
    if span is None or len(before) <= span.axis or not after:
        yield from ((output, None) for output in node.outputs if output)
    elif (
        op in ("Concat", "Split", "Slice")
        and len(after) == len(before)
        and after[span.axis] != before[span.axis]
    ):
        for output, offset in _offsets(graph, node, name, span.axis):
            size = (graph.tensors[output].shape or after)[span.axis]
            if offset is None:
                yield output, None
            elif max(span.start + offset, 0) < min(span.end + offset, size):
                yield output, _Span(span.axis, span.start + offset, span.end + offset)
    else:
        axis = _axis_after(graph, node, span.axis, before, after)
        yield from (
            (o, None if axis is None else span._replace(axis=axis)) for o in node.outputs if o
        )


def _offsets(graph: Graph, node: Node, name: str, axis: int) -> Iterator[tuple[str, int | None]]:
    """What each output adds to a position along the axis."""

    def size(tensor: str) -> int:
        shape = graph.tensors[tensor].shape or () if tensor else ()
        return shape[axis] if axis < len(shape) else 0

    if walks.op_of(node) == "Concat":
        yield walks.tensor_of(node), sum(map(size, node.inputs[: node.inputs.index(name)]))
    elif walks.op_of(node) == "Split":
        yield from (
            (o, -sum(map(size, node.outputs[:place]))) for place, o in enumerate(node.outputs) if o
        )
    else:
        starts: Any = walks.constant(graph, node.inputs[1]) if len(node.inputs) > 1 else None
        place = axis if graph.format == "tflite" else 0
        is_plain = starts is not None and starts.size == (
            1 if graph.format == "onnx" else len(walks.shape_of(graph, node))
        )
        yield (
            walks.tensor_of(node),
            -(int(starts.flat[place]) % max(size(name), 1)) if is_plain else None,
        )


def _axis_after(
    graph: Graph, node: Node, axis: int, before: tuple[int, ...], after: tuple[int, ...]
) -> int | None:
    if walks.op_of(node) == "Transpose":
        stored = walks.constant(graph, node.inputs[1]) if len(node.inputs) > 1 else None
        order = list(node.attributes.get("perm", ()) if stored is None else stored.ravel())
        return order.index(axis) if axis in order else None
    if walks.op_of(node) not in walks.MOVES:
        return axis if len(after) == len(before) else None
    place = prod(before[:axis]), before[axis]
    alike = (a for a, size in enumerate(after) if (prod(after[:a]), size) == place)
    return next(alike, None)
