"""Gives a model the opset and IR version that the release wants."""

from collections.abc import Iterator

from onnx import ModelProto

from tidlcheck.advice.opsets import newest_opset, spelled_out
from tidlcheck.commands.fix.candidate import Candidate, Change, changes_of
from tidlcheck.commands.fix.evaluator import Evaluator
from tidlcheck.model.onnx import protos
from tidlcheck.model.onnx.editing import versions
from tidlcheck.targets.rule_files import table
from tidlcheck.tidl.rulebook.judge import may_find


def lowered(
    current: Candidate[ModelProto], evaluator: Evaluator[ModelProto]
) -> tuple[list[Candidate[ModelProto]], list[str]]:
    """The forms of the model that are worth improving, and why one could not be made."""
    rules = {finding.rule for finding in current.analysis.findings}
    obstacles = []
    if "model.ir-version" in rules:
        version = evaluator.target.limits["DOCUMENTED_IR_VERSION"]
        change = Change(f"Lowered the IR version from {current.model.ir_version} to {version}")
        try:
            model = versions.with_ir_version(current.model, version)
            current = evaluator.evaluate(model, current).after(change)
        except versions.CannotLower as why:
            obstacles.append(f"The IR version could not be lowered: {why}.")
    forms = [current]
    if not rules.isdisjoint(("model.opset", "model.no-cpu-kernel")):
        try:
            forms = [_at_opset(current, newest_opset(evaluator.target), evaluator)]
        except versions.CannotLower as why:
            obstacles.append(f"The opset could not be lowered: {why}.")
    for opset in _opsets_for_slices(forms[0], evaluator):
        try:
            forms.append(_at_opset(current, opset, evaluator))
        except versions.CannotLower as why:
            if "fault.slice-opset" in rules:
                obstacles.append(f"The opset could not be lowered to {opset}: {why}.")
    return forms, obstacles


def _opsets_for_slices(
    current: Candidate[ModelProto], evaluator: Evaluator[ModelProto]
) -> Iterator[int]:
    """The nearest older opset at which the release reads a Slice, if rewrites will need one."""
    opset = protos.opset_of(current.model)
    usable = table("slice-opsets")
    is_needed = may_find(evaluator.target, "Slice", "fault.slice-opset") and not current.is_perfect
    if is_needed and opset not in usable and opset > min(usable):
        yield max(each for each in usable if each < opset)


def _at_opset(
    current: Candidate[ModelProto], opset: int, evaluator: Evaluator[ModelProto]
) -> Candidate[ModelProto]:
    """The model at an older opset. It is normalized first, to store the axes that become attributes."""
    if opset >= protos.opset_of(current.model):
        return current
    base = evaluator.normalize(current.model, current)
    context = base.analysis.partition.context
    found = [
        r for node, r in spelled_out(context, opset) if r and evaluator.may_rewrite(base, node)
    ]
    model = versions.with_opset(evaluator.edited(base.model, found), opset)
    change = Change(f"Lowered the opset from {protos.opset_of(current.model)} to {opset}")
    return evaluator.evaluate(model, current).after(*changes_of(found, context.graph), change)
