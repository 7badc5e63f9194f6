"""The ONNX model that simulates a quantised network. It is edited here, and decided on elsewhere."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from onnx import ModelProto, NodeProto, TensorProto, helper, numpy_helper

from tidlcheck.estimate.quantisation.rounding import Quantisation
from tidlcheck.model.graph import Graph, Node
from tidlcheck.model.onnx import protos
from tidlcheck.model.onnx.editing.weight_store import WeightStore
from tidlcheck.model.running import Runnable


def with_real_weights(graph: Graph, runnable: Runnable, store: WeightStore) -> Graph:
    """The graph with the constants of the model, which has the weights that ONNX Runtime merged."""
    if runnable.members is not None:
        return graph
    model = runnable.model
    constants = protos.constants_of(model.graph)
    inputs = {name: node.input for node in model.graph.node for name in node.output}
    tensors = dict(graph.tensors)
    for node in graph.nodes:
        for name, real in zip(node.inputs, inputs.get(node.id, ()), strict=False):
            if name and tensors[name].stored and real in constants:
                tensors[name] = tensors[name]._replace(data=partial(store.values, constants[real]))
    return replace(graph, tensors=tensors)


# Halves round up, as in TIDL, whichever way float32 has left them.
_TIE = 1e-3
ADDED = "tidlcheck/"  # begins the names of what is inserted


class Draft:
    """An ONNX model into which rounding is inserted. A node is found by its id."""

    def __init__(self, runnable: Runnable, store: WeightStore) -> None:
        self._source = source = runnable.model
        self._members = runnable.members
        self._store = store  # for its new constants
        self._nodes = list(protos.copy_of(source).graph.node)
        self._by_output = {name: node for node in self._nodes for name in node.output}
        self._last_makers = dict(self._by_output)  # with what has been put after them
        self._constants: list[TensorProto] = []
        self._before: dict[int, list[NodeProto]] = {}
        self._after: dict[int, list[NodeProto]] = {}

    def computes(self, name: str) -> bool:
        return name in self._by_output

    def has(self, node: Node) -> bool:
        return any(map(self.computes, self._outputs_for(node)))

    def _outputs_for(self, node: Node) -> Sequence[str]:
        if self._members is None or node.id.startswith(ADDED):
            return (node.id,)
        return self._members.get(node.id, ())

    def _main(self, node: Node) -> NodeProto:
        return self._by_output[self._outputs_for(node)[0]]

    def inputs_of(self, node: Node) -> Sequence[str]:
        return self._main(node).input

    def constant(self, values: Any) -> str:
        name = f"{ADDED}constant{len(self._constants)}"
        tensor = numpy_helper.from_array(np.asarray(values, np.float32), name)
        self._constants.append(self._store.add(tensor))
        return name

    def set_input(self, node: Node, position: int, name: str) -> None:
        inputs = self._main(node).input
        inputs.extend([""] * (position + 1 - len(inputs)))
        inputs[position] = name

    def scale_input(self, node: Node, position: int, gain: float) -> None:
        scaled = self.add_before(node, "Mul", [self.inputs_of(node)[position], self.constant(gain)])
        self.set_input(node, position, scaled)

    def add_before(
        self, node: Node, op: str, inputs: Sequence[str], name: str = "", **attributes: Any
    ) -> str:
        """Inserts a node, and gives its output."""
        made = self._make(op, inputs, name, **attributes)
        self._before.setdefault(id(self._main(node)), []).append(made)
        return made.output[0]

    def largest_before(self, node: Node, source: str) -> str:
        """Inserts the maximum along the last axis."""
        if protos.opset_of(self._source) < 18:
            return self.add_before(node, "ReduceMax", [source], axes=[-1])
        axes = self.add_before(node, "Cast", [self.constant([-1])], to=TensorProto.INT64)
        return self.add_before(node, "ReduceMax", [source, axes])

    def add_copy_before(self, node: Node, name: str) -> None:
        self.add_before(node, self._main(node).op_type, self.inputs_of(node), name)
        self._by_output[name].attribute.extend(self._main(node).attribute)

    def replace(self, node: Node, op: str, inputs: Sequence[str]) -> None:
        proto = self._main(node)
        proto.CopyFrom(helper.make_node(op, list(inputs), proto.output[:1]))

    def drop_activation(self, node: Node) -> None:
        """Takes out the Relu or the Clip that the node is, or ends in."""
        proto = self._by_output[node.outputs[0]]
        if proto.op_type in ("Relu", "Clip"):
            proto.CopyFrom(helper.make_node("Identity", proto.input[:1], proto.output[:1]))

    def clip_before(self, node: Node, source: str, low: float, high: float) -> str:
        made = self._clip(source, low, high)
        self._before.setdefault(id(self._main(node)), []).append(made)
        return made.output[0]

    def round_output(self, name: str, quantisation: Quantisation) -> None:
        self._follow(name, lambda source: self._rounding(source, quantisation))

    def truncate_output(self, name: str, quantisation: Quantisation) -> None:
        """Makes integers as a cast in C does: with the zero point added, and towards 0."""

        def truncation(source: str) -> list[NodeProto]:
            zero = self.constant(quantisation.zero_point)
            nodes = [self._make("Mul", [source, self.constant(quantisation.scale)])]
            nodes.append(self._clip(nodes[-1].output[0], *quantisation.ends))
            nodes.append(self._make("Add", [*nodes[-1].output, zero]))
            nodes.append(self._make("Cast", nodes[-1].output, to=TensorProto.INT32))
            nodes.append(self._make("Cast", nodes[-1].output, to=TensorProto.FLOAT))
            nodes.append(self._make("Sub", [*nodes[-1].output, zero]))
            step = self.constant(1 / quantisation.scale)
            return [*nodes, self._make("Mul", [*nodes[-1].output, step])]

        self._follow(name, truncation)

    def scale_output(self, name: str, gain: float) -> None:
        self._follow(name, lambda source: [self._make("Mul", [source, self.constant(gain)])])

    def clip_output(self, name: str, low: float, high: float) -> None:
        self._follow(name, lambda source: [self._clip(source, low, high)])

    def _follow(self, name: str, by: Callable[[str], list[NodeProto]]) -> None:
        """Puts nodes after a result, the last of which takes its name."""
        proto = self._last_makers.get(name) or self._by_output[name]
        unrounded = f"{name}/unrounded{len(self._by_output)}"
        proto.output[list(proto.output).index(name)] = unrounded
        nodes = by(unrounded)
        nodes[-1].output[0] = name
        self._last_makers[name] = nodes[-1]
        self._after.setdefault(id(proto), []).extend(nodes)

    def round_input(self, name: str, readers: Iterable[Node], quantisation: Quantisation) -> str:
        """Rounds a tensor only for these nodes and those added beside them, and gives what they now read."""
        own = {
            id(self._by_output.get(name)) for node in readers for name in self._outputs_for(node)
        }
        members = (each for node in self._nodes if id(node) in own for each in self._around(node))
        if reading := [node for node in members if name in node.input]:
            nodes = self._rounding(name, quantisation)
            for node in reading:
                node.input[:] = [
                    nodes[-1].output[0] if each == name else each for each in node.input
                ]
            self._before.setdefault(id(reading[0]), [])[:0] = nodes
            return nodes[-1].output[0]
        return name

    def written(self, name: str) -> Path:
        """Saves it for a `StagedModel`, which declares its inputs and outputs."""
        source = self._source
        model = ModelProto(ir_version=source.ir_version, opset_import=source.opset_import)
        model.graph.node.extend(each for node in self._nodes for each in self._around(node))
        model.graph.initializer.extend((*source.graph.initializer, *self._constants))
        return self._store.write_runnable(model, name)

    def _around(self, node: NodeProto) -> Iterator[NodeProto]:
        for each in self._before.get(id(node), ()):
            yield from self._around(each)
        yield node
        for each in self._after.get(id(node), ()):
            yield from self._around(each)

    def _make(self, op: str, inputs: Sequence[str], name: str = "", **attributes: Any) -> NodeProto:
        name = name or f"{ADDED}value{len(self._by_output)}"
        self._by_output[name] = helper.make_node(op, list(inputs), [name], **attributes)
        return self._by_output[name]

    def _clip(self, source: str, low: float, high: float) -> NodeProto:
        if protos.opset_of(self._source) < 11:
            return self._make("Clip", [source], min=float(low), max=float(high))
        return self._make("Clip", [source, self.constant(low), self.constant(high)])

    def _rounding(self, source: str, quantisation: Quantisation) -> list[NodeProto]:
        scaled = self._make("Mul", [source, self.constant(quantisation.scale)])
        offset = self.constant(
            _TIE * quantisation.has_ties + (0 if quantisation.rounds_down else 0.5)
        )
        raised = self._make("Add", [scaled.output[0], offset])
        whole = self._make("Floor", raised.output)
        clipped = self._clip(whole.output[0], *quantisation.ends)
        back = self._make("Mul", [clipped.output[0], self.constant(1 / quantisation.scale)])
        return [scaled, raised, whole, clipped, back]
