"""Calibrates and runs a model as TIDL would, under any of its options."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property

from tidlcheck.estimate.quantisation.agreement import Agreement, Task
from tidlcheck.estimate.quantisation.calibrating import (
    Calibrator,
    computing_layers,
    quantise,
)
from tidlcheck.estimate.quantisation.calibration import Calibration
from tidlcheck.estimate.quantisation.draft import Draft, with_real_weights
from tidlcheck.estimate.quantisation.file_scales import round_as_in_file
from tidlcheck.estimate.quantisation.grades import USABLE, Grade, Output, worst_of
from tidlcheck.estimate.quantisation.measuring import Answers, Noise, Questions, compare
from tidlcheck.estimate.quantisation.parts import Part, judged_tensors, parts_of
from tidlcheck.estimate.quantisation.quantising import Quantised
from tidlcheck.estimate.quantisation.scheme import Scheme, scheme_of
from tidlcheck.estimate.quantisation.splitting import is_in
from tidlcheck.estimate.sizes import macs_by_node, size_in_bytes
from tidlcheck.model.frames.sets import Frames
from tidlcheck.model.graph import Graph, Node
from tidlcheck.model.onnx.editing.clips import Clips
from tidlcheck.model.onnx.editing.weight_store import WeightStore
from tidlcheck.model.running import Runnable, in_helper
from tidlcheck.targets.options import CALIBRATION_PASSES
from tidlcheck.targets.rule_files import table
from tidlcheck.tidl.network.layer import Layer
from tidlcheck.tidl.network.signs import KEEP_THEIR_SCALE
from tidlcheck.tidl.nodes.operands import DEQUANTIZE
from tidlcheck.tidl.partition.engine import partition
from tidlcheck.tidl.partition.results import Partition


@dataclass(frozen=True, eq=False)
class Compile:
    """The model as TIDL would compile it under some options."""

    options: Mapping[str, object]  # beyond the user's
    partition: Partition
    calibrations: Sequence[Calibration]  # one for each subgraph
    clips: Clips = field(default_factory=dict)  # bounds that were moved
    is_sketch: bool = False  # it was not calibrated under these options

    @cached_property
    def scheme(self) -> Scheme:
        return scheme_of(self.partition.target)

    @property
    def is_calibrated(self) -> bool:
        return self.partition.offload.is_calibrated


@dataclass(frozen=True, eq=False)
class Simulation:
    compile: Compile
    outputs: Sequence[Output]
    agreements: Sequence[Agreement]
    quantised: Sequence[Quantised]  # one for each subgraph
    ratios: Mapping[str, float]  # of the layers' results, by tensor; if they were asked for
    unsimulated: Sequence[Layer]  # offloaded, so with any of them no output is judged
    doubled: Sequence[Layer]  # their Clip lets values pass that it cuts in float

    @property
    def layers(self) -> list[Layer]:
        return [layer for each in self.quantised for layer in each.network.layers]

    @property
    def grade(self) -> Grade:
        return worst_of(output.grade for output in self.outputs)

    @property
    def is_usable(self) -> bool:
        return self.grade in USABLE and not self.doubled

    @property
    def is_promising(self) -> bool:
        return all(output.is_promising for output in self.outputs) and not self.doubled


class Simulator:
    def __init__(
        self,
        model: Runnable,
        in_onnx: Graph,
        store: WeightStore,
        checked: Partition,
        calibration: Frames,
        tasks: Sequence[Task],
    ) -> None:
        """`in_onnx` is the graph of `model`: for a TFLite file, not that of the partition."""
        self.folder = store.folder
        self.is_of_twin = model.is_twin
        self.calibrator = Calibrator(model, store, calibration)
        self._target = checked.target
        self._tensors = in_onnx.tensors
        self._graph = with_real_weights(checked.graph, model, store)
        exact = self.calibrator.new_draft("exact")
        self._round_as_in_file(exact, checked.graph.nodes)
        self._exact = exact.written("exact")
        self._computes = exact.computes
        self._tasks = [task for task in tasks if all(map(exact.computes, task.outputs))]
        self._parts = {
            name: [part for part in parts_of(in_onnx, name) if exact.computes(part.tensor)]
            for name in judged_tensors(checked, in_onnx.tensors)
        }
        self._graded = {Part(name, name) for name in self._parts if exact.computes(name)}
        self._graded.update(*self._parts.values())

    def _round_as_in_file(self, draft: Draft, nodes: Iterable[Node]) -> None:
        made = (name for node in nodes for name in node.outputs if name)
        round_as_in_file(draft, (self._graph.tensors[name] for name in made))

    def compile(self, options: Mapping[str, object], clips: Clips | None = None) -> Compile:
        placed = self._placed(options)
        passes = placed.target.options.number(CALIBRATION_PASSES)
        calibrator = self.calibrator.with_bounds(clips) if clips else self.calibrator
        calibrator.measure_in_float(placed.offload.imports)
        states = [
            calibrator.calibrate(each, passes, clips or {}) for each in placed.offload.imports
        ]
        return Compile(options, placed, states, clips or {})

    def sketch(self, options: Mapping[str, object], clips: Clips | None = None) -> Compile:
        """A quick stand-in for a compile, with the ranges of the float pass."""
        placed = self._placed(options)
        states = [self.calibrator.start(each) for each in placed.offload.imports]
        return Compile(options, placed, states, clips or {}, is_sketch=True)

    def _placed(self, options: Mapping[str, object]) -> Partition:
        placed = partition(self._graph, self._target.with_options(options))
        self.calibrator.measure_in_float(placed.offload.imports)
        return placed

    def doubled(self, compiled: Compile) -> list[Layer]:
        """The layers whose Clip is doubled where it matters. This runs nothing."""
        return self._harmful(self._quantised(compiled)[1])

    def _harmful(self, quantised: Sequence[Quantised]) -> list[Layer]:
        def cuts_in_float(layer: Layer) -> bool:
            low, high = self.calibrator.in_float[layer.outputs[0]].extremes
            return layer.activation is not None and max(-low, high) >= 0.9 * layer.activation.high

        return [layer for each in quantised for layer in each.doubled if cuts_in_float(layer)]

    def _quantised(self, compiled: Compile) -> tuple[Draft, list[Quantised]]:
        draft = self.calibrator.new_draft("rounded")
        self._round_as_in_file(draft, compiled.partition.on_cpu)
        pairs = zip(compiled.partition.offload.imports, compiled.calibrations, strict=True)
        return draft, [
            quantise(imported, draft, state, compiled.clips) for imported, state in pairs
        ]

    def run(self, compiled: Compile, frames: Frames, *, with_layers: bool = False) -> Simulation:
        draft, quantised = self._quantised(compiled)
        shown = dict(self._shown_as(quantised)) if with_layers else {}
        read = {*shown.values(), *(part.tensor for part in self._graded)}
        read.update(name for task in self._tasks for name in task.outputs)
        sizes = {name: size_in_bytes(self._tensors[name]) for name in read}
        asked = Questions(self._graded, set(shown.values()), self._tasks, sizes)
        answers = in_helper(compare, self._exact, draft.written("rounded"), frames, asked)
        ratios = {
            n: db for n, seen in shown.items() if (db := answers.inner[seen].decibels) is not None
        }
        unsimulated = list(self._unsimulated(compiled.partition, draft))
        if unsimulated:
            answers = Answers({}, {}, ())
        outputs = list(self._outputs(compiled.partition, answers))
        return Simulation(
            compiled,
            outputs,
            answers.agreements,
            quantised,
            ratios,
            unsimulated,
            self._harmful(quantised),
        )

    def _shown_as(self, quantised: Sequence[Quantised]) -> Iterator[tuple[str, str]]:
        """Each layer's result, and the model's tensor to compare it with: the one after any pair."""
        for network in (each.network for each in quantised):
            made = (
                (self._graph.producers.get(alias), name) for alias, name in network.aliases.items()
            )
            after_pair = {name: node.id for node, name in made if node and node.op == DEQUANTIZE}
            for name in (name for layer in computing_layers(network) for name in layer.outputs):
                if self._computes(seen := after_pair.get(name, name)):
                    yield name, seen

    def _outputs(self, placed: Partition, answers: Answers) -> Iterator[Output]:
        graph, noises = self._graph, answers.graded
        rounded = graph.downstream(node for subgraph in placed.subgraphs for node in subgraph.nodes)
        for name, parts in self._parts.items():
            is_exact = name not in graph.producers or graph.producers[name].index not in rounded
            measured = {part.name: noises[part] for part in parts if part in noises}
            served = (a for a in answers.agreements if a.task.is_served_by(name))
            noise = noises.get(Part(name, name), Noise())
            yield Output(name, noise, measured, is_exact, next(served, None))

    def _unsimulated(self, placed: Partition, draft: Draft) -> Iterator[Layer]:
        """The layers that are not simulated, or whose effect does not reach what is judged."""
        graph = self._graph
        needed = graph.needed_for(graph.outputs)
        judged = graph.needed_for(self._parts)
        layers = (
            (network, layer) for network in placed.offload.networks for layer in network.layers
        )
        for network, layer in layers:
            index = layer.main.index
            only_picks = layer.kind in KEEP_THEIR_SCALE or layer.function in table(
                "selecting-operators"
            )
            if index not in needed or only_picks or layer.kind == "detection":
                continue
            # Of an unknown layer only the result is rounded, which is too little if it has weights.
            hides_weights = layer.kind == "other" and macs_by_node(graph)[index]
            is_rounded = any(graph.tensors[name].holds_reals for name in layer.outputs)
            # Weights that reach it through a Transpose have no scale here.
            hides_weights = hides_weights or any(
                graph.producers[name].index not in graph.data_nodes
                for name in layer.inputs
                if network.producer(name, "Transpose") and network.given
            )
            if hides_weights or not is_in(draft, layer) or (is_rounded and index not in judged):
                yield layer
