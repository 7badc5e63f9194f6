"""A model as a list of stages: each is a layer, or a part of one, whose result TIDL rounds."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray
from onnx import ModelProto, NodeProto, helper, numpy_helper

from tidlcheck.cost.sizes import macs_by_node
from tidlcheck.execute.weight_store import WeightStore
from tidlcheck.graph import Node
from tidlcheck.layers.affine import AffineStep, is_affine, scales_and_shifts
from tidlcheck.layers.imported import Imported, import_of
from tidlcheck.layers.layer import Layer
from tidlcheck.load.onnx import protos
from tidlcheck.nodes.context import Context
from tidlcheck.nodes.operands import Undetermined

Array = NDArray[Any]
KEEP_THEIR_SCALE = ("reshape", "copy", "max-pool", "resize")
_IDENTITY = np.array([[1.0], [0.0]])


@dataclass(eq=False)
class Stage:
    layer: Layer
    kind: str  # one of the layers' kinds
    op: str  # of its main node; for a pattern, Silu or Gelu
    nodes: list[NodeProto]  # of the draft, in flow order
    main: NodeProto
    inputs: list[str]  # variables
    outputs: list[str]
    bits: int  # of its outputs
    weight_bits: int
    bounds: tuple[float, float] | None = None  # of the Relu or Clip that ends it
    ends_in_clip: bool = False
    changes_width: bool = False
    # The affine steps around its main node, as a row of scales and a row of shifts.
    before: Array = field(default_factory=lambda: _IDENTITY)
    after: Array = field(default_factory=lambda: _IDENTITY)
    bias_node: NodeProto | None = None  # the Add that has merged into a MatMul
    readers: list["Stage"] = field(default_factory=list)
    leaves: bool = False


@dataclass(frozen=True)
class SubgraphInput:
    """An input of a subgraph, which is rounded too."""

    name: str
    bits: int
    readers: Sequence[Stage]


@dataclass(frozen=True)
class SubgraphStages:
    """A subgraph."""

    entries: Sequence[SubgraphInput]
    stages: Sequence[Stage]
    nodes: Sequence[NodeProto]
    source: Mapping[str, str]  # the tensors that reach a stage through nodes that make no layer


class SimulatedModel:
    """A copy of a normalized model, in which each stage's result is a tensor. It can be added to."""

    def __init__(self, source: ModelProto, store: WeightStore, context: Context) -> None:
        self.model, self._store, self.context = protos.copy_of(source), store, context
        self.opset = protos.opset_of(source)
        self.nodes = list(protos.copy_of(source).graph.node)
        self._constants = protos.constants_of(self.model.graph)
        self._made: dict[str, Array] = {}
        self._by_output = {name: node for node in self.nodes for name in node.output}
        self._before: dict[int, list[NodeProto]] = {}
        self._after: dict[int, list[NodeProto]] = {}
        self.unsimulated: list[Layer] = []
        self._needed = context.graph.needed_for(context.graph.outputs)
        self.pieces = [self._piece(import_of(context, s)) for s in context.placement.subgraphs]

    @cached_property
    def stages(self) -> list[Stage]:
        return [stage for piece in self.pieces for stage in piece.stages]

    def values(self, name: str) -> Array | None:
        """Of a float constant."""
        tensor = self._constants.get(name)
        values = self._store.values(tensor) if tensor else self._made.get(name)
        return values if values is not None and values.dtype.kind == "f" and values.size else None

    def constant(self, values: Any) -> str:
        name = f"tidlcheck/constant{len(self._made)}"
        self._made[name] = np.asarray(values, np.float32)
        return name

    def insert(
        self, node: NodeProto, *, before: NodeProto | None = None, after: NodeProto | None = None
    ) -> NodeProto:
        (self._before if before else self._after).setdefault(id(before or after), []).append(node)
        return node

    def finished(self, watched: Sequence[str]) -> ModelProto:
        """With the watched tensors as its outputs."""
        model, graph = protos.copy_of(self.model), self.model.graph
        nodes = [each for node in self.nodes for each in self.around(node)]
        protos.replace_all(model.graph.node, nodes)
        made = {name for node in nodes for name in node.output}
        outputs = [name for name in dict.fromkeys(watched) if name in made]
        protos.replace_all(
            model.graph.output, [helper.make_empty_tensor_value_info(n) for n in outputs]
        )
        read = {name for node in nodes for name in (*node.input, *protos.captured_by(node))}
        kept = [tensor for tensor in graph.initializer if tensor.name in read]
        added = [numpy_helper.from_array(v, name) for name, v in self._made.items() if name in read]
        protos.replace_all(model.graph.initializer, kept + added)
        return model

    def around(self, node: NodeProto) -> Iterator[NodeProto]:
        """The node, and those that were inserted beside it."""
        for each in self._before.get(id(node), ()):
            yield from self.around(each)
        yield node
        for each in self._after.get(id(node), ()):
            yield from self.around(each)

    def _piece(self, imported: Imported) -> SubgraphStages:
        graph, wiring = self.context.graph, imported.final_wiring

        def is_float(name: str) -> bool:
            return graph.tensors[name].dtype in ("float32", None)

        present = []
        for layer in (layer for layer in imported.layers if layer.kind != "detection"):
            if all(node.id in self._by_output for node in layer.nodes):
                present.append(layer)
            elif layer.main.index in self._needed and layer.kind not in ("reshape", "copy"):
                self.unsimulated.append(layer)
        # Only the result of an unknown layer is rounded, which is too little if it has weights.
        macs = macs_by_node(graph)
        self.unsimulated += (
            each for each in present if each.kind == "other" and macs[each.main.index]
        )
        stages = [
            stage
            for layer in present
            if any(map(is_float, layer.outputs))
            for stage in self._split(
                self._stage(imported, layer, list(filter(is_float, layer.outputs)))
            )
        ]
        readers: dict[str, list[Stage]] = {}
        for stage in stages:
            for name in stage.inputs:
                readers.setdefault(name, []).append(stage)
        for stage in stages:
            stage.readers = [reader for name in stage.outputs for reader in readers.get(name, ())]
            stage.leaves = any(map(wiring.leaves, stage.outputs))
        members = [node for node in imported.subgraph.nodes if node.id in self._by_output]
        return SubgraphStages(
            [
                SubgraphInput(n, imported.widths.of_tensor(n), readers.get(n, ()))
                for n in imported.subgraph.inputs
            ],
            stages,
            [
                *(self._by_output[n.id] for n in members),
                *(n for stage in stages for n in stage.nodes),
            ],
            {name: wiring.source(name) for node in members for name in node.inputs},
        )

    def _stage(self, imported: Imported, layer: Layer, outputs: list[str]) -> Stage:
        wiring, widths = imported.final_wiring, imported.widths
        nodes = [node for node in layer.nodes if node is not wiring.folded_pad(layer.main)]
        ops = {node.op for node in nodes}
        pattern = "Gelu" if "Erf" in ops else "Silu" if "Sigmoid" in ops else ""
        stage = Stage(
            layer,
            layer.kind,
            pattern if layer.kind == "table" and len(nodes) > 1 and pattern else layer.main.op,
            [self._by_output[node.id] for node in nodes],
            self._by_output[layer.main.id],
            list(layer.inputs),
            outputs,
            widths.of_tensor(layer.outputs[0]),
            widths.of_weights(layer),
        )
        stage.changes_width = any(widths.of_tensor(name) != stage.bits for name in layer.inputs)
        if nodes[-1].op in ("Relu", "Clip"):
            stage.ends_in_clip, stage.bounds = nodes[-1].op == "Clip", self._bounds(stage.nodes[-1])
            nodes.pop()

        def stacked(steps: Sequence[Node]) -> Array:
            return np.array(scales_and_shifts(wiring, AffineStep(tuple(steps), None, None))).T

        try:
            if layer.kind == "affine":
                stage.after = stacked(nodes)
                self._as_mul_and_add(stage, len(nodes))
            elif layer.kind in ("convolution", "deconvolution"):
                place = nodes.index(layer.main)
                steps = [n for n in nodes[place + 1 :] if is_affine(wiring.view(n))]
                stage.before, stage.after = stacked(nodes[:place]), stacked(steps)
            elif layer.kind == "dense" and nodes[-1].op == "Add":
                stage.bias_node = stage.nodes[len(nodes) - 1]
        except Undetermined:  # its constants are not at hand, so only its result is rounded
            stage.kind = "other"
            self.unsimulated.append(layer)
        return stage

    def _bounds(self, node: NodeProto) -> tuple[float, float]:
        def bound(position: int, name: str, default: float) -> float:
            values = self.values(node.input[position]) if position < len(node.input) else None
            return float(
                protos.attribute_of(node, name, default) if values is None else values.flat[0]
            )

        return (
            (0.0, np.inf)
            if node.op_type == "Relu"
            else (bound(1, "min", -np.inf), bound(2, "max", np.inf))
        )

    def _as_mul_and_add(self, stage: Stage, steps: int) -> None:
        """The run of steps becomes one Mul, which is the main node, and one Add."""
        if not steps:
            return
        last, graph = stage.nodes[steps - 1], self.context.graph
        rank = len(graph.tensors[stage.inputs[0]].shape or ())
        has_norm = any(node.op_type == "BatchNormalization" for node in stage.nodes)
        shape = (-1, *[1] * (rank - 2 if has_norm else 2)) if stage.after.shape[1] > 1 else ()
        scale, shift = (self.constant(row.reshape(shape)) for row in stage.after)
        scaled = f"{last.output[0]}/scaled"
        stage.main = self.insert(
            helper.make_node("Mul", [stage.inputs[0], scale], [scaled]), before=last
        )
        last.CopyFrom(helper.make_node("Add", [scaled, shift], last.output[:1]))
        stage.op, stage.bias_node, stage.nodes = (
            "Mul",
            last,
            [stage.main, *stage.nodes[steps - 1 :]],
        )

    def _split(self, stage: Stage) -> list[Stage]:
        """Some nodes make several layers."""
        node, name = stage.main, stage.main.output[0]

        def part(kind: str, made: NodeProto, inputs: list[str]) -> Stage:
            return Stage(
                stage.layer,
                kind,
                made.op_type,
                [made],
                made,
                inputs,
                [made.output[0]],
                stage.bits,
                stage.weight_bits,
            )

        if stage.kind == "elementwise" and stage.op == "Div" and self.values(node.input[1]) is None:
            inverse = self.insert(
                helper.make_node("Reciprocal", node.input[1:], [f"{name}/inverse"]), before=node
            )
            node.op_type, node.input[1] = "Mul", inverse.output[0]
            inputs = (
                [*stage.inputs[:-1], inverse.output[0]]
                if len(stage.inputs) > 1
                else [inverse.output[0]]
            )
            return [
                part("table", inverse, stage.inputs[-1:]),
                replace(stage, op="Mul", inputs=inputs),
            ]
        gain = self.values(node.input[1]) if stage.op == "LayerNormalization" else None
        if gain is None or len(node.output) > 1:
            return [stage]
        stages = [replace(stage, outputs=[f"{name}/normal"])]
        operands = [pair for pair in zip(("Mul", "Add"), node.input[1:], strict=False) if pair[1]]
        node.input[1:], node.output[0] = [self.constant(np.ones_like(gain))], stages[0].outputs[0]
        for place, (op, operand) in enumerate(operands, start=1):
            last = stages[-1]
            result = name if place == len(operands) else f"{name}/scaled"
            made = self.insert(
                helper.make_node(op, [last.outputs[0], operand], [result]), after=last.main
            )
            stages.append(part("elementwise", made, last.outputs))
        return stages
