"""The whole of `fix`: change, test, and only then write."""

import shutil
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import NamedTuple

from tidlcheck.base.files import scratch_folder
from tidlcheck.base.outputs import Output
from tidlcheck.base.words import some, two_digits
from tidlcheck.commands.fix.candidate import Candidate, Change, Model, merged
from tidlcheck.commands.fix.evaluator import Evaluator
from tidlcheck.commands.fix.onnx import setup as onnx_setup
from tidlcheck.commands.fix.search import Progress, plan_for
from tidlcheck.commands.fix.setup import Setup
from tidlcheck.commands.fix.sharing import shared_result
from tidlcheck.commands.fix.tflite import setup as tflite_setup
from tidlcheck.findings.analysis import Analysis
from tidlcheck.model.equality.comparison import Comparison
from tidlcheck.model.frames.sets import FrameSource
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
    output = output.sparing(path, *before[0].graph.data_files)
    with errors_named_after(path), scratch_folder() as scratch:
        if before[0].graph.is_onnx:
            for_onnx = onnx_setup.set_up(before, targets, output, scratch, inputs, most_cpu_nodes)
            fixed = _searched(for_onnx, before, output, progress)
        else:
            for_tflite = tflite_setup.set_up(before, targets, scratch, inputs, most_cpu_nodes)
            fixed = _searched(for_tflite, before, output, progress)
    if not fixed.written:
        return fixed
    checked = (
        replace(r, after=r.after and analyse(output.path, r.after.target)) for r in fixed.results
    )
    return fixed._replace(results=list(checked))


def _searched(
    setup: Setup[Model], before: Sequence[Analysis], output: Output, progress: Progress
) -> Fixed:
    evaluators = setup.evaluators
    found, comparison, cautions = shared_result(setup.start, evaluators, setup.tester, progress)
    if any(e.is_worse(best) for best, e in zip(found, evaluators, strict=True)):
        found = [each.start.after(*setup.plain.changes) for each in evaluators]
        comparison = None
        cautions = [
            "In float32 it would meet a fault that no rewrite cures, so it was left as it is."
        ]
    model = found[0].model
    changes = merged(found[0].changes)
    if changes and model is setup.start.model and not all(change.exact for change in changes):
        comparison = (
            None if comparison and comparison.equal else comparison
        )  # of a model with itself
    if comparison and not comparison.equal:
        return Fixed(list(map(OnTarget, before)), False, changes, comparison)
    results = [
        OnTarget(old, best.analysis, {**recipe, **best.options})
        for old, best, recipe in zip(before, found, setup.recipes, strict=True)
    ]
    if len(found) > 1 and not all(best.analysis.passes for best in found):
        return Fixed(results, False, changes, comparison, cautions)
    with output.staged() as place:
        if changes or before[0].graph.data_files:
            setup.save(model, place)
        else:
            shutil.copyfile(before[0].path, place)
    for best, evaluator in zip(found, evaluators, strict=True):
        cautions += _spread_names(best, evaluator) + _left_for_speed(best, evaluator)
    return Fixed(results, True, changes, comparison, list(dict.fromkeys(cautions)))


def _spread_names(best: Candidate[Model], evaluator: Evaluator[Model]) -> list[str]:
    """Warns of each node that the user's options name, and that has become several."""
    rewritten = {label for change in best.changes for label in change.nodes}
    nodes = (node for node in best.analysis.graph.nodes if node.label in rewritten)
    named = [node.label for node in nodes if evaluator.names & {node.label, *node.outputs}]
    text = (
        "is named in your options, and was rewritten. Only the last of its new nodes has that name."
    )
    return [f"{name} {text}" for name in named]


def _left_for_speed(best: Candidate[Model], evaluator: Evaluator[Model]) -> list[str]:
    slower = plan_for(best, evaluator).slower if best.analysis.tally.cpu_nodes else {}
    if not slower or evaluator.most_cpu_nodes == 0:
        return []
    nodes = some([f"{node.label} ({node.op})" for node in best.analysis.graph.in_order(slower)], 2)
    return [
        f"Left on the CPU, since a rewrite would be slower, by up to an estimated "
        f"{two_digits(max(slower.values()))} ms: {nodes}. --max-cpu-nodes 0 asks for every rewrite."
    ]
