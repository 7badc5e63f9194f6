"""Remedies in PyTorch's terms, for a model that it exported."""

from tidlcheck.advice.edits import edits_of_nodes
from tidlcheck.findings.finding import Edit, Finding
from tidlcheck.targets.rule_files import table
from tidlcheck.targets.target import Target
from tidlcheck.tidl.partition.results import Partition
from tidlcheck.tidl.rulebook.describe import is_offered, operator
from tidlcheck.tidl.rulebook.judge import may_find

_OF_THE_EXPORT = ("model.opset", "model.ir-version", "reshape.allowzero")


def edits_for(partition: Partition, finding: Finding) -> tuple[Edit, ...]:
    if partition.graph.exporter is None:
        return ()
    if _is_cured_by_export(partition, finding):
        return (Edit(_export(partition)),)
    if not finding.culprits:
        return ()
    from tidlcheck.advice.pytorch_layers import edit_for  # it imports numpy

    return edits_of_nodes(partition, finding, edit_for)


def _is_cured_by_export(partition: Partition, finding: Finding) -> bool:
    target = partition.target
    newest = target.limits["DOCUMENTED_OPSET"]
    if finding.rule in ("op.unsupported", "fault.function-expanded") and finding.nodes:
        # Below this opset, PyTorch spells the operator out in a way that the release knows.
        since, needs = table("spelled-out-by-pytorch").get(finding.nodes[0].op, (0, ""))
        has_it = needs in target.release.patterns or (
            needs in table("onnx-operators") and is_offered(operator(needs, "onnx"), target)
        )
        return bool(has_it and _opset(partition) <= min(since - 1, newest))
    if finding.rule == "fault.slice-opset":
        return _opset(partition) == _best_opset(target)
    return finding.rule in _OF_THE_EXPORT and _opset(partition) <= newest


def _opset(partition: Partition) -> int:
    """The opset to ask of the older exporter."""
    lowest = table("lowest-opset-in-pytorch")
    needed = (int(lowest[node.op]) for node in partition.graph.nodes if node.op in lowest)
    return max([_best_opset(partition.target), *needed])


def _best_opset(target: Target) -> int:
    if may_find(target, "Slice", "fault.slice-opset"):
        return min(int(max(table("slice-opsets"))), target.limits["DOCUMENTED_OPSET"])
    return min(int(table("torchscript-opset")), target.limits["DOCUMENTED_OPSET"])


def _export(partition: Partition) -> str:
    """The call that exports for this target. The current exporter suits only some releases."""
    target = partition.target
    opset = table("dynamo-opset")
    suits = opset <= target.limits["DOCUMENTED_OPSET"] and target.is_among("releases-for-dynamo")
    if partition.graph.exporter != "dynamo" or not suits:
        opset = _opset(partition)
        return f"torch.onnx.export(model, args, path, dynamo=False, opset_version={opset})"
    return (
        f"program = torch.onnx.export(model, args, opset_version={opset}); "
        f"program.model.ir_version = {target.limits['DOCUMENTED_IR_VERSION']}; program.save(path)"
    )
