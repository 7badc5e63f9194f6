"""Applies the rows that hold for one target."""

from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import lru_cache

from tidlcheck.base.terms import Format, Severity
from tidlcheck.model.graph import Node
from tidlcheck.targets.catalogue import catalogue
from tidlcheck.targets.target import RowScope, Target
from tidlcheck.tidl.network.views import LayerView
from tidlcheck.tidl.nodes.context import Context
from tidlcheck.tidl.nodes.views import ModelView, NodeView
from tidlcheck.tidl.rulebook.in_force import InForce, in_force, is_probed, may_refuse
from tidlcheck.tidl.rulebook.remedies import remedy_for
from tidlcheck.tidl.rulebook.row_files import rows_for
from tidlcheck.tidl.rulebook.rows import EVERY_OPERATOR, VERDICT_STAGES, Row


@dataclass(frozen=True)
class Reason:
    rule: str
    text: str
    severity: Severity | None = None  # None if it only keeps a node on the CPU
    remedy: str | None = None  # in place of the catalogue's
    uncertain: bool = False
    options: Mapping[str, object] | None = None  # that cure it, in place of the catalogue's
    is_surveyable: bool = False  # it is uncertain, and a survey would settle that


@dataclass(frozen=True)
class Verdict:
    reasons: tuple[Reason, ...] = ()  # the deciding one first; none if the node is accepted
    uncertain: bool = False
    is_surveyable: bool = False

    @property
    def accepted(self) -> bool:
        return not self.reasons


ACCEPTED = Verdict()
UNEXPLAINED = "survey.unexplained"
_AFTER_GRAPH = VERDICT_STAGES[1:]


def refusal(rule: str, text: str, *, uncertain: bool = False) -> Verdict:
    return Verdict((Reason(rule, text, uncertain=uncertain),), uncertain)


def stop(target: Target, rule: str, text: str, *, uncertain: bool = False) -> Reason:
    """A reason that ends the compile; a crash is only a warning where it was not recorded."""
    if catalogue()[rule].crash and not target.release.has_recorded_crashes:
        return Reason(rule, f"{text} That was seen on a later release.", "warning", uncertain=True)
    return Reason(rule, text, "error", uncertain=uncertain)


def _rows_for(model_format: Format, op: str, stages: tuple[str, ...]) -> Iterator[Row]:
    return (row for row in rows_for(model_format, op) if row.stage in stages)


@lru_cache(maxsize=4096)
def _verdict_rows(
    scope: RowScope, model_format: Format, op: str, stages: tuple[str, ...]
) -> tuple[tuple[Row, InForce], ...]:
    """The rows that place a node. One without a case is there only because it is in doubt."""
    rows = []
    if scope.survey and stages == _AFTER_GRAPH:
        stages += ("late",)  # the tools may refuse what TI's documents exclude
    for row in _rows_for(model_format, op, stages):
        if row.rule in scope.switched_off or not may_refuse(row):
            continue
        found = in_force(row, scope, model_format, op)
        if found.case is not None and found.case.decision:
            rows.append((row, found))
        elif found.is_unexplained or (found.in_doubt and row.cases[0].is_for_chip(scope)):
            rows.append((row, found._replace(case=None)))
    return tuple(rows)


def judge(node: NodeView, stages: tuple[str, ...] = _AFTER_GRAPH) -> Verdict:
    """The node's verdict. The first row that applies decides; its other violations follow."""
    reasons: dict[str, Reason] = {}
    in_doubt = is_surveyable = False
    rows = _verdict_rows(node.target.scope, node.graph.format, node.node.op, stages)
    is_unexplained = node.target.survey is not None and any(
        found.is_unexplained and row.applies(node) for row, found in rows
    )
    for row, found in rows:
        case = found.case
        if row.stage == "limit" and not node.variables:
            break
        if reasons and (case is None or case.decision != "cpu"):
            continue
        applies = row.applies(node)
        if applies is False:
            continue
        if applies is None or case is None:
            in_doubt = True
            is_surveyable |= bool(applies) and is_probed(row)
        elif case.decision == "accept":
            break
        else:
            reason = _reason(row, found, node)
            if row.rule not in reasons or (reasons[row.rule].uncertain and not reason.uncertain):
                reasons[row.rule] = reason
            if row.final or case.decision == "stop":
                break
    if not reasons:
        return Verdict((), True, is_surveyable) if in_doubt or is_unexplained else ACCEPTED
    uncertain = is_unexplained or all(reason.uncertain for reason in reasons.values())
    is_surveyable = uncertain and any(reason.is_surveyable for reason in reasons.values())
    return Verdict(tuple(reasons.values()), uncertain, is_surveyable)


def may_find(target: Target, op: str, rule: str) -> bool:
    """Whether the release has this late finding for an ONNX operator."""
    rows = _finding_rows(target.scope, "onnx", op, ("late",))
    return any(row.rule == rule and found.case for row, found in rows)


def observe_offloaded(node: LayerView) -> Iterator[Reason]:
    """The findings on an offloaded node, also from a verdict's row that refuses nothing here."""
    stages = [*VERDICT_STAGES, "late"]
    if not node.imported.in_pattern(node.node):
        stages.append("imported")
    return observe(node, stages, node.node.op)


def observe_refused(context: Context, node: Node) -> Iterator[Reason]:
    if _finding_rows(context.target.scope, context.graph.format, node.op, ("cpu",)):
        yield from observe(NodeView(context, node), ["cpu"], node.op)


def observe(view: ModelView, stages: Collection[str], op: str = EVERY_OPERATOR) -> Iterator[Reason]:
    """The findings that rows make after the partition, one for each rule."""
    met: set[str] = set()
    undetermined: set[str] = set()
    for row, found in _finding_rows(view.target.scope, view.graph.format, op, tuple(stages)):
        skipped = row.stage == "limit" and isinstance(view, NodeView) and not view.variables
        is_hidden = row.rule in met and not found.is_unexplained
        applies = False if skipped or is_hidden else row.applies(view)
        if applies and found.is_unexplained:
            text = f"That was the answer to a probe of {row.rule}."
            yield Reason(UNEXPLAINED, text, "note", uncertain=True)
        if applies and found.case and row.rule not in met:
            met.add(row.rule)
            yield _reason(row, found, view)
        elif applies is None and not view.target.team.is_off(row.rule):
            undetermined.add(row.rule)
    for rule in sorted(undetermined - met):
        text = f"It cannot be told whether {rule} applies."
        yield Reason("model.unchecked", text, "note", uncertain=True)


@lru_cache(maxsize=4096)
def _finding_rows(
    scope: RowScope, model_format: Format, op: str, stages: tuple[str, ...]
) -> tuple[tuple[Row, InForce], ...]:
    rows = _rows_for(model_format, op, stages)
    found = [(row, in_force(row, scope, model_format, op)) for row in rows]
    # The first row of a rule counts, and a fault that was seen must not hide behind a guess.
    found.sort(
        key=lambda pair: not (pair[1].is_observed and pair[1].case and not pair[1].case.uncertain)
    )
    return tuple(
        (row, each)
        for row, each in found
        if (each.case.severity if each.case else each.is_unexplained and not may_refuse(row))
    )


def _reason(row: Row, found: InForce, view: ModelView) -> Reason:
    target, case = view.target, found.case
    assert case is not None
    text = row.message(view)
    entry = catalogue()[row.rule]
    is_assumed = (bool(case.chips) and target.release.id in target.chip.size_assumed) or (
        entry.harms == "values" and target.release.assumed and bool(case.severity)
    )
    uncertain = (
        case.uncertain
        or (found.in_doubt and (case.decision is not None or found.is_unexplained))
        or (is_assumed and not found.is_observed)
    )
    if case.decision == "stop" and found.is_observed:
        return Reason(row.rule, text, "error", uncertain=uncertain)
    if case.decision == "stop":
        reason = stop(target, row.rule, text, uncertain=uncertain)
        return replace(reason, is_surveyable=reason.uncertain and is_probed(row))
    if case.decision and all(each.decision != "cpu" for each in row.cases):
        text += " Your tools leave such a node to the CPU."
    remedy = row.remedy or entry.older.get(target.release.id) or remedy_for(row.rule, view)
    is_surveyable = uncertain and is_probed(row)
    return Reason(row.rule, text, case.severity, remedy, uncertain, row.options, is_surveyable)
