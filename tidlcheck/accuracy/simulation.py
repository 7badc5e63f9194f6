"""Calibrates and runs a model as TIDL would, under any of its options."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from onnx import ModelProto

from tidlcheck import isolated
from tidlcheck.accuracy.measuring import Noise, Part, Range
from tidlcheck.accuracy.quantising import KEEP_THEIR_SCALE, Quantiser, unrounded
from tidlcheck.accuracy.scheme import Scheme, scheme_of
from tidlcheck.accuracy.stages import Draft, Stage
from tidlcheck.detect.families import recognise
from tidlcheck.errors import ModelError
from tidlcheck.execute.frames import Frames
from tidlcheck.execute.weight_store import WeightStore
from tidlcheck.graph import Graph
from tidlcheck.partition.engine import partition
from tidlcheck.partition.results import Partition


@dataclass(frozen=True)
class Output:
    name: str
    noise: Noise
    parts: Mapping[str, Noise]  # the inputs of a Concat that makes it

    @property
    def worst(self) -> float | None:
        known = (noise.decibels for noise in (self.noise, *self.parts.values()))
        return min((ratio for ratio in known if ratio is not None), default=None)


@dataclass(frozen=True, eq=False)
class Run:
    options: Mapping[str, object]  # beyond the user's
    partition: Partition
    scheme: Scheme
    outputs: Sequence[Output]
    stages: Sequence[Stage]
    ratios: Mapping[str, float]  # of the stages' results, by tensor; if they were asked for
    quantiser: Quantiser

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
        self._model, self._store, self._placed, self._calibration = (
            model,
            store,
            placed,
            calibration,
        )
        self.ranges: dict[str, Range] = {}  # in float
        computed = {name for node in model.graph.node for name in node.output}
        # Normalizing may fold a tensor into a constant, or move a Concat and rename its result.
        self._judged = {
            name: [part for part in _parts(placed.graph, name) if part.tensor in computed]
            for name in _judged_tensors(placed)
        }

    def placed_with(self, options: Mapping[str, object]) -> Partition:
        placed = self._placed
        return partition(placed.graph, placed.target.with_options(options)) if options else placed

    def run(
        self, options: Mapping[str, object], frames: Frames, *, with_layers: bool = False
    ) -> Run:
        placed = self.placed_with(options)
        scheme, exact = scheme_of(placed.target), self._draft(placed)
        graph = placed.graph
        entries = (entry.name for piece in exact.pieces for entry in piece.entries)
        floats = [name for name in entries if graph.tensors[name].dtype == "float32"]
        inner = [name for s in exact.stages if s.kind not in KEEP_THEIR_SCALE for name in s.outputs]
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
        parts = [*layers, *(part for parts in self._judged.values() for part in parts)]
        watched = [part.tensor for part in parts]
        paths = self._written(exact, watched, "exact"), self._written(draft, watched, "simulated")
        noises: Mapping[Part, Noise] = _call("noises", *paths, frames, parts)
        outputs = [
            Output(
                name,
                noises.get(Part(name, name), Noise()),
                {part.name: noises[part] for part in judged[1:]},
            )
            for name, judged in self._judged.items()
        ]
        ratios = {
            part.name: ratio for part in layers if (ratio := noises[part].decibels) is not None
        }
        return Run(options, placed, scheme, outputs, draft.stages, ratios, quantiser)

    def _draft(self, placed: Partition) -> Draft:
        return Draft(self._model, self._store, placed.context)

    def _quantised(
        self, placed: Partition, scheme: Scheme, ranges: Mapping[str, Range]
    ) -> tuple[Draft, Quantiser]:
        draft = self._draft(placed)
        quantiser = Quantiser(draft, scheme, ranges)
        quantiser.run()
        return draft, quantiser

    def _written(self, draft: Draft, watched: Sequence[str], name: str) -> Path:
        return self._store.write_runnable(
            draft.finished([*watched, *draft.context.graph.outputs]), name
        )


def _call(function: str, *arguments: object) -> Any:
    try:
        return isolated.call("tidlcheck.accuracy.measuring", function, *arguments)
    except isolated.HelperDied as error:
        raise ModelError("it crashes ONNX Runtime, or takes more memory than there is") from error


def _judged_tensors(placed: Partition) -> list[str]:
    """After suppression, rows cannot be paired with the float model's; so a detector's heads stand in."""
    graph, heads = placed.graph, placed.context.detector.heads
    static = [name for name in graph.outputs if graph.tensors[name].is_static]
    if len(static) == len(graph.outputs) and not heads:
        return static
    if not heads and (found := recognise(graph)):
        heads = tuple(node.id for node in found.heads)
    leaving = (
        name for s in placed.subgraphs[:1] for name in s.outputs if graph.tensors[name].is_static
    )
    return list(heads) or [*static, *leaving]


def _parts(graph: Graph, name: str) -> list[Part]:
    """The whole tensor, and then each input of the Concat that makes it."""
    parts, node = [Part(name, name)], graph.producers.get(name)
    while node and node.op in (
        "Reshape",
        "Transpose",
        "Identity",
        "Flatten",
        "Squeeze",
        "Unsqueeze",
    ):
        node = graph.producers.get(node.inputs[0])
    shapes = (
        [graph.tensors[each].shape for each in node.inputs] if node and node.op == "Concat" else []
    )
    if node and len(shapes) > 1 and all(shapes):
        axis, start = node.attributes.get("axis", 0) % len(shapes[0] or ()), 0
        for each, shape in zip(node.inputs, shapes, strict=True):
            end = start + (shape or ())[axis]
            parts.append(Part(each, node.id, axis, start, end))
            start = end
    return parts
