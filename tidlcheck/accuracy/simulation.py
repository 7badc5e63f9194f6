"""Calibrates and runs a model as TIDL would, under any of its options."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from onnx import ModelProto

from tidlcheck import isolated
from tidlcheck.accuracy.grades import Grade, Output, worst_of
from tidlcheck.accuracy.measuring import Noise, Range
from tidlcheck.accuracy.parts import Part, judged_tensors, parts_of
from tidlcheck.accuracy.quantising import Quantiser, unrounded
from tidlcheck.accuracy.scheme import Scheme, scheme_of
from tidlcheck.accuracy.stages import KEEP_THEIR_SCALE, SimulatedModel, Stage
from tidlcheck.errors import ModelError
from tidlcheck.execute.frames import Frames
from tidlcheck.execute.weight_store import WeightStore
from tidlcheck.layers.layer import Layer
from tidlcheck.partition.engine import partition
from tidlcheck.partition.results import Partition


@dataclass(frozen=True, eq=False)
class Simulation:
    options: Mapping[str, object]  # beyond the user's
    partition: Partition
    scheme: Scheme
    outputs: Sequence[Output]
    stages: Sequence[Stage]
    ratios: Mapping[str, float]  # of the stages' results, by tensor; if they were asked for
    quantiser: Quantiser
    unsimulated: Sequence[Layer]  # offloaded, so with any of them no output is judged

    @property
    def grade(self) -> Grade:
        return worst_of(output.grade for output in self.outputs)

    @property
    def is_usable(self) -> bool:
        return self.grade in ("probably usable", "fine")

    @property
    def worst(self) -> float | None:
        return min(
            (output.worst for output in self.outputs if output.worst is not None), default=None
        )


class Simulator:
    def __init__(
        self, model: ModelProto, store: WeightStore, placed: Partition, calibration: Frames
    ) -> None:
        """The model is the store's, normalized."""
        self._model, self._store = model, store
        self.folder = store.folder
        self._placed, self._calibration = placed, calibration
        self.ranges: dict[str, Range] = {}  # in float
        computed = {name for node in model.graph.node for name in node.output}
        self._judged = {
            name: [part for part in parts_of(placed.graph, name) if part.tensor in computed]
            for name in judged_tensors(placed)
        }
        self._wholes = [Part(name, name) for name in self._judged if name in computed]

    def placed_with(self, options: Mapping[str, object]) -> Partition:
        placed = self._placed
        return partition(placed.graph, placed.target.with_options(options)) if options else placed

    def run(
        self, options: Mapping[str, object], frames: Frames, *, with_layers: bool = False
    ) -> Simulation:
        placed = self.placed_with(options)
        scheme, exact = scheme_of(placed.target), self._draft(placed)
        graph = placed.graph
        entries = (entry.name for piece in exact.pieces for entry in piece.entries)
        floats = [name for name in entries if graph.tensors[name].dtype == "float32"]
        inner = [name for s in exact.stages if s.kind not in KEEP_THEIR_SCALE for name in s.outputs]
        for name in floats:
            # A CPU node on constants has been folded, but TIDL still takes its result as an input.
            if name not in self.ranges and (values := exact.values(name)) is not None:
                self.ranges[name] = Range()
                self.ranges[name].add(values)
        if missing := [name for name in (*floats, *inner) if name not in self.ranges]:
            path = self._written(exact, missing, "exact")
            self.ranges |= _call("ranges", path, self._calibration, missing)
        draft, quantiser = self._quantised(placed, scheme, self.ranges)
        # TIDL measures again in fixed point, which matters if weights were cut.
        if quantiser.clamped:
            raw = list(map(unrounded, inner))
            again = _call("ranges", self._written(draft, raw, "simulated"), self._calibration, raw)
            ranges = {**self.ranges, **{name: again[unrounded(name)] for name in inner}}
            draft, quantiser = self._quantised(placed, scheme, ranges)
        layers = [Part(name, name) for name in inner if with_layers]
        graded = {*self._wholes, *(part for parts in self._judged.values() for part in parts)}
        watched = [*(part.tensor for part in layers), *sorted(part.tensor for part in graded)]
        paths = self._written(exact, watched, "exact"), self._written(draft, watched, "simulated")
        noises: Mapping[Part, Noise] = _call("noises", *paths, frames, graded, layers)
        ratios = {
            part.name: ratio for part in layers if (ratio := noises[part].decibels) is not None
        }
        unsimulated = [*draft.unsimulated, *self._beyond_judged(placed, draft.stages)]
        outputs = list(self._outputs(placed, {} if unsimulated else noises))
        return Simulation(
            options, placed, scheme, outputs, draft.stages, ratios, quantiser, unsimulated
        )

    def _outputs(self, placed: Partition, noises: Mapping[Part, Noise]) -> Iterator[Output]:
        graph = placed.graph
        rounded = graph.downstream(node for subgraph in placed.subgraphs for node in subgraph.nodes)
        for name, parts in self._judged.items():
            is_exact = name not in graph.producers or graph.producers[name].index not in rounded
            measured = {part.name: noises[part] for part in parts if part in noises}
            yield Output(name, noises.get(Part(name, name), Noise()), measured, is_exact)

    def _beyond_judged(self, placed: Partition, stages: Sequence[Stage]) -> Iterator[Layer]:
        """The layers that round something after suppression, where it cannot be compared."""
        graph = placed.graph
        judged = graph.needed_for(self._judged)
        for stage in stages:
            if stage.layer.main.index not in judged and stage.kind not in KEEP_THEIR_SCALE:
                yield stage.layer

    def _draft(self, placed: Partition) -> SimulatedModel:
        return SimulatedModel(self._model, self._store, placed.context)

    def _quantised(
        self, placed: Partition, scheme: Scheme, ranges: Mapping[str, Range]
    ) -> tuple[SimulatedModel, Quantiser]:
        draft = self._draft(placed)
        quantiser = Quantiser(draft, scheme, ranges)
        quantiser.run()
        return draft, quantiser

    def _written(self, draft: SimulatedModel, watched: Sequence[str], name: str) -> Path:
        return self._store.write_runnable(
            draft.finished([*watched, *draft.context.graph.outputs]), name
        )


def _call(function: str, *arguments: object) -> Any:
    try:
        return isolated.call("tidlcheck.accuracy.measuring", function, *arguments)
    except isolated.HelperDied as error:
        raise ModelError("it crashes ONNX Runtime, or takes more memory than there is") from error
