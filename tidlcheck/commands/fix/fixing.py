"""The whole of `fix`: change, test, and only then write."""

import shutil
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import NamedTuple

from onnx import ModelProto

from tidlcheck.advice.recipe import recipe_for
from tidlcheck.advice.remedies import has_halves
from tidlcheck.base.files import scratch_folder
from tidlcheck.base.outputs import Output
from tidlcheck.base.words import dims, some, two_digits
from tidlcheck.commands.fix.candidate import Candidate, Change, merged
from tidlcheck.commands.fix.evaluator import Evaluator
from tidlcheck.commands.fix.search import Progress, plan_for
from tidlcheck.commands.fix.sharing import shared_result
from tidlcheck.findings.analysis import Analysis
from tidlcheck.model.frames.sets import FrameSource
from tidlcheck.model.onnx import protos, shapes
from tidlcheck.model.onnx.editing.pairs import rejoined, with_raw_integers
from tidlcheck.model.onnx.editing.preparing import require_editable, require_fixed_sizes
from tidlcheck.model.onnx.editing.saving import save_model
from tidlcheck.model.onnx.editing.weight_store import WeightStore, read_whole
from tidlcheck.model.onnx.editing.widening import widened
from tidlcheck.model.onnx.equality.comparison import Comparison
from tidlcheck.model.onnx.equality.tester import Tester
from tidlcheck.model.onnx.reading.sources import store_sources
from tidlcheck.pipeline import analyse, errors_named_after
from tidlcheck.targets.target import Target


@dataclass(frozen=True)
class OnTarget:
    before: Analysis
    after: Analysis | None = None  # under `options`; None if the test failed
    options: Mapping[str, object] = field(default_factory=dict)  # to add to the user's


class Fixed(NamedTuple):
    results: Sequence[OnTarget]
    written: bool
    changes: Sequence[Change]
    comparison: Comparison | None  # None if there was nothing to test
    cautions: Sequence[str] = ()

    @property
    def passes(self) -> bool:
        """Whether it was written, and has no error under the options that it needs."""
        return self.written and all(r.after and r.after.passes for r in self.results)


def fix(
    path: Path,
    targets: Sequence[Target],
    output: Output,
    progress: Progress,
    *,
    inputs: FrameSource | None = None,
    most_cpu_nodes: int | None = None,
) -> Fixed:
    """Rewrites, tests and writes the model. For several targets, it must be free of errors on each."""
    before = [analyse(path, replace(target, input_shapes={})) for target in targets]
    graph = before[0].graph
    instead = "make the change in the source model, or export that to ONNX"
    require_editable(path, graph, "fix", instead)
    output = output.sparing(path, *graph.data_files)
    with errors_named_after(path), scratch_folder() as scratch:
        store = WeightStore(scratch)
        original = read_whole(path, graph, store)
        sized, first_changes = _with_input_shapes(original, targets[0])
        if any(tensor.in_int32_data for tensor in graph.tensors.values()):
            sized = with_raw_integers(sized)
            first_changes.append(Change("Stored the quantised weights as raw data"))
        recipes = list(map(recipe_for, before))
        evaluators = [
            Evaluator(sized, target.with_options(recipe), store, most_cpu_nodes)
            for target, recipe in zip(targets, recipes, strict=True)
        ]
        require_fixed_sizes(path, evaluators[0].start.analysis.graph)
        start = _in_float32(evaluators[0].start.after(*first_changes), evaluators[0])
        tester = Tester(start.model, start.analysis.graph, store, inputs)
        found, comparison, cautions = shared_result(start, evaluators, tester, progress)
        if any(e.is_worse(best) for best, e in zip(found, evaluators, strict=True)):
            found = [each.start.after(*first_changes) for each in evaluators]
            comparison = None
            cautions = [
                "In float32 it would meet a fault that no rewrite cures, so it was left as it is."
            ]
        model = found[0].model
        changes = merged(found[0].changes)
        if changes and model is start.model and not all(change.exact for change in changes):
            comparison = None  # it was of the float32 model with itself
        if comparison and not comparison.equal:
            return Fixed(list(map(OnTarget, before)), False, changes, comparison)
        found = [
            replace(best, options={**recipe, **best.options})
            for best, recipe in zip(found, recipes, strict=True)
        ]
        if len(found) > 1 and not all(best.analysis.passes for best in found):
            pairs = zip(before, found, strict=True)
            unsuited = [OnTarget(old, best.analysis, best.options) for old, best in pairs]
            return Fixed(unsuited, False, changes, comparison, cautions)
        with output.staged() as place:
            if changes or graph.data_files:
                store_sources(model.graph, original.graph)
                save_model(store, rejoined(model), output, place, external=bool(graph.data_files))
            else:
                shutil.copyfile(path, place)
        for best, evaluator in zip(found, evaluators, strict=True):
            cautions += _spread_names(best, evaluator) + _left_for_speed(best, evaluator)
    results = [
        OnTarget(old, analyse(output.path, best.analysis.target), best.options)
        for old, best in zip(before, found, strict=True)
    ]
    return Fixed(results, True, changes, comparison, list(dict.fromkeys(cautions)))


def _with_input_shapes(original: ModelProto, target: Target) -> tuple[ModelProto, list[Change]]:
    model = protos.copy_of(original)
    shapes.set_input_shapes(model, target.input_shapes)
    return model, [
        Change(f"Fixed the input {new.name} at {dims(protos.shape_of(new))}")
        for old, new in zip(original.graph.input, model.graph.input, strict=True)
        if old != new
    ]


def _in_float32(start: Candidate, evaluator: Evaluator) -> Candidate:
    findings = (finding for finding in start.analysis.findings if finding.severity != "note")
    if not any(has_halves(start.analysis.graph, node) for f in findings for node in f.nodes):
        return start
    change = Change("Turned float16 into float32, in the inputs and outputs too", exact=False)
    return evaluator.evaluate(widened(start.model, evaluator.store), start).after(change)


def _spread_names(best: Candidate, evaluator: Evaluator) -> list[str]:
    """Warns of each node that the user's options name, and that has become several."""
    rewritten = {label for change in best.changes for label in change.nodes}
    nodes = (node for node in best.analysis.graph.nodes if node.label in rewritten)
    named = [node.label for node in nodes if evaluator.names & {node.label, *node.outputs}]
    text = (
        "is named in your options, and was rewritten. Only the last of its new nodes has that name."
    )
    return [f"{name} {text}" for name in named]


def _left_for_speed(best: Candidate, evaluator: Evaluator) -> list[str]:
    slower = plan_for(best, evaluator).slower if best.analysis.tally.cpu_nodes else {}
    if not slower or evaluator.most_cpu_nodes == 0:
        return []
    nodes = some([f"{node.label} ({node.op})" for node in best.analysis.graph.in_order(slower)], 2)
    return [
        f"Left on the CPU, since a rewrite would be slower, by up to an estimated "
        f"{two_digits(max(slower.values()))} ms: {nodes}. --max-cpu-nodes 0 asks for every rewrite."
    ]
