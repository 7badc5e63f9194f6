"""The whole of `fix`: change, prove, and only then write."""

import shutil
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from tidlcheck.detect.families import recognise
from tidlcheck.diagnose.analysis import Analysis
from tidlcheck.diagnose.origins import dynamic_inputs, is_fixed_but_empty
from tidlcheck.errors import ModelError, UsageError
from tidlcheck.execute.equivalence import Proof, prove
from tidlcheck.execute.weight_store import WeightStore, data_file_of
from tidlcheck.files import refuse_overwriting, scratch_folder, staged
from tidlcheck.fixer.evaluator import Candidate, Change, Evaluator
from tidlcheck.fixer.lowering import lowered
from tidlcheck.fixer.search import Progress, improved
from tidlcheck.load.onnx import protos, shapes, stripped
from tidlcheck.pipeline import analyse, errors_named_after
from tidlcheck.targets.target import Target
from tidlcheck.words import dims, scaled

_NOTABLE_GROWTH = 1.25


@dataclass(frozen=True)
class Fixed:
    before: Analysis
    after: Analysis | None  # None if the proof failed, and nothing was written
    changes: Sequence[Change]
    proof: Proof | None  # None if nothing changed
    cautions: Sequence[str] = ()


class _NotEqual(Exception):
    """Leaves the staging folder without publishing it."""


def fix(path: Path, target: Target, output: Path, progress: Progress) -> Fixed:
    before = analyse(path, replace(target, input_shapes={}))
    if before.graph.format != "onnx":
        raise UsageError(
            f"{path}: fix is for ONNX; for TFLite, make the change in the source model, or export that to ONNX"
        )
    if why := before.graph.why_unloadable:
        raise ModelError(f"{path}: {why}")
    with errors_named_after(path), scratch_folder() as scratch:
        file = stripped.read(path.absolute())
        if file.caveats:
            raise ModelError("its external data is missing, and fix needs the weights")
        for written in (output, data_file_of(output)):
            refuse_overwriting(written, path, *file.data_files)
        store = WeightStore(scratch)
        original = store.add_model(file)
        evaluator = Evaluator(path, original, target, store)
        start = _with_input_shapes(evaluator.evaluate(original), target, evaluator)
        best, cautions = _best(start, evaluator, progress)
        proof = None
        try:
            with staged(output) as place:
                if best.changes or file.data_files:
                    store.save(best.model, place, external=bool(file.data_files))
                else:
                    shutil.copyfile(path, place)
                if best.changes:
                    progress("running both models")
                    reference = path
                    if start.changes or file.data_files:  # the runtime refuses linked data files
                        reference = store.write_runnable(start.model, "original")
                    proof = prove((reference, start.model), (place, best.model), store)
                    if not proof.equal:
                        raise _NotEqual
        except _NotEqual:
            return Fixed(before, None, best.changes, proof)
    after = analyse(output, evaluator.target)
    cautions += _spread_names(best, evaluator)
    cautions += _growth(start.analysis, after) + _decoding_cautions(start.analysis, after)
    return Fixed(before, after, best.changes, proof, cautions)


def _best(best: Candidate, evaluator: Evaluator, progress: Progress) -> tuple[Candidate, list[str]]:
    """Go on until a whole round changes nothing, so that `fix` leaves its own output alone."""
    while True:
        loadable, obstacles = lowered(best, evaluator)
        result = improved(min(best, loadable, key=lambda c: c.score), evaluator, progress)
        if result is best:
            return _with_stored_shapes(best), obstacles
        best = result


def _with_stored_shapes(best: Candidate) -> Candidate:
    """The prediction assumes them, but only TI's own scripts infer them."""
    if not best.analysis.graph.shapes_missing:
        return best
    stored = replace(best, model=shapes.infer(best.model))
    return stored.after(Change("Stored the shapes that inference finds"))


def _with_input_shapes(original: Candidate, target: Target, evaluator: Evaluator) -> Candidate:
    model = protos.copy_of(original.model)
    shapes.set_input_shapes(model, target.input_shapes)
    resized = [
        Change(f"Fixed the input {new.name} at {dims(protos.shape_of(new))}")
        for old, new in zip(original.model.graph.input, model.graph.input, strict=True)
        if old != new
    ]
    candidate = evaluator.evaluate(model, tuple(resized)) if resized else original
    if left := [t for t in dynamic_inputs(candidate.analysis.graph) if not is_fixed_but_empty(t)]:
        flags = " ".join(
            f"--input-shape {t.name}={dims(t.shape) if t.shape else 'SHAPE'}" for t in left
        )
        raise UsageError(
            f"{original.analysis.path}: give the sizes that the model will run at: {flags}"
        )
    return candidate


def _spread_names(best: Candidate, evaluator: Evaluator) -> list[str]:
    """A list of names that was meant for one node now reaches only the last of its parts."""
    named = [
        node.label
        for node in best.analysis.graph.nodes
        if evaluator.names & {node.label, *node.outputs}
        and any(node.label in change.nodes for change in best.changes)
    ]
    text = (
        "is named in your options, and was rewritten. Only the last of its new nodes has that name."
    )
    return [f"{name} {text}" for name in named]


def _growth(before: Analysis, after: Analysis) -> list[str]:
    old, new = before.tally.macs, after.tally.macs
    if new <= _NOTABLE_GROWTH * old or not old:
        return []
    return [
        f"The model now takes {scaled(new, 'MACs')}, {new / old:.1f} times as many as before. "
        "Time both on the board."
    ]


def _decoding_cautions(before: Analysis, after: Analysis) -> list[str]:
    """Pixel coordinates and scores in one 8-bit tensor leave the scores no resolution."""

    def decoding_on_cpu(analysis: Analysis) -> int:
        found = recognise(analysis.graph)
        decoding = found.beyond_heads(analysis.graph) if found else ()
        return sum(node.index in decoding for node in analysis.partition.on_cpu)

    if after.partition.context.detector.heads or after.target.options.number("tensor_bits") != 8:
        return []
    if decoding_on_cpu(after) >= decoding_on_cpu(before):
        return []
    return [
        "More of the detector's box decoding now runs on the C7x, at 8 bits, which can ruin boxes and "
        "scores. Use a meta-architecture file (`tidlcheck meta-arch`), or give those layers 16 bits."
    ]
