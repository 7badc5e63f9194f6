"""Makes a model loadable by the release's ONNX Runtime."""

from onnx import ModelProto

from tidlcheck.fixer import versions
from tidlcheck.fixer.evaluator import Candidate, Change, Evaluator, changes_of
from tidlcheck.load.onnx import protos
from tidlcheck.nodes.views import NodeView
from tidlcheck.rewrites.selection import replacement_at_opset


def lowered(current: Candidate, evaluator: Evaluator) -> tuple[Candidate, list[str]]:
    """The candidate within the release's limits, and why not where that cannot be."""
    errors = {finding.rule for finding in current.analysis.findings if finding.severity == "error"}
    limits, obstacles = evaluator.target.limits, []
    model, changes = current.model, list(current.changes)
    if errors & {"model.opset", "model.no-cpu-kernel"}:
        opset = limits["DOCUMENTED_OPSET"]
        opset -= opset == evaluator.target.release.opset_without_kernels
        try:
            older, spelled_out = _without_newer_operators(model, opset, evaluator)
            model = versions.with_opset(older, opset)
            changes += spelled_out
            changes.append(
                Change(f"Lowered the opset from {protos.opset_of(current.model)} to {opset}")
            )
        except versions.CannotLower as why:
            obstacles.append(f"The opset could not be lowered: {why}.")
    if "model.ir-version" in errors:
        version = limits["DOCUMENTED_IR_VERSION"]
        try:
            model = versions.with_ir_version(model, version)
            changes.append(
                Change(f"Lowered the IR version from {current.model.ir_version} to {version}")
            )
        except versions.CannotLower as why:
            obstacles.append(f"The IR version could not be lowered: {why}.")
    return (
        current if model is current.model else evaluator.evaluate(model, tuple(changes))
    ), obstacles


def _without_newer_operators(
    model: ModelProto, opset: int, evaluator: Evaluator
) -> tuple[ModelProto, list[Change]]:
    """Normalizing also stores the axes and sizes that older opsets take as attributes."""
    normalized = evaluator.normalize(model, ())
    context = normalized.analysis.partition.context
    nodes = (node for node in normalized.analysis.graph.nodes if normalized.has_node(node))
    newer = (node for node in nodes if not versions.exists_at(node.op, opset))
    replacements = (
        replacement_at_opset(NodeView(context, node), lambda op: versions.exists_at(op, opset))
        for node in newer
    )
    found = [replacement for replacement in replacements if replacement]
    return evaluator.edited(normalized.model, found), list(
        changes_of(found, normalized.analysis.graph)
    )
