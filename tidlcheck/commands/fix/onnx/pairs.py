"""Cures the faults of a quantised model that one node's rewrite cannot, since they span several."""

from onnx import ModelProto

from tidlcheck.advice.pair_edits import edits_for
from tidlcheck.commands.fix.candidate import Candidate, Change
from tidlcheck.commands.fix.evaluator import Evaluator
from tidlcheck.model.onnx.editing.pairs import PairEditor


def with_pairs_mended(
    base: Candidate[ModelProto], evaluator: Evaluator[ModelProto]
) -> Candidate[ModelProto]:
    """Makes each kind of edit that leaves the model with fewer faults."""
    for rule in dict.fromkeys(finding.rule for finding, _ in edits_for(base.analysis.findings)):
        for finding, edit in edits_for(f for f in base.analysis.findings if f.rule == rule):
            editor = PairEditor(base.model)
            nodes = [n for n in finding.nodes if editor.has(n.id)]
            for node in nodes:
                if node.id not in evaluator.excluded:
                    edit.of(editor)(node.id)
            edited = [node for node in nodes if node.id in editor.edited]
            if not edited:
                continue
            labels, ids = zip(*((node.label, node.id) for node in edited), strict=True)
            candidate = evaluator.normalize(editor.finished(evaluator.kept_tensors), base)
            if evaluator.score(candidate) < evaluator.score(base):
                base = candidate.after(Change(edit.summary, labels, node_ids=ids))
    return base
