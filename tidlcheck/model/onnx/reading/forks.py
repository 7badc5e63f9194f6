"""Moves Transposes past nodes with several readers, as ONNX Runtime 1.15 does and newer ones do not.

The terms are those of its optimiser: a move must remove more than it adds, counting each Transpose
by its dimensions above 1. The tensors that a move makes get no shapes.
"""

from collections import defaultdict
from collections.abc import Sequence
from itertools import count
from math import prod
from typing import Any

import numpy as np
from numpy.typing import NDArray
from onnx import ModelProto, NodeProto, helper, numpy_helper

from tidlcheck.model.onnx import protos
from tidlcheck.model.onnx.reading import axis_moves
from tidlcheck.targets.rule_files import table

_UNKNOWN_RANK = 5
Order = Sequence[int]


def move_past_forks(model: ModelProto) -> None:
    if sum(node.op_type == "Transpose" for node in model.graph.node) > 1:
        _Mover(model).run()


class _Mover:
    def __init__(self, model: ModelProto) -> None:
        graph = self._graph = model.graph
        self._opset = protos.opset_of(model)
        self._passable = {*table("transposable-operators")}
        self._constants = {tensor.name: tensor for tensor in graph.initializer}
        self._shapes = {name: protos.shape_of(i) for name, i in protos.infos_of(graph).items()}
        self._kept = {output.name for output in graph.output}
        self._readers: dict[str, list[NodeProto]] = defaultdict(list)
        for node in graph.node:
            self._kept.update(protos.captured_by(node))
            for name in dict.fromkeys(node.input):
                self._readers[name].append(node)
        self._taken = {*self._shapes, *self._constants, *self._readers, *self._kept}
        self._transposes: dict[str, tuple[str, Order]] = {}  # by result: the source and the order
        self._new: set[str] = set()  # the results of Transposes that a move has put behind a node
        self._bypassed: set[str] = set()
        self._nodes: list[NodeProto] = []
        self._leading: set[str] = set()  # the tensors from which a Transpose can be reached
        self._by_fork: set[str] = set()  # those of them whose way there has a fork
        for node in reversed(graph.node):
            leading = self._leading.intersection(node.output)
            self._by_fork.update(
                n for n in leading if len(self._readers[n]) + (n in self._kept) > 1
            )
            if node.op_type == "Transpose" or (node.op_type in self._passable and leading):
                self._leading.update(node.input)
            if node.op_type in self._passable and not self._by_fork.isdisjoint(node.output):
                self._by_fork.update(node.input)

    def run(self) -> None:
        for node in list(self._graph.node):
            if node.op_type == "Transpose":
                self._visit_transpose(node)
            elif not any(self._moved(node, name) for name in list(node.input)):
                self._nodes.append(node)
        if self._bypassed:
            needed = set(self._kept)
            kept = []
            for node in reversed(self._nodes):
                is_bypassed = node.op_type == "Transpose" and node.output[0] in self._bypassed
                if not is_bypassed or node.output[0] in needed:
                    kept.append(node)
                    needed.update(node.input)
            protos.replace_all(self._graph.node, kept[::-1])

    def _visit_transpose(self, node: NodeProto) -> None:
        order = protos.attribute_of(node, "perm", ())
        if order and node.input[0] in self._new:
            node.input[0], order = self._composed(node.input[0], order)
            self._new.add(node.output[0])
            protos.replace_all(node.attribute, [helper.make_attribute("perm", order)])
        if order:
            self._transposes[node.output[0]] = node.input[0], order
        self._nodes.append(node)

    def _moved(self, node: NodeProto, name: str) -> bool:
        """Moves the Transpose that makes `name` behind the node, if 1.15 would."""
        is_left_to_us = name in self._new or not self._by_fork.isdisjoint(node.output)
        if name not in self._transposes or node.op_type not in self._passable or not is_left_to_us:
            return False
        order = self._transposes[name][1]
        move = axis_moves.move_of(node, order, self._opset, self._constants)
        data = list(node.input[: move.data_inputs]) if move else []
        if not move or name not in data or not all(self._can_turn(each, order) for each in data):
            return False
        cost = sum(self._cost(each, order) for each in data)
        if cost < 0 and self._leading.isdisjoint(node.output):
            cost += max(map(self._rank, node.output))
        if cost >= 0:
            return False
        node.input[: len(data)] = [self._turned(each, np.argsort(order).tolist()) for each in data]
        move.apply(node, self._stored)
        self._nodes.append(node)
        for place, result in enumerate(node.output):
            if result and list(move.order) != sorted(move.order):
                node.output[place] = self._fresh(result)
                self._add_transpose(node.output[place], move.order, result)
                self._bypassed.add(result)
                self._new.add(result)
        return True

    def _rank(self, name: str) -> int:
        shape = self._shapes.get(name)
        return _UNKNOWN_RANK if shape is None else sum(size != 1 for size in shape)

    def _cost(self, name: str, order: Order) -> int:
        if name in self._constants:
            return 0
        if name not in self._transposes:
            return self._rank(name)
        handled = {*self._passable, "Transpose", "Reshape"}
        goes = name not in self._kept and all(n.op_type in handled for n in self._readers[name])
        return -self._rank(name) if goes and list(self._transposes[name][1]) == list(order) else 0

    def _can_turn(self, name: str, order: Order) -> bool:
        if constant := self._constants.get(name):
            is_readable = prod(constant.dims) == 1 or protos.values_of(constant) is not None
            return is_readable and len(constant.dims) <= len(order)
        if name in self._transposes:
            return len(self._transposes[name][1]) == len(order)
        return len(self._shapes.get(name) or ()) == len(order)

    def _turned(self, name: str, order: Order) -> str:
        """The tensor transposed, which mostly undoes the Transpose that made it."""
        if constant := self._constants.get(name):
            values = protos.values_of(constant) if prod(constant.dims) != 1 else None
            if values is None:
                return name
            lifted = values.reshape((1,) * (len(order) - values.ndim) + values.shape)
            return self._stored(name, lifted.transpose(order))
        source, order = self._composed(name, order) if name in self._transposes else (name, order)
        if list(order) == sorted(order):
            return source
        return self._add_transpose(source, order, self._fresh(name))

    def _composed(self, name: str, then: Order) -> tuple[str, Order]:
        source, first = self._transposes[name]
        self._bypassed.add(name)
        return source, [first[axis] for axis in then]

    def _add_transpose(self, source: str, order: Order, result: str) -> str:
        name = self._fresh(f"{result}/Transpose")
        self._nodes.append(helper.make_node("Transpose", [source], [result], name, perm=order))
        self._transposes[result] = source, order
        return result

    def _stored(self, like: str, values: NDArray[Any]) -> str:
        self._graph.initializer.append(numpy_helper.from_array(values, self._fresh(like)))
        return self._graph.initializer[-1].name

    def _fresh(self, like: str) -> str:
        name = next(n for n in (f"{like}/moved{i or ''}" for i in count()) if n not in self._taken)
        self._taken.add(name)
        return name
