"""Calibrates and runs a model as TIDL would, under any of its options."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from onnx import ModelProto

from tidlcheck.estimate.quantisation import measuring
from tidlcheck.estimate.quantisation.draft import Draft, unrounded, with_real_weights
from tidlcheck.estimate.quantisation.grades import Grade, Output, worst_of
from tidlcheck.estimate.quantisation.measuring import Noise, Range
from tidlcheck.estimate.quantisation.parts import Part, judged_tensors, parts_of
from tidlcheck.estimate.quantisation.quantising import Quantiser
from tidlcheck.estimate.quantisation.scheme import Scheme, scheme_of
from tidlcheck.estimate.quantisation.splitting import is_in, rounding_layers
from tidlcheck.estimate.sizes import macs_by_node
from tidlcheck.model.frames.sets import Frames
from tidlcheck.model.onnx.editing.preparing import in_helper
from tidlcheck.model.onnx.editing.weight_store import WeightStore
from tidlcheck.targets.rule_files import table
from tidlcheck.tidl.network.layer import Layer
from tidlcheck.tidl.network.signs import KEEP_THEIR_SCALE
from tidlcheck.tidl.partition.engine import partition
from tidlcheck.tidl.partition.results import Partition


@dataclass(frozen=True, eq=False)
class Simulation:
    options: Mapping[str, object]  # beyond the user's
    partition: Partition
    scheme: Scheme
    outputs: Sequence[Output]
    quantisers: Sequence[Quantiser]  # one for each subgraph
    ratios: Mapping[str, float]  # of the layers' results, by tensor; if they were asked for
    unsimulated: Sequence[Layer]  # offloaded, so with any of them no output is judged

    @property
    def layers(self) -> list[Layer]:
        return [layer for quantiser in self.quantisers for layer in quantiser.network.layers]

    @property
    def grade(self) -> Grade:
        return worst_of(output.grade for output in self.outputs)

    @property
    def is_usable(self) -> bool:
        return self.grade in ("probably usable", "fine")


class Simulator:
    def __init__(
        self, model: ModelProto, store: WeightStore, checked: Partition, calibration: Frames
    ) -> None:
        self.folder = store.folder
        self.ranges: dict[str, Range] = {}  # in float
        self._model = model
        self._store = store
        self._calibration = calibration
        self._target = checked.target
        self._graph = with_real_weights(checked.graph, model, store)
        computes = Draft(model).computes
        self._parts = {
            name: [part for part in parts_of(checked.graph, name) if computes(part.tensor)]
            for name in judged_tensors(checked)
        }
        self._graded = {Part(name, name) for name in self._parts if computes(name)}
        self._graded.update(*self._parts.values())

    def run(
        self, options: Mapping[str, object], frames: Frames, *, with_layers: bool = False
    ) -> Simulation:
        placed = partition(self._graph, self._target.with_options(options))
        exact = Draft(self._model)
        networks = [rounding_layers(network, exact) for network in placed.offload.networks]
        entering = (name for network in networks for name in network.inputs)
        floats = [name for name in entering if self._graph.tensors[name].dtype == "float32"]
        layers = (layer for network in networks for layer in network.layers)
        inner = [n for layer in layers if layer.kind not in KEEP_THEIR_SCALE for n in layer.outputs]
        if missing := [name for name in (*floats, *inner) if name not in self.ranges]:
            self.ranges |= self._calibrated(exact, missing)
        draft, quantisers = self._quantised(placed, self.ranges)
        # TIDL measures again in fixed point, which matters if weights were cut.
        if any(quantiser.clamped for quantiser in quantisers):
            again = self._calibrated(draft, list(map(unrounded, inner)))
            ranges = {name: again[unrounded(name)] for name in inner}
            draft, quantisers = self._quantised(placed, self.ranges | ranges)
        watched = [Part(name, name) for name in inner if with_layers]
        names = sorted(part.tensor for part in (*watched, *self._graded))
        models = self._written(exact, names, "exact"), self._written(draft, names, "simulated")
        noises = in_helper(measuring.noises, *models, frames, self._graded, watched)
        ratios = {p.name: ratio for p in watched if (ratio := noises[p].decibels) is not None}
        unsimulated = list(self._unsimulated(placed, exact))
        outputs = list(self._outputs(placed, {} if unsimulated else noises))
        scheme = scheme_of(placed.target)
        return Simulation(options, placed, scheme, outputs, quantisers, ratios, unsimulated)

    def _calibrated(self, draft: Draft, names: Sequence[str]) -> dict[str, Range]:
        model = self._written(draft, names, "calibrated")
        return in_helper(measuring.ranges, model, self._calibration, names)

    def _quantised(
        self, placed: Partition, ranges: Mapping[str, Range]
    ) -> tuple[Draft, list[Quantiser]]:
        draft = Draft(self._model)
        quantisers = []
        for imported in placed.offload.imports:
            network = rounding_layers(imported.network, draft)
            quantisers.append(Quantiser(network, draft, scheme_of(placed.target), ranges))
            quantisers[-1].run(imported.subgraph.nodes)
        return draft, quantisers

    def _written(self, draft: Draft, watched: Iterable[str], name: str) -> Path:
        return self._store.write_runnable(draft.finished([*watched, *self._graph.outputs]), name)

    def _outputs(self, placed: Partition, noises: Mapping[Part, Noise]) -> Iterator[Output]:
        graph = self._graph
        rounded = graph.downstream(node for subgraph in placed.subgraphs for node in subgraph.nodes)
        for name, parts in self._parts.items():
            is_exact = name not in graph.producers or graph.producers[name].index not in rounded
            measured = {part.name: noises[part] for part in parts if part in noises}
            yield Output(name, noises.get(Part(name, name), Noise()), measured, is_exact)

    def _unsimulated(self, placed: Partition, draft: Draft) -> Iterator[Layer]:
        """The layers that are not simulated, or whose effect does not reach what is judged."""
        graph = self._graph
        needed = graph.needed_for(graph.outputs)
        judged = graph.needed_for(self._parts)
        for layer in (layer for network in placed.offload.networks for layer in network.layers):
            index = layer.main.index
            only_picks = layer.kind in KEEP_THEIR_SCALE or layer.function in table(
                "selecting-operators"
            )
            if index not in needed or only_picks or layer.kind == "detection":
                continue
            # Of an unknown layer only the result is rounded, which is too little if it has weights.
            hides_weights = layer.kind == "other" and macs_by_node(graph)[index]
            is_rounded = any(graph.tensors[name].dtype == "float32" for name in layer.outputs)
            if hides_weights or not is_in(draft, layer) or (is_rounded and index not in judged):
                yield layer
