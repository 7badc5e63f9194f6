"""Tests that a changed model computes what the original does."""

import zlib
from collections.abc import Iterable, Mapping, Sequence
from functools import reduce
from pathlib import Path
from typing import Any

from onnx import ModelProto, TensorProto, ValueInfoProto, helper

from tidlcheck.model.equality.comparison import (
    Comparison,
    OriginalFails,
    ResultFails,
    RunFails,
    Runner,
    compare,
)
from tidlcheck.model.equality.trials import Trial, Trials
from tidlcheck.model.extremes import mask_inputs
from tidlcheck.model.frames.arrays import Arrays
from tidlcheck.model.frames.inputs import inputs_of
from tidlcheck.model.frames.sets import MOST_TEST_FRAMES, FrameSource, ready
from tidlcheck.model.graph import Graph
from tidlcheck.model.onnx import protos
from tidlcheck.model.onnx.editing.weight_store import WeightStore
from tidlcheck.model.running import in_helper

# The least rounding difference can change what these pick, or round to.
_DISCONTINUOUS = (
    "ArgMax", "ArgMin", "Ceil", "Floor", "Greater", "GreaterOrEqual", "Less", "LessOrEqual",
    "NonMaxSuppression", "QuantizeLinear", "Round", "Sign", "TopK",
)  # fmt: skip
_RANDOM = (
    "RandomNormal", "RandomNormalLike", "RandomUniform", "RandomUniformLike", "Bernoulli",
    "Multinomial",
)  # fmt: skip


class Tester:
    """Tests candidate models of the store against the original."""

    def __init__(
        self, original: ModelProto, graph: Graph, store: WeightStore, given: FrameSource | None
    ) -> None:
        self._original = original
        self._store = store
        inputs = inputs_of(graph)
        self._trials = Trials(
            inputs,
            sorted(mask_inputs(graph)),
            ready(given.frames(inputs).spread(MOST_TEST_FRAMES))[0] if given else None,
        )

    def compare(self, result: ModelProto) -> Comparison:
        plain = self._run(self._original, [result], {})
        guided = (
            None if plain.failure or (plain.equal and not plain.chaotic) else self._guided(result)
        )
        return guided if guided and (guided.equal or plain.equal) else plain

    def compare_chain(self, *parts: ModelProto) -> Comparison:
        """Compares the original with parts whose outputs are each the inputs of the next."""
        return self._run(self._original, parts, {})

    def _run(
        self, original: ModelProto, results: Sequence[ModelProto], guides: Mapping[str, str]
    ) -> Comparison:
        first, *others = (
            self._store.write_runnable(_seeded(model), f"compared{number}")
            for number, model in enumerate((original, *results))
        )
        return in_helper(_compare_files, first, others, self._trials, guides)

    def _guided(self, result: ModelProto) -> Comparison | None:
        """Compare what enters each discontinuous node, and go on from the original's values."""
        infos = protos.infos_of(result.graph)
        models = (self._original, result)
        shared = set.intersection(
            *({n for node in m.graph.node for n in node.output} for m in models)
        )
        nodes = (node for node in self._original.graph.node if node.op_type in _DISCONTINUOUS)
        entering = shared.intersection(infos, (name for node in nodes for name in node.input))
        floats = (
            n for n in sorted(entering) if infos[n].type.tensor_type.elem_type == TensorProto.FLOAT
        )
        guides = {name: f"{name}/given" for name in floats}
        if not guides:
            return None
        watched, guided = map(protos.copy_of, models)
        for model in (watched, guided):
            outputs = {output.name for output in model.graph.output}
            model.graph.output.extend(infos[name] for name in guides if name not in outputs)
        guided.graph.input.extend(
            ValueInfoProto(name=new, type=infos[old].type) for old, new in guides.items()
        )
        for node in guided.graph.node:
            node.input[:] = [guides.get(name, name) for name in node.input]
        return self._run(watched, [guided], guides)


def _seeded(source: ModelProto) -> ModelProto:
    """The model with a seed on each random operator, so that both models draw the same numbers."""
    model = protos.copy_of(source)
    for node in (node for graph in protos.all_graphs(model.graph) for node in graph.node):
        if node.op_type in _RANDOM and protos.attribute_of(node, "seed") is None:
            seed = zlib.crc32("".join(node.output).encode()) % 10_000
            node.attribute.append(helper.make_attribute("seed", float(seed)))
    return model


def _compare_files(
    original: Path, results: Sequence[Path], trials: Iterable[Trial], guides: Mapping[str, str]
) -> Comparison:
    """Compares the original with results that run in a row. `guides` feeds them its own outputs."""
    from tidlcheck.model.onnx.runtime import RuntimeRefused, Session

    def runner(path: Path, error: type[RunFails]) -> Runner:
        def run(feeds: Arrays) -> Mapping[str, Any]:
            try:
                if not sessions:
                    sessions.append(Session(path))
                return sessions[0].run(dict(feeds))
            except RuntimeRefused as refusal:
                raise error("ONNX Runtime", refusal) from refusal

        sessions: list[Session] = []
        return run

    runs = [runner(path, ResultFails) for path in results]

    def in_a_row(feeds: Arrays) -> Mapping[str, Any]:
        return reduce(lambda values, run: run(values), runs, feeds)

    return compare(runner(original, OriginalFails), in_a_row, trials, guides)
