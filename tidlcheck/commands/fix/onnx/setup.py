"""Reads an ONNX model for `fix`, and makes the changes that come before the search."""

from collections.abc import Sequence
from pathlib import Path

from onnx import ModelProto

from tidlcheck.advice.recipe import recipe_for
from tidlcheck.advice.remedies import has_halves
from tidlcheck.base.outputs import Output
from tidlcheck.base.words import dims
from tidlcheck.commands.fix.candidate import Candidate, Change
from tidlcheck.commands.fix.onnx.evaluator import OnnxEvaluator
from tidlcheck.commands.fix.setup import Setup
from tidlcheck.findings.analysis import Analysis
from tidlcheck.model.frames.sets import FrameSource
from tidlcheck.model.onnx import protos, shapes
from tidlcheck.model.onnx.editing.pairs import rejoined, with_raw_integers
from tidlcheck.model.onnx.editing.saving import save_model
from tidlcheck.model.onnx.editing.weight_store import WeightStore, read_whole
from tidlcheck.model.onnx.editing.widening import widened
from tidlcheck.model.onnx.reading.sources import store_sources
from tidlcheck.model.onnx.tester import Tester
from tidlcheck.model.running import require_fixed_sizes
from tidlcheck.targets.target import Target


def set_up(
    before: Sequence[Analysis],
    targets: Sequence[Target],
    output: Output,
    scratch: Path,
    inputs: FrameSource | None,
    most_cpu_nodes: int | None,
) -> Setup[ModelProto]:
    path, graph = Path(before[0].path), before[0].graph
    store = WeightStore(scratch)
    original = read_whole(path, graph, store)
    sized, first_changes = _with_input_shapes(original, targets[0])
    if any(tensor.in_int32_data for tensor in graph.tensors.values()):
        sized = with_raw_integers(sized)
        first_changes.append(Change("Stored the quantised weights as raw data"))
    recipes = list(map(recipe_for, before))
    evaluators = [
        OnnxEvaluator(sized, target.with_options(recipe), store, most_cpu_nodes)
        for target, recipe in zip(targets, recipes, strict=True)
    ]
    plain = evaluators[0].start.after(*first_changes)
    require_fixed_sizes(path, plain.analysis.graph)
    start = _in_float32(plain, evaluators[0])

    def save(model: ModelProto, place: Path) -> None:
        store_sources(model.graph, original.graph)
        save_model(store, rejoined(model), output, place, external=bool(graph.data_files))

    tester = Tester(start.model, start.analysis.graph, store, inputs)
    return Setup(evaluators, recipes, plain, start, tester, save)


def _with_input_shapes(original: ModelProto, target: Target) -> tuple[ModelProto, list[Change]]:
    model = protos.copy_of(original)
    shapes.set_input_shapes(model, target.input_shapes)
    return model, [
        Change(f"Fixed the input {new.name} at {dims(protos.shape_of(new))}")
        for old, new in zip(original.graph.input, model.graph.input, strict=True)
        if old != new
    ]


def _in_float32(start: Candidate[ModelProto], evaluator: OnnxEvaluator) -> Candidate[ModelProto]:
    findings = (finding for finding in start.analysis.findings if finding.severity != "note")
    if not any(has_halves(start.analysis.graph, node) for f in findings for node in f.nodes):
        return start
    summary = (
        "Turned float16 into float32, in the inputs and outputs too. "
        "This is not exact, since less is rounded, and so it is not tested"
    )
    change = Change(summary, exact=False)
    return evaluator.evaluate(widened(start.model, evaluator.store), start).after(change)
