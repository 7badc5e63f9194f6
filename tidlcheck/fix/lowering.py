"""Makes a model loadable by the release's ONNX Runtime."""

from onnx import ModelProto

from tidlcheck.fix import versions
from tidlcheck.fix.bench import Bench, Candidate, Change
from tidlcheck.load.onnx import protos
from tidlcheck.rewrites import draft_at_opset
from tidlcheck.rulebook.views import NodeView


def lowered(current: Candidate, bench: Bench) -> tuple[Candidate, list[str]]:
    """The candidate within the release's limits, and why not where that cannot be."""
    errors = {finding.rule for finding in current.analysis.findings if finding.severity == "error"}
    limits, obstacles = bench.target.limits, []
    model, changes = current.model, list(current.changes)
    if errors & {"model.opset", "model.no-cpu-kernel"}:
        opset = limits["DOCUMENTED_OPSET"]
        opset -= opset == bench.target.release.opset_without_kernels
        try:
            model = versions.with_opset(_without_newer_operators(model, opset, bench), opset)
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
    return (current if model is current.model else bench.judged(model, tuple(changes))), obstacles


def _without_newer_operators(model: ModelProto, opset: int, bench: Bench) -> ModelProto:
    """Settling also stores the axes and sizes that older opsets take as attributes."""
    settled = bench.settled(model, ())
    context = settled.analysis.partition.context
    nodes = (node for node in settled.analysis.graph.nodes if settled.holds(node))
    newer = (node for node in nodes if not versions.exists_at(node.op, opset))
    drafts = (
        draft_at_opset(NodeView(context, node), lambda op: versions.exists_at(op, opset))
        for node in newer
    )
    return bench.edited(settled.model, [draft for draft in drafts if draft])
